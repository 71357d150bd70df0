"""Writes and reads whole topics, as text."""

from collections.abc import Iterable
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from cluster.view import partitions, until
from probes.records import TIMEOUT_S, new_consumer, new_producer
from rig import Cluster

UNCOMMITTED = "read_uncommitted"


def send(cluster: Cluster, topic: str, records: Iterable[tuple[str, str, int]]) -> None:
    """Each is a key, a value and a timestamp, and goes where Java's producer would put it."""
    producer, errors = new_producer(cluster, {"partitioner": "murmur2_random"}), []
    producer.list_topics(topic, TIMEOUT_S)
    for key, value, timestamp in records:
        producer.produce(topic, value, key, timestamp=timestamp, on_delivery=lambda error, _: errors.append(error))
    assert producer.flush(TIMEOUT_S) == 0
    assert not any(errors), errors


def messages(cluster: Cluster, topic: str, isolation: str = "read_committed") -> list[Any]:
    """All that it has now, by partition and offset. A topic that does not exist yet has none."""
    unfinished = {index for _, index in partitions(cluster.brokers[0], topic)}
    consumer = new_consumer(cluster, "unused", {"enable.partition.eof": True, "isolation.level": isolation})
    found: list[Any] = []

    def read_on() -> set[int]:
        while unfinished and (message := consumer.poll(1)) is not None:
            if (error := message.error()) is None:
                found.append(message)
            else:
                assert error.code() == KafkaError._PARTITION_EOF, error
                unfinished.discard(message.partition())
        return unfinished

    try:
        consumer.assign([TopicPartition(topic, index, OFFSET_BEGINNING) for index in unfinished])
        until(f"the end of each partition of {topic}", read_on, lambda left: not left)
    finally:
        consumer.close()
    return sorted(found, key=lambda message: (message.partition(), message.offset()))


def pairs(cluster: Cluster, topic: str, isolation: str = "read_committed") -> list[tuple[str, str]]:
    """Keys and values. A null one is empty."""
    return [((one.key() or b"").decode(), (one.value() or b"").decode()) for one in messages(cluster, topic, isolation)]


def values(cluster: Cluster, topic: str, isolation: str = "read_committed") -> list[str]:
    return [value for _, value in pairs(cluster, topic, isolation)]


def count_hidden(cluster: Cluster, topic: str) -> int:
    """The records of transactions that are open or aborted."""
    return len(messages(cluster, topic, UNCOMMITTED)) - len(messages(cluster, topic))
