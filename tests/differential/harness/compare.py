"""Finds where two answers differ, and whether that is intended."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

ANY, ABSENT = "<anything>", "<absent>"
EXPLAINS = {"error_message": "error_code", "acknowledge_error_message": "acknowledge_error_code"}


@dataclass(frozen=True)
class Mismatch:
    where: str
    """`SCRIPT: STEP: PATH`, where the path leads into the answer: `/topics/@/error_code`."""
    kafka: Any
    klamm: Any


@dataclass(frozen=True)
class Intended:
    """A difference that Klamm means to have. `where` is a pattern in which `*` matches anything."""

    reason: str
    where: str
    kafka: Any = ANY
    klamm: Any = ANY

    def covers(self, mismatch: Mismatch) -> bool:
        values_match = self.kafka in (ANY, mismatch.kafka) and self.klamm in (ANY, mismatch.klamm)
        return values_match and fnmatchcase(mismatch.where, self.where)


def mismatches(where: str, kafka: Any, klamm: Any) -> Iterator[Mismatch]:
    if isinstance(kafka, list) and isinstance(klamm, list) and len(kafka) == len(klamm):
        kafka, klamm = dict(enumerate(kafka)), dict(enumerate(klamm))
    if isinstance(kafka, dict) and isinstance(klamm, dict):
        for key in {**kafka, **klamm}:
            # Klamm may explain an error that Kafka leaves bare, but not the other way round.
            if key not in EXPLAINS or kafka.get(key) or not klamm.get(EXPLAINS[key]):
                yield from mismatches(f"{where}/{key}", kafka.get(key, ABSENT), klamm.get(key, ABSENT))
    elif kafka != klamm:
        yield Mismatch(where, kafka, klamm)
