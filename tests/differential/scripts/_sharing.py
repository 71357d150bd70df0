"""Share sessions, and the offsets of share groups."""

from collections.abc import Sequence
from typing import Any, Self

from ..harness import Side, Struct, Topic
from ._beating import configure, known_topic
from ._logs import MIB, fill

MAX_SHARE_SESSIONS = 8
OPENING, CLOSING = 0, -1
GAP, ACCEPT, RELEASE, REJECT, RENEW = range(5)


def ack(first: int, last: int, *types: int) -> Struct:
    return {"first_offset": first, "last_offset": last, "acknowledge_types": types}


def naming(topic: Topic, *acks: Struct, partition: int = 0) -> Struct:
    return {"topic_id": topic.id, "partitions": [{"partition_index": partition, "acknowledgement_batches": acks}]}


def alter(node: Side, step: str | None, starts: dict[Topic, dict[int, int]], **fields: object) -> None:
    topics = [
        {"topic_name": topic.name, "partitions": [{"partition_index": i, "start_offset": at} for i, at in each.items()]}
        for topic, each in starts.items()
    ]
    request = {"group_id": node.name, "topics": topics, **fields}
    node.ask(step, "AlterShareGroupOffsets", request) if step else node.prepare("AlterShareGroupOffsets", request)


def describe_offsets(node: Side, step: str, topics: dict[Topic, list[int]] | None = None, group: str = "") -> None:
    asked = topics and [{"topic_name": topic.name, "partitions": each} for topic, each in topics.items()]
    node.ask(step, "DescribeShareGroupOffsets", {"groups": [{"group_id": node.name + group, "topics": asked}]})


def queue(node: Side, *batches: bytes, settings: Struct | None = None) -> Topic:
    """A topic with these batches, which the run's group reads from the start."""
    topic = known_topic(node)
    fill(node, topic, *batches)
    if settings:
        configure(node, settings)
    alter(node, None, {topic: {0: 0}})
    return topic


def acquired(answer: Struct) -> list[Struct]:
    return [run for topic in answer["responses"] for it in topic["partitions"] for run in it["acquired_records"]]


def runs(answer: Struct) -> Any:
    """A view without the records, of which a node may send more than it has acquired."""
    return {"error_code": answer["error_code"], "acquired_records": acquired(answer)}


class Session:
    """Its name is its member id, and it has a connection of its own."""

    def __init__(self, node: Side, name: str, topic: Topic, group: str = "") -> None:
        self.node, self.name, self.topic, self.group = node, name, topic, node.name + group
        self.epoch = OPENING

    def call(self, step: str | None, api: str, request: Struct, view: Any = None) -> Struct:
        identity: Struct = {"group_id": self.group, "member_id": self.name, "share_session_epoch": self.epoch}
        pending = self.node.send(api, identity | request, client=self.name)
        answer = self.node.receive(step, pending, view=view) if step else self.node.read(pending)
        if answer.get("error_code") == 0:
            self.epoch = (identity | request)["share_session_epoch"] + 1
        return answer

    def open(self) -> Self:
        """With no partitions. Until then, the sessions of the last script may still be counted."""
        self.node.until("a session", lambda: self.fetch(None, topics=[], max_wait_ms=0)["error_code"] == 0)
        return self

    def fetch(self, step: str | None, *acks: Struct, view: Any = None, **fields: object) -> Struct:
        usual = {"max_wait_ms": 5000, "min_bytes": 1, "max_bytes": MIB, "max_records": 500, "batch_size": 500}
        return self.call(step, "ShareFetch", {**usual, "topics": [naming(self.topic, *acks)], **fields}, view)

    def await_records(self, step: str, *acks: Struct, **fields: Any) -> None:
        """For records that are only just being released. A fetch of Kafka's may miss that, and wait out its time."""
        answers = [self.fetch(None, *acks, max_wait_ms=20, **fields)]

        def has_some() -> bool:
            if not acquired(answers[-1]):
                answers.append(self.fetch(None, max_wait_ms=20, **fields))
            return bool(acquired(answers[-1]))

        self.node.until(step, has_some)
        self.node.note(step, runs(answers[-1]))

    def poll(self, step: str, *acks: Struct, **fields: Any) -> Struct:
        """A fetch that should get nothing."""
        return self.fetch(step, *acks, max_wait_ms=50, **fields)

    def acknowledge(self, step: str, *acks: Struct, **fields: object) -> Struct:
        return self.call(step, "ShareAcknowledge", {"topics": [naming(self.topic, *acks)], **fields})

    def release(self, step: str, given: Sequence[Struct]) -> None:
        self.acknowledge(step, *(ack(run["first_offset"], run["last_offset"], RELEASE) for run in given))
