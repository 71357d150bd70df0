"""One broker process, Klamm or Apache Kafka, and its folder."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

from .programs import kafka_command, kafka_environment, klamm_binary, properties_text, run
from .waiting import wait_for

LOOPBACK = "127.0.0.1"
# A port looks free until its node starts, and again while that node is stopped.
_given_ports: set[int] = set()


class Node:
    """One process and its folder. Change `kind`, `settings` or `wrapper` while it is stopped."""

    def __init__(self, node_id: int, kind: str, root: Path, host: str = LOOPBACK) -> None:
        self.id, self.kind, self.host = node_id, kind, host
        self.dir = root / f"node{node_id}"
        self.data, self.log = self.dir / "data", self.dir / "output.log"
        self.port, self.controller_port, self.admin_port = free_port(), free_port(), free_port()
        self.address = f"{host}:{self.port}"
        self.settings: dict[str, object] = {}
        # A command that the node runs under. It must become the node, and not stay on as its parent.
        self.wrapper: list[str] = []
        # In the place of `klamm`: a program that embeds it.
        self.binary: Path | None = None
        # Of an Apache Kafka node, unless it is 4.4.0.
        self.release = ""
        # Added to the variables of an Apache Kafka node.
        self.java_variables: dict[str, str] = {}
        # Added to the variables of either kind.
        self.variables: dict[str, str] = {}
        self.frozen = False
        self.process: subprocess.Popen[bytes] | None = None
        self.dir.mkdir(parents=True)

    def __repr__(self) -> str:
        return f"node {self.id} ({self.kind})"

    @property
    def is_broker(self) -> bool:
        return "broker" in str(self.settings["process.roles"])

    @property
    def is_controller(self) -> bool:
        return "controller" in str(self.settings["process.roles"])

    @property
    def controller_address(self) -> str:
        return f"{self.host}:{self.controller_port}"

    @property
    def log_dirs(self) -> list[Path]:
        """The first also holds the metadata."""
        return [Path(path) for path in str(self.settings["log.dirs"]).split(",")]

    def directory_id(self) -> str:
        """Of the directory that holds the metadata."""
        return (self.log_dirs[0] / "meta.properties").read_text().split("directory.id=")[1].split()[0]

    def properties(self) -> Path:
        path = self.dir / "server.properties"
        path.write_text(properties_text(self.settings))
        return path

    def format(self, cluster_id: str, *args: str) -> None:
        flags = ["format", "--cluster-id", cluster_id, "--config", str(self.properties()), *args]
        if self.kind == "kafka":
            run(*kafka_command("storage", *flags, release=self.release), env=kafka_environment())
        else:
            run(*self.wrapper, self.binary or klamm_binary(), *flags)

    def start(self) -> None:
        if self.kind == "kafka":
            command = kafka_command("server-start", self.properties(), release=self.release)
            env = kafka_environment() | self.java_variables
        else:
            command, env = [str(self.binary or klamm_binary()), "start", str(self.properties())], dict(os.environ)
        env |= self.variables
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, *command], stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=self.dir, env=env
            )

    def output(self) -> str:
        """All that it has printed, over every start."""
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def answers(self) -> bool:
        """Whether it answers ApiVersions on its first listener. Raises if the process has ended."""
        if not self.running():
            raise RuntimeError(f"node {self.id} ended: {self.output()[-1500:]}")
        port = self.port if self.is_broker else self.controller_port
        try:
            with socket.create_connection((self.host, port), timeout=5) as connection:
                connection.sendall(struct.pack(">ihhih", 10, 18, 0, 1, 0))
                return len(connection.recv(4)) == 4
        except OSError:
            return False

    def wait_ready(self, timeout: float = 120) -> None:
        wait_for(f"node {self.id} to answer", self.answers, timeout, every=0.005)

    def restart_obstacle(self) -> str | None:
        """What Klamm's `/restartz` says against stopping this node now, or None if it says nothing against it."""
        with contextlib.closing(HTTPConnection(self.host, self.admin_port, timeout=20)) as connection:
            try:
                connection.request("GET", "/restartz")
                response = connection.getresponse()
            except OSError as error:
                return f"no answer: {error}"
            return None if response.status == 200 else f"{response.status}: {response.read().decode()}"

    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def send(self, number: int) -> None:
        if self.process and self.running():
            self.process.send_signal(number)

    def stop(self, number: int = signal.SIGTERM, timeout: float = 120) -> None:
        self.send(number)
        self.thaw()
        if self.process:
            self.process.wait(timeout)

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def freeze(self) -> None:
        """Halts the process with its sockets open, which peers cannot tell from a machine that hangs."""
        assert self.process
        self.send(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.frozen = True

    def thaw(self) -> None:
        if self.frozen:
            self.send(signal.SIGCONT)
        self.frozen = False

    @contextlib.contextmanager
    def freezing(self) -> Iterator[None]:
        self.freeze()
        try:
            yield
        finally:
            self.thaw()

    def wipe(self, *directories: Path) -> None:
        """Replaces the disks of these log directories, or of all, with empty ones."""
        assert not self.running()
        for directory in directories or self.log_dirs:
            shutil.rmtree(directory)
            directory.mkdir()

    def _proc(self, name: str) -> str:
        assert self.process
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    def cpu_seconds(self) -> float:
        """From the clock that `clock_getcpuclockid` would name. `/proc` counts only hundredths."""
        assert self.process, "it does not run"
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def memory_mib(self, field: str = "VmRSS") -> float:
        """`VmRSS` is resident memory now, `VmHWM` its peak."""
        return int(self._proc("status").split(f"{field}:")[1].split()[0]) / 1024


def free_port() -> int:
    """A free port below the ephemeral range, where no outgoing connection can take it."""
    # Tests that run side by side draw from separate ports, since a stopped node's port looks free.
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = 10000 + int.from_bytes(os.urandom(2), "big") % (22000 // workers) * workers + worker
        if port in _given_ports:
            continue
        with socket.socket() as probe:
            try:
                probe.bind((LOOPBACK, port))
            except OSError:
                continue
        _given_ports.add(port)
        return port
