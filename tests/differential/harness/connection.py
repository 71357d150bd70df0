"""One connection to a node on loopback."""

import io
import socket
import struct

from . import codec
from .codec import Struct
from .schemas import schemas

# Far above any wait that a script asks for, so that only a node that will never answer meets it.
TIMEOUT_S = 30


class Connection:
    def __init__(self, port: int, client_id: str | None) -> None:
        self.client_id = client_id
        self.correlation_id = 0
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def header(self, api: str, version: int) -> bytes:
        """Each one has the next correlation id."""
        self.correlation_id += 1
        request = schemas()[f"{api}Request"]
        fields = {
            "request_api_key": request.key,
            "request_api_version": version,
            "correlation_id": self.correlation_id,
            "client_id": self.client_id,
        }
        return codec.encode("RequestHeader", 2 if version in request.flexible else 1, fields)

    def write_frame(self, contents: bytes) -> None:
        self.socket.sendall(struct.pack(">i", len(contents)) + contents)

    def read_frame(self) -> bytes | None:
        """None if the node has closed the connection."""
        size = self._read(4)
        return size and self._read(struct.unpack(">i", size)[0])

    def _read(self, size: int) -> bytes | None:
        data = bytearray()
        while len(data) < size:
            try:
                chunk = self.socket.recv(size - len(data))
            except ConnectionResetError:
                return None
            if not chunk:
                return None
            data += chunk
        return bytes(data)


def parse_response(api: str, version: int, frame: bytes) -> tuple[int, Struct]:
    """The correlation id and the body."""
    source = io.BytesIO(frame)
    flexible = api != "ApiVersions" and version in schemas()[f"{api}Response"].flexible
    header = codec.decode("ResponseHeader", int(flexible), source)
    body = codec.decode(f"{api}Response", version, source)
    if left := source.read():
        raise ValueError(f"{len(left)} bytes follow the answer to {api} v{version}")
    return header["correlation_id"], body
