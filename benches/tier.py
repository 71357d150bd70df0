"""A segment of 1 GiB goes to an S3 store and is read back, beside a consumer of another topic's tail."""

import contextlib
import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from cluster.actions import TOPIC, configure, create
from rig import Cluster, run
from tiering.stores import BUCKET, PREFIX, SeaweedFs
from tiering.topics import await_remote

RECORDS, IN_FIRST_SEGMENT = 1_050_000, 1_000_000
WITHOUT_DISTURBING = ["chrt", "--idle", "0"]


def measure(load: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(SeaweedFs(Path(folder))) as store:
        store.start()
        settings = {"remote.log.manager.task.interval.ms": 500, **store.settings()}
        with Cluster(["klamm"], settings) as cluster:
            return _measure(cluster, store, [str(load), "-brokers", cluster.bootstrap])


def _measure(cluster: Cluster, store: SeaweedFs, load: list[str]) -> dict[str, float]:
    node, old = cluster.nodes[0], [*load, "-topic", "old", "-partitions", "1", "-records", str(RECORDS)]
    create(cluster, "old", [1])
    run(*old, "-consumers", 0, "-batch", 1 << 19)
    time.sleep(5)
    before_mib = node.memory_mib()
    # This makes the kernel forget the peak so far.
    Path(f"/proc/{node.process and node.process.pid}/clear_refs").write_text("5")
    configure(cluster, TOPIC, "old", "remote.storage.enable", "true")
    configure(cluster, TOPIC, "old", "local.retention.bytes", 1)
    await_remote(cluster, "old", IN_FIRST_SEGMENT)
    upload_mib = node.memory_mib("VmHWM") - before_mib

    parts = [f"{store.endpoint}/{BUCKET}/{PREFIX}/{key}" for key in store.objects("old") if key.endswith(".log")]
    curl = ["curl", "--silent", "--fail", *(word for part in parts for word in ("--output", "/dev/null", part))]
    rounds = [(_seconds(lambda: run(*curl)), json.loads(run(*old, "-drain"))["seconds"]) for _ in range(3)]
    download_s, drain_s = map(median, zip(*rounds, strict=True))
    figures = {"upload_extra_mib": upload_mib, "read_extra_mib": node.memory_mib("VmHWM") - before_mib}
    figures |= {"download_s": download_s, "drain_s": drain_s}

    def tail_p99_ms() -> float:
        flags = "-topic tail -partitions 4 -size 100 -rate 2000 -records 30000"
        return float(json.loads(run(*load, *flags.split()))["p99_ms"])

    def drain() -> None:
        while not done.is_set():
            run(*WITHOUT_DISTURBING, *old, "-drain")

    # Neither a real store nor a real consumer would run on the broker's processors.
    subprocess.run(
        ["chrt", "--all-tasks", "--idle", "--pid", "0", str(store.process and store.process.pid)], check=True
    )
    figures["tail_alone_p99_ms"], done = tail_p99_ms(), threading.Event()
    (draining := threading.Thread(target=drain)).start()
    figures["tail_beside_drain_p99_ms"] = tail_p99_ms()
    done.set()
    draining.join()
    return figures


def _seconds(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began
