"""A bad frame costs its own connection, and no memory that it only claims."""

import contextlib
import gzip
import random
import struct
from collections.abc import Iterator

import lz4.frame
import pytest
import zstandard

from probes.admin import Admin
from probes.frames import (
    API_VERSIONS,
    CORRUPT_MESSAGE,
    FETCH,
    INVALID_RECORD,
    MESSAGE_TOO_LARGE,
    METADATA,
    OFFSET_FETCH,
    PRODUCE,
    Connection,
    batch,
    record,
    request,
    string,
)
from probes.records import consume, read, write
from probes.segments import CODECS
from probes.telemetry import Telemetry
from rig import Cluster, Node, wait_for

pytestmark = pytest.mark.klamm_only
MIB = 1 << 20
HUGE = struct.pack(">i", 2**31 - 1)
HUGE_VARINT = b"\xff\xff\xff\xff\x07"
PRODUCE_TO_ONE_PARTITION = struct.pack(">hhii", -1, -1, 1000, 1) + string("t") + struct.pack(">ii", 1, 0)

MALFORMED = {
    "a negative length": struct.pack(">i", -1),
    "a length of 2 GiB": HUGE + request(PRODUCE, 7)[4:],
    "one byte more than socket.request.max.bytes": struct.pack(">i", 100 * MIB + 1) + request(PRODUCE, 7)[4:],
    "an empty frame": bytes(4),
    "half a header": struct.pack(">ih", 2, METADATA),
    "an unknown API": request(999, 0),
    "an unknown version": request(METADATA, 99),
    "a client id longer than its frame": struct.pack(">ihhih", 10, METADATA, 1, 1, 30000),
    "two billion topics": request(METADATA, 1, HUGE),
    "two billion topics, flexibly": request(METADATA, 12, b"\0" + HUGE_VARINT),
    "two billion tagged fields": request(METADATA, 12, HUGE_VARINT),
    "a varint without an end": request(METADATA, 12, b"\0" + b"\xff" * 20),
    "2 GiB of records": request(PRODUCE, 7, PRODUCE_TO_ONE_PARTITION + HUGE),
    "HTTP": b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "a TLS hello": bytes.fromhex("1603010200010001fc0303") + bytes(506),
}


@contextlib.contextmanager
def unharmed(node: Node, spare_mib: int = 16) -> Iterator[None]:
    """Another connection is served throughout, nothing panics, and the peak of memory hardly moves."""
    with Connection(node) as bystander:
        assert bystander.is_served()
        resident, reserved = node.memory_mib("VmHWM"), node.memory_mib("VmPeak")
        yield
        assert bystander.is_served()
    assert node.memory_mib("VmHWM") < resident + spare_mib
    # Memory that is reserved and never touched shows only here. A new thread reserves some too.
    assert node.memory_mib("VmPeak") < reserved + 1024
    assert "panic" not in node.output()


def test_a_malformed_frame_closes_its_connection_only(new_cluster, subtests):
    (node,) = new_cluster().nodes
    for what, frame in MALFORMED.items():
        with subtests.test(what), unharmed(node), Connection(node) as connection:
            assert connection.is_closed_after(frame)


def test_noise_in_place_of_any_request_harms_nothing(new_cluster):
    (node,) = new_cluster().nodes
    noise = random.Random(7)
    with Connection(node) as connection:
        ranges = list(struct.iter_unpack(">hhh", connection.ask(request(API_VERSIONS, 0))[6:]))
    with unharmed(node):
        for key, lowest, highest in ranges:
            for version in list(range(lowest, highest + 1)) * 5:
                body = bytes(noise.choice(b"\0\0\0\0\1\1\2\x7f\xff") for _ in range(noise.randrange(80)))
                # Some noise is a valid request that waits, or that gets no answer.
                with Connection(node, timeout=0.1) as connection, contextlib.suppress(ConnectionError, TimeoutError):
                    connection.ask(request(key, version, body))
    assert [actor for actor in Telemetry(node).actors() if actor["restarts"]] == []


def test_half_sent_frames_hold_no_memory_and_are_closed_at_their_deadline(new_cluster, name):
    cluster = new_cluster({"klamm.request.read.timeout.ms": 2000})
    (node,) = cluster.nodes
    Admin(cluster).create_topic(name)
    starts = [b"\0\0", *(struct.pack(">i", size) + request(PRODUCE, 7)[4:] for size in (1000, MIB, 90 * MIB))]
    with unharmed(node), contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(Connection(node)) for _ in range(40)]
        for connection, start in zip(stalled, starts * 10, strict=True):
            connection.sendall(start)
        with Connection(node) as producer:
            assert producer.produce(name, batch(record(b"not held up"))) == (0, 0)
        assert all(connection.is_closed_after(b"") for connection in stalled)


@pytest.mark.parametrize("key", [PRODUCE, METADATA])
def test_half_sent_frames_give_back_their_budget_and_can_still_be_finished(key, new_cluster, name):
    cluster = new_cluster({"klamm.worker.threads": 1, "klamm.request.read.timeout.ms": 600_000})
    (node,) = cluster.nodes
    Admin(cluster).create_topic(name, settings={"max.message.bytes": 8 * MIB})
    records = batch(record(bytes(3 * MIB)))
    body = struct.pack(">hhii", -1, -1, 1000, 1) + string(name) + struct.pack(">iii", 1, 0, len(records)) + records
    frame = request(PRODUCE, 7, body) if key == PRODUCE else request(METADATA, 1, bytes(3 * MIB))
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(Connection(node)) for _ in range(12)]
        for connection in stalled:
            connection.sendall(frame[:20_000])
        with Connection(node) as other:
            assert other.is_served()
            assert other.ask(frame)
        assert all(connection.ask(frame[20_000:]) for connection in stalled)
    assert Admin(cluster).end_offsets(name, 1) == [13 if key == PRODUCE else 0]


def test_naming_a_partition_many_times_does_not_multiply_its_offset(new_cluster, name):
    cluster = new_cluster()
    write(cluster, Admin(cluster).create_topic(name), [b"value"])
    consume(cluster, name, name, 1, metadata="m" * 4000)

    def offset_fetch(times: int) -> bytes:
        partitions = struct.pack(">i", times) + bytes(4 * times)
        return request(OFFSET_FETCH, 1, string(name) + struct.pack(">i", 1) + string(name) + partitions)

    with unharmed(cluster.nodes[0]), Connection(cluster.nodes[0]) as connection:
        assert connection.ask(offset_fetch(100_000)) == connection.ask(offset_fetch(1))
        assert connection.is_closed_after(offset_fetch(500_001))


def test_fetch_sessions_keep_only_so_much_of_a_clients_text(new_cluster):
    (node,) = new_cluster().nodes
    partition = struct.pack(">iiqqi", 1, 0, 0, -1, 1000)
    topics = b"".join(string(str(number).ljust(30_000, "x")) + partition for number in range(100))
    opening = request(FETCH, 7, struct.pack(">iiiibiii", -1, 0, 0, 1000, 0, 0, 0, 100) + topics + bytes(4))
    with unharmed(node, spare_mib=100), Connection(node) as connection:
        sessions = [struct.unpack_from(">i", connection.ask(opening), 6)[0] for _ in range(60)]
    assert sessions[0] != 0
    assert sessions[-1] == 0


def test_clients_that_hang_up_in_mid_frame_leave_nothing_behind(new_cluster):
    (node,) = new_cluster().nodes
    telemetry = Telemetry(node)
    before = len(telemetry.actors("connection"))
    with unharmed(node):
        for _ in range(300):
            with Connection(node) as connection:
                connection.sendall(request(PRODUCE, 7, bytes(MIB))[:100000])
    # The node's own connections to its controller may open meanwhile.
    wait_for("the connections to go", lambda: len(telemetry.actors("connection")) <= before + 3, timeout=20)


def compress(codec: str, data: bytes) -> bytes:
    if codec == "gzip":
        return gzip.compress(data, 6)
    return lz4.frame.compress(data, block_linked=False) if codec == "lz4" else zstandard.compress(data)


def refuses(cluster: Cluster, topic: str, codec: str, compressed: bytes) -> bool:
    with Connection(cluster.nodes[0]) as connection:
        error, _ = connection.produce(topic, batch(compressed, attributes=CODECS.index(codec)))
        assert error in (0, CORRUPT_MESSAGE, MESSAGE_TOO_LARGE, INVALID_RECORD)
        assert connection.is_served()
        return error != 0


def test_a_batch_that_decompresses_past_the_limit_is_refused_before_it_fills_memory(new_cluster, name):
    cluster = new_cluster({"klamm.max.decompressed.batch.bytes": 4 * MIB})
    Admin(cluster).create_topic(name, settings={"max.message.bytes": 4 * MIB})
    bomb, within = record(bytes(200 * MIB)), bytes(3 * MIB)
    with unharmed(cluster.nodes[0], spare_mib=40):
        for codec in ("gzip", "lz4", "zstd"):
            assert refuses(cluster, name, codec, compress(codec, bomb))
            assert not refuses(cluster, name, codec, compress(codec, record(within)))
        # Snappy cannot shrink so far, but it can claim to have.
        assert refuses(cluster, name, "snappy", HUGE_VARINT + bytes(100))
    assert read(cluster, name) == [within] * 3
