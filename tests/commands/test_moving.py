"""Draining, balancing and reassigning."""

import collections
import json
import re
import signal

import pytest

from cluster.actions import create
from cluster.view import partition, until, wait_until_whole
from probes.command import Command
from probes.load import Load

KINDS = ["klamm", pytest.param("kafka", marks=pytest.mark.slow)]


@pytest.fixture(params=KINDS)
def cluster(request, clusters):
    short = {"offsets.topic.replication.factor": 2, "min.insync.replicas": 1, "replication.quota.window.num": 2}
    return clusters.shared([request.param] * 3, short, voters=1)


def layout(klamm, *topics):
    return [replicas for (replicas,) in klamm.cells("replicas", "topic", "describe", *topics)]


def is_even(counts):
    return all(max(column) - min(column) <= 1 for column in zip(*counts, strict=True))


def throttles(klamm, topic):
    subjects = [f"--topic={topic}", *(f"--broker={number}" for number in (1, 2, 3))]
    return [key for it in subjects for (key,) in klamm.cells("key", "config", "get", it) if "throttled" in key]


def test_a_throttled_move_shows_its_progress_and_can_be_left_and_cancelled(cluster, name, tmp_path):
    klamm = Command(cluster.bootstrap)
    create(cluster, name, [1])
    klamm.output("produce", name, stdin=(b"x" * 9999 + b"\n") * 400)
    with klamm.start("cluster", "reassign", f"{name}-0=2", "--throttle", 1000, "--yes") as mover:
        until("the move", lambda: klamm.cells("adding removing", "cluster", "moves") == [([2], [1])])
        assert "still moving" in klamm.refusal("cluster", "balance")
        assert "still moving" in klamm.refusal("cluster", "reassign", f"{name}-0=2,1", "--yes")
        mover.send_signal(signal.SIGINT)
        assert (mover.wait(30), b"The moves go on" in mover.stderr.read()) == (1, True)
    assert len(throttles(klamm, name)) == 8
    klamm.output("cluster", "moves", "--cancel", "--unthrottle", "--yes")
    until("the old replicas", lambda: layout(klamm, name) == [[1]] and not throttles(klamm, name))

    moves = {"version": 1, "partitions": [{"topic": name, "partition": 0, "replicas": [3, 1], "log_dirs": ["any"] * 2}]}
    (file := tmp_path / "moves.json").write_text(json.dumps(moves, indent=1), encoding="utf-8-sig", newline="\r\n")
    status, shown = klamm.at_terminal("cluster", "reassign", "--file", file, "--throttle", 1_500_000, typed="y\n")
    assert (status, bool(re.search(r"\[=+> +\] [\d.]+ .iB of 3\.8\d MiB, 0 of 1 partitions", shown))) == (0, True), (
        shown
    )
    partition(cluster, name, leader=3)
    until("no throttle", lambda: not throttles(klamm, name))
    for wrong in ("1,9", "1,1"):
        assert "each once" in klamm.refusal("cluster", "reassign", f"{name}-0={wrong}", "--dry-run")
    klamm.output("cluster", "reassign", f"{name}-0=2,3", "--throttle", 1_500_000, "--no-wait", "--yes")
    assert klamm.rows("cluster", "moves", "--wait", "--unthrottle", "--yes") == []
    partition(cluster, name, leader=2)
    klamm.output("topic", "delete", name, "--yes")


def test_a_broker_is_drained_under_load_and_filled_again_by_a_balance(cluster, name):
    klamm = Command(cluster.bootstrap)
    with Load(cluster, name, replicas=2) as traffic:
        traffic.advance()
        before = layout(klamm)
        assert len(klamm.rows("cluster", "drain", 3, "--dry-run")) == sum(3 in it for it in before)
        assert "--yes" in klamm.refusal("cluster", "drain", 3, status=2)
        assert layout(klamm) == before

        klamm.output("cluster", "drain", 3, "--yes")
        traffic.advance()
        assert [sorted(it) for it in layout(klamm)] == [[1, 2]] * len(before)
        klamm.output("topic", "create", f"{name}-new", "-p", 3, "-r", 2)
        assert klamm.cells("broker state", "cluster", "brokers") == [(1, "active"), (2, "active"), (3, "cordoned")]
        assert b"Broker 3 is cordoned" in klamm.run("cluster", "balance", "--yes").stderr
        assert 3 not in {broker for it in layout(klamm) for broker in it}, "it is cordoned"

        klamm.output("config", "unset", "--broker", 3, "cordoned.log.dirs")
        until(
            "a balance",
            lambda: klamm.run("cluster", "balance", "--yes").returncode == 0 and any(3 in it for it in layout(klamm)),
        )
        traffic.advance()
    until("even leaders", lambda: klamm.cells("replicas leaders", "cluster", "brokers"), is_even)
    assert klamm.rows("cluster", "balance") == []
    klamm.output("topic", "delete", name, f"{name}-new", "--yes")


@pytest.mark.parametrize("fault", ["kill", "freeze"])
def test_commands_go_on_when_a_broker_is_lost_and_leaders_can_be_sent_back(cluster, name, fault):
    klamm = Command(cluster.bootstrap)
    create(cluster, name, [2, 3, 1], [3, 2, 1])
    assert "Add a broker first" in klamm.refusal("cluster", "drain", 2, "--dry-run")
    lines = [b"%d\n" % number for number in range(4)]
    with (
        klamm.start("produce", name, "-p", 0, "--timeout", 16) as writer,
        klamm.start("consume", name, "-g", name, "-n", 4, "--timeout", 16) as reader,
    ):
        writer.stdin.write(b"".join(lines[:2]))
        writer.stdin.flush()
        assert [reader.stdout.readline() for _ in range(2)] == lines[:2]
        getattr(cluster.node(2), fault)()
        writer.communicate(b"".join(lines[2:]), 60)
        assert (writer.returncode, reader.communicate(timeout=60)[0]) == (0, b"".join(lines[2:]))
    assert klamm.cells("broker state", "cluster", "brokers") == [(1, "active"), (2, "fenced"), (3, "active")]
    assert collections.Counter(klamm.cells("topic", "topic", "describe", "--under-replicated"))[name,] == 2
    assert "Drain and stop" in klamm.refusal("cluster", "unregister", 2, "--yes")
    assert "PREFERRED_LEADER_NOT_AVAILABLE" in klamm.refusal("cluster", "elect", "-t", name)
    cluster.node(2).kill()
    cluster.start(cluster.node(2))
    wait_until_whole(cluster)
    assert klamm.cells("partition outcome", "cluster", "elect", "-t", name) == [(0, "elected")]
    partition(cluster, name, leader=2)
    klamm.output("topic", "delete", name, "--yes")


def test_a_broker_that_is_empty_and_stopped_can_be_forgotten(cluster):
    klamm, spare = Command(cluster.bootstrap), cluster.add(cluster.nodes[0].kind)
    cluster.format_newcomer(spare)
    cluster.start(spare)
    until("four brokers", lambda: len(klamm.rows("cluster", "brokers")) == 4)
    spare.stop()
    cluster.nodes.remove(spare)
    until("its removal", lambda: klamm.run("cluster", "unregister", spare.id, "--yes").returncode == 0)
    until("three brokers", lambda: len(klamm.rows("cluster", "brokers")) == 3)
