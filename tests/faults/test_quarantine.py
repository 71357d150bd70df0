"""A replica that keeps failing is set aside, and the rest of the node carries on."""

import pytest

from probes.admin import Admin
from probes.frames import KAFKA_STORAGE_ERROR, Connection, batch, record
from probes.records import numbered, read, write
from probes.segments import batches_in, segments
from probes.telemetry import Telemetry
from rig import wait_for

pytestmark = pytest.mark.klamm_only
BUDGET = 10


def test_a_replica_past_its_restart_budget_is_quarantined_alone_and_comes_back(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    telemetry = Telemetry(node)
    Admin(cluster).create_topic(name, 2)
    write(cluster, name, numbered(10))
    (path,) = telemetry.paths("replica", f"{name}-0")

    assert [telemetry.restart(path)["state"] for _ in range(BUDGET + 1)] == ["running"] * BUDGET + ["quarantined"]
    with Connection(node) as connection:
        assert connection.produce(name, batch(record(b"refused")))[0] == KAFKA_STORAGE_ERROR
        assert connection.fetch_error(name) == KAFKA_STORAGE_ERROR
        assert connection.produce(name, batch(record(b"next door")), partition=1) == (0, 0)
        assert connection.fetch_error(name, partition=1) == 0
    assert telemetry.call("GET", "/readyz")[0] == 200
    assert telemetry.total("klamm_actors_quarantined", 'kind="replica"') == 1

    assert telemetry.wait_until_running(path)["restarts"] > BUDGET
    assert write(cluster, name, numbered(1, start=10)) == [10]
    assert read(cluster, name) == numbered(11)
    assert telemetry.total("klamm_actors_quarantined", 'kind="replica"') == 0


def test_a_corrupt_batch_in_an_old_segment_is_never_sent_and_costs_one_partition(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    Admin(cluster).create_topic(name, 2, {"segment.bytes": 1 << 20})
    values = numbered(300, size=10000)
    write(cluster, name, values, settings={"batch.size": 100000})
    write(cluster, name, values[:3], partition=1)
    node.stop()
    oldest = segments(node, name)[0]
    with oldest.open("r+b") as file:
        file.seek(batches_in(oldest)[0].position + 500)
        file.write(b"rot")
    damaged = oldest.read_bytes()

    cluster.start()
    assert read(cluster, name, partition=1) == values[:3]
    with Connection(node) as connection:
        wait_for("the fetch to fail", lambda: connection.fetch_error(name) == KAFKA_STORAGE_ERROR, timeout=20)
    wait_for("the log to name the file", lambda: oldest.name in node.output(), timeout=5)
    assert oldest.read_bytes() == damaged


@pytest.mark.parametrize("path", ["/listeners/PLAINTEXT", "/broker/partitions", "/disks/0"])
def test_a_node_that_can_serve_nothing_is_not_ready(path, new_cluster):
    telemetry = Telemetry(new_cluster().nodes[0])
    assert [telemetry.restart(path)["state"] for _ in range(BUDGET + 1)][-1] == "quarantined"
    status, reason = telemetry.call("GET", "/readyz")
    assert (status, "quarantined" in reason) == (503, True)
