"""Transactional producers, of the older protocol and of the one that raises the epoch at every end."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Iterator
from typing import Any

from ..harness import Side, Struct, Topic, batch, codec
from ..harness.batches import TRANSACTIONAL
from ..harness.side import error_codes
from ._logs import TRANSACTIONS, batches_since, ends, existing_topic, produce

FIRST_RAISING = {"Produce": 12, "EndTxn": 5, "TxnOffsetCommit": 5, "AddPartitionsToTxn": 4}
STRANGER = 10**9
UPGRADE, SAFE_DOWNGRADE = 1, 2


def raises(node: Side, api: str) -> bool:
    """Whether the version under test belongs to the newer protocol."""
    return node.version(api) >= FIRST_RAISING[api]


class Producer:
    """It follows what its node grants it, and uses no version that is too new for its protocol."""

    def __init__(self, node: Side, suffix: str = "", *, raising: bool = True) -> None:
        self.node, self.name, self.raising = node, node.name + suffix, raising
        self.id, self.epoch = -1, -1
        self._sequences: dict[tuple[int, int, str, int], int] = {}

    def but(self, **changes: object) -> Producer:
        """A copy that goes its own way, as a zombie does."""
        other = copy.copy(self)
        vars(other).update(changes, _sequences=dict(self._sequences))
        return other

    def impostors(self) -> dict[str, Producer]:
        """All the ways to be wrong about who one is."""
        return {
            "a stale epoch": self.but(epoch=self.epoch - 1),
            "a future epoch": self.but(epoch=self.epoch + 1),
            "another producer id": self.but(id=STRANGER),
            "an unknown transactional id": self.but(name=f"{self.name}-unknown"),
            "an empty transactional id": self.but(name=""),
        }

    def identity(self) -> Struct:
        return {"transactional_id": self.name, "producer_id": self.id, "producer_epoch": self.epoch}

    def ask(self, step: str, api: str, request: Struct, *, must: bool = False) -> Struct:
        version = self.node.version(api)
        if not self.raising:
            version = min(version, FIRST_RAISING.get(api, version + 1) - 1)
        return (self.node.succeed if must else self.node.ask)(step, api, request, version=version)

    def init(self, step: str, timeout_ms: int = 600_000, *, resuming: bool = False) -> None:
        who = self.identity() if resuming else {"transactional_id": self.name}
        self._follow(self.ask(step, "InitProducerId", {**who, "transaction_timeout_ms": timeout_ms}))

    def start(self, timeout_ms: int = 600_000) -> Producer:
        """Leaves it in epoch 1, so that there is a stale one."""
        for _ in range(2):
            request = {"transactional_id": self.name, "transaction_timeout_ms": timeout_ms}
            self._follow(self.node.prepare("InitProducerId", request))
        assert self.epoch == 1
        return self

    def entry(self, topics: dict[str, list[int]], **fields: object) -> Struct:
        """Its part of a broker's AddPartitionsToTxn."""
        listed = [{"name": name, "partitions": indexes} for name, indexes in topics.items()]
        return {**self.identity(), "topics": listed, **fields}

    def add(self, step: str, topics: dict[str, list[int]], *, must: bool = False) -> None:
        """Fills in both the client's form and the broker's."""
        entry = self.entry(topics)
        request = {"transactions": [entry], **{f"v3_and_below_{name}": value for name, value in entry.items()}}
        self.ask(step, "AddPartitionsToTxn", request, must=must)

    def add_group(self, step: str, group: str, *, must: bool = False) -> None:
        self.ask(step, "AddOffsetsToTxn", {**self.identity(), "group_id": group}, must=must)

    def write(self, step: str, topic: Topic, partition: int = 0, *, sequence: int | None = None, **shape: Any) -> bool:
        """One batch, whatever comes of it. Says whether it was taken."""
        stream, shape = (self.id, self.epoch, topic.name, partition), {"records": 2, "flags": TRANSACTIONAL, **shape}
        sequence = self._sequences.get(stream, 0) if sequence is None else sequence
        records = batch(producer=(self.id, self.epoch, sequence), **shape)
        answer = self.ask(step, "Produce", produce(topic, records, partition, transactional_id=self.name))
        if is_taken := not any(error_codes(answer)):
            count = shape["records"] if isinstance(shape["records"], int) else len(shape["records"])
            self._sequences[stream] = max(self._sequences.get(stream, 0), sequence + count)
        return is_taken

    def send(self, topic: Topic, partition: int = 0, **shape: Any) -> None:
        """Writes as a sound client would, and insists on success."""
        if not self.raising:
            self.add("adding", {topic.name: [partition]}, must=True)
        assert self.write("writing", topic, partition, **shape)

    def end(self, step: str, *, commits: bool, must: bool = False) -> None:
        """Also waits for the markers, because until then what comes next depends on timing."""
        self._follow(self.ask(step, "EndTxn", {**self.identity(), "committed": commits}, must=must))
        self.await_state("", "Empty", "Ongoing", "CompleteCommit", "CompleteAbort")

    def commit(self) -> None:
        self.end("committing", commits=True, must=True)

    def abort(self) -> None:
        self.end("aborting", commits=False, must=True)

    def await_state(self, *states: str) -> None:
        def reached() -> bool:
            answer = self.node.prepare("DescribeTransactions", {"transactional_ids": [self.name]})
            return answer["transaction_states"][0]["transaction_state"] in states

        self.node.until(f"the transaction to be one of {states}", reached)

    def describe(self, step: str) -> None:
        self.node.ask(step, "DescribeTransactions", {"transactional_ids": [self.name]})

    def _follow(self, answer: Struct) -> None:
        if answer["error_code"] == 0 and "producer_id" in answer:
            self.id, self.epoch = answer["producer_id"], answer["producer_epoch"]


def describe_producers(node: Side, step: str, topic: Topic, partitions: int = 1) -> None:
    topics = [{"name": topic.name, "partition_indexes": list(range(partitions))}]
    node.succeed(step, "DescribeProducers", {"topics": topics})


@contextlib.contextmanager
def noting_records(node: Side) -> Iterator[None]:
    """Records what this run writes to `__transaction_state` meanwhile."""
    topic = existing_topic(node, TRANSACTIONS)
    starts = ends(node, topic)
    yield
    entries = [entry for each in batches_since(node, topic, starts) for entry in each["entries"]]
    own = [(it["record_key"], it["record_value"]) for it in entries if node.name.encode() in it["record_key"]]
    assert own
    for number, (key, value) in enumerate(own):
        version = int.from_bytes(value[:2])
        fields = codec.decode("TransactionLogValue", version, io.BytesIO(value[2:]))
        node.note(f"record {number}", {"key": key, "version": version, "size": len(value), **fields})


@contextlib.contextmanager
def transaction_version(node: Side, level: int) -> Iterator[None]:
    def move(to: int, kind: int) -> None:
        update = {"feature": "transaction.version", "max_version_level": to, "upgrade_type": kind}
        node.succeed(f"to level {to}", "UpdateFeatures", {"feature_updates": [update]})
        node.settle()

    move(level, SAFE_DOWNGRADE)
    try:
        yield
    finally:
        move(2, UPGRADE)
