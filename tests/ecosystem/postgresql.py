"""A PostgreSQL server on loopback, with logical decoding."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import free_port, run

from .programs import PATIENCE_S, Programs, installed

USER, DATABASE = "tester", "postgres"


@dataclass(frozen=True)
class PostgreSql:
    programs: Path
    port: int

    def command(self, program: str) -> list[str]:
        return [str(self.programs / program), "-h", "127.0.0.1", "-p", str(self.port), "-U", USER, "-d", DATABASE]

    def is_ready(self) -> bool:
        return not subprocess.run(self.command("pg_isready"), capture_output=True).returncode

    def sql(self, statements: str) -> None:
        """Runs them in one transaction."""
        run(*self.command("psql"), "--no-psqlrc", "--command", statements)


@contextlib.contextmanager
def running(programs: Programs) -> Iterator[PostgreSql]:
    server = PostgreSql(installed("postgresql"), free_port())
    with tempfile.TemporaryDirectory(prefix="postgresql-") as data:
        owner: dict[str, Any] = {"cwd": data}
        # It does not run as root.
        if os.geteuid() == 0:
            shutil.chown(data, "nobody")
            owner |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
        initdb = [server.programs / "initdb", "-D", data, "-U", USER, "--auth=trust", "--no-locale", "-E", "UTF8"]
        assert programs.start("initdb", [*initdb, "--no-sync"], **owner).process.wait(PATIENCE_S) == 0
        settings = ["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--wal_level=logical"]
        command = [server.programs / "postgres", "-D", data, "-p", server.port, *settings]
        program = programs.start("postgres", command, **owner)
        try:
            program.until("PostgreSQL to answer", server.is_ready)
            yield server
        finally:
            # This ends its children too, and waits for no client.
            program.process.send_signal(signal.SIGQUIT)
            program.process.wait(PATIENCE_S)
