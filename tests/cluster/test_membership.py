"""Who belongs to a cluster: separate roles, newcomers, strangers, and peers whose names do not resolve yet."""

import contextlib
import json
import re
import socket
import subprocess

import pytest
from kafka.protocol.admin import DescribeClusterRequest

from probes.namespaces import namespace
from probes.records import numbered, read, write
from probes.relay import Relay
from probes.wire import ask
from rig import BROKER, CONTROLLER, kafka_uuid, run

from .actions import append, create, load, reassign
from .view import (
    METADATA_TOPIC,
    active_controller,
    features,
    partition,
    quorum,
    unfenced,
    until,
    wait_for_voters,
    wait_until_replicas_agree,
    wait_until_whole,
)


def test_brokers_and_controllers_run_apart_and_outlive_the_loss_of_one_of_each(clusters, name):
    cluster = clusters.new(6, roles=[CONTROLLER] * 3 + [BROKER] * 3)
    described = wait_for_voters(cluster, cluster.controllers)
    assert {one.replica_id for one in described.observers} == unfenced(cluster.node(4)) == {4, 5, 6}
    for port in (cluster.node(1).port, cluster.node(4).controller_port):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))

    with load(cluster, name) as running:
        gone = active_controller(cluster), cluster.node(partition(cluster, name).leader)
        for node in gone:
            node.kill()
        running.advance()
        cluster.start(*gone)
        wait_until_whole(cluster)
        running.advance()
    wait_until_replicas_agree(cluster, name)
    assert not [folder for node in cluster.controllers for folder in node.data.glob(f"{name}-*")]


def test_a_broker_joins_from_a_snapshot_once_the_metadata_log_is_trimmed(clusters, name):
    trimming = {
        "metadata.log.max.record.bytes.between.snapshots": 1000,
        "metadata.log.segment.ms": 500,
        "metadata.max.retention.bytes": 1,
    }
    cluster = clusters.new(2, trimming, voters=1)
    append(cluster.node(1), create(cluster, name, [1, 2]), numbered(3))
    first_segment = cluster.node(1).data / f"{METADATA_TOPIC}-0" / f"{0:020}.log"
    until("the log to be trimmed", lambda: not first_segment.exists())

    newcomer = cluster.add(cluster.node(1).kind)
    cluster.format_newcomer(newcomer)
    cluster.start(newcomer)
    assert features(newcomer) == features(cluster.node(1))
    reassign(cluster, name, [3, 2])
    partition(cluster, name, replicas=[3, 2], leader=3)
    assert read(cluster, name) == numbered(3)


def test_a_broker_of_another_cluster_is_refused_and_told_why(clusters, name):
    cluster = clusters.new(2, voters=1)
    stranger = cluster.add(cluster.node(1).kind)
    cluster.format_newcomer(stranger, kafka_uuid())
    stranger.start()
    until("the refusal", stranger.output, re.compile("(?i)cluster.?id|another cluster").search)

    registered = ask(cluster.node(1).port, DescribeClusterRequest(version=2, include_fenced_brokers=True)).brokers
    assert {one.broker_id for one in registered} == {1, 2}
    assert stranger.id not in {one.replica_id for one in quorum(cluster).observers}
    assert not any(path.stat().st_size for path in stranger.data.glob(f"{METADATA_TOPIC}-0/*.log"))
    stranger.kill()
    assert write(cluster, create(cluster, name, [1, 2]), [b"unharmed"]) == [0]


def test_a_voter_of_another_cluster_does_not_count_toward_the_majority(clusters, name):
    cluster = clusters.new(3)
    append(cluster.node(1), create(cluster, name, [1, 2, 3]), [b"kept"])
    stranger = cluster.node(3)
    stranger.stop()
    stranger.wipe()
    cluster.format_newcomer(stranger, kafka_uuid())
    printed = len(stranger.output())
    stranger.start()
    until("the refusal", lambda: stranger.output()[printed:], re.compile("(?i)cluster.?id|another cluster").search)
    assert not any(path.stat().st_size for path in stranger.data.glob(f"{METADATA_TOPIC}-0/*.log"))

    stranger.kill()
    partition(cluster, name, isr={1, 2})
    assert write(cluster, name, [b"unharmed"]) == [1]


@pytest.mark.klamm_only
def test_a_peer_is_tried_until_its_name_resolves_and_again_when_its_address_changes(clusters, tmp_path, name):
    hosts, lookups = tmp_path / "hosts", tmp_path / "nsswitch.conf"
    hosts.write_text("127.0.0.1 localhost\n")
    lookups.write_text("hosts: files\n")
    setup = 'ip link set lo up && mount --bind "$1" /etc/hosts && mount --bind "$2" /etc/nsswitch.conf'
    cluster = clusters.planned(3, {"auto.create.topics.enable": "true", "default.replication.factor": 3})
    addresses = {node: f"127.0.0.1{node.id}" for node in cluster.nodes}

    def publish() -> None:
        hosts.write_text("".join(f"{address} node{node.id}.test\n" for node, address in addresses.items()))

    def settle(node) -> None:
        pattern = f"PLAINTEXT://{{0}}:{node.port},CONTROLLER://{{0}}:{node.controller_port}"
        node.settings["listeners"] = pattern.format(addresses[node])
        node.settings["advertised.listeners"] = pattern.format(f"node{node.id}.test")

    with namespace("net mount", "sh", "-c", setup, "sh", hosts, lookups) as private:
        kcat = [*private.enter, "kcat", "-b", f"{addresses[cluster.node(1)]}:{cluster.node(1).port}"]

        def in_sync() -> set[int]:
            listed = subprocess.run([*kcat, "-L", "-J", "-t", name], capture_output=True, timeout=30).stdout
            topics = json.loads(listed)["topics"] if listed else []
            return {one["id"] for topic in topics for part in topic["partitions"] for one in part["isrs"]}

        voters = ",".join(f"{node.id}@node{node.id}.test:{node.controller_port}" for node in cluster.nodes)
        for node in cluster.nodes:
            node.wrapper = private.enter
            node.settings["controller.quorum.voters"] = voters
            settle(node)
        cluster.format()
        for node in cluster.nodes:
            node.start()
        until("a complaint that names the peer", lambda: "node2.test" in cluster.node(1).output())
        assert all(node.running() for node in cluster.nodes)

        publish()
        until("a topic on all three", in_sync, lambda isr: isr == {1, 2, 3})
        run(*kcat, "-P", "-t", name, "-X", "acks=all", stdin="before\n")

        moved = cluster.node(3)
        moved.stop()
        until("node 3 to leave the ISR", in_sync, lambda isr: isr == {1, 2})
        addresses[moved] = "127.0.0.99"
        settle(moved)
        publish()
        moved.start()
        until("node 3 to return", in_sync, lambda isr: isr == {1, 2, 3})
        # Now node 1 has a majority and a minimum ISR only with the node that has moved.
        cluster.node(2).stop()
        until("node 2 to leave the ISR", in_sync, lambda isr: isr == {1, 3})
        run(*kcat, "-P", "-t", name, "-X", "acks=all", stdin="after\n")
        assert run(*kcat, "-C", "-t", name, "-e") == "before\nafter\n"
        clusters.close()


def mislead(relay: Relay, port: int, connections: int) -> None:
    """For as long as these connections take to open, the relay leads to another node. They stay open."""
    right, before = relay.target, relay.accepted
    relay.target = port
    relay.cut()
    until("the connections", lambda: relay.accepted >= before + connections)
    relay.target = right


@pytest.mark.klamm_only
def test_a_follower_whose_leaders_address_led_to_another_broker_connects_again(clusters, name):
    cluster = clusters.planned(4, roles=[CONTROLLER] + [BROKER] * 3)
    leader = cluster.node(2)
    with contextlib.closing(Relay(leader.port)) as relay:
        leader.settings["advertised.listeners"] = f"PLAINTEXT://127.0.0.1:{relay.port}"
        cluster.format()
        cluster.start()
        wait_until_whole(cluster)
        append(leader, create(cluster, name, [2, 3]), [b"before"])
        mislead(relay, cluster.node(4).port, 1)
        append(leader, name, [b"after"])
        wait_until_replicas_agree(cluster, name)


@pytest.mark.klamm_only
def test_a_broker_whose_active_controllers_address_led_to_a_standby_connects_again(clusters, name):
    cluster = clusters.planned(4, roles=[CONTROLLER] * 3 + [BROKER])
    with contextlib.ExitStack() as stack:
        relays = {n.id: stack.enter_context(contextlib.closing(Relay(n.controller_port))) for n in cluster.voters}
        voters = ",".join(f"{number}@127.0.0.1:{relay.port}" for number, relay in relays.items())
        cluster.node(4).settings["controller.quorum.voters"] = voters
        cluster.format()
        cluster.start()
        active = active_controller(cluster).id
        mislead(relays[active], cluster.node(active % 3 + 1).controller_port, 2)
        append(cluster.node(4), create(cluster, name, [4]), [b"served"])
