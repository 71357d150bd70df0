"""Produce: where records go, and what is stored."""

from ..harness import BASE_MS, CODECS, ZERO_ID, Side, Topic, batch, record, script
from ..harness.batches import xerial
from ._logs import (
    OFFSETS,
    TRANSACTIONS,
    batches_since,
    ends,
    existing_topic,
    missing_topic,
    produce,
    produce_many,
    read_back,
)

VARIED = [
    record(0, headers=[(b"h", b"1"), (b"h", None), (b"", b"")]),
    record(1, key=None, time_delta=30),
    record(2, value=None, time_delta=-20),
    record(3, key=b"", value=bytes(range(256))),
]


@script("Produce")
def each_level_of_acks_appends(node: Side) -> None:
    topic = node.topic()
    node.succeed("all", "Produce", produce(topic, batch(2)))
    node.send("Produce", produce(topic, batch(3), acks=0))
    node.succeed("leader", "Produce", produce(topic, batch(), acks=1))
    node.succeed("no time to wait", "Produce", produce(topic, batch(), acks=1, timeout_ms=0))
    for acks in (2, -2):
        node.ask(f"acks {acks}", "Produce", produce(topic, batch(), acks=acks))
    node.succeed("all again", "Produce", produce(topic, batch()))
    read_back(node, topic)


@script("Produce")
def a_failure_without_acks_closes_the_connection(node: Side) -> None:
    node.receive("missing topic", node.send("Produce", produce(missing_topic(node), batch(), acks=0)))


@script("Produce")
def each_partition_of_a_request_has_its_own_fate(node: Side) -> None:
    one, other = node.topic("-one", 3), node.topic("-other")
    spoiled = batch()[:-1] + b"!"
    request = produce_many(
        [
            (one, {0: batch(2), 1: spoiled, 2: batch(), 3: batch(), -1: batch()}),
            (missing_topic(node), {0: batch()}),
            (other, {0: batch(3)}),
        ]
    )
    node.ask("mixed", "Produce", request)
    node.ask("no topics", "Produce", produce_many([]))
    node.ask("no partitions", "Produce", produce_many([(one, {})]))
    node.ask("no name", "Produce", produce(Topic("", ZERO_ID), batch()))
    read_back(node, one, 3)


@script("Produce")
def a_client_may_not_write_to_an_internal_topic(node: Side) -> None:
    for name in (OFFSETS, TRANSACTIONS):
        topic = existing_topic(node, name)
        before = ends(node, topic)
        node.ask(name, "Produce", produce(topic, batch([record(key=b"intruder")])))
        assert "intruder" not in str(batches_since(node, topic, before))


@script("Produce")
def each_codec_is_kept_as_it_came(node: Side) -> None:
    topic = node.topic()
    for codec in CODECS:
        node.ask(codec, "Produce", produce(topic, batch(VARIED, codec=codec, max_time_ms=BASE_MS + 30)))
    framed = xerial(b"".join(VARIED[:2]), b"".join(VARIED[2:]))
    node.succeed("xerial", "Produce", produce(topic, batch(VARIED, codec="snappy", body=framed)))
    read_back(node, topic)


@script()
def a_topics_codec_replaces_the_producers(node: Side) -> None:
    for target in ("uncompressed", *CODECS[1:]):
        topic = node.topic(f"-{target}", settings={"compression.type": target})
        for number, codec in enumerate(CODECS):
            records = batch(VARIED, codec=codec, producer=(10**9, 3, 4 * number), max_time_ms=BASE_MS + 30)
            node.succeed(f"{codec} to {target}", "Produce", produce(topic, records))
        read_back(node, topic)


@script()
def the_node_stamps_the_epoch_and_the_greatest_time(node: Side) -> None:
    for codec in ("none", "lz4"):
        topic = node.topic(f"-{codec}")
        for epoch in (0, 77, -5):
            node.succeed(f"epoch {epoch}", "Produce", produce(topic, batch(codec=codec, leader_epoch=epoch)))
        for claimed in (-1, BASE_MS, BASE_MS + 999):
            node.succeed("a wrong time", "Produce", produce(topic, batch(VARIED, codec=codec, max_time_ms=claimed)))
        node.succeed("no time", "Produce", produce(topic, batch(2, codec=codec, time_ms=-1)))
        read_back(node, topic)


@script("Produce")
def log_append_time_replaces_the_producers(node: Side) -> None:
    topic = node.topic(settings={"message.timestamp.type": "LogAppendTime"})
    for codec in ("none", "gzip"):
        node.succeed(codec, "Produce", produce(topic, batch(VARIED, codec=codec)))
    node.succeed("far ahead", "Produce", produce(topic, batch(time_ms=BASE_MS * 2)))
    for step in ("idempotent", "its retry"):
        node.succeed(step, "Produce", produce(topic, batch(producer=(10**9, 0, 0))))
    read_back(node, topic)


@script("Produce")
def a_topics_limits_refuse_a_batch(node: Side) -> None:
    hour = 3_600_000
    limits = {"max.message.bytes": 200, "cleanup.policy": "compact", "message.timestamp.before.max.ms": 24 * hour}
    topic = node.topic(settings=limits)
    for step, records in {
        "at the limit": batch([record(value=bytes(127))]),
        "a byte above it": batch([record(value=bytes(128))]),
        "small once compressed": batch([record(value=bytes(5000))], codec="gzip"),
        "two without keys": batch([record(0, key=None), record(1), record(2, key=None)]),
        "no key, compressed": batch([record(key=None)], codec="lz4"),
        "too far ahead": batch([record(0), record(1, time_delta=6 * hour)]),
        "too far ahead, compressed": batch([record(time_delta=6 * hour)], codec="gzip"),
        "too old": batch(time_ms=BASE_MS - 48 * hour),
        "no key and too old": batch([record(0, key=None), record(1, time_delta=-48 * hour)]),
    }.items():
        node.ask(step, "Produce", produce(topic, records))
    read_back(node, topic)


@script()
def size_is_judged_again_after_the_node_has_changed_the_codec(node: Side) -> None:
    topic = node.topic(settings={"max.message.bytes": 200, "compression.type": "uncompressed"})
    node.ask("grown", "Produce", produce(topic, batch([record(value=bytes(5000))], codec="gzip")))


@script()
def a_batch_must_fit_the_default_limit_and_a_segment(node: Side) -> None:
    large = batch([record(value=bytes(1_100_000))])
    node.ask("default limit", "Produce", produce(node.topic("-plain"), large))
    roomy = node.topic("-roomy", settings={"max.message.bytes": 2_000_000, "segment.bytes": 1 << 20})
    node.ask("segment", "Produce", produce(roomy, large))


@script()
def one_replica_is_enough_for_a_higher_minimum(node: Side) -> None:
    topic = node.topic(settings={"min.insync.replicas": 2})
    node.ask("all", "Produce", produce(topic, batch()))
    read_back(node, topic)
