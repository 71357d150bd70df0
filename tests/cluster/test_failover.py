"""A cluster of three loses no acknowledged write to the loss of any one node, and promises nothing without two."""

import contextlib
from collections.abc import Iterator

import pytest
from kafka.protocol.admin import DescribeGroupsRequest

from probes.admin import Admin
from probes.records import consume, new_consumer, numbered, read, write
from probes.wire import ask
from rig import Cluster, Node

from .actions import (
    NOT_CONTROLLER,
    NOT_LEADER_OR_FOLLOWER,
    REQUEST_TIMED_OUT,
    append,
    create,
    creation,
    fetch,
    hand_partition_to,
    load,
    produce,
)
from .view import (
    active_controller,
    coordinator,
    led_quorum,
    partition,
    quorum,
    until,
    wait_for_voters,
    wait_until_replicas_agree,
    wait_until_whole,
)

FAULTS = ["kill", "freeze"]


@contextlib.contextmanager
def lost(cluster: Cluster, fault: str, *nodes: Node) -> Iterator[None]:
    """The nodes come back at the end."""
    for node in nodes:
        getattr(node, fault)()
    yield
    for node in nodes:
        node.thaw()
    if fault != "freeze":
        cluster.start(*nodes)


@pytest.mark.parametrize("fault", FAULTS)
def test_losing_a_partitions_leader_under_load_loses_nothing(fault, trio, name):
    with load(trio, name) as running:
        active = active_controller(trio)
        leader = next(node for node in trio.nodes if node is not active)
        hand_partition_to(trio, name, leader.id)
        running.advance()
        before = partition(trio, name)
        with lost(trio, fault, leader):
            after = partition(trio, name, isr={1, 2, 3} - {leader.id})
            assert after.leader in after.isr
            assert after.epoch > before.epoch
            running.advance()
        wait_until_whole(trio)
        running.advance()
    wait_until_replicas_agree(trio, name)


@pytest.mark.parametrize("fault", FAULTS)
def test_losing_the_active_controller_under_load_loses_nothing(fault, trio, name):
    with load(trio, name) as running:
        before = wait_for_voters(trio, trio.nodes)
        active = trio.node(before.leader_id)
        others = [node.id for node in trio.nodes if node is not active]
        hand_partition_to(trio, name, active.id)
        running.advance()
        with lost(trio, fault, active):
            after = quorum(trio)
            assert after.leader_epoch > before.leader_epoch
            assert after.high_watermark > before.high_watermark
            create(trio, f"{name}.meanwhile", others)
            running.advance()
        # The former leader learns what was decided without it.
        partition(trio, f"{name}.meanwhile", replicas=others)
        wait_for_voters(trio, trio.nodes)
        running.advance()
    wait_until_replicas_agree(trio, name)


def test_a_leader_that_wakes_after_it_was_replaced_acknowledges_nothing(trio, name):
    create(trio, name, [1, 2, 3])
    former = trio.node(1)
    append(former, name, [b"before"])
    with former.freezing():
        successor = trio.node(partition(trio, name, isr={2, 3}).leader)
        append(successor, name, [b"meanwhile"])
    assert produce(former, name, b"stale", timeout_ms=5000).error_code in (NOT_LEADER_OR_FOLLOWER, REQUEST_TIMED_OUT)

    wait_until_replicas_agree(trio, name)
    assert read(trio, name) == [b"before", b"meanwhile"]
    hinted = produce(former, name, b"misdirected")
    assert (hinted.error_code, hinted.current_leader.leader_id) == (NOT_LEADER_OR_FOLLOWER, successor.id)


@pytest.mark.parametrize("fault", ["kill", pytest.param("freeze", marks=pytest.mark.slow)])
def test_without_a_majority_nothing_succeeds_and_with_one_the_cluster_recovers(fault, trio, name):
    survivor = active_controller(trio)
    others = [node for node in trio.nodes if node is not survivor]
    create(trio, name, [survivor.id, *(node.id for node in others)])
    append(survivor, name, [b"acknowledged"])

    def create_at(port: int, suffix: str) -> int:
        try:
            return ask(port, creation(f"{name}.{suffix}", [survivor.id], timeout_ms=1000), 4).topics[0].error_code
        except TimeoutError:
            return REQUEST_TIMED_OUT

    with lost(trio, fault, *others):
        assert create_at(survivor.controller_port, "at-once") in (NOT_CONTROLLER, REQUEST_TIMED_OUT)
        assert produce(survivor, name, b"in doubt", timeout_ms=1000).error_code == REQUEST_TIMED_OUT
        until("the leader to resign", lambda: not led_quorum(survivor))
        assert create_at(survivor.controller_port, "direct") == NOT_CONTROLLER
        assert create_at(survivor.port, "forwarded") in (NOT_CONTROLLER, REQUEST_TIMED_OUT)
        # By now the followers are late, but only the quorum could take them out of the ISR.
        assert produce(survivor, name, b"in doubt", timeout_ms=1000).error_code == REQUEST_TIMED_OUT
        visible = fetch(survivor, name)
        assert visible.high_watermark == 1
        assert b"in doubt" not in bytes(visible.records)

    create(trio, f"{name}.after", [1, 2, 3])
    write(trio, name, [b"after"])
    wait_until_replicas_agree(trio, name)
    assert [value for value in read(trio, name) if value != b"in doubt"] == [b"acknowledged", b"after"]


def test_killing_every_node_at_once_under_load_loses_nothing(trio, name):
    with load(trio, name) as running:
        for node in trio.nodes:
            node.kill()
        trio.start()
        running.advance()
    wait_until_replicas_agree(trio, name)


@pytest.mark.parametrize("fault", ["kill", "stop"])
def test_a_group_keeps_its_member_and_its_offsets_when_its_coordinator_is_lost(fault, trio, name):
    write(trio, create(trio, name, [1, 2, 3]), numbered(10))
    assert consume(trio, name, name, 4, metadata="kept") == numbered(4)
    member = new_consumer(trio, name, {"session.timeout.ms": 60000})
    assignments = []
    member.subscribe([name], on_assign=lambda _, given: assignments.append(given))

    def take(count: int) -> list[bytes]:
        return [message.value() for message in member.consume(count, 60)]

    def members() -> list[str]:
        (group,) = ask(coordinator(trio, name).port, DescribeGroupsRequest(version=5, groups=[name])).groups
        return [one.member_id for one in group.members]

    with contextlib.closing(member):
        assert take(6) == numbered(6, start=4)
        before, former = members(), coordinator(trio, name)
        assert len(before) == 1
        with lost(trio, fault, former):
            until("another coordinator", lambda: coordinator(trio, name) is not former)
            # A new coordinator answers from its high watermark, which may take a fetch to reach the end.
            until("the group to be loaded", members, lambda now: now == before)
            assert Admin(trio).committed(name, name) == {0: (4, "kept")}
            write(trio, name, numbered(1, start=10))
            assert take(1) == numbered(1, start=10)
            # Only a member of the current generation may commit.
            assert [(one.offset, one.error) for one in member.commit(asynchronous=False)] == [(11, None)]
        assert len(assignments) == 1
