"""How many connections a node takes, and how long it keeps them."""

import struct

import pytest

from probes.admin import Admin
from probes.frames import API_VERSIONS, FETCH, INVALID_RECORD, PRODUCE, Connection, batch, record, request, string
from probes.records import read
from probes.telemetry import Telemetry
from rig import Node, wait_for

pytestmark = pytest.mark.klamm_only
MIB = 1 << 20


def clients(node: Node) -> int:
    return sum(actor["path"].startswith("/listeners/") for actor in Telemetry(node).actors("connection"))


def long_poll(topic: str, wait_ms: int) -> bytes:
    partition = struct.pack(">iiqqi", 1, 0, 0, -1, 1000)
    return request(FETCH, 6, struct.pack(">iiiibi", -1, wait_ms, 1, 1000, 0, 1) + string(topic) + partition)


@pytest.mark.parametrize(
    "limit",
    [{"max.connections.per.ip": 2}, {"max.connections.per.ip": 1, "max.connections.per.ip.overrides": "127.0.0.1:2"}],
)
def test_a_connection_past_its_addresses_limit_is_closed(limit, new_cluster):
    (node,) = new_cluster(limit).nodes
    wait_for("no clients", lambda: clients(node) == 0)
    with Connection(node) as first, Connection(node) as second, Connection(node) as third:
        assert first.is_served()
        assert second.is_served()
        assert third.is_closed_after(request(API_VERSIONS, 0))
    wait_for("no clients", lambda: clients(node) == 0)
    with Connection(node) as later:
        assert later.is_served()


@pytest.mark.parametrize("key", ["max.connections", "listener.name.plaintext.max.connections"])
def test_a_connection_past_max_connections_waits_for_another_to_close(key, new_cluster):
    (node,) = new_cluster({key: 1}).nodes
    with Connection(node) as first, Connection(node, timeout=0.3) as second:
        assert first.is_served()
        with pytest.raises(TimeoutError):
            second.is_served()
        first.close()
        second.settimeout(20)
        assert second.is_served()


def test_a_silent_connection_is_closed_but_not_while_its_fetch_waits(new_cluster, name):
    cluster = new_cluster({"connections.max.idle.ms": 1000})
    Admin(cluster).create_topic(name)
    with Connection(cluster.nodes[0]) as connection:
        assert connection.ask(long_poll(name, 2000))
        assert connection.is_served()
        assert connection.is_closed_after(b"")


def test_a_waiting_fetch_ends_when_its_client_hangs_up(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    admin = Admin(cluster)
    admin.create_topic(name)
    before = clients(node)
    for _ in range(20):
        with Connection(node) as connection:
            connection.sendall(long_poll(name, 2**31 - 1))
    with Connection(node) as last:
        assert last.is_served()
    wait_for("the connections to go", lambda: clients(node) <= before)


def test_a_request_larger_than_the_budget_of_writes_is_stored_whole(new_cluster, name):
    cluster = new_cluster({"klamm.worker.threads": 1})
    Admin(cluster).create_topic(name, settings={"max.message.bytes": 30 * MIB})
    value = b"0123456789" * (2 * MIB)
    with Connection(cluster.nodes[0]) as connection:
        assert connection.produce(name, batch(record(value))) == (0, 0)
    assert read(cluster, name) == [value]


def test_null_records_are_refused(klamm, name):
    Admin(klamm).create_topic(name)
    body = struct.pack(">hhii", -1, -1, 5000, 1) + string(name) + struct.pack(">iii", 1, 0, -1)
    with Connection(klamm.nodes[0]) as connection:
        answer = connection.ask(request(PRODUCE, 7, body))
    assert struct.unpack_from(">h", answer, 4 + len(string(name)) + 8) == (INVALID_RECORD,)
