"""Klamm at a usual size and at ten times it. Each figure's name begins with the size."""

import contextlib
import json
import os
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from loading import LOAD, Figures, load, start_and_load, timed

from probes.telemetry import Telemetry
from rig import Cluster, Node, klamm_binary, run

OPEN_FILES = 20_000
TAIL = "-topic tail -partitions 4 -size 100 -rate 2000 -records"


def at_sizes(usual: int, measure: Callable[[int], Figures]) -> Figures:
    return {f"{size}_{name}": value for size in (usual, 10 * usual) for name, value in measure(size).items()}


def evict(paths: Iterable[Path]) -> None:
    """Puts what is synced of these files out of the page cache."""
    for path in paths:
        with path.open() as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def restarts(cluster: Cluster, flags: str) -> Figures:
    (node,), figures = cluster.nodes, {}
    for name, stop in (("restart_after_kill_s", node.kill), ("restart_s", node.stop)):
        stop()
        figures[name] = start_and_load(cluster, flags)
    return figures


def scrape_ms(node: Node) -> float:
    return 1000 * statistics.median(timed(lambda: Telemetry(node).get("/metrics")) for _ in range(9))


def many_partitions(count: int) -> Figures:
    """All hold data. A restart is cold, and ends when every one answers. Then each takes a record in its new epoch."""
    with contextlib.closing(Cluster(["klamm"])) as cluster:
        (node,), flags = cluster.nodes, f"-crowd partitions -records {count}"
        node.wrapper = ["prlimit", f"--nofile={OPEN_FILES}"]
        cluster.format()
        figures = {"create_and_write_s": start_and_load(cluster, flags), "cpu_s": node.cpu_seconds()}
        figures |= {"scrape_ms": scrape_ms(node), "peak_rss_mib": node.memory_mib("VmHWM")}
        for name, stop in (("after_kill", node.kill), ("after_stop", lambda: node.stop(timeout=600))):
            figures[f"down_{name}_s"] = timed(stop)
            # Otherwise the machine would keep the smaller size's files cached, and only some of the larger's.
            os.sync()
            evict(node.data.glob("*/*"))
            figures[f"restart_{name}_s"] = start_and_load(cluster, f"{flags} -drain")
            figures[f"first_write_{name}_s"] = timed(lambda: load(cluster, flags))
            figures[f"peak_rss_{name}_mib"] = node.memory_mib("VmHWM")
        return figures


def crowd(kind: str, count: int) -> Figures:
    """So many connections that each send a record, groups that each commit an offset, or producer ids."""
    with Cluster(["klamm"]) as cluster:
        (node,) = cluster.nodes
        load(cluster, "-records 1")
        before_s, before_mib = node.cpu_seconds(), node.memory_mib()
        load(cluster, f"-crowd {kind} -records {count}")
        figures = {
            "cpu_us_each": (node.cpu_seconds() - before_s) * 1e6 / count,
            "peak_bytes_each": (node.memory_mib("VmHWM") - before_mib) * (1 << 20) / count,
            "scrape_ms": scrape_ms(node),
        }
        return figures if kind == "connections" else figures | restarts(cluster, f"-crowd {kind} -records 100")


def stored(mib: int) -> Figures:
    """In eight partitions, which then rest for as long as their bookmarks can take."""
    with Cluster(["klamm"], {"log.flush.offset.checkpoint.interval.ms": 1000}) as cluster:
        load(cluster, f"-records {mib << 10} -partitions 8 -linger 5ms -consumers 0")
        os.sync()
        time.sleep(5)
        return restarts(cluster, "-records 8 -partitions 8")


def backlog() -> Figures:
    """A tail's latency alone, and beside a consumer of 2 GiB that are put out of the page cache before each pass."""
    with Cluster(["klamm"]) as cluster:
        old, done = ["-topic", "old", "-partitions", "4", "-records", str(2 << 20)], threading.Event()
        load(cluster, " ".join([*old, "-linger 5ms -consumers 0"]))
        os.sync()
        passes = []

        def drain() -> None:
            # A real consumer would not run on the broker's processors. This thread's children are idle too.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
            while not done.is_set():
                evict(cluster.nodes[0].data.glob("old-*/*.log"))
                passes.append(json.loads(run(LOAD, "-brokers", cluster.bootstrap, *old, "-drain")))

        figures = {"alone_p99_ms": load(cluster, f"{TAIL} 30000")["p99_ms"]}
        (draining := threading.Thread(target=drain)).start()
        figures["beside_p99_ms"] = load(cluster, f"{TAIL} 30000")["p99_ms"]
        done.set()
        draining.join()
        return figures | {"drained_mib_per_s": 2048 / statistics.median(it["seconds"] for it in passes)}


def steady(minutes: int = 60) -> Figures:
    """5 MiB a second, with room for 20 s of it. The figures are medians of the minutes in each sixth of the time."""
    short = {"log.retention.bytes": 8 << 20, "log.segment.bytes": 2 << 20, "log.retention.check.interval.ms": 1000}
    with Cluster(["klamm"], {**short, "log.initial.task.delay.ms": 0}) as cluster:
        (node,), samples = cluster.nodes, []
        for _ in range(minutes):
            p99_ms = load(cluster, "-records 300000 -producers 4 -rate 5000")["p99_ms"]
            disk_mib = int(subprocess.run(["du", "-sm", node.data], capture_output=True).stdout.split()[0])
            samples.append({"p99_ms": p99_ms, "rss_mib": node.memory_mib(), "disk_mib": disk_mib})
    sixth = max(minutes // 6, 1)
    return {
        f"minute_{start + sixth}_{name}": statistics.median(it[name] for it in samples[start : start + sixth])
        for name in samples[0]
        for start in range(0, minutes, sixth)
    }


def controller(brokers: int) -> Figures:
    """With 5,000 partitions for each broker. `cargo build --release --workspace --examples` makes the program."""
    figures: Figures = json.loads(run(klamm_binary().parent / "examples" / "large_controller", brokers, 5000 * brokers))
    return figures


SCALE: dict[str, Callable[[], Figures]] = {
    "many-partitions": lambda: at_sizes(10_000, many_partitions),
    "many-connections": lambda: at_sizes(1_000, lambda count: crowd("connections", count)),
    "many-groups": lambda: at_sizes(10_000, lambda count: crowd("groups", count)),
    "many-producers": lambda: at_sizes(100_000, lambda count: crowd("producers", count)),
    "stored": lambda: at_sizes(512, stored),
    "controller": lambda: at_sizes(20, controller),
    "backlog": backlog,
    "steady": steady,
}
