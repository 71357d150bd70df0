"""Apache Kafka's tools for running a cluster."""

import json
import re
from pathlib import Path

import pytest

from probes.admin import Admin
from probes.records import numbered, read, write
from probes.segments import partition_folder
from rig import BROKER, CONTROLLER, Cluster, tool

from .actions import append, create, reassign
from .view import features, log_bytes, partition, unfenced, until, wait_for_voters, wait_until_replicas_agree


@pytest.fixture(params=["tool", "controller_tool"], ids=["bootstrap-server", "bootstrap-controller"])
def either_tool(request, trio):
    return getattr(trio, request.param)


def plan(folder: Path, topic: str, replicas: list[int], **more: object) -> list[object]:
    path = folder / "plan.json"
    moves = [{"topic": topic, "partition": 0, "replicas": replicas, **more}]
    path.write_text(json.dumps({"version": 1, "partitions": moves}))
    return ["--reassignment-json-file", path]


def cluster_tool(cluster: Cluster, command: str, *args: object, controllers: bool = False) -> str:
    """This tool takes its command before the address."""
    way = ["-C", cluster.bootstrap_controllers] if controllers else ["-b", cluster.bootstrap]
    return tool("cluster", command, *way, *args)


def test_kafka_metadata_quorum_describes_the_leader_and_each_voter(either_tool, trio):
    leader = wait_for_voters(trio, trio.nodes).leader_id
    lines = either_tool("metadata-quorum", "describe", "--status").splitlines()
    status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
    assert (status["ClusterId"], status["LeaderId"], status["CurrentObservers"]) == (trio.id, str(leader), "[]")
    endpoints = {voter["id"]: voter["endpoints"] for voter in json.loads(status["CurrentVoters"])}
    assert endpoints == {node.id: [f"CONTROLLER://{node.controller_address}"] for node in trio.nodes}

    _, *rows = map(str.split, either_tool("metadata-quorum", "describe", "--replication").splitlines())
    assert {int(row[0]): row[-1] for row in rows} == {n: "Leader" if n == leader else "Follower" for n in (1, 2, 3)}


@pytest.mark.parametrize("controllers", [False, True], ids=["bootstrap-server", "bootstrap-controller"])
def test_kafka_cluster_gives_the_id_and_the_endpoints(controllers, trio):
    assert cluster_tool(trio, "cluster-id", controllers=controllers).strip() == f"Cluster ID: {trio.id}"
    _, *rows = map(str.split, cluster_tool(trio, "list-endpoints", controllers=controllers).splitlines())
    ports = {node.id: node.controller_port if controllers else node.port for node in trio.nodes}
    assert {int(row[0]): int(row[2]) for row in rows} == ports
    assert controllers or sorted(row[3] for row in rows) == ["a", "b", "c"]


def test_kafka_leader_election_hands_a_partition_to_its_preferred_replica(trio, name):
    create(trio, name, [1, 2, 3])
    reassign(trio, name, [3, 2, 1])
    partition(trio, name, replicas=[3, 2, 1], leader=1)
    election = ["--election-type", "preferred", "--topic", name, "--partition", 0]
    assert "Successfully completed" in trio.tool("leader-election", *election)
    partition(trio, name, leader=3)
    assert "Valid replica already elected" in trio.tool("leader-election", *election)


def test_kafka_log_dirs_gives_each_replicas_directory_and_size(trio, name):
    append(trio.node(1), create(trio, name, [1, 3]), numbered(3))
    described = json.loads(trio.tool("log-dirs", "--describe", "--topic-list", name).splitlines()[-1])["brokers"]
    assert [len(broker["logDirs"]) for broker in described] == [2, 2, 2]
    found = {
        (broker["broker"], directory["logDir"], one["size"], one["offsetLag"], one["isFuture"])
        for broker in described
        for directory in broker["logDirs"]
        for one in directory["partitions"]
    }
    size = len(log_bytes(trio.node(1), name))
    assert found == {(n, str(partition_folder(trio.node(n), name).parent), size, 0, False) for n in (1, 3)}


def test_kafka_reassign_partitions_throttles_a_move_cancels_it_and_completes_it(trio, tmp_path, name):
    values = numbered(2000, size=10_000)
    write(trio, create(trio, name, [1, 2]), values)
    move = plan(tmp_path, name, [3, 2])

    trio.tool("reassign-partitions", "--execute", *move, "--throttle", 10_000)
    listed = trio.controller_tool("reassign-partitions", "--list")
    assert f"{name}-0: replicas: 3,2,1. adding: 3. removing: 1." in listed
    assert Admin(trio).setting("broker", "3", "follower.replication.throttled.rate") == "10000"
    # A throttle holds back neither the replicas that are in sync nor the writes that wait for them.
    append(trio.node(1), name, [b"meanwhile"])
    assert "is still in progress" in trio.tool("reassign-partitions", "--verify", *move)
    assert len(log_bytes(trio.node(3), name)) < len(log_bytes(trio.node(1), name)) / 2

    assert "Successfully cancelled" in trio.tool("reassign-partitions", "--cancel", *move)
    assert partition(trio, name, isr={1, 2}).replicas == [2, 1]
    until("node 3 to drop its copy", lambda: not list(trio.node(3).dir.glob(f"*/{name}-0")))

    trio.tool("reassign-partitions", "--execute", *move)
    partition(trio, name, replicas=[3, 2], isr={2, 3}, leader=3)
    assert "is completed" in trio.tool("reassign-partitions", "--verify", *move)
    until("node 1 to drop its copy", lambda: not list(trio.node(1).dir.glob(f"*/{name}-0")))
    wait_until_replicas_agree(trio, name)
    assert read(trio, name) == [*values, b"meanwhile"]


def test_kafka_reassign_partitions_moves_a_leader_and_a_follower_between_directories(trio, tmp_path, name):
    values = numbered(300, size=10_000)
    write(trio, create(trio, name, [1, 2], settings={"segment.bytes": 1 << 20}), values)
    holders = trio.nodes[:2]
    sources = [partition_folder(node, name) for node in holders]
    targets = [next(d for d in node.log_dirs if d != partition_folder(node, name).parent) for node in holders]
    move = plan(tmp_path, name, [1, 2], log_dirs=list(map(str, targets)))

    trio.tool("reassign-partitions", "--execute", *move)
    write(trio, name, [b"meanwhile"])
    until("the moves to end", lambda: not any(map(Path.exists, sources)))
    until("the copies to take their names", lambda: all((target / f"{name}-0").exists() for target in targets))
    assert trio.tool("reassign-partitions", "--verify", *move).count("completed successfully") == 2

    holders[0].stop()
    trio.start(holders[0])
    write(trio, name, [b"after"])
    wait_until_replicas_agree(trio, name)
    assert [partition_folder(node, name).parent for node in holders] == targets
    assert read(trio, name) == [*values, b"meanwhile", b"after"]


def test_kafka_features_raises_and_lowers_levels_and_refuses_what_cannot_be(clusters):
    older = ["--release-version", "4.0"]
    cluster = clusters.new(3, roles=[CONTROLLER, BROKER, BROKER], format_args=older)
    eligible = "eligible.leader.replicas.version"

    def wait_for_level(feature: str, level: int) -> None:
        until(f"{feature}={level}", lambda: {features(node).get(feature, 0) for node in cluster.brokers} == {level})

    assert re.search(r"metadata.version.*FinalizedVersionLevel: 4.0-IV3", cluster.tool("features", "describe"))
    cluster.controller_tool("features", "upgrade", "--feature", "metadata.version=33", "--feature", f"{eligible}=1")
    wait_for_level("metadata.version", 33)
    wait_for_level(eligible, 1)
    described = cluster.controller_tool("features", "describe")
    assert re.search(r"metadata.version.*FinalizedVersionLevel: 4.4-IV2", described)

    cluster.tool("features", "disable", "--feature", eligible)
    wait_for_level(eligible, 0)
    with pytest.raises(RuntimeError, match="Could not upgrade"):
        cluster.tool("features", "upgrade", "--feature", f"{eligible}=9")
    with pytest.raises(RuntimeError, match="Could not downgrade"):
        cluster.tool("features", "downgrade", "--feature", "metadata.version=25")
    wait_for_level("metadata.version", 33)


def test_kafka_cluster_unregisters_a_broker_that_has_gone(clusters):
    cluster = clusters.new(2, voters=1)
    cluster.node(2).stop()
    until("node 2 to be fenced", lambda: unfenced(cluster.node(1)) == {1})

    def states() -> dict[str, str]:
        _, *rows = map(str.split, cluster_tool(cluster, "list-endpoints", "--include-fenced-brokers").splitlines())
        return {row[0]: row[4] for row in rows}

    assert states() == {"1": "unfenced", "2": "fenced"}
    assert "Broker 2 is no longer registered" in cluster_tool(cluster, "unregister", "--id", 2)
    until("node 2 to be forgotten", states, lambda seen: seen == {"1": "unfenced"})
