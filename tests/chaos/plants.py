"""Forges each anomaly in the files of a stopped cluster, with checksums that pass, for the check to catch."""

import struct
from collections.abc import Sequence
from pathlib import Path

from crc32c import crc32c

from probes.frames import TRANSACTIONAL
from probes.segments import LENGTH_END, segments
from rig import Cluster

from .history import ANOMALIES
from .workload import TOPIC

CRC, ATTRIBUTES, FLAGS, LAST_DELTA = 17, 21, 22, 23


def plant(cluster: Cluster, anomalies: Sequence[str]) -> None:
    """Each in a partition of its own, on all replicas."""
    for node in cluster.nodes:
        for anomaly in anomalies:
            first = segments(node, TOPIC, ANOMALIES.index(anomaly))[0]
            first.write_bytes(b"".join(_forged(_batches(first), anomaly)))
            for index in (".index", ".timeindex", ".txnindex"):
                first.with_suffix(index).unlink(missing_ok=True)


def _forged(batches: list[bytes], anomaly: str) -> list[bytes]:
    if anomaly == "aborted":
        return [batch if not _is_abort(batch) else _sealed(batch[:-9] + b"\1" + batch[-8:]) for batch in batches]
    single = [nth for nth, it in enumerate(batches) if not it[FLAGS] & TRANSACTIONAL and not any(it[LAST_DELTA:][:4])]
    a, b = single[:2]
    moves: dict[str, dict[int, int | None]] = {"lost": {a: None}, "duplicated": {b: a}, "reordered": {a: b, b: a}}
    sources = [(batch, moves[anomaly].get(nth, nth)) for nth, batch in enumerate(batches)]
    return [batch[:8] + batches[source][8:] for batch, source in sources if source is not None]


def _is_abort(batch: bytes) -> bool:
    """A marker ends with its key's type, a value of six bytes with its length, and a count of headers."""
    return bool(batch[FLAGS] & 0x20) and batch[-9] == 0


def _sealed(batch: bytes) -> bytes:
    return batch[:CRC] + struct.pack(">I", crc32c(batch[ATTRIBUTES:])) + batch[ATTRIBUTES:]


def _batches(segment: Path) -> list[bytes]:
    rest, batches = segment.read_bytes(), []
    while rest:
        size = LENGTH_END + int.from_bytes(rest[8:LENGTH_END])
        batches.append(rest[:size])
        rest = rest[size:]
    return batches
