"""A quiet tenant's latency while its neighbour floods the same node in one way after another."""

import contextlib
import json
import subprocess
import time
from pathlib import Path

from rig import Cluster, tool
from security.setups import PLAIN_MODULE, jaas, secure

MIB = 1 << 20
BYTE_RATE, CONNECTIONS = 20 * MIB, 200
# In this order, since the last ones leave the most behind. With the seconds that each lasts.
NOISES = {"bytes": 15, "connections": 15, "bombs": 15, "unread": 15, "partitions": 15, "producer-ids": 35}
USERS = {
    "listener.name.secure.sasl.enabled.mechanisms": "PLAIN",
    "listener.name.secure.plain.sasl.jaas.config": jaas(PLAIN_MODULE, user_quiet="quiet", user_noisy="noisy"),
}
TENANTS = {
    "klamm.tenant.quiet.principals": "User:quiet",
    "klamm.tenant.quiet.namespace": "quiet.",
    "klamm.tenant.quiet.max.memory.bytes": 16 * MIB,
    "klamm.tenant.noisy.principals": "User:noisy",
    "klamm.tenant.noisy.namespace": "noisy.",
    "klamm.tenant.noisy.max.memory.bytes": 64 * MIB,
    "klamm.tenant.noisy.max.connections": CONNECTIONS,
    "klamm.tenant.noisy.max.producer.ids": 10_000,
    "klamm.tenant.noisy.max.partitions": 1000,
    "klamm.tenant.noisy.produce.byte.rate": BYTE_RATE,
    "klamm.tenant.noisy.fetch.byte.rate": BYTE_RATE,
}
# The nearest that Kafka has. It has nothing for producer ids or memory, and the noise comes from an address of its own.
KAFKA_SETTINGS = {"max.connections.per.ip.overrides": f"127.0.0.2:{CONNECTIONS}"}
KAFKA_QUOTAS = {
    ("--user", "noisy"): f"producer_byte_rate={BYTE_RATE},consumer_byte_rate={BYTE_RATE},request_percentage=25,"
    "controller_mutation_rate=50",
    ("--ip", "127.0.0.2"): "connection_creation_rate=200",
}


def measure(kind: str, load: Path, is_apart: bool = False) -> dict[str, float]:
    """With `is_apart` the noise goes to a node of its own, which shows what sharing the machine alone costs."""
    clusters = [Cluster([kind], TENANTS if kind == "klamm" else KAFKA_SETTINGS) for _ in range(1 + is_apart)]
    commands = [[str(load), "-brokers", secure(it, "SASL_PLAINTEXT", USERS)] for it in clusters]
    cluster, common = clusters[0], commands[0]

    def quiet(seconds: int) -> float:
        """The p99, or infinity if a record was refused or did not come."""
        flags = f"-user quiet -topic quiet -partitions 4 -size 100 -rate 2000 -records {2000 * seconds}"
        done = subprocess.run([*common, *flags.split()], stdout=subprocess.PIPE)
        return float("inf") if done.returncode else float(json.loads(done.stdout)["p99_ms"])

    with contextlib.ExitStack() as stack:
        for one in clusters:
            stack.enter_context(one)
        for entity, quotas in KAFKA_QUOTAS.items() if kind == "kafka" else ():
            tool("configs", "--bootstrap-server", clusters[-1].bootstrap, "--alter", *entity, "--add-config", quotas)
        quiet(40 if kind == "kafka" else 5)
        figures = {"alone_p99_ms": quiet(15)}
        for noise, seconds in NOISES.items():
            # A real neighbour would not run on the broker's processors.
            flags = f"-user noisy -topic noisy -partitions 100 -noise {noise}"
            flood = ["chrt", "--idle", "0", *commands[-1], *flags.split()]
            with subprocess.Popen(flood, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as neighbour:
                figures[f"{noise}_p99_ms"] = quiet(seconds)
                figures[f"{noise}_attempts"] = json.loads(neighbour.communicate()[0])["attempts"]
            time.sleep(15)
        return figures | {"peak_rss_mib": cluster.nodes[0].memory_mib("VmHWM")}
