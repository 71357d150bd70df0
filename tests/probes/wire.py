"""Sends one request to one node and gives its answer as it came: a client would choose the node, and retry."""

import socket
import struct
from typing import Any

from rig import Node


def ask(target: Node | int, request: Any, timeout: float = 10) -> Any:
    """`target` is a broker, or a port on loopback. `request` is one of kafka-python's, made with a `version`.

    Raises OSError if no answer comes.
    """
    address = (target.host, target.port) if isinstance(target, Node) else ("127.0.0.1", target)
    request.with_header(correlation_id=1, client_id="by-hand")
    with socket.create_connection(address, timeout) as connection, connection.makefile("rb") as stream:
        connection.sendall(request.encode(header=True, framed=True))
        if len(size := stream.read(4)) < 4:
            raise ConnectionError("the node closed the connection")
        frame = stream.read(struct.unpack(">i", size)[0])
    return request.header.get_response_class().decode(frame, header=True)
