"""Klamm and Apache Kafka in one cluster, each in turn as active controller and as a partition's leader."""

import pytest

from probes.admin import Admin
from probes.records import consume, numbered, read, write
from probes.segments import CODECS, segments
from rig import BROKER, CONTROLLER, Cluster

from .actions import create, hand_partition_to, hand_quorum_to, load
from .view import (
    METADATA_TOPIC,
    active_controller,
    log_bytes,
    partition,
    until,
    wait_for_voters,
    wait_until_replicas_agree,
    wait_until_whole,
)

pytestmark = pytest.mark.klamm_only
slow = pytest.mark.slow


def check_that_each_broker_can_lead(cluster: Cluster, topic: str) -> None:
    """Every replica ends with the same files, whoever wrote which part."""
    replicas = [node.id for node in cluster.brokers]
    create(cluster, topic, replicas)
    values = []
    for leader in replicas:
        hand_partition_to(cluster, topic, leader)
        turn = numbered(20 * len(CODECS), start=len(values))
        for start, codec in enumerate(CODECS):
            write(cluster, topic, turn[start * 20 :][:20], settings={"compression.type": codec})
        values += turn
        assert consume(cluster, topic, topic, len(turn)) == turn
    wait_until_replicas_agree(cluster, topic)
    wait_until_replicas_agree(cluster, "__consumer_offsets")
    assert read(cluster, topic) == values

    def files(node) -> dict[str, bytes]:
        logs = segments(node, topic)
        return {path.name: path.read_bytes() for path in [*logs, logs[0].with_name("leader-epoch-checkpoint")]}

    first, *others = cluster.brokers
    for other in others:
        until(f"{other} to have the files of {first}", lambda other=other: files(other) == files(first))


def check_that_the_metadata_logs_agree(cluster: Cluster) -> None:
    """The log grows all the while, so the shortest copy is compared."""
    wait_for_voters(cluster, cluster.voters)
    logs = sorted((log_bytes(node, METADATA_TOPIC) for node in cluster.nodes), key=len)
    assert b"metadata.version" in logs[0]
    assert all(log.startswith(logs[0]) for log in logs)


@pytest.mark.parametrize("controller", ["klamm", "kafka"])
def test_either_kind_of_controller_runs_brokers_of_both_kinds(controller, clusters, name):
    cluster = clusters.new(["klamm", "kafka"] if controller == "klamm" else ["kafka", "klamm"], voters=1)
    check_that_each_broker_can_lead(cluster, name)
    check_that_the_metadata_logs_agree(cluster)

    foreign = cluster.node(2)
    foreign.stop()
    partition(cluster, name, leader=1, isr={1})
    cluster.start(foreign)
    wait_until_replicas_agree(cluster, name)


@pytest.mark.parametrize(
    ("kinds", "dynamic_quorum"),
    [
        pytest.param(["klamm", "klamm", "kafka"], False, marks=slow, id="two-klamm-static"),
        pytest.param(["klamm", "kafka", "kafka"], True, marks=slow, id="two-kafka-dynamic"),
    ],
)
def test_voters_of_both_kinds_elect_each_other_and_outlive_each_other(kinds, dynamic_quorum, clusters, name):
    cluster = clusters.new(kinds, dynamic_quorum=dynamic_quorum)
    for kind in ("klamm", "kafka"):
        active = hand_quorum_to(cluster, kind)
        wait_until_whole(cluster)
        check_that_each_broker_can_lead(cluster, f"{name}.{kind}")
        with load(cluster, f"{name}.{kind}.load") as running:
            hand_partition_to(cluster, running.topic, active.id)
            running.advance()
            active.kill()
            running.advance()
            cluster.start(active)
            wait_until_whole(cluster)
        wait_until_replicas_agree(cluster, running.topic)
    check_that_the_metadata_logs_agree(cluster)


@slow
def test_a_running_kafka_cluster_is_swapped_for_klamm_node_by_node_and_back(clusters, name):
    cluster = clusters.new(["kafka"] * 3)
    with load(cluster, name) as running:
        for kind in ("klamm", "kafka"):
            for node in cluster.nodes:
                node.stop()
                node.kind = kind
                cluster.start(node)
                wait_until_whole(cluster)
                running.advance()
            assert active_controller(cluster).kind == kind
            Admin(cluster).create_topic(f"{name}.{kind}", 3, replicas=3)
    wait_until_replicas_agree(cluster, name)


@slow
@pytest.mark.parametrize(("controllers", "brokers"), [("klamm", "kafka"), ("kafka", "klamm")])
def test_controllers_of_one_kind_run_brokers_of_the_other_through_a_crash(controllers, brokers, clusters, name):
    cluster = clusters.new([controllers] + [brokers] * 3, roles=[CONTROLLER] + [BROKER] * 3)
    with load(cluster, name) as running:
        for node in (cluster.node(partition(cluster, name).leader), cluster.node(1)):
            node.kill()
            running.advance()
            cluster.start(node)
            wait_until_whole(cluster)
    wait_until_replicas_agree(cluster, name)
