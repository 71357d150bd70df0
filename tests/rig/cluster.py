"""A set of nodes that share a cluster id and a metadata quorum."""

from __future__ import annotations

import base64
import itertools
import shutil
import signal
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from .node import LOOPBACK, Node
from .programs import tool

Settings = Mapping[str, object]
ADMIN_TOKEN = "test-admin-token"
BROKER, CONTROLLER, COMBINED = "broker", "controller", "broker,controller"


def feature_flags(*off: str) -> tuple[str, ...]:
    """Format flags that turn off these features."""
    return tuple(word for feature in off for word in ("--feature", f"{feature}.version=0"))


class Cluster:
    """Nodes numbered from 1. Unless `roles` gives each its own, all are brokers and the first `voters` controllers.

    Brokers take the `racks` in turn, and each has as many log `directories`.
    `with` formats and starts them, and at the end kills them and removes their files.
    """

    def __init__(
        self,
        kinds: Iterable[str],
        settings: Settings | None = None,
        *,
        voters: int = 3,
        roles: Sequence[str] | None = None,
        racks: Sequence[str] = (),
        directories: int = 1,
        dynamic_quorum: bool = False,
        format_args: Iterable[str] = (),
        host_of: Callable[[int], str] = lambda _: LOOPBACK,
    ) -> None:
        self.id = kafka_uuid()
        self.root = Path(tempfile.mkdtemp(prefix="cluster-"))
        self.nodes = [Node(number, kind, self.root, host_of(number)) for number, kind in enumerate(kinds, 1)]
        roles = roles or [COMBINED if node.id <= voters else BROKER for node in self.nodes]
        cast = dict(zip(self.nodes, roles, strict=True))
        # The first ones: a dynamic quorum may have others by now.
        self.voters = [node for node in self.nodes if CONTROLLER in cast[node]]
        brokers = [node for node in self.nodes if BROKER in cast[node]]
        self.bootstrap = ",".join(node.address for node in brokers)
        self.bootstrap_controllers = self._each_voter("{address}")
        self.format_args = list(format_args)
        if dynamic_quorum:
            quorum = {"controller.quorum.bootstrap.servers": self.bootstrap_controllers}
            self.initial_controllers = ["--initial-controllers", self._each_voter("{id}@{address}:{directory}")]
        else:
            quorum = {"controller.quorum.voters": self._each_voter("{id}@{address}")}
            self.initial_controllers = []
        self._replicas, self._directories = min(3, len(brokers)), directories
        self._settings = {**quorum, **(settings or {})}
        for node in self.nodes:
            node.settings = self._defaults(node, cast[node]) | self._settings
        for node, rack in zip(brokers, itertools.cycle(racks)):
            node.settings["broker.rack"] = rack

    @property
    def brokers(self) -> list[Node]:
        return [node for node in self.nodes if node.is_broker]

    @property
    def controllers(self) -> list[Node]:
        return [node for node in self.nodes if node.is_controller]

    def node(self, node_id: int) -> Node:
        (found,) = (node for node in self.nodes if node.id == node_id)
        return found

    def add(self, kind: str, roles: str = BROKER) -> Node:
        """One more node, neither formatted nor started. `bootstrap` does not name it."""
        node = Node(len(self.nodes) + 1, kind, self.root)
        node.settings = self._defaults(node, roles) | self._settings
        node.java_variables = self.nodes[0].java_variables
        self.nodes.append(node)
        return node

    def _each_voter(self, pattern: str) -> str:
        return ",".join(
            pattern.format(id=n.id, address=n.controller_address, directory=kafka_uuid()) for n in self.voters
        )

    def _defaults(self, node: Node, roles: str) -> dict[str, object]:
        replicas = self._replicas
        by_role = {BROKER: f"PLAINTEXT://{node.address}", CONTROLLER: f"CONTROLLER://{node.controller_address}"}
        listeners = ",".join(by_role[role] for role in roles.split(","))
        further = [f"{node.data}{number}" for number in range(2, self._directories + 1) if BROKER in roles]
        return {
            "node.id": node.id,
            "process.roles": roles,
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "log.dirs": ",".join([str(node.data), *further]),
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(2, replicas),
            "share.coordinator.state.topic.replication.factor": replicas,
            "share.coordinator.state.topic.min.isr": min(2, replicas),
            "klamm.admin.listener": f"{node.host}:{node.admin_port}",
            "klamm.admin.token": ADMIN_TOKEN,
        }

    def format(self) -> None:
        for node in self.nodes:
            node.format(self.id, *self.format_args, *(self.initial_controllers if node in self.voters else []))

    def format_newcomer(self, node: Node, cluster_id: str | None = None) -> None:
        """Formats the blank directories of a node that was added or wiped, so that it joins the running quorum."""
        joining = [] if node.settings.get("controller.quorum.voters") else ["--no-initial-controllers"]
        node.format(cluster_id or self.id, *self.format_args, *joining, "--ignore-formatted")

    def start(self, *nodes: Node) -> None:
        """Starts these nodes, or all, and only then waits for them: none is ready before a majority runs."""
        for node in nodes or self.nodes:
            node.start()
        for node in nodes or self.nodes:
            node.wait_ready()

    def close(self) -> None:
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def tool(self, name: str, *args: object, stdin: str = "", timeout: float = 120) -> str:
        return tool(name, "--bootstrap-server", self.bootstrap, *args, stdin=stdin, timeout=timeout)

    def controller_tool(self, name: str, *args: object, timeout: float = 120) -> str:
        return tool(name, "--bootstrap-controller", self.bootstrap_controllers, *args, timeout=timeout)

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
    """A cluster of one, not yet started."""
    return Cluster([kind], settings)


def kafka_uuid() -> str:
    return base64.urlsafe_b64encode(b"\x10" + uuid.uuid4().bytes[1:]).decode().rstrip("=")


def exit_on_sigterm() -> None:
    """Lets `with Cluster(...)` clean up when the program is told to end."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
