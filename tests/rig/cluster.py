"""A set of nodes that share a cluster id and a metadata quorum."""

from __future__ import annotations

import base64
import shutil
import signal
import sys
import tempfile
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path

from .node import Node
from .programs import tool

Settings = Mapping[str, object]
ADMIN_TOKEN = "test-admin-token"

# Format flags that turn off the features that Klamm lacks, so that both kinds of node run at the same levels.
SHARED_FEATURES = tuple(
    word
    for feature in ("group", "transaction", "share", "streams", "eligible.leader.replicas")
    for word in ("--feature", f"{feature}.version=0")
)


class Cluster:
    """Nodes numbered from 1, of which the first `voters` are also controllers.

    `with` formats and starts them, and at the end kills them and removes their files.
    """

    def __init__(
        self,
        kinds: Iterable[str],
        settings: Settings | None = None,
        *,
        voters: int = 3,
        dynamic_quorum: bool = False,
        format_args: Iterable[str] = (),
    ) -> None:
        self.id = kafka_uuid()
        self.root = Path(tempfile.mkdtemp(prefix="cluster-"))
        self.nodes = [Node(number, kind, self.root) for number, kind in enumerate(kinds, 1)]
        self.voters = self.nodes[:voters]
        self.bootstrap = ",".join(node.address for node in self.nodes)
        self.format_args = list(format_args)
        if dynamic_quorum:
            quorum = {"controller.quorum.bootstrap.servers": self._each_voter("127.0.0.1:{port}")}
            self.initial_controllers = ["--initial-controllers", self._each_voter("{id}@127.0.0.1:{port}:{directory}")]
        else:
            quorum = {"controller.quorum.voters": self._each_voter("{id}@127.0.0.1:{port}")}
            self.initial_controllers = []
        for node in self.nodes:
            node.settings = {**self._defaults(node), **quorum, **(settings or {})}

    def _each_voter(self, pattern: str) -> str:
        return ",".join(pattern.format(id=n.id, port=n.controller_port, directory=kafka_uuid()) for n in self.voters)

    def _defaults(self, node: Node) -> dict[str, object]:
        voter, replicas = node in self.voters, min(3, len(self.nodes))
        listeners = f"PLAINTEXT://{node.address}" + f",CONTROLLER://127.0.0.1:{node.controller_port}" * voter
        return {
            "node.id": node.id,
            "process.roles": "broker,controller" if voter else "broker",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "log.dirs": node.data,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
            "share.coordinator.state.topic.replication.factor": replicas,
            "share.coordinator.state.topic.min.isr": min(2, replicas),
            "klamm.admin.listener": f"127.0.0.1:{node.admin_port}",
            "klamm.admin.token": ADMIN_TOKEN,
        }

    def format(self) -> None:
        for node in self.nodes:
            node.format(self.id, *self.format_args, *(self.initial_controllers if node in self.voters else []))

    def start(self) -> None:
        for node in self.nodes:
            node.start()
        for node in self.nodes:
            node.wait_ready()

    def close(self) -> None:
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def tool(self, name: str, *args: object, stdin: str = "", timeout: float = 120) -> str:
        return tool(name, "--bootstrap-server", self.bootstrap, *args, stdin=stdin, timeout=timeout)

    def __enter__(self) -> Cluster:
        try:
            self.format()
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def single_node(kind: str, settings: Settings | None = None) -> Cluster:
    """A cluster of one, not yet started, at the feature levels that Klamm and Kafka share."""
    return Cluster([kind], settings, format_args=SHARED_FEATURES)


def kafka_uuid() -> str:
    return base64.urlsafe_b64encode(b"\x10" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def exit_on_sigterm() -> None:
    """Lets `with Cluster(...)` clean up when the program is told to end."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
