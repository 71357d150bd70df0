"""The workloads that time one event, each on a new cluster."""

import contextlib
import sys

from loading import Figures, cpu_seconds, idle, load, start_and_load, timed

from cluster.view import active_controller
from probes.segments import stored_batches
from rig import Cluster, wait_for


def startup(kind: str) -> Figures:
    """From starting an empty, formatted node until it has created a topic and served a record."""
    with contextlib.closing(Cluster([kind])) as cluster:
        cluster.format()
        seconds = start_and_load(cluster, "-records 1 -partitions 1")
        return {"first_record_s": seconds, **idle(cluster)}


def partitions(kind: str) -> Figures:
    """One node with 9,000 partitions that all hold data. Kafka refuses a new topic of 10,000."""
    touch_all = "-partitions 9000 -records 200000 -size 100 -keyed -linger 5ms"
    with Cluster([kind]) as cluster:
        (node,) = cluster.nodes
        figures = {"create_s": timed(lambda: load(cluster, "-partitions 9000 -records 0"))}
        load(cluster, touch_all)
        figures |= idle(cluster)
        for name, stop in (("restart_after_kill_s", node.kill), ("restart_s", node.stop)):
            stop()
            figures[name] = start_and_load(cluster, touch_all)
        return figures


def failover(kind: str) -> Figures:
    """From killing one broker of three until all of 300 partitions have taken and served a write."""
    return {"failover_s": _failover(kind, is_leader=False), "with_controller_s": _failover(kind, is_leader=True)}


def _failover(kind: str, is_leader: bool) -> float:
    """`is_leader` says whether the node is also the active controller."""
    touch_all = "-partitions 300 -replicas 3 -records 6000 -size 100 -keyed -linger 5ms"
    with Cluster([kind] * 3) as cluster:
        load(cluster, touch_all)
        leader = active_controller(cluster)
        victim, survivor = sorted(cluster.nodes, key=lambda node: (node is leader) != is_leader)[:2]
        victim.kill()
        cluster.bootstrap = survivor.address
        return timed(lambda: load(cluster, touch_all))


def compact(kind: str, keys: int, table_mib: int) -> Figures:
    """From closing a segment that has each key twice until only the second half is left."""
    eager = {"log.cleaner.backoff.ms": 20, "replica.high.watermark.checkpoint.interval.ms": 20}
    with Cluster([kind], {**eager, "log.cleaner.dedupe.buffer.size": table_mib << 20}) as cluster:
        (node,) = cluster.nodes
        for _ in range(2):
            load(cluster, f"-partitions 1 -records {keys} -size 100 -keyed -linger 5ms")
        node.stop()
        node.settings |= {"log.cleanup.policy": "compact", "log.roll.ms": 1, "log.cleaner.min.cleanable.ratio": 0}
        cluster.start()
        noted, before = node.data / "cleaner-offset-checkpoint", node.cpu_seconds()

        def is_done() -> bool:
            return noted.exists() and f"load 0 {2 * keys}\n" in noted.read_text()

        load(cluster, "-partitions 1 -records 1 -keyed")
        figures = {"s": timed(lambda: wait_for("the cleaner", is_done, 300, 0.01))}
        figures |= {"cpu_s": node.cpu_seconds() - before, "peak_rss_mib": node.memory_mib("VmHWM")}
        left = [batch for batch in stored_batches(node, "load") if batch.count]
        if (left[0].first_offset, sum(batch.count for batch in left)) != (keys, keys + 1):
            sys.exit(f"{kind} has not left each of {keys} keys once")
        return figures


def compaction(kind: str) -> Figures:
    """Some keys, ten times as many, and those with a fifth of the memory that Klamm takes for them."""
    cases = {"300k": (300_000, 128), "3m": (3_000_000, 128), "3m_tight": (3_000_000, 15)}
    return {f"{case}_{name}": value for case, size in cases.items() for name, value in compact(kind, *size).items()}


def settle(kind: str) -> Figures:
    """From 500 members joining a new consumer group until each owns 10 of 5,000 partitions, after five such groups."""
    # At the default of 5 s, both brokers would take the same number of heartbeats.
    brisk = {"group.consumer.min.heartbeat.interval.ms": 250, "group.consumer.heartbeat.interval.ms": 250}
    with Cluster([kind], brisk) as cluster:
        for _ in range(6):
            before = cpu_seconds(cluster)
            figures = load(cluster, "-partitions 5000 -members 500")
        return figures | {"cpu_s": cpu_seconds(cluster) - before}
