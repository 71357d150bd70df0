"""What a Docker engine would make of the Dockerfile, without one: this machine's programs in private namespaces."""

import contextlib
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from probes.namespaces import namespace
from rig import klamm_binary, run, wait_for
from rig.programs import PROJECT

LAST_STAGE = (PROJECT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BORROWED = [name for name in ("bin", "dev", "lib", "lib64", "proc", "sbin", "sys", "usr") if Path("/", name).exists()]
PRIVATE = ["--net", "--mount", "--uts"]
# What Testcontainers waits for.
RUNNING = "Transitioning from RECOVERY to RUNNING"
GET = """
import http.client, sys
host, port, target, token = sys.argv[1:]
connection = http.client.HTTPConnection(host, int(port), timeout=20)
connection.request("GET", target, headers={"Authorization": f"Bearer {token}"} if token else {})
response = connection.getresponse()
print(response.status, response.read().decode())
"""


def instruction(name: str) -> list[str]:
    """The JSON array that ends this instruction of the image."""
    (array,) = re.findall(rf"^{name} .*?(\[.*\])$", LAST_STAGE, re.MULTILINE)
    words: list[str] = json.loads(array)
    return words


class Container:
    """`root` is its file system, which outlasts a stop."""

    def __init__(self, root: Path, address: str, variables: Mapping[str, str]) -> None:
        self.root, self.address, self.variables = root, address, dict(variables)
        self.log = root.with_suffix(".log")
        self.process: subprocess.Popen[bytes] | None = None
        self.enter: list[str] = []

    def file(self, path: str) -> Path:
        """Where this process finds it. Its folder exists."""
        found = self.root / path.removeprefix("/")
        found.parent.mkdir(parents=True, exist_ok=True)
        return found

    def command(self, *words: object) -> list[str]:
        variables = [f"{name}={value}" for name, value in {"PATH": PATH, **self.variables}.items()]
        return [*self.enter, *PRIVATE, "unshare", f"--root={self.root}", "env", "-i", *variables, *map(str, words)]

    def start(self, *words: str) -> None:
        """Runs this in place of the image's own command."""
        with self.log.open("wb") as log:
            command = self.command(*(words or instruction("CMD")))
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until_running(self) -> None:
        def probe() -> bool:
            assert self.process
            assert self.process.poll() is None, self.output()
            return RUNNING in self.output()

        wait_for(f"the log of {self.root.name} to say that it runs", probe, every=0.02)

    def execute(self, *words: object, stdin: str = "") -> str:
        return run(*self.command(*words), stdin=stdin)

    def is_healthy(self) -> bool:
        return subprocess.run(self.command(*instruction("HEALTHCHECK")), capture_output=True).returncode == 0

    def get(self, address: str, port: int, target: str, token: str = "") -> tuple[int, str]:
        """The status and the body that an HTTP request from here gets."""
        answer = run(*self.enter, "--net", sys.executable, "-c", GET, address, port, target, token)
        status, _, body = answer.partition(" ")
        return int(status), body

    def wait(self) -> int:
        assert self.process
        return self.process.wait(60)

    def stop(self) -> int:
        """As `docker stop` does, it signals the first process alone."""
        assert self.process
        self.process.send_signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


class Engine(contextlib.ExitStack):
    """Containers on one bridge, which know each other by `names`."""

    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        super().__init__()
        self.folder = folder
        self.addresses = {name: f"10.0.0.{number}" for number, name in enumerate(names, 1)}
        self.bridge = self.enter_context(namespace("net", "ip", "link", "add", "name", "hub", "up", "type", "bridge"))

    def create(self, name: str, variables: Mapping[str, str]) -> Container:
        container = Container(self.folder / name, self.addresses[name], variables)
        setup = " && ".join([*self._lay_out(container), f"hostname {name}", "echo ready", "read -r _"])
        hold = [*self.bridge.enter, "unshare", *PRIVATE, "sh", "-c", setup]
        holder = self.enter_context(subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout
        assert holder.stdout.readline() == b"ready\n", f"the namespaces of {name} could not be set up"
        self.callback(container.kill)

        container.enter = ["nsenter", f"--target={holder.pid}", "--user", "--preserve-credentials"]
        outside = f"link add name {name} up master hub type veth peer name wire netns {holder.pid}\n"
        inside = f"link set lo up\naddress add {container.address}/24 dev wire\nlink set wire up\n"
        run(*self.bridge.enter, "ip", "-batch", "-", stdin=outside)
        run(*container.enter, "--net", "ip", "-batch", "-", stdin=inside)
        return container

    def _lay_out(self, container: Container) -> list[str]:
        """Makes the image's files, and returns the mounts that complete them."""
        for folder in [*BORROWED, "/tmp", *instruction("VOLUME")]:
            container.file(folder).mkdir()
        hosts = {"localhost": "127.0.0.1", **self.addresses}
        container.file("/etc/hosts").write_text("".join(f"{address} {name}\n" for name, address in hosts.items()))
        container.file("/etc/nsswitch.conf").write_text("hosts: files\n")
        for source, target in re.findall(r"^COPY ([^-]\S*) (\S+)$", LAST_STAGE, re.MULTILINE):
            shutil.copy(PROJECT / source, container.file(target))

        (built,) = re.findall(r"^COPY --from=build \S+ (\S+)$", LAST_STAGE, re.MULTILINE)
        binary = container.file(built)
        steps: list[list[object]] = [["mount", "--rbind", f"/{name}", container.file(name)] for name in BORROWED]
        steps += [
            ["mount", "-t", "tmpfs", "programs", binary.parent],
            ["touch", binary],
            ["mount", "--bind", klamm_binary(), binary],
        ]
        if "ln -sf bash /bin/sh" in LAST_STAGE:
            steps.append(["mount", "--bind", "/bin/bash", container.file(str(Path("/bin/sh").resolve()))])
        return [shlex.join(map(str, step)) for step in steps]
