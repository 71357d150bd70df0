"""Dynamic quorums: adding, removing and replacing voters, and the upgrade from a static quorum."""

import base64

import pytest
from kafka.protocol.admin import DescribeQuorumRequest

from probes.command import Command
from probes.wire import ask
from rig import COMBINED, CONTROLLER, Cluster, Node, free_port, tool

from .actions import create
from .view import METADATA_TOPIC, active_controller, features, quorum, until, wait_for_voters, wait_until_whole

AUTO_JOIN = {"controller.quorum.auto.join.enable": "true"}


def voter_directories(described) -> dict[int, str]:
    def text(directory) -> str:
        return base64.urlsafe_b64encode(directory.bytes).decode().rstrip("=") if directory else ""

    return {voter.replica_id: text(voter.replica_directory_id) for voter in described.current_voters}


def start_an_observer(cluster: Cluster, node: Node) -> None:
    cluster.format_newcomer(node)
    cluster.start(node)
    quorum(cluster, lambda described: node.id in {one.replica_id for one in described.observers})


def add_voter(node: Node, *bootstrap: str) -> None:
    printed = tool("metadata-quorum", "--command-config", node.properties(), *bootstrap, "add-controller")
    assert f"Added controller {node.id} with directory id {node.directory_id()}" in printed


def remove_voter(node_id: int, directory_id: str, *bootstrap: str) -> None:
    tool("metadata-quorum", *bootstrap, "remove-controller", "-i", node_id, f"--controller-directory-id={directory_id}")


def test_a_quorum_grows_from_one_voter_and_then_does_without_its_leader(clusters, name):
    cluster = clusters.planned(1, {"min.insync.replicas": 1}, dynamic_quorum=True)
    (first,) = cluster.nodes
    second, third = cluster.add(first.kind, COMBINED), cluster.add(first.kind, CONTROLLER)
    for node in cluster.nodes:
        node.settings["controller.quorum.bootstrap.servers"] = ",".join(n.controller_address for n in cluster.nodes)
    first.format(cluster.id, *cluster.format_args, "--standalone")
    cluster.start(first)
    assert features(first)["kraft.version"] == 1
    through_broker = "--bootstrap-server", first.address

    for node in (second, third):
        start_an_observer(cluster, node)
    add_voter(second, *through_broker)
    add_voter(third, "--bootstrap-controller", first.controller_address)
    grown = wait_for_voters(cluster, cluster.nodes)
    assert voter_directories(grown) == {node.id: node.directory_id() for node in cluster.nodes}
    with pytest.raises(RuntimeError, match="DuplicateVoter"):
        add_voter(second, *through_broker)

    removed = active_controller(cluster)
    remove_voter(removed.id, removed.directory_id(), *through_broker)
    assert wait_for_voters(cluster, set(cluster.nodes) - {removed}).leader_id != removed.id
    create(cluster, name, [1, 2])
    with pytest.raises(RuntimeError, match="VoterNotFound"):
        remove_voter(removed.id, removed.directory_id(), *through_broker)


def test_controllers_join_by_themselves_and_one_on_a_new_disk_replaces_its_former_self(clusters, name):
    cluster = clusters.new(1, {"min.insync.replicas": 1, **AUTO_JOIN}, dynamic_quorum=True)
    newcomers = [cluster.add(cluster.node(1).kind, CONTROLLER) for _ in range(2)]
    for node in newcomers:
        cluster.format_newcomer(node)
    cluster.start(*newcomers)
    wait_for_voters(cluster, cluster.nodes)

    replaced = newcomers[0]
    replaced.kill()
    replaced.wipe()
    cluster.format_newcomer(replaced)
    cluster.start(replaced)
    directories = {node.id: node.directory_id() for node in cluster.nodes}
    quorum(cluster, lambda described: voter_directories(described) == directories)
    wait_for_voters(cluster, cluster.nodes)

    newcomers[1].kill()
    create(cluster, name, [1])


def test_a_voter_on_a_new_disk_has_no_vote_until_it_is_added_again(clusters, name):
    cluster = clusters.new(3, dynamic_quorum=True)
    replaced, bootstrap = cluster.node(3), ("--bootstrap-server", cluster.bootstrap)
    former = replaced.directory_id()
    replaced.kill()
    replaced.wipe()
    start_an_observer(cluster, replaced)
    assert voter_directories(quorum(cluster))[3] == former != replaced.directory_id()

    remove_voter(3, former, *bootstrap)
    add_voter(replaced, *bootstrap)
    assert voter_directories(wait_for_voters(cluster, cluster.nodes))[3] == replaced.directory_id()
    cluster.node(1).stop()
    create(cluster, name, [2, 3])


@pytest.mark.parametrize("by", ["klamm", pytest.param("kafka", marks=pytest.mark.slow)])
def test_a_static_quorum_becomes_dynamic_and_a_voter_then_moves_to_another_port(clusters, name, by):
    cluster = clusters.new(3)
    assert features(cluster.node(1)).get("kraft.version", 0) == 0
    wait_for_voters(cluster, cluster.nodes)
    if by == "klamm":
        klamm = Command(cluster.bootstrap)
        # It is refused until each voter has told the leader its directory.
        until("the upgrade", lambda: klamm.run("cluster", "upgrade", "kraft.version=1", "--yes").returncode == 0)
    else:
        cluster.tool("features", "upgrade", "--feature", "kraft.version=1")
    for node in cluster.nodes:
        until("the new level", lambda node=node: features(node).get("kraft.version") == 1)
    assert voter_directories(quorum(cluster)) == {node.id: node.directory_id() for node in cluster.nodes}

    moved = cluster.node(3)
    for node in cluster.nodes:
        node.stop()
        del node.settings["controller.quorum.voters"]
        node.settings["controller.quorum.bootstrap.servers"] = cluster.bootstrap_controllers
        if node is moved:
            node.controller_port = free_port()
            listeners = f"PLAINTEXT://{node.address},CONTROLLER://{node.controller_address}"
            node.settings |= {"listeners": listeners, "advertised.listeners": listeners}
        cluster.start(node)
        wait_until_whole(cluster)

    def ports() -> set[int]:
        described = ask(cluster.node(1).port, DescribeQuorumRequest(version=2, topics=[(METADATA_TOPIC, [(0,)])]))
        return {listener.port for node in described.nodes for listener in node.listeners}

    until("the new port", ports, lambda seen: seen == {node.controller_port for node in cluster.nodes})
    cluster.node(1).stop()
    create(cluster, name, [2, 3])
