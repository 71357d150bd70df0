"""A tenant that comes after another's flood is served before most of it. `tests/node` has the test of disk lanes."""

import gzip
import os
import time

import pytest

from conftest import EAGER_TIDYING, tracked
from differential.harness.codec import encode
from differential.harness.connection import parse_response
from probes import frames
from probes.admin import Admin
from probes.records import new_producer, write_pairs
from rig import BROKER, CONTROLLER, Cluster, wait_for

from .site import Site, new_topic

pytestmark = pytest.mark.klamm_only
GZIP = 1
TENANTS = {
    f"klamm.tenant.{tenant}.{key}": value
    for tenant, user in (("noisy", "bob"), ("quiet", "al"))
    for key, value in (("principals", f"User:{user}"), ("namespace", f"{tenant}."), ("namespace.visible", "true"))
}


@pytest.fixture(scope="module")
def site(pytestconfig):
    settings = {"klamm.worker.threads": 1, "max.incremental.fetch.session.cache.slots": 4, "log.cleaner.enable": False}
    with tracked(pytestconfig, Cluster(["klamm"] * 2, settings, roles=[CONTROLLER, BROKER])) as cluster:
        yield Site(cluster, {**TENANTS, **EAGER_TIDYING, "group.share.max.share.sessions": 4})


def send(client, api, version, request):
    client.write_frame(client.header(api, version) + encode(f"{api}Request", version, request))


def send_batch(client, topic, records):
    data = [{"name": topic, "partition_data": [{"records": records}]}]
    send(client, "Produce", 9, {"acks": 1, "timeout_ms": 60_000, "topic_data": data})


def offset_given(client):
    answer = parse_response("Produce", 9, client.read_frame())[1]["responses"][0]["partition_responses"][0]
    assert answer["error_code"] == 0
    return answer["base_offset"]


def zeros(size):
    return frames.batch(gzip.compress(frames.record(bytes(size))), attributes=GZIP)


def requests(site, api):
    return site.telemetry.total("klamm_requests_total", f'api="{api}"')


def test_workers_serve_tenants_in_turn_however_many_connections_each_has(site, name):
    new_topic(site.operator, name)
    flood, quiet, dear = [site.client("bob") for _ in range(200)], site.client("al"), zeros(1 << 20)
    with site.node.freezing():
        # The runtime favours the task that it has woken last.
        for client in [*flood[:150], quiet, *flood[150:]]:
            send_batch(client, name, frames.batch(frames.record(b"hush")) if client is quiet else dear)
    assert offset_given(quiet) < 50
    assert max(map(offset_given, flood)) == 201


@pytest.mark.slow
def test_decompression_serves_tenants_in_turn(site, name):
    new_topic(site.operator, name)
    flood, quiet, bomb = [site.client("bob") for _ in range(60)], site.client("al"), zeros(60 << 20)
    modest, before = zeros(3 << 20), requests(site, "Produce")
    for client in flood:
        send_batch(client, name, bomb)
    wait_for("the bombs to be queued", lambda: requests(site, "Produce") == before + len(flood), every=0.005)
    send_batch(quiet, name, modest)
    assert offset_given(quiet) < 45
    assert max(map(offset_given, flood)) == 61


@pytest.mark.parametrize("api", ["CreateTopics", "Metadata"])
def test_the_way_to_the_controller_serves_tenants_in_turn(api, site):
    def create(client, topic):
        wanted = {"name": topic, "num_partitions": 1, "replication_factor": 1}
        request = {"topics": [wanted], "timeout_ms": 30_000} if api == "CreateTopics" else {"topics": [{"name": topic}]}
        send(client, api, 5, request)

    controller, before = site.cluster.controllers[0], requests(site, api)
    clients = {f"noisy.{api}{number}": site.client("bob") for number in range(30)} | {f"quiet.{api}": site.client("al")}
    with controller.freezing():
        for sent, (topic, client) in enumerate(clients.items(), 1):
            create(client, topic)
            wait_for("the request", lambda sent=sent: requests(site, api) >= before + sent, every=0.005)
    for topic in clients:
        wait_for(topic, lambda topic=topic: site.operator.describes(topic) == 0)
    log = b"".join(path.read_bytes() for path in sorted(controller.data.glob("__cluster_metadata-0/*.log")))
    assert sorted(clients, key=lambda topic: log.index(topic.encode())).index(f"quiet.{api}") < 5


def test_a_tenant_cannot_keep_all_fetch_sessions(site, name):
    new_topic(site.operator, name)
    request = {"session_epoch": 0, "topics": [{"topic": name, "partitions": [{"partition_max_bytes": 100}]}]}
    got = [bool(site.client(user).ask("Fetch", request, 12)["session_id"]) for user in ["bob"] * 5 + ["al"] * 3]
    assert got == [True] * 4 + [False] + [True] * 2 + [False]


def test_a_tenant_cannot_keep_all_share_sessions(site):
    clients = [(site.client(user), group) for user, group in [("bob", "noisy.g")] * 5 + [("al", "quiet.g")] * 3]
    got = [
        client.ask("ShareFetch", {"group_id": group, "member_id": f"m{number}", "max_records": 1})["error_code"] == 0
        for number, (client, group) in enumerate(clients)
    ]
    assert got == [True] * 4 + [False] + [True] * 2 + [False]


def test_the_cleaner_serves_tenants_in_turn(site):
    compacted = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    producer, admin = new_producer(site.cluster), Admin(site.cluster)
    # Among equally dirty logs the cleaner goes by topic id, so one of these is all but certain to come late.
    topics = [f"noisy.dirty{number}" for number in range(30)] + [f"quiet.dirty{number}" for number in range(3)]
    for topic in topics:
        admin.create_topic(topic, settings=compacted)
        write_pairs(producer, topic, [(b"key", os.urandom(100_000))])
    time.sleep(0.01)
    for topic in topics:
        write_pairs(producer, topic, [(b"key", b"rolls the segment")])
    site.node.stop()
    site.node.settings |= {
        "log.cleaner.enable": True,
        "log.cleaner.io.max.bytes.per.second": 500_000,
        "replica.high.watermark.checkpoint.interval.ms": 100,
    }
    site.cluster.start(site.node)

    def cleaned():
        text = (site.node.data / "cleaner-offset-checkpoint").read_text()
        return text.count("quiet.") == 3 and text

    assert wait_for("the quiet tenant's logs", cleaned, every=0.02).count("noisy.") < 12
