"""Produce: batches that no sound client would build."""

import struct
import zlib

import lz4.frame

from ..harness import CODECS, Side, batch, record, script
from ..harness.batches import CONTROL, LOG_APPEND_TIME, compress, zigzag
from ._logs import produce, read_back


def offer(node: Side, cases: dict[str, bytes | None]) -> None:
    """Each case has a partition to itself, so that what becomes of one moves no other's offsets."""
    topic = node.topic(partitions=len(cases))
    for partition, (step, records) in enumerate(cases.items()):
        node.ask(step, "Produce", produce(topic, records, partition))
    read_back(node, topic, len(cases))


def with_length(records: bytes, length: int) -> bytes:
    return records[:8] + struct.pack(">i", length) + records[12:]


def old_message(magic: int) -> bytes:
    body = bytes([magic, 0]) + bytes(8 * magic) + struct.pack(">ii", -1, 60) + bytes(60)
    return struct.pack(">qiI", 0, len(body) + 4, zlib.crc32(body)) + body


@script("Produce")
def the_commonest_faults_have_a_code_in_each_version(node: Side) -> None:
    offer(node, {"wrong checksum": batch()[:-1] + b"!", "two batches": batch() * 2, "wrong count": batch(2, count=3)})


@script()
def a_partition_takes_exactly_one_whole_batch(node: Side) -> None:
    offer(
        node,
        {
            "empty": b"",
            "five bytes": batch()[:5],
            "half a header": batch()[:30],
            "a byte short": batch()[:-1],
            "a few bytes over": batch() + b"abc",
            "half a second batch": batch() + batch()[:30],
            "negative length": with_length(batch(), -1),
            "tiny length": with_length(batch(), 5),
            "length below a header": with_length(batch(), 20),
            "huge length": with_length(batch(), 2**31 - 1),
        },
    )


@script()
def a_header_must_make_sense(node: Side) -> None:
    offer(
        node,
        {
            "magic 0": old_message(0),
            "magic 1": old_message(1),
            "magic 3": batch(magic=3),
            "magic -1": batch(magic=-1),
            "base offset 5": batch(base_offset=5),
            "no records": batch(0),
            "negative count": batch(count=-1),
            "huge count": batch(count=2**31 - 1, last_delta=2**31 - 2),
            "last delta too low": batch(3, last_delta=1),
            "last delta too high": batch(3, last_delta=5),
            "negative last delta": batch(last_delta=-1),
            "control": batch([record(key=b"\0\0\0\1", value=bytes(6))], flags=CONTROL),
            "log append time": batch(flags=LOG_APPEND_TIME),
            "unknown codec": batch(flags=5),
            "negative sequence": batch(producer=(10**9, 0, -1)),
            "a sequence without a producer": batch(producer=(-1, -1, 7)),
        },
    )


def faulty_records(codec: str) -> dict[str, bytes | None]:
    def sized(body: bytes) -> bytes:
        return zigzag(len(body)) + body

    return {
        "fewer than counted": batch(2, codec=codec, count=3, last_delta=2),
        "more than counted": batch(3, codec=codec, count=2, last_delta=1),
        "cut short": batch([record()[:-2]], codec=codec),
        "padded": batch([record(padding=b"\0")], codec=codec),
        "negative size": batch([zigzag(-7) + record()[1:]], codec=codec),
        "false key length": batch([sized(bytes(3) + zigzag(1000) + bytes(4))], codec=codec),
        "negative header count": batch([sized(bytes(3) + zigzag(-1) * 2 + zigzag(-1))], codec=codec),
        "huge header count": batch([sized(bytes(3) + zigzag(-1) * 2 + zigzag(2**30))], codec=codec),
        "null header key": batch([record(headers=[(None, b"x")])], codec=codec),
        "endless varint": batch([b"\xff" * 12], codec=codec),
        "unused attributes": batch([record(attributes=1)], codec=codec),
    }


@script()
def plain_records_must_fill_their_batch(node: Side) -> None:
    offer(node, faulty_records("none"))


@script()
def compressed_records_must_fill_their_batch(node: Side) -> None:
    offer(node, faulty_records("gzip"))


@script()
def offset_deltas_that_skip_or_repeat(node: Side) -> None:
    orders = {"skip": [0, 5, 2], "repeat": [0, 0, 0]}
    offer(
        node,
        {
            f"{step}, {codec}": batch([record(delta) for delta in deltas], codec=codec)
            for step, deltas in orders.items()
            for codec in ("none", "gzip")
        },
    )


@script()
def compressed_data_must_decompress(node: Side) -> None:
    cases: dict[str, bytes | None] = {}
    for codec in CODECS[1:]:
        cases[f"{codec} garbage"] = batch(codec=codec, body=b"\x05 is not compressed at all")
        cases[f"{codec} cut short"] = batch(codec=codec, body=compress(codec, record())[:-6])
    long = [record(0, value=bytes(range(256)) * 600)]
    cases["lz4 linked blocks"] = batch(codec="lz4", body=lz4.frame.compress(long[0], block_linked=True))
    cases["lz4 without an end mark"] = batch(codec="lz4", body=compress("lz4", record())[:-4])
    offer(node, cases)
