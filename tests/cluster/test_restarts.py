"""Stopping nodes on purpose: controlled shutdown, and `/restartz`."""

import json
import re

import pytest

from rig import Cluster, Node, tool

from .actions import append, create, load
from .view import (
    METADATA_TOPIC,
    active_controller,
    partition,
    partitions,
    until,
    wait_until_replicas_agree,
    wait_until_whole,
)


def wait_until_safe_to_stop(node: Node) -> None:
    until(f"/restartz of {node}", node.restart_obstacle, lambda obstacle: obstacle is None)


def every_isr_so_far(cluster: Cluster) -> list[list[int]]:
    """From the metadata log, which shows those that lasted too briefly for any poll."""
    logs = ",".join(map(str, active_controller(cluster).data.glob(f"{METADATA_TOPIC}-0/*.log")))
    dump = tool("dump-log", "--cluster-metadata-decoder", "--files", logs)
    return [json.loads(isr) for isr in re.findall(r'"isr":(\[.*?\])', dump)]


def test_a_node_that_is_stopped_hands_over_its_partitions_before_it_exits(clusters, name):
    # No session ends within the test, so only the shutdown itself can have moved anything.
    cluster = clusters.new(3, {"broker.session.timeout.ms": 600000, "replica.lag.time.max.ms": 600000})
    active = active_controller(cluster)
    others = [node.id for node in cluster.nodes if node is not active]
    create(cluster, name, [active.id, *others], [*others, active.id])
    append(active, name, [b"before"])
    active.stop()
    assert active.process.returncode == (0 if active.kind == "klamm" else 143)
    for index in range(2):
        partition(cluster, name, index, leader=others[0], isr=set(others))

    # Nor does its return wait for a session to end.
    cluster.start(active)
    wait_until_replicas_agree(cluster, name)


@pytest.mark.klamm_only
def test_a_rolling_restart_paced_by_restartz_alone_never_breaks_the_minimum_isr(clusters, name):
    cluster = clusters.new(3)
    with load(cluster, name) as running:
        for node in cluster.nodes * 2:
            wait_until_safe_to_stop(node)
            node.stop()
            assert node.process.returncode == 0
            node.start()
        wait_until_whole(cluster)
        running.advance()
    wait_until_replicas_agree(cluster, name)
    assert {len(isr) for isr in every_isr_so_far(cluster)} == {2, 3}


@pytest.mark.klamm_only
def test_restartz_names_the_partition_that_would_fall_below_its_minimum(clusters, name):
    cluster = clusters.new(3, voters=1)
    create(cluster, name, [2, 1, 3])
    for node in cluster.nodes[1:]:
        wait_until_safe_to_stop(node)

    cluster.node(3).stop()
    partition(cluster, name, isr={1, 2})
    obstacle = cluster.node(2).restart_obstacle()
    assert obstacle.startswith("503")
    assert f"{name}-0" in obstacle

    cluster.node(3).start()
    wait_until_safe_to_stop(cluster.node(2))
    assert partitions(cluster.node(2), name)[name, 0].isr == {1, 2, 3}


@pytest.mark.klamm_only
@pytest.mark.parametrize("loses_the_leader", [False, True], ids=["follower", "leader"])
def test_restartz_holds_back_every_voter_while_another_is_down(loses_the_leader, clusters):
    cluster = clusters.new(3)
    for node in cluster.nodes:
        wait_until_safe_to_stop(node)
    active = active_controller(cluster)
    stopped = next(node for node in cluster.nodes if (node is active) == loses_the_leader)
    others = [node for node in cluster.nodes if node is not stopped]

    stopped.stop()
    # At once: a script that restarts nodes asks the next one as soon as the last has exited.
    assert all(str(node.restart_obstacle()).startswith("503") for node in others)
    stopped.start()
    for node in others:
        wait_until_safe_to_stop(node)


@pytest.mark.klamm_only
def test_a_node_without_a_quorum_still_stops(clusters, name):
    cluster = clusters.new(3)
    append(cluster.node(1), create(cluster, name, [1, 2, 3]), [b"kept"])
    for node in cluster.nodes[1:]:
        node.kill()
    cluster.node(1).stop(timeout=90)
    assert cluster.node(1).process.returncode == 0

    cluster.start()
    wait_until_replicas_agree(cluster, name)
