"""Gives each node a network namespace of its own, on a bridge in the caller's."""

import contextlib
import subprocess
from collections.abc import Iterable

from rig import Node, run

CLIENTS = "10.0.0.254"
# No interface has it, so what is sent there vanishes without a word to the sender.
NOWHERE = "02:00:00:00:00:ff"


def host_of(node_id: int) -> str:
    return f"10.0.0.{node_id}"


class Network(contextlib.ExitStack):
    """The caller must already be in a private network namespace."""

    def __init__(self) -> None:
        super().__init__()
        self.cuts: list[tuple[list[str], str]] = []
        _ip(
            [],
            "link set lo up",
            "link add name hub type bridge",
            f"address add {CLIENTS}/24 dev hub",
            "link set hub up",
        )

    def attach(self, node: Node) -> None:
        hold = ["unshare", "--net", "sh", "-c", "echo ready && read -r _"]
        holder = self.enter_context(subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout
        assert holder.stdout.readline() == b"ready\n", "the machine refused a network namespace"
        node.wrapper, port = ["nsenter", f"--target={holder.pid}", "--net"], f"port{node.id}"
        _ip([], f"link add name {port} type veth peer name wire netns {holder.pid}", f"link set {port} master hub up")
        _ip(node.wrapper, "link set lo up", f"address add {node.host}/24 dev wire", "link set wire up")

    def cut(self, sender: Node, hosts: Iterable[str]) -> None:
        """Drops what `sender` sends to these. What they send still arrives."""
        for host in hosts:
            _ip(sender.wrapper, f"neighbour replace {host} lladdr {NOWHERE} nud permanent dev wire")
            self.cuts.append((sender.wrapper, host))

    def mend(self) -> None:
        while self.cuts:
            wrapper, host = self.cuts.pop()
            _ip(wrapper, f"neighbour delete {host} dev wire")


def _ip(wrapper: list[str], *commands: str) -> None:
    run(*wrapper, "ip", "-batch", "-", stdin="\n".join(commands) + "\n")
