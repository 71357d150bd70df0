"""One MirrorMaker 2, which copies exactly once from Apache Kafka to three nodes, and from them to Apache Kafka."""

import contextlib
from dataclasses import dataclass

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    NewPartitions,
    ResourcePatternType,
    ResourceType,
)

from cluster.conftest import SMALL_JVM
from cluster.groups import committed
from conftest import QUICK, tracked
from probes.admin import TIMEOUT_S, Admin
from probes.records import consume, new_producer, numbered, transacting, write, write_pairs
from rig import Cluster, free_port, single_node
from security.setups import STANDARD_AUTHORIZER

from .conftest import SETTINGS
from .programs import Program, Programs, installed, java, properties
from .topics import UNCOMMITTED, messages, values

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
WITH_ACLS = {**STANDARD_AUTHORIZER, "super.users": "User:ANONYMOUS"}
FLOWS = ("kafka->klamm", "klamm->kafka")
PERIODIC = ("refresh.topics", "refresh.groups", "sync.topic.configs", "sync.topic.acls", "sync.group.offsets")
# With -1, a topic has as many replicas as its cluster gives by default.
REPLICATED = ("", "checkpoints.topic.", "heartbeats.topic.", "offset-syncs.topic.")
STORAGE = ("config", "offset", "status")


@dataclass(frozen=True)
class Flow:
    mirror: Program
    source: Cluster
    target: Cluster
    topic: str
    copy: str

    def wait_for_copy(self, count: int) -> list:
        def look() -> list:
            return messages(self.target, self.copy)

        return self.mirror.until(f"{count} copies", look, lambda found: len(found) >= count)


@pytest.fixture(scope="module")
def sides(clusters, pytestconfig):
    with tracked(pytestconfig, single_node("kafka", QUICK | WITH_ACLS)) as kafka:
        kafka.nodes[0].java_variables = SMALL_JVM
        with kafka:
            yield {"kafka": kafka, "klamm": clusters.new(3, SETTINGS | WITH_ACLS)}


@pytest.fixture(scope="module")
def mirror(sides, tmp_path_factory):
    settings = {
        "clusters": ",".join(sides),
        **{f"{alias}.bootstrap.servers": cluster.bootstrap for alias, cluster in sides.items()},
        **{f"{alias}.exactly.once.source.support": "enabled" for alias in sides},
        **{f"{alias}.consumer.isolation.level": "read_committed" for alias in sides},
        **{f"{flow}.enabled": "true" for flow in FLOWS},
        "dedicated.mode.enable.internal.rest": "true",
        "listeners": f"http://127.0.0.1:{free_port()}",
        "plugin.discovery": "service_load",
        "sync.group.offsets.enabled": "true",
        "offset.lag.max": 0,
        **{f"{job}.interval.seconds": 1 for job in (*PERIODIC, "emit.checkpoints")},
        **{f"{topic}replication.factor": -1 for topic in REPLICATED},
        **{f"{kind}.storage.replication.factor": -1 for kind in STORAGE},
    }
    with contextlib.closing(Programs(tmp_path_factory.mktemp("mirror"))) as programs:
        file = properties(programs.folder / "mirror.properties", settings)
        words = ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "org.apache.kafka.connect.mirror.MirrorMaker", file]
        yield programs.start("mirror-maker", java([installed("mirror-maker") / "*"], *words))


@pytest.fixture(params=FLOWS)
def flow(request, sides, mirror, name):
    source, target = request.param.split("->")
    return Flow(mirror, sides[source], sides[target], name, f"{source}.{name}")


def test_a_topic_is_copied_with_its_partitions_and_settings_as_they_change(flow):
    source, target = Admin(flow.source), Admin(flow.target)

    def wait_for_copy(partitions: int, retention_ms: str) -> None:
        flow.mirror.until("the partitions", lambda: target.topics().get(flow.copy) == partitions)
        target.wait_for_topic(flow.copy, partitions)
        flow.mirror.until("the setting", lambda: target.setting("topic", flow.copy, "retention.ms") == retention_ms)

    source.create_topic(flow.topic, 2, {"retention.ms": 7_000_000, "cleanup.policy": "compact"}, replicas=-1)
    wait_for_copy(2, "7000000")
    assert target.setting("topic", flow.copy, "cleanup.policy") == "compact"

    source.client.create_partitions([NewPartitions(flow.topic, 5)])[flow.topic].result(TIMEOUT_S)
    source.set("topic", flow.topic, "retention.ms", 8_000_000)
    wait_for_copy(5, "8000000")
    assert [topic for topic in source.topics() if flow.topic in topic] == [flow.topic]


def test_acls_are_copied_without_the_right_to_write(flow):
    allow, deny, literal = AclPermissionType.ALLOW, AclPermissionType.DENY, ResourcePatternType.LITERAL
    source, target = Admin(flow.source), Admin(flow.target)
    kept = {("User:reader", AclOperation.READ, allow), ("User:barred", AclOperation.READ, deny)}
    given = kept | {("User:writer", AclOperation.WRITE, allow), ("User:owner", AclOperation.ALL, allow)}
    acls = [AclBinding(ResourceType.TOPIC, flow.topic, literal, user, "*", *right) for user, *right in given]
    for created in source.client.create_acls(acls).values():
        created.result(TIMEOUT_S)
    source.create_topic(flow.topic, replicas=-1)

    def copied() -> set[tuple]:
        anything = (None, None, AclOperation.ANY, AclPermissionType.ANY)
        found = target.client.describe_acls(AclBindingFilter(ResourceType.TOPIC, flow.copy, literal, *anything))
        return {(acl.principal, acl.operation, acl.permission_type) for acl in found.result(TIMEOUT_S)}

    expected = kept | {("User:owner", AclOperation.READ, allow)}
    assert flow.mirror.until("the ACLs", copied, lambda found: found >= expected) == expected


def test_each_committed_record_is_copied_once_with_its_partition_key_headers_and_time(flow):
    def essence(found: list) -> list[tuple]:
        return [(one.partition(), one.key(), one.value(), one.headers(), one.timestamp()) for one in found]

    Admin(flow.source).create_topic(flow.topic, 3, replicas=-1)
    aborting = transacting(flow.source, flow.topic)
    write_pairs(aborting, flow.topic, [(b"key", b"aborted")] * 10)
    aborting.abort_transaction(TIMEOUT_S)
    producer = new_producer(flow.source, {"compression.type": "zstd"})
    for number, value in enumerate(numbered(3000)):
        headers = {"number": str(number)}
        producer.produce(flow.topic, value if number % 100 else None, f"key-{number}", number % 3, headers=headers)
    assert producer.flush(TIMEOUT_S) == 0

    originals = messages(flow.source, flow.topic)
    assert len(originals) == 3000
    assert essence(flow.wait_for_copy(3000)) == essence(originals)
    assert "aborted" not in values(flow.target, flow.copy, UNCOMMITTED)


def test_a_group_goes_on_in_the_other_cluster_from_where_it_was(flow):
    group, source = flow.topic, Admin(flow.source)
    # Nothing is ever copied from below offset 100, so the two logs have different offsets.
    aborting = transacting(flow.source, source.create_topic(flow.topic, replicas=-1))
    write_pairs(aborting, flow.topic, [(b"key", b"aborted")] * 100)
    aborting.abort_transaction(TIMEOUT_S)
    write(flow.source, flow.topic, numbered(200))
    assert consume(flow.source, flow.topic, group, 200) == numbered(200)

    expected = {0: flow.wait_for_copy(200)[-1].offset() + 1}
    assert expected != committed(flow.source, group, flow.topic)
    flow.mirror.until("the offsets", lambda: committed(flow.target, group, flow.copy), lambda found: found == expected)
    write(flow.source, flow.topic, numbered(50, start=200))
    flow.wait_for_copy(250)
    assert consume(flow.target, flow.copy, group, 50) == numbered(50, start=200)
