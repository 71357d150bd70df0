"""A member of a share group that decides about each record, and the dead letters that follow."""

from collections.abc import Collection, Sequence
from typing import Any

from confluent_kafka import AcknowledgeType, ShareConsumer

from probes.records import read_messages
from rig import Cluster

from .actions import create
from .groups import configure_share_group
from .view import until

DELIVERY_LIMIT = 2
HEADER_PREFIX = "__dlq.errors."


class Sharer:
    """librdkafka's, for partition 0 of the topic that has the group's name."""

    def __init__(self, cluster: Cluster, group: str) -> None:
        explicit = {"group.id": group, "share.acknowledgement.mode": "explicit"}
        self.consumer = ShareConsumer({"bootstrap.servers": cluster.bootstrap, **explicit})
        self.consumer.subscribe([group])

    def take(self, count: int, released: Collection[int] = (), rejected: Collection[int] = ()) -> dict[int, int]:
        """Polls until it has seen `count` offsets, and gives their last delivery counts. It accepts by default."""
        taken: dict[int, int] = {}
        verdicts = dict.fromkeys(released, AcknowledgeType.RELEASE) | dict.fromkeys(rejected, AcknowledgeType.REJECT)

        def poll() -> dict[int, int]:
            messages: Any = self.consumer.poll(0.2)
            for message in messages:
                assert not message.error(), message.error()
                taken[message.offset()] = message.delivery_count()
                self.consumer.acknowledge(message, verdicts.get(message.offset(), AcknowledgeType.ACCEPT))
            errors = self.consumer.commit_sync()
            assert not any(errors.values()), errors
            return taken

        return until(f"{count} records", poll, lambda seen: len(seen) >= count)

    def give_up(self, rejected: Collection[int], exhausted: Collection[int], accepted: int = 0) -> None:
        """Rejects some, and releases others as often as `with_dead_letters` allows."""
        taken = self.take(len(rejected) + len(exhausted) + accepted, exhausted, rejected)
        while any(taken[offset] < DELIVERY_LIMIT for offset in exhausted):
            taken |= self.take(1, exhausted)

    def __enter__(self) -> "Sharer":
        return self

    def __exit__(self, *_: object) -> None:
        self.consumer.close()


def with_dead_letters(cluster: Cluster, group: str, replicas: Sequence[int] = (), copy: bool = False) -> str:
    """Gives a group a dead-letter topic, which is created if it has `replicas`."""
    topic = f"dlq.{group}"
    if replicas:
        create(cluster, topic, replicas, settings={"errors.deadletterqueue.group.enable": "true"})
    settings: dict[str, object] = {
        "errors.deadletterqueue.topic.name": topic,
        "errors.deadletterqueue.copy.record.enable": str(copy).lower(),
        "share.delivery.count.limit": DELIVERY_LIMIT,
    }
    configure_share_group(cluster, group, settings)
    return topic


def letters(cluster: Cluster, topic: str) -> list[dict[str, Any]]:
    """Each one's key, value and headers without their prefix, in the order of the records that they stand for."""
    found = [
        {"key": one.key(), "value": one.value()}
        | {name.removeprefix(HEADER_PREFIX): value.decode() for name, value in one.headers()}
        for one in read_messages(cluster, topic)
    ]
    return sorted(found, key=lambda letter: int(letter["offset"]))
