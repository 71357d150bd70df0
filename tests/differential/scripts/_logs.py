"""Requests that write and read partitions. Each names its topic both ways, and the version picks one."""

from ..harness import UNKNOWN_ID, Side, Struct, Topic
from ..harness.batches import parse

MIB = 1 << 20
OFFSETS, TRANSACTIONS = "__consumer_offsets", "__transaction_state"
INTERNAL_PARTITIONS = 3


def missing_topic(node: Side) -> Topic:
    return Topic(f"{node.name}-missing", UNKNOWN_ID)


def existing_topic(node: Side, name: str) -> Topic:
    return Topic(name, node.prepare("Metadata", {"topics": [{"name": name}]})["topics"][0]["topic_id"])


def produce(topic: Topic, records: bytes | None, partition: int = 0, **fields: object) -> Struct:
    return produce_many([(topic, {partition: records})], **fields)


def produce_many(topics: list[tuple[Topic, dict[int, bytes | None]]], **fields: object) -> Struct:
    data = [
        {
            "name": topic.name,
            "topic_id": topic.id,
            "partition_data": [{"index": index, "records": records} for index, records in partitions.items()],
        }
        for topic, partitions in topics
    ]
    return {"acks": -1, "timeout_ms": 10_000, "topic_data": data, **fields}


def fill(node: Side, topic: Topic, *batches: bytes, partition: int = 0) -> None:
    for records in batches:
        answer = node.prepare("Produce", produce(topic, records, partition))
        assert answer["responses"][0]["partition_responses"][0]["error_code"] == 0, answer


def at(offset: int, partition: int = 0, max_bytes: int = MIB, **fields: object) -> Struct:
    return {"partition": partition, "fetch_offset": offset, "partition_max_bytes": max_bytes, **fields}


def of(topic: Topic, *partitions: Struct | int) -> Struct:
    return {"topic": topic.name, "topic_id": topic.id, "partitions": list(partitions)}


def fetch(*topics: Struct, **fields: object) -> Struct:
    return {"max_wait_ms": 0, "min_bytes": 0, "max_bytes": 50 * MIB, "topics": list(topics), **fields}


def read_back(node: Side, topic: Topic, partitions: int = 1) -> None:
    node.succeed("what was stored", "Fetch", fetch(of(topic, *(at(0, index) for index in range(partitions)))))


def offsets(name: str, *partitions: Struct, **fields: object) -> Struct:
    return {"replica_id": -1, "timeout_ms": 10_000, "topics": [{"name": name, "partitions": partitions}], **fields}


def when(timestamp: int, partition: int = 0, **fields: object) -> Struct:
    return {"partition_index": partition, "timestamp": timestamp, **fields}


def ends(node: Side, topic: Topic) -> list[int]:
    """Of each partition of an internal topic."""
    answer = node.prepare("ListOffsets", offsets(topic.name, *(when(-1, i) for i in range(INTERNAL_PARTITIONS))))
    return [it["offset"] for it in sorted(answer["topics"][0]["partitions"], key=lambda it: it["partition_index"])]


def batches_since(node: Side, topic: Topic, starts: list[int]) -> list[Struct]:
    answer = node.prepare("Fetch", fetch(of(topic, *(at(start, index) for index, start in enumerate(starts)))))
    return [batch for partition in answer["responses"][0]["partitions"] for batch in parse(partition["records"])]
