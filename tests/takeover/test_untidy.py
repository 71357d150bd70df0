"""What years of Apache Kafka, and its crashes, leave in a directory."""

import shutil
import uuid

import pytest
from confluent_kafka import TopicPartition
from kafka.protocol.admin import AlterReplicaLogDirsRequest

from cluster.actions import BROKER_RESOURCE, TOPIC, configure, create, reassign
from cluster.groups import committed
from cluster.view import partition, until, wait_until_replicas_agree
from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.records import (
    consume,
    new_consumer,
    new_producer,
    numbered,
    read,
    read_pairs,
    transacting,
    write,
    write_pairs,
)
from probes.segments import partition_folder, segments
from probes.wire import ask
from rig import kafka_command, kafka_environment, run

from . import forging
from .checking import findings

BULK = numbered(350, size=10_000)
SMALL_SEGMENTS = {"segment.bytes": 1 << 20}
# After a kill, a broker waits for the session of the process before it to end.
SETTINGS = {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500, "offsets.topic.num.partitions": 1}
RELEASES = ["3.9.2", "4.0.2", "4.1.2", "4.2.2", "4.3.2"]


def retired(folder, suffix):
    return folder.with_name(f"{folder.name}.{uuid.uuid4().hex}-{suffix}")


def found(node, pattern):
    return [path for directory in node.log_dirs for path in directory.glob(pattern)]


def test_what_a_killed_kafka_leaves_is_served_and_tidied(new_cluster, kind):
    cluster = new_cluster({**SETTINGS, **EAGER_TIDYING}, kind="kafka", start=False)
    (node,) = cluster.nodes
    node.settings["log.dirs"] = f"{node.data},{node.data}2"
    cluster.format()
    cluster.start()
    admin = Admin(cluster)
    for topic in ("padded", "unindexed", "swapped", "trimmed", "moving", "deleted"):
        admin.create_topic(topic, settings={**SMALL_SEGMENTS, "preallocate": str(topic == "padded").lower()})
        write(cluster, topic, BULK, settings={"batch.size": 50_000})
    consume(cluster, "padded", "readers", 5)
    admin.create_topic("open")
    will_commit, will_abort = transacting(cluster, "commits"), transacting(cluster, "aborts")
    write_pairs(will_abort, "open", [(b"k", b"aborted")])
    write_pairs(will_commit, "open", [(b"k", b"committed")])
    admin.delete_records("trimmed", 300)
    admin.delete_topic("deleted")
    configure(cluster, BROKER_RESOURCE, 1, "replica.alter.log.dirs.io.max.bytes.per.second", 1000)
    (target,) = set(node.log_dirs) - {partition_folder(node, "moving").parent}
    ask(node, AlterReplicaLogDirsRequest(version=2, dirs=[(str(target), [("moving", [0])])]))
    until("the leftovers", lambda: all(found(node, it) for it in ("*-delete", "*-future", "trimmed-0/*.deleted")))
    node.kill()

    assert segments(node, "padded")[-1].stat().st_size == 1 << 20
    for index in found(node, "unindexed-0/*index"):
        index.unlink()
    first, second, third, *_ = segments(node, "swapped")
    first.with_suffix(".log.swap").write_bytes(first.read_bytes() + second.read_bytes())
    first.rename(first.with_suffix(".log.deleted"))
    third.with_suffix(".log.cleaned").write_bytes(third.read_bytes()[:1000])
    stray = shutil.copytree(partition_folder(node, "open"), retired(partition_folder(node, "open"), "stray"))
    assert findings(node) == []

    node.kind = kind
    cluster.start()
    will_commit.commit_transaction(60)
    will_abort.abort_transaction(60)
    assert read_pairs(cluster, "open") == [(b"k", b"committed")]
    configure(cluster, BROKER_RESOURCE, 1, "replica.alter.log.dirs.io.max.bytes.per.second", None)
    until("the move", lambda: not found(node, "*-future") and (target / "moving-0").exists())
    for topic in ("padded", "unindexed", "swapped", "moving"):
        assert write(cluster, topic, [b"new"]) == [len(BULK)]
        assert read(cluster, topic, start=150) == [*BULK[150:], b"new"]
        assert read(cluster, topic)[:150] == BULK[:150]
    assert read(cluster, "trimmed", start=300) == BULK[300:]
    assert Admin(cluster).committed("readers", "padded") == {0: (5, "")}
    until("no leftovers", lambda: found(node, "deleted-*") + found(node, "[st]*/*.log.*"), lambda left: not left)
    assert stray.exists()


def test_a_copy_that_the_metadata_names_takes_the_place_of_a_log_that_is_gone(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    write(cluster, Admin(cluster).create_topic(name), numbered(5))
    node.stop()
    folder = partition_folder(node, name)
    folder.rename(retired(folder, "future"))
    cluster.start()
    assert read(cluster, name) == numbered(5)
    assert not found(node, "*-future")


def test_the_directory_of_a_broker_that_came_from_zookeeper_is_served(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    write(cluster, Admin(cluster).create_topic(name), numbered(5))
    node.stop()
    meta = node.data / "meta.properties"
    meta.write_text(meta.read_text().replace("version=1", "version=0").replace("node.id=", "broker.id="))
    assert findings(node) == []
    cluster.start()
    assert read(cluster, name) == numbered(5)


def test_offsets_in_the_record_versions_of_old_releases_are_loaded(new_cluster, name):
    cluster = new_cluster(SETTINGS)
    (node,) = cluster.nodes
    write(cluster, Admin(cluster).create_topic(name), numbered(5))
    consume(cluster, name, "readers", 1)
    node.stop()
    (node.data / ".kafka_cleanshutdown").unlink()
    for version in range(4):
        forging.append(node.data / "__consumer_offsets-0", *forging.commit(f"v{version}", name, version + 1, version))
    cluster.start()
    for version in range(4):
        assert committed(cluster, f"v{version}", name) == {0: version + 1}


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_directory_that_each_release_since_3_9_has_added_to_is_served(new_cluster, kind):
    cluster = new_cluster(
        {**SETTINGS, **EAGER_TIDYING, "metadata.log.max.record.bytes.between.snapshots": 2000}, start=False
    )
    (node,) = cluster.nodes
    node.kind, node.release = "kafka", RELEASES[0]
    cluster.format()
    for turn, node.release in enumerate(RELEASES):
        cluster.start()
        if turn:
            upgrade = ["--bootstrap-server", node.address, "upgrade", "--release-version", node.release[:3]]
            run(*kafka_command("features", *upgrade), env=kafka_environment())
        else:
            Admin(cluster).create_topic("events", settings=SMALL_SEGMENTS)
            Admin(cluster).create_topic("latest", settings={"cleanup.policy": "compact", "segment.ms": 1})
        stamp = node.release.encode()
        for ending in ("abort", "commit"):
            producer = transacting(
                cluster, f"{ending}-{turn}", {"compression.type": ["gzip", "snappy", "lz4", "zstd", "none"][turn]}
            )
            write_pairs(producer, "events", [(stamp, value) for value in BULK[:120]])
            getattr(producer, f"{ending}_transaction")(60)
        write_pairs(new_producer(cluster), "latest", [(b"release", stamp), (stamp, b"seen")])
        for protocol in ["classic", "consumer"][: 1 + bool(turn)]:
            consumer = new_consumer(
                cluster, f"{protocol}-{turn}", {"group.protocol": protocol, "heartbeat.interval.ms": None}
            )
            consumer.subscribe(["events"])
            consumer.commit(
                offsets=[TopicPartition("events", 0, consumer.poll(60).offset() + turn)], asynchronous=False
            )
            consumer.close()
        assert findings(node) == []
        (node.kill if turn % 2 else node.stop)()

    for node.kind, node.release in [(kind, ""), ("kafka", RELEASES[-1])]:
        cluster.start()
        assert read_pairs(cluster, "events") == [(it.encode(), value) for it in RELEASES for value in BULK[:120]]
        assert dict(read_pairs(cluster, "latest")) == {b"release": b"4.3.2"} | {it.encode(): b"seen" for it in RELEASES}
        first = Admin(cluster).committed("classic-0", "events")[0][0]
        for turn in range(1, len(RELEASES)):
            for protocol in ("classic", "consumer"):
                assert Admin(cluster).committed(f"{protocol}-{turn}", "events") == {0: (first + turn, "")}
            transacting(cluster, f"commit-{turn}")
        node.stop()


@pytest.mark.slow
def test_a_reassignment_that_kafka_began_is_finished_by_klamm(clusters, kind, name):
    cluster = clusters.new(["kafka"] * 3, {"replica.fetch.max.bytes": 20_000}, voters=1)
    create(cluster, name, [1, 2], settings=SMALL_SEGMENTS)
    write(cluster, name, BULK, settings={"batch.size": 15_000})
    configure(cluster, TOPIC, name, "follower.replication.throttled.replicas", "0:3")
    configure(cluster, BROKER_RESOURCE, 3, "follower.replication.throttled.rate", 5000)
    reassign(cluster, name, [3, 2])
    until("the copy to begin", lambda: found(cluster.node(3), f"{name}-0/*.log"))
    for node in cluster.nodes:
        node.stop()
        node.kind = kind
        cluster.start(node)
        assert partition(cluster, name, isr={1, 2}).replicas == [3, 2, 1]
    configure(cluster, BROKER_RESOURCE, 3, "follower.replication.throttled.rate", None)
    partition(cluster, name, replicas=[3, 2])
    wait_until_replicas_agree(cluster, name)
    assert read(cluster, name) == BULK
