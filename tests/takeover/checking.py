"""`klamm check`, and proof that something has changed no file."""

import json
from pathlib import Path
from typing import Any

from probes.command import Command
from rig import Node

# Kafka removes it, so without it a directory counts as Kafka's.
MARK = Path("__cluster_metadata-0") / "klamm-was-last.deleted"


def findings(node: Node, *flags: str, severity: str = "obstacle") -> list[dict[str, Any]]:
    """The exit code and the verdict must agree with them."""
    done = Command("").run("check", node.properties(), "--json", *flags)
    report = json.loads(done.stdout)
    obstacles = [it for it in report["findings"] if it["severity"] == "obstacle"]
    assert (done.returncode, report["can_swap"], done.stderr) == (int(bool(obstacles)), not obstacles, b"")
    assert all(it["remedy"] for it in obstacles)
    return [it for it in report["findings"] if it["severity"] == severity]


def fingerprint(node: Node) -> dict[Path, tuple[int, int]]:
    paths = [path for directory in node.log_dirs for path in (directory, *directory.rglob("*"))]
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths}


def refused(node: Node, kind: str) -> str:
    """A stopped node has obstacles of this kind alone, which a start names too. Neither changes a file."""
    before, obstacles = fingerprint(node), findings(node)
    assert {it["kind"] for it in obstacles} == {kind}, obstacles
    done = Command("").run("start", node.properties())
    assert done.returncode in (1, 2)
    assert all(it["what"] in done.stderr.decode() for it in obstacles), done.stderr
    assert fingerprint(node) == before
    return "\n".join(f"{it['what']} {it['remedy']}" for it in obstacles)
