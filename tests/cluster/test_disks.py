"""A directory that fails, and a disk that is replaced."""

import time

import pytest
from kafka.protocol.admin import DescribeLogDirsRequest

from probes.admin import Admin
from probes.frames import KAFKA_STORAGE_ERROR
from probes.records import numbered, read, write
from probes.segments import partition_folder
from probes.wire import ask
from rig import Node, feature_flags

from .actions import ALL_BROKERS, BROKER_RESOURCE, append, configure, create, hand_partition_to, load, produce
from .view import (
    NO_LEADER,
    active_controller,
    partition,
    until,
    wait_for_voters,
    wait_until_replicas_agree,
    wait_until_whole,
)

CATCH_UP_RATE = "klamm.replication.catch.up.byte.rate"


def stored_bytes(node: Node, topic: str) -> int:
    return sum(path.stat().st_size for directory in node.log_dirs for path in directory.glob(f"{topic}-*/*.log"))


def test_a_failed_directory_gives_up_its_own_replicas_alone_and_a_new_disk_gets_them_back(clusters, name):
    cluster = clusters.planned(3, directories=2)
    victim = cluster.node(1)
    victim.settings["metadata.log.dir"] = victim.dir / "metadata"
    doomed = [f"--trace-path={directory}/doomed-0/{0:020}.log" for directory in victim.log_dirs]
    failing = ["--trace=fsync,fdatasync", "--inject=fsync,fdatasync:error=EIO", *doomed]
    victim.wrapper = ["strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--output=/dev/null", *failing]
    cluster.format()
    cluster.start()
    wait_until_whole(cluster)
    create(cluster, name, *[[1, 2, 3]] * 4)
    for index in range(4):
        append(victim, name, numbered(2, start=index), index=index)
    homes = [partition_folder(victim, name, index).parent for index in range(4)]

    create(cluster, "doomed", [1], settings={"flush.messages": 1})
    until("a write to fail", lambda: produce(victim, "doomed", b"x").error_code == KAFKA_STORAGE_ERROR)
    failed = partition_folder(victim, "doomed").parent
    assert homes.count(failed) == 2
    for index, home in enumerate(homes):
        if home == failed:
            partition(cluster, name, index, leader=2, isr={2, 3}, offline={1})
    for index, home in enumerate(homes):
        assert write(cluster, name, numbered(1, start=index + 2), index) == [2]
        if home != failed:
            partition(cluster, name, index, leader=1, isr={1, 2, 3}, offline=set())
    described = ask(victim.port, DescribeLogDirsRequest(version=4, topics=None)).results
    errors = {str(directory): KAFKA_STORAGE_ERROR * (directory == failed) for directory in victim.log_dirs}
    assert {one.log_dir: one.error_code for one in described} == errors

    Admin(cluster).delete_topic("doomed")
    victim.stop()
    victim.wipe(failed)
    victim.wrapper = []
    cluster.format_newcomer(victim)
    cluster.start(victim)
    wait_until_replicas_agree(cluster, name)
    assert [read(cluster, name, index) for index in range(4)] == [numbered(3, start=index) for index in range(4)]


def test_a_directory_that_vanishes_goes_offline_and_is_not_made_again(clusters, name):
    cluster = clusters.new(3, directories=2)
    victim = cluster.node(1)
    create(cluster, name, [1, 2, 3], [1, 2, 3])
    for index in range(2):
        append(victim, name, numbered(2), index=index)
    gone = victim.log_dirs[1]
    (lost,) = [index for index in range(2) if partition_folder(victim, name, index).parent == gone]

    gone.rename(victim.dir / "away")
    write(cluster, name, numbered(1, start=2), lost)
    partition(cluster, name, lost, leader=2, offline={1})
    partition(cluster, name, 1 - lost, leader=1, isr={1, 2, 3})
    assert read(cluster, name, lost) == numbered(3)
    assert not gone.exists()


def test_a_node_starts_without_a_directory_that_cannot_be_read_and_leaves_its_replicas_alone(clusters, name):
    cluster = clusters.new(1, {"min.insync.replicas": 1}, directories=2)
    (node,) = cluster.nodes
    create(cluster, name, [1], [1])
    for index in range(2):
        append(node, name, numbered(2), index=index)
    failed = node.log_dirs[1]
    sound, lost = sorted(range(2), key=lambda index: partition_folder(node, name, index).parent == failed)

    node.stop()
    away = failed.rename(node.dir / "away")
    failed.touch()
    cluster.start(node)
    append(node, name, [b"meanwhile"], index=sound)
    partition(cluster, name, lost, leader=NO_LEADER, offline={1})
    described = ask(node.port, DescribeLogDirsRequest(version=4, topics=None)).results
    assert {one.log_dir: one.error_code for one in described}[str(failed)] == KAFKA_STORAGE_ERROR

    node.stop()
    failed.unlink()
    away.rename(failed)
    cluster.start(node)
    partition(cluster, name, lost, leader=1)
    assert read(cluster, name, lost) == numbered(2)


@pytest.mark.klamm_only
@pytest.mark.parametrize("off", [(), ("eligible.leader.replicas",)], ids=["last-known-leader", "last-of-the-isr"])
def test_the_last_leader_on_an_empty_disk_does_not_make_the_others_drop_their_records(off, clusters, name):
    cluster = clusters.new(3, voters=1, format_args=feature_flags(*off))
    last, other = cluster.node(2), cluster.node(3)
    append(last, create(cluster, name, [2, 3], settings={"min.insync.replicas": 1}), numbered(3))
    other.stop()
    last.stop()
    last.wipe()
    cluster.format_newcomer(last)
    cluster.start(last, other)
    until("the empty replica to stand back", last.output, lambda log: "waits for another leader" in log)
    partition(cluster, name, leader=NO_LEADER)

    cluster.tool("leader-election", "--election-type", "unclean", "--topic", name, "--partition", 0)
    wait_until_replicas_agree(cluster, name)
    assert read(cluster, name) == numbered(3)


def test_a_voter_comes_back_on_empty_disks_under_load_and_can_lead_again(trio, name):
    with load(trio, name) as running:
        replaced = active_controller(trio)
        replaced.kill()
        running.advance()
        replaced.wipe()
        trio.format_newcomer(replaced)
        trio.start(replaced)
        wait_for_voters(trio, trio.nodes)
        wait_until_whole(trio)
        hand_partition_to(trio, name, replaced.id)
        running.advance()
    wait_until_replicas_agree(trio, name)


@pytest.mark.klamm_only
def test_one_live_setting_caps_all_catching_up_and_spares_replicas_that_are_in_sync(clusters, name):
    rate, fetch_bytes = 200_000, 100_000
    cluster = clusters.new(3, {"replica.fetch.response.max.bytes": fetch_bytes}, voters=1)
    replaced = cluster.node(3)
    # It copies from two leaders, under one cap.
    create(cluster, name, [1, 2, 3], [2, 1, 3])
    configure(cluster, BROKER_RESOURCE, ALL_BROKERS, CATCH_UP_RATE, rate)
    for index in range(2):
        write(cluster, name, numbered(2000, size=10_000), index, {"batch.size": fetch_bytes // 2})
        partition(cluster, name, index, isr={1, 2, 3})

    replaced.stop()
    replaced.wipe()
    cluster.format_newcomer(replaced)
    began = time.monotonic()
    cluster.start(replaced)
    copied = until("some to be copied", lambda: stored_bytes(replaced, name), lambda size: size > 6 * rate)
    # A second's worth may come at once, and each fetcher may have one answer under way.
    assert copied <= rate * (time.monotonic() - began + 1) + 2 * fetch_bytes
    assert partition(cluster, name).isr == {1, 2}

    # What is left would outlast the wait at the capped rate.
    configure(cluster, BROKER_RESOURCE, ALL_BROKERS, CATCH_UP_RATE, None)
    wait_until_replicas_agree(cluster, name)
