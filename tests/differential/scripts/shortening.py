"""DeleteRecords and compaction."""

from ..harness import BASE_MS, Side, Topic, batch, record, script
from ..harness.batches import parse
from ._logs import OFFSETS, TRANSACTIONS, at, fetch, fill, missing_topic, of, offsets, produce, read_back, when
from ._producers import STRANGER, Producer, describe_producers

HIGH_WATERMARK = -1


def delete(node: Side, step: str, topics: dict[str, list[tuple[int, int]]], timeout_ms: int = 10_000) -> None:
    listed = [
        {"name": name, "partitions": [{"partition_index": index, "offset": offset} for index, offset in wanted]}
        for name, wanted in topics.items()
    ]
    node.ask(step, "DeleteRecords", {"topics": listed, "timeout_ms": timeout_ms})


@script("DeleteRecords")
def the_start_of_a_log_moves_only_forward(node: Side) -> None:
    topic = node.topic()
    delete(node, "an empty log", {topic.name: [(0, HIGH_WATERMARK)]})
    fill(node, topic, batch(3), batch(3, time_ms=BASE_MS + 5))
    steps = {"nothing": 0, "inside a batch": 2, "backwards": 1, "past the end": 7, "negative": -2, "the second": 4}
    for step, offset in {**steps, "everything": HIGH_WATERMARK, "the end": 6}.items():
        delete(node, step, {topic.name: [(0, offset)]})
        for timestamp in (-2, -3, 0):
            node.ask(f"after {step}, at {timestamp}", "ListOffsets", offsets(topic.name, when(timestamp)))
        for start in (1, 2, 6):
            node.ask(f"after {step}, from {start}", "Fetch", fetch(of(topic, at(start))))
    node.succeed("writing on", "Produce", produce(topic, batch()))
    delete(node, "with no time to wait", {topic.name: [(0, 7)]}, timeout_ms=0)
    partitions = [{"partition": 0, "leader_epoch": 0}]
    request = {"replica_id": -1, "topics": [{"topic": topic.name, "partitions": partitions}]}
    node.succeed("the end of the epoch", "OffsetForLeaderEpoch", request)


@script("DeleteRecords")
def a_deletion_fails_partition_by_partition(node: Side) -> None:
    policies = ("delete", "compact", "compact,delete", "")
    topics = [node.topic(f"-{number}", settings={"cleanup.policy": it}) for number, it in enumerate(policies)]
    for topic in topics:
        fill(node, topic, batch(3))
    delete(node, "each policy", {topic.name: [(0, 1)] for topic in topics})
    name = topics[0].name
    delete(node, "missing ones", {name: [(0, 1), (1, 0), (-1, 0)], missing_topic(node).name: [(0, 0)], "": [(0, 0)]})
    delete(node, "internal topics", {OFFSETS: [(0, 0), (99, 0)], TRANSACTIONS: [(0, 0)]})
    delete(node, "a partition twice", {name: [(0, 3), (0, 2)]})
    delete(node, "no partitions", {name: []})
    delete(node, "no topics", {})


@script()
def producers_and_transactions_outlive_their_deleted_records(node: Side) -> None:
    def look(state: str) -> None:
        describe_producers(node, state, topic)
        node.succeed(state, "ListOffsets", offsets(topic.name, when(-1), isolation_level=1))
        node.succeed(state, "Fetch", fetch(of(topic, at(4)), isolation_level=1))

    topic, producer = node.topic(), Producer(node).start()
    fill(node, topic, batch(producer=(STRANGER, 0, 0)))
    producer.send(topic)
    producer.send(topic)
    delete(node, "into an open transaction", {topic.name: [(0, 4)]})
    look("open")
    producer.abort()
    look("aborted")
    for step, sequence in {"a retry": 0, "a gap": 5, "the next": 1}.items():
        node.ask(step, "Produce", produce(topic, batch(producer=(STRANGER, 0, sequence))))


def compact(node: Side, topic: Topic) -> None:
    """Rolls the log, and only then turns compaction on, so that one pass sees all of it. Offset 0 must be obsolete."""

    def change(name: str, value: str) -> None:
        resource = {"resource_type": 2, "resource_name": topic.name, "configs": [{"name": name, "value": value}]}
        node.succeed(name, "IncrementalAlterConfigs", {"resources": [resource]})
        node.settle()

    def is_cleaned() -> bool:
        first = parse(node.prepare("Fetch", fetch(of(topic, at(0))))["responses"][0]["partitions"][0]["records"])[0]
        return not first["entries"] or first["base_offset"] + first["entries"][0]["delta"] > 0

    change("segment.ms", "1")
    fill(node, topic, batch([record(key=b"last")], time_ms=BASE_MS + 1000))
    change("cleanup.policy", "compact")
    node.until("the cleaner", is_cleaned)


def keyed(*keys: str) -> list[bytes]:
    """A capital letter is a tombstone."""
    return [
        record(delta, key=key.lower().encode(), value=None if key.isupper() else b"value", time_delta=delta)
        for delta, key in enumerate(keys)
    ]


@script()
def compaction_keeps_the_latest_of_each_key_in_its_batch(node: Side) -> None:
    topic = node.topic(settings={"delete.retention.ms": 60_000})
    fill(node, topic, batch(keyed("a", "b", "c")), batch(keyed("d", "a"), codec="gzip"), batch([record(key=None)]))
    fill(node, topic, batch(keyed("e"), producer=(STRANGER, 0, 0)), batch(keyed("e"), producer=(STRANGER, 0, 1)))
    fill(node, topic, batch(keyed("e", "B", "f"), codec="zstd"), batch(keyed("f", "a"), codec="snappy"))
    compact(node, topic)
    read_back(node, topic)
    node.succeed("the next batch of an emptied producer", "Produce", produce(topic, batch(producer=(STRANGER, 0, 2))))


@script()
def compaction_drops_what_was_aborted(node: Side) -> None:
    topic = node.topic(settings={"delete.retention.ms": 60_000})
    old, new = Producer(node, "-old", raising=False).start(), Producer(node, "-new").start()
    old.send(topic, records=keyed("a", "b"))
    old.commit()
    new.send(topic, records=keyed("a"))
    old.send(topic, records=keyed("b", "c"))
    new.commit()
    old.abort()
    new.send(topic, records=keyed("a", "d"))
    new.abort()
    compact(node, topic)
    node.succeed("what is left", "Fetch", fetch(of(topic, at(0)), isolation_level=1))
    describe_producers(node, "who is left", topic)
