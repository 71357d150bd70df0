"""The minimum ISR, and who may lead once it is lost: an eligible replica, the last known leader, or anyone."""

import pytest

from probes.records import read
from rig import Cluster

from .actions import (
    ALL_BROKERS,
    BROKER_RESOURCE,
    NOT_ENOUGH_REPLICAS,
    TOPIC,
    alter_setting,
    append,
    configure,
    create,
    fetch,
    produce,
)
from .view import NO_LEADER, features, log_bytes, partition, unfenced, until, wait_until_replicas_agree

INVALID_CONFIG = 40


def leave_the_follower_behind(cluster: Cluster, topic: str) -> None:
    """Node 3 misses a committed record, and then node 2, which has it, is gone."""
    create(cluster, topic, [2, 3], settings={"min.insync.replicas": 1})
    append(cluster.node(2), topic, [b"on both"])
    cluster.node(3).stop()
    partition(cluster, topic, isr={2}, eligible=set())
    append(cluster.node(2), topic, [b"on the leader alone"])
    cluster.node(2).stop()
    cluster.start(cluster.node(3))
    until("node 3 to be unfenced", lambda: 3 in unfenced(cluster.node(1)))
    partition(cluster, topic, leader=NO_LEADER)


def check_that_the_former_leader_gives_way(cluster: Cluster, topic: str) -> None:
    partition(cluster, topic, leader=3)
    append(cluster.node(3), topic, [b"in its place"])
    cluster.start(cluster.node(2))
    wait_until_replicas_agree(cluster, topic)
    assert read(cluster, topic) == [b"on both", b"in its place"]
    assert b"alone" not in log_bytes(cluster.node(2), topic)


def test_below_the_minimum_isr_acks_all_is_refused_and_other_writes_stay_unseen(one_voter, name):
    leader, follower = one_voter.node(2), one_voter.node(3)
    append(leader, create(one_voter, name, [2, 3]), [b"first"])
    follower.stop()
    partition(one_voter, name, isr={2})

    assert produce(leader, name, b"refused").error_code == NOT_ENOUGH_REPLICAS
    append(leader, name, [b"unseen"], acks=1)
    assert fetch(leader, name).high_watermark == 1

    one_voter.start(follower)
    partition(one_voter, name, isr={2, 3}, eligible=set())
    append(leader, name, [b"last"])
    assert read(one_voter, name) == [b"first", b"unseen", b"last"]


def test_the_minimum_isr_is_set_for_the_cluster_or_a_topic_and_never_for_a_broker(one_voter):
    assert features(one_voter.node(1))["eligible.leader.replicas.version"] == 1
    assert alter_setting(one_voter, BROKER_RESOURCE, 2, "min.insync.replicas", 1).error_code == INVALID_CONFIG
    removal = alter_setting(one_voter, BROKER_RESOURCE, ALL_BROKERS, "min.insync.replicas", None)
    assert removal.error_code == INVALID_CONFIG


def test_an_eligible_replica_leads_when_the_last_of_the_isr_dies(one_voter, name):
    leader, follower = one_voter.node(2), one_voter.node(3)
    append(leader, create(one_voter, name, [2, 3]), [b"committed"])
    follower.stop()
    partition(one_voter, name, isr={2}, eligible={3})
    append(leader, name, [b"never committed"], acks=1)
    leader.kill()
    partition(one_voter, name, leader=NO_LEADER, isr=set(), eligible={2, 3})

    one_voter.start(follower)
    partition(one_voter, name, leader=3, isr={3})
    one_voter.start(leader)
    wait_until_replicas_agree(one_voter, name)
    assert read(one_voter, name) == [b"committed"]


def test_a_replica_that_crashed_is_not_eligible_and_the_last_known_leader_is_awaited(one_voter, name):
    leader, follower = one_voter.node(2), one_voter.node(3)
    append(leader, create(one_voter, name, [2, 3]), [b"committed"])
    follower.kill()
    partition(one_voter, name, isr={2}, eligible={3})
    leader.kill()
    partition(one_voter, name, leader=NO_LEADER, eligible={2, 3})

    # As a loss of power would: it is why a crash costs a replica its eligibility.
    next(follower.data.glob(f"{name}-0/*.log")).write_bytes(b"")
    one_voter.start(follower)
    until("node 3 to be unfenced", lambda: 3 in unfenced(one_voter.node(1)))
    partition(one_voter, name, leader=NO_LEADER, eligible={2}, last_known={2})

    one_voter.start(leader)
    partition(one_voter, name, leader=2)
    wait_until_replicas_agree(one_voter, name)
    assert read(one_voter, name) == [b"committed"]


def test_a_replica_that_fell_behind_waits_for_the_one_that_has_everything(one_voter, name):
    leave_the_follower_behind(one_voter, name)
    one_voter.start(one_voter.node(2))
    partition(one_voter, name, leader=2)
    wait_until_replicas_agree(one_voter, name)
    assert read(one_voter, name) == [b"on both", b"on the leader alone"]


@pytest.mark.parametrize("way", ["setting", "tool"])
def test_an_unclean_election_brings_a_partition_back_and_the_former_leader_truncates(way, one_voter, name):
    leave_the_follower_behind(one_voter, name)
    if way == "setting":
        configure(one_voter, TOPIC, name, "unclean.leader.election.enable", "true")
    else:
        printed = one_voter.tool("leader-election", "--election-type", "unclean", "--topic", name, "--partition", 0)
        assert f"Successfully completed leader election (UNCLEAN) for partitions {name}-0" in printed
    check_that_the_former_leader_gives_way(one_voter, name)
