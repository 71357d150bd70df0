"""Files that no Kafka at hand still writes."""

import struct
import time
import zlib
from collections.abc import Iterable
from pathlib import Path

from probes.frames import batch, string, varint
from probes.segments import batches_in


def old_messages(values: Iterable[bytes], magic: int) -> bytes:
    """A segment in format 0 or 1, from offset 0."""
    stamp, segment = struct.pack(">q", int(time.time() * 1000)) * magic, b""
    for offset, value in enumerate(values):
        body = struct.pack(">bb", magic, 0) + stamp + struct.pack(">ii", -1, len(value)) + value
        segment += struct.pack(">qiI", offset, len(body) + 4, zlib.crc32(body)) + body
    return segment


def commit(group: str, topic: str, offset: int, version: int) -> tuple[bytes, bytes]:
    """The key and the value of a committed offset. Any version above 3 has the fields of version 3."""
    now_ms = int(time.time() * 1000)
    epoch = struct.pack(">i", -1) if version >= 3 else b""
    expiry = struct.pack(">q", now_ms + 86_400_000) if version == 1 else b""
    key = struct.pack(">h", min(version, 1)) + string(group) + string(topic) + struct.pack(">i", 0)
    return key, struct.pack(">hq", version, offset) + epoch + string(f"v{version}") + struct.pack(">q", now_ms) + expiry


def append(folder: Path, key: bytes, value: bytes | None) -> None:
    """Adds a record to the last segment of a stopped node's log."""
    segment = max(folder.glob("*.log"))
    stored = batches_in(segment)
    offset = stored[-1].first_offset + stored[-1].count if stored else int(segment.stem)
    fields = b"".join(varint(-1) if it is None else varint(len(it)) + it for it in (key or None, value))
    body = b"\0\0\0" + fields + b"\0"
    forged = batch(varint(len(body)) + body)
    epoch = segment.read_bytes()[stored[-1].position + 12 :][:4] if stored else bytes(4)
    with segment.open("ab") as file:
        file.write(struct.pack(">q", offset) + forged[8:12] + epoch + forged[16:])
