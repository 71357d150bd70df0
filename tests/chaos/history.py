"""What the clients did and saw, and the anomalies in that. They follow those of Jepsen's Kafka workload."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

ANOMALIES = ("lost", "duplicated", "reordered", "aborted")
# A write that failed may be stored or not, unless it was in a transaction that was never asked to commit.
Outcome = Literal["done", "unknown", "aborted"]


@dataclass
class Send:
    """Each value is sent once. A `producer` sends in order, until a failure replaces it with another."""

    producer: str
    partition: int
    value: int
    transaction: int | None = None
    outcome: Outcome = "unknown"
    offset: int | None = None


@dataclass(frozen=True)
class Sight:
    partition: int
    offset: int
    value: int


@dataclass
class History:
    sends: list[Send] = field(default_factory=list)
    # By reader: what it got, in order, between two assignments. All read committed records only.
    polls: dict[str, list[Sight]] = field(default_factory=dict)
    # Every partition from its start, when all is over.
    final: list[Sight] = field(default_factory=list)
    # For each of those, the producer id and epoch of its batch.
    writers: list[tuple[int, int]] = field(default_factory=list)

    def resent(self) -> set[Sight]:
        """The second copies that no broker could know for such.

        After a time-out or a refused batch, librdkafka raises its own epoch and numbers all its unanswered records
        anew. A transactional producer aborts instead.
        """
        plain, found = {send.value for send in self.sends if send.transaction is None}, set()
        last: dict[int, tuple[int, int]] = {}
        for sight, (producer, epoch) in zip(self.final, self.writers, strict=False):
            earlier, earlier_epoch = last.get(sight.value, (producer, epoch))
            if sight.value in plain and producer == earlier and epoch > earlier_epoch:
                found.add(sight)
            last[sight.value] = producer, epoch
        return found


def check(history: History) -> dict[str, list[str]]:
    """The cases of each anomaly that it has."""
    seen = {sight for sights in (history.final, *history.polls.values()) for sight in sights}
    found = {
        "lost": [*_lost(history, seen), *_skipped(history), *_torn(history)],
        "duplicated": _duplicated(seen - history.resent()),
        "reordered": _reordered(history),
        "aborted": _aborted(history, seen),
    }
    return {kind: cases for kind, cases in found.items() if cases}


def _lost(history: History, seen: set[Sight]) -> list[str]:
    kept = {sight.value for sight in history.final}
    return [
        *(
            f"{it} was acknowledged, and is gone"
            for it in history.sends
            if it.outcome == "done" and it.value not in kept
        ),
        *(f"{it} was read, and is gone" for it in seen if it.value not in kept),
    ]


def _skipped(history: History) -> list[str]:
    offsets = _by_partition(history.final)
    successor = {(a.partition, a.offset): b.offset for sights in offsets.values() for a, b in pairwise(sights)}
    return [
        f"{reader} passed over records between {a} and {b}"
        for reader, sights in history.polls.items()
        for own in _by_partition(sights).values()
        for a, b in pairwise(own)
        if b.offset > successor.get((a.partition, a.offset), b.offset)
    ]


def _torn(history: History) -> list[str]:
    kept, fates = {sight.value for sight in history.final}, defaultdict(set)
    for send in history.sends:
        if send.transaction is not None:
            fates[send.transaction].add(send.value in kept)
    return [f"transaction {number} is there in part" for number, fate in fates.items() if len(fate) > 1]


def _duplicated(seen: set[Sight]) -> list[str]:
    places = Counter(sight.value for sight in seen)
    return [f"value {value} is at {count} offsets" for value, count in places.items() if count > 1]


def _reordered(history: History) -> list[str]:
    sends, at = {send.value: send for send in history.sends}, {(it.partition, it.offset): it for it in history.final}
    claims = [
        Sight(it.partition, it.offset, it.value)
        for it in history.sends
        if it.offset is not None and it.outcome == "done"
    ]
    claims += [sight for sights in history.polls.values() for sight in sights]
    cases = [
        f"{it} is now {at[it.partition, it.offset]}" for it in claims if at.get((it.partition, it.offset), it) != it
    ]
    for reader, sights in {**history.polls, "the last reader": history.final}.items():
        for own in _by_partition(sights).values():
            cases += [f"{reader} went back from {a} to {b}" for a, b in pairwise(own) if b.offset <= a.offset]
    latest: dict[tuple[str, int], Sight] = {}
    resent = history.resent()
    for sight in history.final:
        if sight not in resent and (send := sends.get(sight.value)):
            before = latest.get((send.producer, sight.partition), sight)
            cases += [f"{send.producer} sent {sight} before {before}"] * (sight.value < before.value)
            latest[send.producer, sight.partition] = sight
    return cases


def _aborted(history: History, seen: set[Sight]) -> list[str]:
    sends = {send.value: send for send in history.sends}
    return [
        f"{sight} was read, and is {sends.get(sight.value, 'nothing that was sent')}"
        for sight in seen
        if not (send := sends.get(sight.value)) or send.outcome == "aborted" or send.partition != sight.partition
    ]


def _by_partition(sights: list[Sight]) -> dict[int, list[Sight]]:
    grouped = defaultdict(list)
    for sight in sights:
        grouped[sight.partition].append(sight)
    return grouped
