"""One broker process, Klamm or Apache Kafka, and its folder."""

from __future__ import annotations

import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

from .programs import kafka_command, kafka_environment, klamm_binary, run, tool
from .waiting import wait_for


class Node:
    """One process and its folder. Change `kind`, `settings` or `wrapper` while it is stopped."""

    def __init__(self, node_id: int, kind: str, root: Path) -> None:
        self.id, self.kind = node_id, kind
        self.dir = root / f"node{node_id}"
        self.data, self.log = self.dir / "data", self.dir / "output.log"
        self.port, self.controller_port, self.admin_port = free_port(), free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.settings: dict[str, object] = {}
        # A command that Klamm runs under. It must become Klamm, and not stay on as its parent.
        self.wrapper: list[str] = []
        self.process: subprocess.Popen[bytes] | None = None
        self.dir.mkdir(parents=True)

    def properties(self) -> Path:
        path = self.dir / "server.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in self.settings.items()))
        return path

    def format(self, cluster_id: str, *args: str) -> None:
        flags = ["format", "--cluster-id", cluster_id, "--config", str(self.properties()), *args]
        if self.kind == "kafka":
            tool("storage", *flags)
        else:
            run(*self.wrapper, klamm_binary(), *flags)

    def start(self) -> None:
        if self.kind == "kafka":
            command, env = kafka_command("server-start", self.properties()), kafka_environment()
        else:
            command, env = [*self.wrapper, str(klamm_binary()), "start", str(self.properties())], None
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.dir, env=env
            )

    def output(self) -> str:
        """All that it has printed, over every start."""
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def answers(self) -> bool:
        """Whether it answers ApiVersions on its first listener. Raises if the process has ended."""
        if not self.running():
            raise RuntimeError(f"node {self.id} ended: {self.output()[-1500:]}")
        port = self.port if "broker" in str(self.settings["process.roles"]) else self.controller_port
        try:
            with socket.create_connection(("127.0.0.1", port), timeout=5) as connection:
                connection.sendall(struct.pack(">ihhih", 10, 18, 0, 1, 0))
                return len(connection.recv(4)) == 4
        except OSError:
            return False

    def wait_ready(self, timeout: float = 120) -> None:
        wait_for(f"node {self.id} to answer", self.answers, timeout, every=0.005)

    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send(self, number: int) -> None:
        if self.process and self.running():
            self.process.send_signal(number)

    def stop(self, number: int = signal.SIGTERM, timeout: float = 120) -> None:
        self.send(number)
        if self.process:
            self.process.wait(timeout)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def _proc(self, name: str) -> str:
        assert self.process
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        fields = self._proc("stat").rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_mib(self, field: str = "VmRSS") -> float:
        """`VmRSS` is resident memory now, `VmHWM` its peak."""
        return int(self._proc("status").split(f"{field}:")[1].split()[0]) / 1024


def free_port() -> int:
    """A free port below the ephemeral range, where no outgoing connection can take it."""
    while True:
        port = 10000 + int.from_bytes(os.urandom(2), "big") % 22000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port
