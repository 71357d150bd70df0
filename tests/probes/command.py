"""The `klamm` command, as a script and as a person use it."""

import json
import os
import pty
import select
import subprocess
from collections.abc import Mapping
from typing import Any

from rig import klamm_binary

TIMEOUT_S = 90


class Command:
    """Calls the cluster at `bootstrap`. Each word may be anything that prints as it."""

    def __init__(self, bootstrap: str, variables: Mapping[str, object] | None = None) -> None:
        own = {"KLAMM_BOOTSTRAP_SERVER": bootstrap, **(variables or {})}
        self.environment = {**os.environ, **{name: str(value) for name, value in own.items()}}

    def run(self, *words: object, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(_line(words), input=stdin, capture_output=True, env=self.environment, timeout=TIMEOUT_S)

    def output(self, *words: object, stdin: bytes = b"") -> bytes:
        done = self.run(*words, stdin=stdin)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def rows(self, *words: object, stdin: bytes = b"") -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = json.loads(self.output(*words, "--json", stdin=stdin))
        return found

    def cells(self, columns: str, *words: object) -> list[tuple[Any, ...]]:
        """Of each row, those of the columns, which are separated by spaces."""
        return [tuple(row[column] for column in columns.split()) for row in self.rows(*words)]

    def lines(self, *words: object) -> list[dict[str, Any]]:
        """For the commands that print an object to a line."""
        return [json.loads(line) for line in self.output(*words, "--json").splitlines()]

    def refusal(self, *words: object, status: int = 1, stdin: bytes = b"") -> str:
        done = self.run(*words, stdin=stdin)
        assert done.returncode == status, done
        return done.stderr.decode()

    def start(self, *words: object) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(_line(words), stdin=pipe, stdout=pipe, stderr=pipe, env=self.environment)

    def at_terminal(self, *words: object, typed: str = "") -> tuple[int, str]:
        """The status, and all that the terminal showed."""
        ours, theirs = pty.openpty()
        environment, shown = {**self.environment, "TERM": "xterm"}, b""
        with subprocess.Popen(_line(words), stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
            os.write(ours, typed.encode())
            while select.select([ours], [], [], 0.05)[0] or process.poll() is None:
                shown += os.read(ours, 1 << 16) if select.select([ours], [], [], 0)[0] else b""
            while select.select([ours], [], [], 0)[0]:
                shown += os.read(ours, 1 << 16)
        os.close(ours)
        os.close(theirs)
        return process.returncode, shown.decode()


def _line(words: tuple[object, ...]) -> list[str]:
    return [str(klamm_binary()), *map(str, words)]
