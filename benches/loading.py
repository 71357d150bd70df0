"""The programs that put a cluster under load, and the clocks that measure it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rig import Cluster, cache_dir

Figures = dict[str, float]
HERE = Path(__file__).resolve().parent
SCRATCH = tempfile.TemporaryDirectory()
LOAD = Path(SCRATCH.name) / "load"
FLOOR_BUILD = cache_dir() / "floor"


def build() -> None:
    subprocess.run(["go", "build", "-buildvcs=false", "-o", LOAD, "."], cwd=HERE / "load", check=True)
    subprocess.run(
        ["cargo", "build", "-q", "--locked", "--release", "--target-dir", FLOOR_BUILD], cwd=HERE / "floor", check=True
    )


def cluster_of(kind: str, nodes: int = 1) -> Cluster:
    """The kind may also be `floor`, which takes a node's place and needs no formatting."""
    if kind != "floor":
        return Cluster([kind] * nodes)
    cluster = Cluster(["klamm"])
    (node,) = cluster.nodes
    command = [FLOOR_BUILD / "release" / "floor", node.port, node.dir]
    node.wrapper = ["sh", "-c", '[ "$5" = format ] || exec "$1" "$2" "$3"', "sh", *map(str, command)]
    return cluster


def load(cluster: Cluster, flags: str) -> Figures:
    done = subprocess.run([LOAD, "-brokers", cluster.bootstrap, *flags.split()], stdout=subprocess.PIPE)
    if done.returncode:
        node = cluster.nodes[-1]
        sys.exit(f"the load ({flags}) failed on {node.kind}, whose log ends:\n{node.output()[-1500:]}")
    report: Figures = json.loads(done.stdout)
    return report


def cpu_seconds(cluster: Cluster) -> float:
    return sum(node.cpu_seconds() for node in cluster.nodes)


def timed(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def start_and_load(cluster: Cluster, flags: str) -> float:
    """Seconds from starting the nodes until the load has run."""
    return timed(cluster.start) + timed(lambda: load(cluster, flags))


def touch_page_cache(gib: float = 1.5) -> None:
    """A virtual machine pays several times over for memory it has not used lately. Pays that beforehand."""
    os.sync()
    with tempfile.TemporaryFile() as scratch:
        for _ in range(int(gib * 1024)):
            scratch.write(bytes(1 << 20))


def idle(cluster: Cluster, seconds: float = 10) -> Figures:
    time.sleep(5)
    before = cpu_seconds(cluster)
    time.sleep(seconds)
    return {
        "idle_cpu_percent": (cpu_seconds(cluster) - before) * 100 / seconds,
        "idle_rss_mib": max(node.memory_mib() for node in cluster.nodes),
    }
