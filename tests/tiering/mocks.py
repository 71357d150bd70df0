"""Servers that stand between a broker and its store, or in for a cloud's token service."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import free_port

Handler = BaseHTTPRequestHandler
Answer = tuple[int, dict[str, str], bytes]


@contextlib.contextmanager
def serving(answer: Callable[[Handler, bytes], Answer]) -> Iterator[str]:
    """Gives the server's URL."""

    class Own(Handler):
        def respond(self) -> None:
            status, headers, body = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.send_response_only(status)
            for name, value in (headers | {"content-length": str(len(body))}).items():
                self.send_header(name, value)
            with contextlib.suppress(OSError):
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = respond

    with ThreadingHTTPServer(("127.0.0.1", free_port()), Own) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def passed_on(port: int, request: Handler, body: bytes, read_delay_s: float = 0) -> Answer:
    time.sleep(read_delay_s if request.command == "GET" else 0)
    with contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(request.command, request.path, body, dict(request.headers))
        answer = connection.getresponse()
        headers = {name.lower(): value for name, value in answer.getheaders() if name.lower() != "transfer-encoding"}
        return answer.status, headers, answer.read()


def token(value: str) -> Answer:
    return 200, {}, json.dumps({"access_token": value, "token_type": "Bearer", "expires_in": 3600}).encode()
