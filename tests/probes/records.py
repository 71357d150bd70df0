"""Writes, reads and commits with librdkafka."""

import time
from collections.abc import Iterable
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from rig import Cluster

TIMEOUT_S = 60
Pair = tuple[bytes, bytes | None]


def client_settings(cluster: Cluster) -> dict[str, Any]:
    """Makes a client quick to come back after a fault."""
    return {
        "bootstrap.servers": cluster.bootstrap,
        "reconnect.backoff.ms": 20,
        "reconnect.backoff.max.ms": 200,
        "retry.backoff.ms": 20,
        "retry.backoff.max.ms": 200,
        "log_level": 2,
    }


def new_producer(cluster: Cluster, settings: dict[str, Any] | None = None) -> Producer:
    return Producer({**client_settings(cluster), "enable.idempotence": True, **(settings or {})})


def new_consumer(cluster: Cluster, group: str, settings: dict[str, Any] | None = None) -> Consumer:
    reading = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False, "check.crcs": True}
    quick = {"fetch.wait.max.ms": 50, "fetch.error.backoff.ms": 50, "heartbeat.interval.ms": 200}
    chosen = {**client_settings(cluster), **reading, **quick, **(settings or {})}
    return Consumer({key: value for key, value in chosen.items() if value is not None})


def numbered(count: int, start: int = 0, size: int = 100) -> list[bytes]:
    """Values that differ from each other, and compress."""
    return [f"value-{number}-".encode().ljust(size, b"x") for number in range(start, start + count)]


def write(
    cluster: Cluster, topic: str, values: Iterable[bytes], partition: int = 0, settings: dict[str, Any] | None = None
) -> list[int]:
    """Returns the values' offsets, or raises the first error."""
    producer = new_producer(cluster, {"message.timeout.ms": TIMEOUT_S * 1000, **(settings or {})})
    producer.list_topics(topic, TIMEOUT_S)
    reports: list[Any] = []
    for value in values:
        producer.produce(topic, value, partition=partition, on_delivery=lambda _, message: reports.append(message))
    producer.flush()
    for message in reports:
        if message.error():
            raise KafkaException(message.error())
    return [message.offset() for message in reports]


def write_pairs(producer: Producer, topic: str, pairs: Iterable[Pair], partition: int = 0) -> None:
    errors: list[Any] = []
    producer.list_topics(topic, TIMEOUT_S)
    for key, value in pairs:
        producer.produce(topic, value, key, partition, on_delivery=lambda error, _: errors.append(error))
    producer.flush()
    if error := next(filter(None, errors), None):
        raise KafkaException(error)


def transacting(cluster: Cluster, transactional_id: str, settings: dict[str, Any] | None = None) -> Producer:
    """A producer that has begun its first transaction."""
    producer = new_producer(cluster, {"transactional.id": transactional_id, **(settings or {})})
    producer.list_topics(timeout=TIMEOUT_S)
    producer.init_transactions(TIMEOUT_S)
    producer.begin_transaction()
    return producer


def read(cluster: Cluster, topic: str, partition: int = 0, start: int = 0) -> list[bytes]:
    """The values from `start` to the partition's end, which must have consecutive offsets."""
    found = read_messages(cluster, topic, partition, start)
    assert [one.offset() for one in found] == list(range(start, start + len(found))), "a gap or a repeat"
    return [one.value() for one in found]


def read_pairs(cluster: Cluster, topic: str, partition: int = 0, isolation: str = "read_committed") -> list[Pair]:
    """Each key and value that is left."""
    return [(one.key(), one.value()) for one in read_messages(cluster, topic, partition, isolation=isolation)]


def read_messages(
    cluster: Cluster,
    topic: str,
    partition: int = 0,
    start: int = OFFSET_BEGINNING,
    isolation: str = "read_committed",
    settings: dict[str, Any] | None = None,
) -> list[Any]:
    strict = {"enable.partition.eof": True, "auto.offset.reset": "error", "isolation.level": isolation}
    consumer = new_consumer(cluster, "unused", strict | (settings or {}))
    consumer.assign([TopicPartition(topic, partition, start)])
    messages: list[Any] = []
    deadline = time.monotonic() + TIMEOUT_S
    try:
        while time.monotonic() < deadline:
            message: Any = consumer.poll(0.5)
            if message is None:
                continue
            if message.error() is None:
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                return messages
            else:
                raise KafkaException(message.error())
        raise TimeoutError(f"read {len(messages)} records of {topic}-{partition}, and did not reach its end")
    finally:
        consumer.close()


def consume(cluster: Cluster, topic: str, group: str, count: int, metadata: str = "") -> list[bytes]:
    """Joins the group, takes `count` values, commits them with `metadata`, and leaves."""
    consumer = new_consumer(cluster, group)
    try:
        consumer.subscribe([topic])
        messages: list[Any] = consumer.consume(count, TIMEOUT_S)
        assert [message.error() for message in messages] == [None] * count
        reached = {message.partition(): message.offset() + 1 for message in messages}
        offsets = [TopicPartition(topic, index, offset, metadata) for index, offset in reached.items()]
        assert not any(one.error for one in consumer.commit(offsets=offsets, asynchronous=False))
        return [message.value() for message in messages]
    finally:
        consumer.close()
