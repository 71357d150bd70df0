"""One run, from empty nodes to the verdict."""

import contextlib
import dataclasses
import json
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cluster.actions import create
from cluster.view import until, wait_until_replicas_agree, wait_until_whole
from probes.segments import stored_batches
from rig import Cluster

from .faults import Faults
from .history import check
from .network import Network, host_of
from .plants import plant
from .workload import PARTITIONS, TOPIC, Workload

SETTINGS = {
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 500,
    "replica.lag.time.max.ms": 4000,
    "replica.socket.timeout.ms": 4000,
    "request.timeout.ms": 4000,
    "leader.imbalance.check.interval.seconds": 5,
    "min.insync.replicas": 2,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "share.coordinator.state.topic.num.partitions": 3,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "klamm.scrub.interval.ms": 5000,
    "klamm.scrub.byte.rate": 64 << 20,
}


@dataclasses.dataclass(frozen=True)
class Plan:
    seconds: float
    seed: int
    faults: Sequence[str]
    plants: Sequence[str]
    keep: Path | None


def run(plan: Plan) -> dict[str, list[str]]:
    with Network() as network, contextlib.closing(Cluster(["klamm"] * 3, SETTINGS, host_of=host_of)) as cluster:
        try:
            return _exercise(plan, cluster, network)
        finally:
            if plan.keep:
                for node in cluster.nodes:
                    node.kill()
                shutil.copytree(cluster.root, plan.keep)


def _exercise(plan: Plan, cluster: Cluster, network: Network) -> dict[str, list[str]]:
    for node in cluster.nodes:
        network.attach(node)
    cluster.format()
    cluster.start()
    wait_until_whole(cluster)
    replicas = [[(index + nth) % 3 + 1 for nth in range(3)] for index in range(PARTITIONS)]
    create(cluster, TOPIC, *replicas, settings={"segment.bytes": 1 << 20})
    faults, workload = Faults(cluster, network, plan.seed), Workload(cluster, plan.seed)
    history = workload.history
    try:
        faults.make(plan.faults, plan.seconds)
        until("corrupt replicas to be set aside", lambda: not faults.rot_remains())
        wait_until_whole(cluster)
        # The clients that have lived through all that must still get on.
        mark = len(history.sends)
        until(
            "sends and transactions",
            lambda: Counter(it.transaction is None for it in history.sends[mark:] if it.outcome == "done"),
            lambda done: min(done[True], done[False]) > 20,
        )
    finally:
        workload.stop()
    if plan.plants:
        for node in cluster.nodes:
            node.stop()
        plant(cluster, plan.plants)
        cluster.start()
        wait_until_whole(cluster)
    workload.read_everything()
    wait_until_replicas_agree(cluster, TOPIC)
    writers = {
        (index, batch.first_offset + nth): (batch.producer_id, batch.producer_epoch)
        for index in range(PARTITIONS)
        for batch in stored_batches(cluster.nodes[0], TOPIC, index)
        for nth in range(batch.count)
    }
    history.writers = [writers[sight.partition, sight.offset] for sight in history.final]
    (cluster.root / "history.json").write_text(json.dumps(dataclasses.asdict(history)))
    print("faults:", dict(faults.made))
    print("actors restarted:", dict(faults.restarted))
    print("logs set aside:", sum(len(list(node.data.glob("*-stray"))) for node in cluster.nodes))
    print("sends:", dict(Counter(send.outcome for send in history.sends)))
    print("records polled:", sum(map(len, history.polls.values())), "and left at the end:", len(history.final))
    print("records that their producer sent again in a later epoch:", len(history.resent()))
    panics = [line for node in cluster.nodes for line in node.output().splitlines() if "panicked" in line]
    return check(history) | ({"panics": panics} if panics else {})
