"""The workloads that write records and read them back, on brokers that stay up and take turns."""

import contextlib
import subprocess
from dataclasses import dataclass
from pathlib import Path

from loading import SCRATCH, Figures, cluster_of, cpu_seconds, load, touch_page_cache

from rig import Cluster, free_port

KEY, CERTIFICATE = (Path(SCRATCH.name) / name for name in ("key.pem", "certificate.pem"))
MOST_WARM_UP_ROUNDS = 10


@dataclass(frozen=True)
class Traffic:
    flags: str
    nodes: int = 1
    tls: bool = False

    @property
    def has_floor(self) -> bool:
        return self.nodes == 1 and not self.tls and not any(it in self.flags for it in ("-sharers", "-setting"))


TRAFFIC = {
    "bulk": Traffic("-records 1000000 -size 1024 -producers 2 -linger 5ms"),
    "requests": Traffic("-records 200000 -size 100 -producers 64 -one-by-one"),
    "keyed": Traffic("-records 1500000 -size 100 -producers 16 -partitions 1000 -keyed -linger 5ms"),
    "lz4": Traffic("-records 3000000 -size 200 -producers 2 -linger 5ms -codec lz4"),
    "zstd": Traffic("-records 2000000 -size 200 -producers 2 -linger 5ms -codec zstd"),
    "fanout": Traffic("-records 300000 -size 1024 -producers 2 -consumers 8 -linger 5ms"),
    "latency": Traffic("-records 40000 -size 1024 -producers 4 -rate 5000"),
    "fsync": Traffic("-records 40000 -size 1024 -producers 32 -one-by-one -setting flush.messages=1"),
    "tls": Traffic("-records 600000 -size 1024 -producers 2 -linger 5ms", tls=True),
    "share": Traffic("-records 1000000 -size 200 -producers 2 -linger 5ms -consumers 0 -sharers 4"),
    "replicated-bulk": Traffic("-records 400000 -size 1024 -producers 2 -linger 5ms -replicas 3", nodes=3),
    "replicated-requests": Traffic("-records 80000 -size 100 -producers 64 -one-by-one -replicas 3", nodes=3),
    "replicated-latency": Traffic("-records 5000 -size 1024 -producers 4 -rate 500 -replicas 3", nodes=3),
}


def serve_tls(cluster: Cluster) -> None:
    """Moves a lone node's client listener to TLS."""
    if not KEY.exists():
        request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-keyout", KEY, "-out", CERTIFICATE], check=True, capture_output=True
        )
    (node,) = cluster.nodes
    store = node.dir / "keystore.pem"
    store.write_text(KEY.read_text() + CERTIFICATE.read_text())
    cluster.bootstrap = f"127.0.0.1:{free_port()}"
    for key in ("listeners", "advertised.listeners"):
        node.settings[key] = f"{node.settings[key]},SSL://{cluster.bootstrap}"
    node.settings |= {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": store,
    }


def traffic_round(cluster: Cluster, traffic: Traffic) -> Figures:
    touch_page_cache()
    before = cpu_seconds(cluster)
    report = load(cluster, traffic.flags + f" -tls {CERTIFICATE}" * traffic.tls)
    records, seconds = report.pop("records"), report.pop("seconds")
    return {
        "cpu_us_per_record": (cpu_seconds(cluster) - before) * 1e6 / records,
        **(report or {"records_per_s": records / seconds}),
        "peak_rss_mib": max(node.memory_mib("VmHWM") for node in cluster.nodes),
    }


def warm_up(cluster: Cluster, traffic: Traffic) -> None:
    """Ends once two rounds in a row have failed to cut the cost by a twentieth."""
    costs: list[float] = []
    while len(costs) < MOST_WARM_UP_ROUNDS and (len(costs) < 3 or min(costs[-2:]) < 0.95 * min(costs[:-2])):
        costs.append(traffic_round(cluster, traffic)["cpu_us_per_record"])


def measure(traffic: Traffic, kinds: list[str], rounds: int) -> dict[str, list[Figures]]:
    with contextlib.ExitStack() as stack:
        clusters = {kind: cluster_of(kind, traffic.nodes) for kind in kinds if kind != "floor" or traffic.has_floor}
        for cluster in clusters.values():
            if traffic.tls:
                serve_tls(cluster)
            warm_up(stack.enter_context(cluster), traffic)
        turns = [{k: traffic_round(c, traffic) for k, c in clusters.items()} for _ in range(rounds)]
    return {kind: [turn[kind] for turn in turns] for kind in clusters}
