"""Looks at a partition's files."""

import struct
from dataclasses import dataclass
from pathlib import Path

from rig import Node

CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
HEADER = struct.Struct(">qiibIhiqqqhii")
LENGTH_END = 12


@dataclass(frozen=True)
class StoredBatch:
    position: int
    first_offset: int
    count: int
    codec: str
    log_append_time: bool
    producer_id: int
    producer_epoch: int


def partition_folder(node: Node, topic: str, partition: int = 0) -> Path:
    folders = [log_dir / f"{topic}-{partition}" for log_dir in node.log_dirs]
    (found,) = filter(Path.exists, folders)
    return found


def segments(node: Node, topic: str, partition: int = 0) -> list[Path]:
    return sorted(partition_folder(node, topic, partition).glob("*.log"))


def batches_in(segment: Path) -> list[StoredBatch]:
    data, position, batches = segment.read_bytes(), 0, []
    while position < len(data):
        offset, length, _, _, _, attributes, _, _, _, producer_id, epoch, _, count = HEADER.unpack_from(data, position)
        codec, log_append_time = CODECS[attributes & 7], bool(attributes & 8)
        batches.append(StoredBatch(position, offset, count, codec, log_append_time, producer_id, epoch))
        position += LENGTH_END + length
    return batches


def stored_batches(node: Node, topic: str, partition: int = 0) -> list[StoredBatch]:
    return [batch for segment in segments(node, topic, partition) for batch in batches_in(segment)]
