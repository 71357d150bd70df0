"""The cleaner at work in a running node."""

import time

import pytest

from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.records import Pair, consume, new_producer, numbered, read_pairs, transacting, write, write_pairs
from probes.segments import CODECS, segments, stored_batches
from probes.telemetry import Telemetry
from rig import Cluster, wait_for

# The last segment is closed for the cleaner as soon as it has waited this long.
COMPACT = {"cleanup.policy": "compact", "max.compaction.lag.ms": 200}
NOT_YET = {"cleanup.policy": "delete", "max.compaction.lag.ms": 200}


def rounds(keys: int, count: int, size: int = 20) -> list[Pair]:
    return [(b"key-%d" % (nth % keys), value) for nth, value in enumerate(numbered(keys * count, size=size))]


def wait_for_pairs(cluster: Cluster, topic: str, pairs: list[Pair]) -> None:
    wait_for(f"{topic} to be compacted", lambda: read_pairs(cluster, topic, isolation="read_uncommitted") == pairs)


@pytest.mark.klamm_only
def test_batches_in_every_codec_are_thinned_and_tombstones_go_later(tidy, name):
    admin = Admin(tidy)
    admin.create_topic(name, settings=COMPACT)
    kept: list[Pair] = []
    for codec in CODECS:
        pairs = [(codec.encode() + key, value) for key, value in rounds(5, 4, size=200)]
        pairs.append((pairs[0][0], None))
        write_pairs(new_producer(tidy, {"compression.type": codec, "linger.ms": 1000}), name, pairs)
        kept += pairs[-5:]
    wait_for_pairs(tidy, name, kept)
    assert [one.codec for one in stored_batches(tidy.nodes[0], name) if one.count] == list(CODECS)

    admin.set("topic", name, "delete.retention.ms", 100)
    write_pairs(new_producer(tidy), name, [(key, None) for key, value in kept if not value])
    wait_for_pairs(tidy, name, [(key, value) for key, value in kept if value])


@pytest.mark.klamm_only
def test_a_topic_with_both_policies_is_compacted_and_expires(tidy, name):
    admin = Admin(tidy)
    admin.create_topic(name, settings={**COMPACT, "cleanup.policy": "compact,delete"})
    write_pairs(new_producer(tidy), name, rounds(3, 5))
    wait_for_pairs(tidy, name, rounds(3, 5)[-3:])
    admin.set("topic", name, "retention.ms", 100)
    wait_for("all to expire", lambda: [one.stem for one in segments(tidy.nodes[0], name)] == [f"{15:020}"])


@pytest.mark.klamm_only
def test_retention_follows_each_pass_without_waiting_for_its_turn(new_cluster, name):
    cluster = new_cluster({"log.cleaner.backoff.ms": 100, "log.initial.task.delay.ms": 3_600_000})
    Admin(cluster).create_topic(name, settings={**COMPACT, "cleanup.policy": "compact,delete", "retention.ms": 100})
    write_pairs(new_producer(cluster, {"linger.ms": 1000}), name, rounds(3, 5))
    wait_for("all to expire", lambda: [one.stem for one in segments(cluster.nodes[0], name)] == [f"{15:020}"])


@pytest.mark.klamm_only
def test_a_partition_that_cannot_be_cleaned_is_counted_and_the_others_are_cleaned(new_cluster, name):
    cluster = new_cluster(EAGER_TIDYING)
    admin, (node,), pairs = Admin(cluster), cluster.nodes, rounds(2, 10, size=20_000)
    for topic, codec in [("bloated", "zstd"), ("plain", "none")]:
        admin.create_topic(topic, settings=NOT_YET)
        write_pairs(new_producer(cluster, {"compression.type": codec, "linger.ms": 1000}), topic, pairs)
    admin.set("broker", "1", "klamm.max.decompressed.batch.bytes", 100_000)
    for topic in ("bloated", "plain"):
        admin.set("topic", topic, "cleanup.policy", "compact")

    wait_for("the failure to show", lambda: Telemetry(node).total("klamm_uncleanable_partitions") == 1)
    wait_for_pairs(cluster, "plain", pairs[-2:])
    assert read_pairs(cluster, "bloated") == pairs
    assert any("cannot compact" in line and "bloated-0" in line for line in node.output().splitlines())

    admin.set("broker", "1", "klamm.max.decompressed.batch.bytes", 1_000_000)
    wait_for_pairs(cluster, "bloated", pairs[-2:])
    wait_for("the failure to clear", lambda: Telemetry(node).total("klamm_uncleanable_partitions") == 0)


@pytest.mark.klamm_only
def test_the_cleaner_keeps_to_its_rate_and_its_memory(new_cluster, name):
    limits = {"log.cleaner.io.max.bytes.per.second": 1000, "log.cleaner.io.buffer.size": 10_000}
    cluster = new_cluster({**EAGER_TIDYING, **limits, "log.cleaner.dedupe.buffer.size": 100_000})
    admin, telemetry, pairs = Admin(cluster), Telemetry(cluster.nodes[0]), rounds(20_000, 2)
    admin.create_topic(name, settings=NOT_YET)
    write_pairs(new_producer(cluster, {"batch.size": 10_000}), name, pairs)
    admin.set("topic", name, "cleanup.policy", "compact")
    wait_for("the cleaner to begin", lambda: telemetry.total("klamm_cleaner_read_bytes_total"))
    time.sleep(1)
    assert telemetry.total("klamm_cleaner_read_bytes_total") < 100_000

    admin.set("broker", "1", "log.cleaner.io.max.bytes.per.second", 9_000_000.0)
    wait_for_pairs(cluster, name, pairs[20_000:])
    assert telemetry.total("klamm_cleaner_passes_total") >= 5
    assert 0 < telemetry.total("klamm_cleaner_key_bytes") <= 100_000


@pytest.mark.klamm_only
def test_the_internal_topics_are_compacted_and_kafka_goes_on_from_what_is_left(new_cluster, name):
    one_shard = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}
    cluster = new_cluster({**EAGER_TIDYING, **one_shard, "log.cleaner.max.compaction.lag.ms": 200})
    admin, (node,) = Admin(cluster), cluster.nodes
    write(cluster, admin.create_topic("input"), numbered(5))
    for _ in range(5):
        consume(cluster, "input", "readers", 1)
    producer = transacting(cluster, "writer")
    for topic, settings in [(name, COMPACT), ("whole", NOT_YET)]:
        admin.create_topic(topic, settings=settings)
        for pair, ends in zip(rounds(1, 4), ["commit", "abort", "commit", "abort"], strict=True):
            write_pairs(producer, topic, [pair])
            getattr(producer, f"{ends}_transaction")(20)
            producer.begin_transaction()
    wait_for_pairs(cluster, name, rounds(1, 4)[2:3])

    def records(topic: str) -> int:
        try:
            return sum(one.count for one in stored_batches(node, topic))
        except FileNotFoundError:
            return -1

    wait_for("one record a key", lambda: (records("__consumer_offsets"), records("__transaction_state")) == (2, 1))
    write_pairs(producer, "whole", [(b"open", b"across the swap")])

    node.stop()
    node.kind = "kafka"
    node.settings["log.initial.task.delay.ms"] = 30_000
    cluster.start()
    producer.commit_transaction(60)
    assert Admin(cluster).committed("readers", "input") == {0: (5, "")}
    assert read_pairs(cluster, name) == rounds(1, 4)[2:3]
    whole = [*rounds(1, 4)[::2], (b"open", b"across the swap")]
    wait_for("the marker", lambda: read_pairs(cluster, "whole") == whole)
    assert "ERROR" not in node.output()
