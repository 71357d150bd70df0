"""What a script holds: one of the two nodes, and the transcript of what that node has answered."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rig import Cluster, wait_for

from . import codec
from .codec import Struct
from .connection import Connection, parse_response
from .normalise import Normaliser

ZERO_ID, UNKNOWN_ID = uuid.UUID(int=0), uuid.UUID(int=404)
FIRST_CREATE_TOPICS_WITH_IDS = 7
BARRIER_TOPIC = "barrier"
_barrier_values = itertools.count(10**9)

View = Callable[[Struct], Any]


@dataclass(frozen=True)
class Topic:
    name: str
    id: uuid.UUID


@dataclass(frozen=True)
class Answer:
    listener: str
    api: str
    version: int
    step: str
    body: Any


@dataclass(frozen=True)
class Pending:
    """A request that has been sent, and whose answer has not been read."""

    listener: str
    client: str
    api: str
    version: int
    correlation_id: int


class Side:
    """A script runs twice, once with each node, and makes the same calls on both.

    A call goes to the script's listener, at the version under test or else the highest. Each `client` is a
    connection of its own, and that is also its client id.
    """

    def __init__(self, cluster: Cluster, listener: str, versions: Mapping[str, Mapping[str, int]], name: str) -> None:
        self.cluster, self.listener, self.versions = cluster, listener, versions
        self.name = name
        """Begins every topic and group name of this run, and no other's."""
        self.transcript: list[Answer] = []
        node = cluster.nodes[0]
        self._ports = {"broker": node.port, "controller": node.controller_port}
        self._connections: dict[tuple[str, str], Connection] = {}
        ports = {str(port): f"<{listener} port>" for listener, port in self._ports.items()}
        self._normalise = Normaliser({name: "@", cluster.id: "<cluster>", str(node.dir): "<dir>", **ports})

    def version(self, api: str) -> int:
        return self.versions[self.listener][api]

    def ask(self, step: str, api: str, request: Struct | bytes, *, view: View | None = None, **how: Any) -> Struct:
        """Sends a request, and records the answer, or the part of it that `view` returns."""
        return self.receive(step, self.send(api, request, **how), view=view)

    def succeed(self, step: str, api: str, request: Struct | bytes, **how: Any) -> Struct:
        """Asks, and insists on an answer without errors: two nodes that both refuse would also agree."""
        answer = self.ask(step, api, request, **how)
        assert answer, f"{step}: the connection was closed"
        assert not any(error_codes(answer)), f"{step}: {answer}"
        return answer

    def prepare(self, api: str, request: Struct, version: int | None = None) -> Struct:
        """Asks the broker, and records nothing."""
        return self.read(self.send(api, request, client="setup", listener="broker", version=version))

    def send(
        self,
        api: str,
        request: Struct | bytes,
        *,
        client: str = "script",
        version: int | None = None,
        listener: str | None = None,
    ) -> Pending:
        listener = listener or self.listener
        version = self.versions[listener][api] if version is None else version
        body = request if isinstance(request, bytes) else codec.encode(f"{api}Request", version, request)
        connection = self.connection(client, listener)
        connection.write_frame(connection.header(api, version) + body)
        return Pending(listener, client, api, version, connection.correlation_id)

    def receive(self, step: str, pending: Pending, *, view: View | None = None) -> Struct:
        answer = self.read(pending)
        body = self._normalise(view(answer) if view else answer) if answer else "<closed>"
        self.transcript.append(Answer(pending.listener, pending.api, pending.version, step, body))
        return answer

    def read(self, pending: Pending) -> Struct:
        """Empty if the node closed the connection, in which case the client's next call opens another."""
        frame = self.connection(pending.client, pending.listener).read_frame()
        if frame is None:
            self.disconnect(pending.client, pending.listener)
            return {}
        correlation_id, answer = parse_response(pending.api, pending.version, frame)
        assert correlation_id == pending.correlation_id, f"{pending} got the answer to {correlation_id}"
        self._normalise.learn_topic_ids(answer)
        if pending.api in ("InitProducerId", "EndTxn"):
            self._normalise.learn_producer_id(answer.get("producer_id", -1))
        return answer

    def note(self, step: str, fact: object) -> None:
        """Records something that the script has worked out, to be compared like an answer."""
        self.transcript.append(Answer(self.listener, "note", 0, step, self._normalise(fact)))

    def own(self, entries: list[Struct], field: str) -> list[Struct]:
        """From a listing of everything, what belongs to this run."""
        return [entry for entry in entries if entry[field].startswith(self.name)]

    def connection(self, client: str, listener: str | None = None) -> Connection:
        key = (client, listener or self.listener)
        if key not in self._connections:
            self._connections[key] = Connection(self._ports[key[1]], client)
        return self._connections[key]

    def disconnect(self, client: str, listener: str | None = None) -> None:
        self._connections.pop((client, listener or self.listener)).socket.close()

    def close(self) -> None:
        for client, listener in list(self._connections):
            self.disconnect(client, listener)

    def topic(self, suffix: str = "", partitions: int = 1, settings: Mapping[str, object] | None = None) -> Topic:
        """Creates a topic, and waits until all its partitions serve."""
        configs = [{"name": key, "value": str(value)} for key, value in (settings or {}).items()]
        wanted = {"name": self.name + suffix, "num_partitions": partitions, "replication_factor": 1, "configs": configs}
        created = self.prepare("CreateTopics", {"topics": [wanted]}, version=FIRST_CREATE_TOPICS_WITH_IDS)["topics"][0]
        assert created["error_code"] == 0, created
        self.await_partitions(created["name"], partitions)
        return Topic(created["name"], created["topic_id"])

    def await_partitions(self, name: str, count: int) -> None:
        partitions = [{"partition_index": index, "timestamp": -1} for index in range(count)]
        request = {"replica_id": -1, "topics": [{"name": name, "partitions": partitions}]}
        self.until(f"{name} to serve", lambda: not any(error_codes(self.prepare("ListOffsets", request))))

    def settle(self) -> None:
        """Waits until the broker has acted on all that the controller has accepted.

        A broker shows a change before it has finished acting on it, but takes changes in order. So once it
        shows the second of two more changes, it is done with all that came before them.
        """
        self._pass_barrier()
        self._pass_barrier()

    def _pass_barrier(self) -> None:
        resource, value = {"resource_type": 2, "resource_name": BARRIER_TOPIC}, str(next(_barrier_values))
        change = {**resource, "configs": [{"name": "retention.ms", "value": value}]}
        self.prepare("IncrementalAlterConfigs", {"resources": [change]})
        question = {"resources": [{**resource, "configuration_keys": ["retention.ms"]}]}
        self.until("a change to show", lambda: value in str(self.prepare("DescribeConfigs", question)))

    @staticmethod
    def until(what: str, condition: Callable[[], bool]) -> None:
        wait_for(what, condition, 20, every=0.003)


def error_codes(answer: Any) -> Iterator[int]:
    """At every depth, zeros included."""
    if isinstance(answer, dict):
        if "error_code" in answer:
            yield answer["error_code"]
        answer = list(answer.values())
    if isinstance(answer, list):
        for item in answer:
            yield from error_codes(item)
