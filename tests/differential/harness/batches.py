"""Builds record batches, sound or not, and takes apart those that a node returns."""

import gzip
import io
import struct
import time
from collections.abc import Callable, Sequence

import cramjam
import crc32c
import lz4.frame
import zstandard

from .codec import Struct, read_varint, take, varint

# Scripts stamp records from here: too recent for retention, and too old to be mistaken for a node's clock.
BASE_MS = (int(time.time()) // 3600 - 3) * 3_600_000
CODECS = ("none", "gzip", "snappy", "lz4", "zstd")
LOG_APPEND_TIME, TRANSACTIONAL, CONTROL = 0x08, 0x10, 0x20
XERIAL = b"\x82SNAPPY\x00" + struct.pack(">ii", 1, 1)
FRONT, CHECKED = struct.Struct(">qiibI"), struct.Struct(">hiqqqhii")


def record(
    delta: int = 0,
    *,
    key: bytes | None = b"key",
    value: bytes | None = b"value",
    time_delta: int = 0,
    headers: Sequence[tuple[bytes | None, bytes | None]] = (),
    attributes: int = 0,
    padding: bytes = b"",
) -> bytes:
    body = bytes([attributes]) + zigzag(time_delta) + zigzag(delta) + _sized(key) + _sized(value)
    body += zigzag(len(headers)) + b"".join(_sized(name) + _sized(text) for name, text in headers)
    return _sized(body + padding)


def batch(
    records: int | Sequence[bytes] = 1,
    *,
    codec: str = "none",
    producer: tuple[int, int, int] = (-1, -1, -1),
    time_ms: int = BASE_MS,
    max_time_ms: int | None = None,
    base_offset: int = 0,
    leader_epoch: int = -1,
    flags: int = 0,
    count: int | None = None,
    last_delta: int | None = None,
    magic: int = 2,
    body: bytes | None = None,
) -> bytes:
    """`producer` is the id, the epoch and the first sequence. `body` stands in for the compressed records."""
    items = [record(delta) for delta in range(records)] if isinstance(records, int) else records
    checked = CHECKED.pack(
        CODECS.index(codec) | flags,
        len(items) - 1 if last_delta is None else last_delta,
        time_ms,
        time_ms if max_time_ms is None else max_time_ms,
        *producer,
        len(items) if count is None else count,
    )
    checked += compress(codec, b"".join(items)) if body is None else body
    return FRONT.pack(base_offset, len(checked) + 9, leader_epoch, magic, crc32c.crc32c(checked)) + checked


def compress(codec: str, data: bytes) -> bytes:
    """Snappy is raw, as librdkafka writes it."""
    ways: dict[str, Callable[[bytes], bytes]] = {
        "none": bytes,
        "gzip": lambda data: gzip.compress(data, mtime=0),
        "snappy": lambda data: bytes(cramjam.snappy.compress_raw(data)),
        "lz4": lambda data: lz4.frame.compress(data, block_linked=False, store_size=False),
        "zstd": zstandard.compress,
    }
    return ways[codec](data)


def xerial(*blocks: bytes) -> bytes:
    """Snappy as the Java client frames it."""
    packed = [compress("snappy", block) for block in blocks]
    return XERIAL + b"".join(struct.pack(">i", len(block)) + block for block in packed)


def zigzag(value: int) -> bytes:
    return varint(value << 1 if value >= 0 else ~(value << 1))


def parse(data: bytes) -> list[Struct]:
    """The whole batches. Kafka may send the front of one more, which every client throws away."""
    batches = []
    while len(data) >= FRONT.size and len(data) >= (size := 12 + FRONT.unpack_from(data)[1]):
        base_offset, _, leader_epoch, magic, crc = FRONT.unpack_from(data)
        checked, data = data[FRONT.size : size], data[size:]
        attributes, last_delta, time_ms, max_time_ms, producer_id, epoch, sequence, count = CHECKED.unpack_from(checked)
        body = checked[CHECKED.size :]
        source = io.BytesIO(_decompress(CODECS[attributes & 7], body))
        batches.append(
            {
                "base_offset": base_offset,
                "leader_epoch": leader_epoch,
                "magic": magic,
                "crc_is_right": crc == crc32c.crc32c(checked),
                "attributes": attributes,
                "is_xerial": body.startswith(XERIAL),
                "last_delta": last_delta,
                "max_timestamp": max_time_ms,
                "producer_id": producer_id,
                "producer_epoch": epoch,
                "base_sequence": sequence,
                "entries": [_parse_record(source, time_ms) for _ in range(count)],
            }
        )
    return batches


def _parse_record(source: io.BytesIO, base_time_ms: int) -> Struct:
    def number() -> int:
        value = read_varint(source)
        return value >> 1 ^ -(value & 1)

    def sized() -> bytes | None:
        return None if (size := number()) < 0 else take(source, size)

    number()
    take(source, 1)
    return {
        "timestamp": base_time_ms + number(),
        "delta": number(),
        "record_key": sized(),
        "record_value": sized(),
        "headers": [[sized(), sized()] for _ in range(number())],
    }


def _decompress(codec: str, data: bytes) -> bytes:
    if codec == "snappy" and data.startswith(XERIAL):
        source, blocks = io.BytesIO(data[len(XERIAL) :]), []
        while size := source.read(4):
            blocks.append(_decompress(codec, take(source, int.from_bytes(size))))
        return b"".join(blocks)
    ways: dict[str, Callable[[bytes], bytes]] = {
        "none": bytes,
        "gzip": gzip.decompress,
        "snappy": lambda data: bytes(cramjam.snappy.decompress_raw(data)),
        "lz4": lz4.frame.decompress,
        "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj().decompress(data),
    }
    return ways[codec](data)


def _sized(data: bytes | None) -> bytes:
    return zigzag(-1) if data is None else zigzag(len(data)) + data
