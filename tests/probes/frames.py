"""Speaks a few requests by hand, for what no client would send and for error codes that clients hide."""

import socket
import struct
import time

from crc32c import crc32c

from rig import Node

PRODUCE, FETCH, METADATA, OFFSET_FETCH, API_VERSIONS = 0, 1, 3, 9, 18
CORRUPT_MESSAGE, MESSAGE_TOO_LARGE, KAFKA_STORAGE_ERROR, INVALID_RECORD = 2, 10, 56, 87
NO_PRODUCER = (-1, -1, -1)
TRANSACTIONAL = 0x10


class Connection(socket.socket):
    def __init__(self, node: Node, timeout: float = 20) -> None:
        super().__init__()
        self.settimeout(timeout)
        self.connect(("127.0.0.1", node.port))

    def ask(self, frame: bytes) -> bytes:
        """The answer's body."""
        self.sendall(frame)
        (length,) = struct.unpack(">i", self._take(4))
        return self._take(length)[4:]

    def is_served(self) -> bool:
        return self.ask(request(API_VERSIONS, 0))[:2] == bytes(2)

    def is_closed_after(self, data: bytes) -> bool:
        """Whether the node hangs up without an answer."""
        try:
            self.sendall(data)
            return self.recv(1) == b""
        except (BrokenPipeError, ConnectionResetError):
            return True

    def produce(
        self, topic: str, records: bytes, partition: int = 0, transactional_id: str | None = None
    ) -> tuple[int, int]:
        """The error code and the first offset."""
        data = struct.pack(">iii", 1, partition, len(records)) + records
        owner = string(transactional_id) if transactional_id else struct.pack(">h", -1)
        answer = self.ask(request(PRODUCE, 7, owner + struct.pack(">hii", -1, 5000, 1) + string(topic) + data))
        error, offset = struct.unpack_from(">hq", answer, 4 + len(string(topic)) + 8)
        return error, offset

    def fetch_error(self, topic: str, partition: int = 0) -> int:
        data = struct.pack(">iiqqi", 1, partition, 0, -1, 1000)
        answer = self.ask(request(FETCH, 6, struct.pack(">iiiibi", -1, 0, 0, 1000, 0, 1) + string(topic) + data))
        error: int = struct.unpack_from(">h", answer, 8 + len(string(topic)) + 8)[0]
        return error

    def _take(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := self.recv(count - len(data))):
                raise ConnectionError("the node closed the connection")
            data += more
        return data


def request(key: int, version: int, body: bytes = b"", client_id: str = "by-hand") -> bytes:
    payload = struct.pack(">hhi", key, version, 1) + string(client_id) + body
    return struct.pack(">i", len(payload)) + payload


def string(text: str) -> bytes:
    return struct.pack(">h", len(text.encode())) + text.encode()


def varint(number: int) -> bytes:
    rest, encoded = (number << 1) ^ (number >> 63), bytearray()
    while rest > 127:
        encoded.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*encoded, rest])


def record(value: bytes) -> bytes:
    """The first record of a batch, without a key or headers."""
    body = bytes(3) + varint(-1) + varint(len(value)) + value + bytes(1)
    return varint(len(body)) + body


def batch(
    records: bytes,
    *,
    attributes: int = 0,
    timestamp_ms: int | None = None,
    producer: tuple[int, int, int] = NO_PRODUCER,
) -> bytes:
    """One record, already compressed as `attributes` say. `producer` is an id, an epoch and a sequence."""
    stamp = int(time.time() * 1000) if timestamp_ms is None else timestamp_ms
    checked = struct.pack(">hiqqqhii", attributes, 0, stamp, stamp, *producer, 1) + records
    return struct.pack(">qiibI", 0, 9 + len(checked), -1, 2, crc32c(checked)) + checked
