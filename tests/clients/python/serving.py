"""The command loop and the record shape of `clients.driver`, for the Python libraries."""

import json
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

Json = dict[str, Any]


def serve(call: Callable[[str, Json], object]) -> None:
    for line in sys.stdin:
        arguments = json.loads(line)
        try:
            answer = {"result": call(arguments.pop("command"), arguments)}
        except Exception as error:
            answer = {"error": repr(error)}
        print(json.dumps(answer), flush=True)


def to_bytes(text: str | None) -> bytes | None:
    return None if text is None else text.encode()


def to_text(data: bytes | None) -> str | None:
    return None if data is None else data.decode()


def send_arguments(record: Json) -> Json:
    """A record as the keywords of `send` in kafka-python and aiokafka."""
    return {
        "partition": record["partition"],
        "timestamp_ms": record["timestamp"],
        "key": to_bytes(record["key"]),
        "value": to_bytes(record["value"]),
        "headers": [(name, value.encode()) for name, value in record["headers"]],
    }


def received(record: Any) -> Json:
    """A record of kafka-python or aiokafka."""
    return {
        "partition": record.partition,
        "offset": record.offset,
        "timestamp": record.timestamp,
        "key": to_text(record.key),
        "value": to_text(record.value),
        "headers": [(name, value.decode()) for name, value in record.headers],
    }


class History(list[list[int]]):
    """A member's partitions after each change."""

    def gain(self, partitions: Iterable[Any]) -> None:
        self.append(sorted(self._now() | {one.partition for one in partitions}))

    def lose(self, partitions: Iterable[Any]) -> None:
        self.append(sorted(self._now() - {one.partition for one in partitions}))

    def _now(self) -> set[int]:
        return set(self[-1]) if self else set()


class Poller(threading.Thread):
    """Keeps a member of a blocking library in its group."""

    def __init__(self, poll: Callable[[], object], close: Callable[[], object]) -> None:
        super().__init__(daemon=True)
        self.poll, self.close, self.leaving = poll, close, threading.Event()
        self.start()

    def run(self) -> None:
        while not self.leaving.is_set():
            self.poll()
        self.close()

    def leave(self) -> None:
        self.leaving.set()
        self.join()
