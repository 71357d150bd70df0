"""A corrupt replica is copied again if another is in sync, and a last copy waits for `klamm repair`."""

import subprocess
import time
from pathlib import Path

import pytest

from probes.frames import KAFKA_STORAGE_ERROR
from probes.records import numbered, read, read_messages, write
from probes.segments import batches_in, segments
from probes.telemetry import Telemetry
from rig import klamm_binary, tool

from .actions import ALL_BROKERS, BROKER_RESOURCE, configure, create, fetch
from .view import NO_LEADER, partition, until, wait_until_replicas_agree

pytestmark = pytest.mark.klamm_only
VALUES = numbered(300, size=10_000)


def fill(cluster, topic, replicas):
    create(cluster, topic, replicas, settings={"segment.bytes": 1 << 20, "min.insync.replicas": 1})
    write(cluster, topic, VALUES, settings={"batch.size": 100_000})
    wait_until_replicas_agree(cluster, topic)


def rot(segment: Path, nth: int = 1) -> bytes:
    with segment.open("r+b") as file:
        file.seek(batches_in(segment)[nth].position + 500)
        file.write(b"rot")
    return segment.read_bytes()


def repair(*args):
    return subprocess.run([klamm_binary(), "repair", *map(str, args)], capture_output=True, text=True)


def test_the_scrubber_finds_a_corrupt_leader_and_a_corrupt_follower_and_both_heal(clusters, name):
    cluster = clusters.new(3, {"klamm.scrub.byte.rate": 0, "klamm.scrub.interval.ms": 200})
    victim, topics = cluster.node(1), {f"{name}-led": [1, 2, 3], f"{name}-followed": [2, 1, 3]}
    for topic, replicas in topics.items():
        fill(cluster, topic, replicas)
    damaged = {topic: rot(segments(victim, topic)[0]) for topic in topics}
    assert Telemetry(victim).total("klamm_scrubbed_bytes_total") == 0

    configure(cluster, BROKER_RESOURCE, ALL_BROKERS, "klamm.scrub.byte.rate", 20 << 20)
    for topic in topics:
        partition(cluster, topic, leader=2, isr={2, 3})
        write(cluster, topic, [b"meanwhile"])
    for topic in topics:
        wait_until_replicas_agree(cluster, topic)
        assert read(cluster, topic) == [*VALUES, b"meanwhile"]
        (stray,) = victim.data.glob(f"{topic}-0.*-stray")
        assert min(stray.glob("*.log")).read_bytes() == damaged[topic]
    assert Telemetry(victim).total("klamm_corrupt_logs_set_aside_total") == 2

    victim.stop()
    victim.kind = "kafka"
    cluster.start(victim)
    wait_until_replicas_agree(cluster, f"{name}-led")
    assert len(list(victim.data.glob("*-stray"))) == 2


def test_a_replica_that_rotted_while_its_node_was_down_sends_nothing_wrong_and_heals(one_voter, name):
    fill(one_voter, name, [2, 3])
    victim = one_voter.node(2)
    victim.stop()
    rot(segments(victim, name)[1])
    one_voter.start(victim)
    partition(one_voter, name, isr={2, 3})
    one_voter.tool("leader-election", "--election-type", "preferred", "--topic", name, "--partition", 0)
    partition(one_voter, name, leader=2)
    unchecked = read_messages(one_voter, name, settings={"check.crcs": False})
    assert [message.value() for message in unchecked] == VALUES
    partition(one_voter, name, leader=3)
    wait_until_replicas_agree(one_voter, name)


def test_a_last_copy_stays_as_it_is_until_a_repair_saves_the_rest(clusters, name):
    cluster = clusters.new(1, {"min.insync.replicas": 1})
    (node,) = cluster.nodes
    fill(cluster, name, [1])
    assert repair(node.data).returncode == 0
    node.stop()
    segment = segments(node, name)[0]
    lost, damaged = batches_in(segment)[0], rot(segment, 0)
    cluster.start()
    until("the fetch to fail", lambda: fetch(node, name).error_code == KAFKA_STORAGE_ERROR)
    until("a retry", node.output, lambda log: log.count("klamm repair") >= 2)
    partition(cluster, name, leader=NO_LEADER)

    shown = repair(node.data)
    assert shown.returncode == 1
    assert f"{len(VALUES) - lost.count} records can be saved" in shown.stdout
    assert str(segment) in shown.stdout
    assert "locked" in repair(segment.parent, "--apply").stderr
    node.stop()
    assert "name each partition" in repair(node.data, "--apply").stderr
    assert segment.read_bytes() == damaged

    assert repair(segment.parent, "--apply").returncode == 0
    (stray,) = node.data.glob("*-stray")
    assert (stray / segment.name).read_bytes() == damaged
    assert "isvalid: false" not in tool("dump-log", "--files", segment)
    cluster.start()
    partition(cluster, name, leader=1)
    assert write(cluster, name, [b"afterwards"]) == [len(VALUES)]
    left = [(message.offset(), message.value()) for message in read_messages(cluster, name)]
    assert left == list(enumerate([*VALUES, b"afterwards"]))[lost.count :]


def test_the_scrubber_rebuilds_a_wrong_index_and_keeps_to_its_rate(clusters, name):
    rate = 1 << 20
    cluster = clusters.new(1, {"min.insync.replicas": 1, "klamm.scrub.byte.rate": 0, "klamm.scrub.interval.ms": 100})
    (node,) = cluster.nodes
    fill(cluster, name, [1])
    index = segments(node, name)[0].with_suffix(".index")
    sound = index.read_bytes()
    index.write_bytes(sound[:15] + bytes([sound[15] ^ 1]) + sound[16:])
    began = time.monotonic()
    configure(cluster, BROKER_RESOURCE, ALL_BROKERS, "klamm.scrub.byte.rate", rate)
    until("the index", index.read_bytes, lambda now: now == sound)
    scrubbed = until("a round", lambda: Telemetry(node).total("klamm_scrubbed_bytes_total"), lambda it: it > 3 * rate)
    assert scrubbed <= rate * (time.monotonic() - began + 1)
    assert read(cluster, name) == VALUES
