"""A private network or mount table, which needs no privilege beyond user namespaces."""

import contextlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Namespace:
    enter: list[str]
    """Put before a command, runs it inside."""
    root: Path

    def outside(self, path: Path) -> Path:
        """Where this process finds a file that is at `path` inside."""
        return self.root / path.relative_to("/")


@contextlib.contextmanager
def namespace(kinds: str, *setup: object) -> Iterator[Namespace]:
    """`kinds` is `net`, `mount` or `net mount`, and `setup` a command that is run inside first."""
    flags = [f"--{kind}" for kind in kinds.split()]
    hold = ["unshare", "--map-root-user", *flags, "sh", "-c", '"$@" && echo ready && read -r _', "sh"]
    with subprocess.Popen([*hold, *map(str, setup)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        assert holder.stdout.readline() == b"ready\n", "this test needs user namespaces, which the machine refused"
        enter = ["nsenter", f"--target={holder.pid}", "--user", *flags, "--preserve-credentials"]
        yield Namespace(enter, Path(f"/proc/{holder.pid}/root"))
