"""Transactions on several nodes, through crashes and between the two kinds of broker."""

import contextlib
from typing import Any

import pytest
from confluent_kafka import TopicPartition

from differential.harness.codec import encode
from differential.harness.connection import parse_response
from probes.admin import Admin
from probes.records import new_consumer, numbered, read_pairs, transacting, write, write_pairs
from probes.telemetry import Telemetry
from rig import Cluster, feature_flags
from security.client import Client

from .actions import create, hand_partition_to
from .copier import Copier
from .groups import committed
from .view import TRANSACTION, coordinator, partition, until, wait_until_replicas_agree, wait_until_whole

# More than the copiers get through, a few at a time, while the faults last.
INPUT = [numbered(20_000, start=index * 20_000, size=14) for index in range(2)]
STATE_TOPIC = "__transaction_state"
NOT_COORDINATOR = 16


def wait_for_commits(cluster: Cluster, topic: str, copiers: list[Copier]) -> None:
    def offsets() -> list[int]:
        assert not sum(map(Copier.has_finished, copiers)), "the input ran out before the faults did"
        reached = committed(cluster, topic, topic)
        return [reached.get(index, 0) for index in range(len(copiers))]

    before = offsets()
    until("each copier to commit", offsets, lambda now: all(a > b + 10 for a, b in zip(now, before, strict=True)))


def finish(cluster: Cluster, topic: str, copiers: list[Copier]) -> None:
    """Lets the copiers run to the end, and finds each record once in what they wrote."""
    out = f"{topic}.out"
    for copier in copiers:
        copier.kill()
        copier.flags["transaction-size"] = 2000
    until("the copiers to finish", lambda: sum(map(Copier.has_finished, copiers)) == len(copiers))

    for index, values in enumerate(INPUT[: len(copiers)]):
        copied = until(
            "the last markers",
            lambda index=index: [value for _, value in read_pairs(cluster, out, index)],
            lambda copied, values=values: len(copied) >= len(values),
        )
        assert copied == values
        assert len(read_pairs(cluster, out, index, "read_uncommitted")) > len(values), "some were aborted"
    wait_until_replicas_agree(cluster, out)


@pytest.mark.klamm_only
@pytest.mark.parametrize("protocol", ["version-2", pytest.param("classic", marks=pytest.mark.slow)])
def test_copiers_copy_each_record_once_while_brokers_copiers_and_actors_are_killed(protocol, clusters, name):
    cluster = clusters.new(3, format_args=feature_flags("transaction") if protocol == "classic" else ())
    create(cluster, name, [1, 2, 3], [2, 3, 1])
    create(cluster, f"{name}.out", [3, 1, 2], [1, 3, 2])
    for index, values in enumerate(INPUT):
        write(cluster, name, values, index)

    with contextlib.ExitStack() as stack:
        copiers = [Copier(cluster, name, index, transaction_records=5) for index in range(2)]
        for copier in copiers:
            stack.callback(copier.kill)
        for _ in range(3):
            wait_for_commits(cluster, name, copiers)
            for index in range(2):
                owner = Telemetry(coordinator(cluster, f"{name}.{index}", TRANSACTION))
                (path,) = owner.paths("transaction", f"{name}.{index}")
                owner.restart(path)
        for victim in (lambda: coordinator(cluster, f"{name}.0", TRANSACTION), lambda: coordinator(cluster, name)):
            wait_for_commits(cluster, name, copiers)
            (node := victim()).kill()
            wait_for_commits(cluster, name, copiers)
            cluster.start(node)
            wait_until_whole(cluster)
        finish(cluster, name, copiers)


@pytest.mark.klamm_only
def test_a_coordinator_of_either_kind_finishes_what_one_of_the_other_began(clusters, name):
    one_shard = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
    cluster = clusters.new(["klamm", "kafka"], one_shard, voters=1)
    create(cluster, name, [1, 2], [2, 1])
    producer, consumer, kept = transacting(cluster, name), new_consumer(cluster, name), []
    for turn, ends in enumerate(["commit", "commit", "abort", "abort", "commit"]):
        pair = (b"key", b"%d" % turn)
        write_pairs(producer, name, [pair], 0)
        write_pairs(producer, name, [pair], 1)
        producer.send_offsets_to_transaction([TopicPartition(name, 0, turn)], consumer.consumer_group_metadata())
        for topic in (STATE_TOPIC, "__consumer_offsets"):
            hand_partition_to(cluster, topic, 3 - partition(cluster, topic).leader)
        getattr(producer, f"{ends}_transaction")(60)
        producer.begin_transaction()
        kept += [pair] if ends == "commit" else []
        until(
            "the offset to be stable",
            lambda last=int(kept[-1][1]): Admin(cluster).committed(name, name) == {0: (last, "")},
        )
    consumer.close()
    for index in range(2):
        until("the markers", lambda index=index: read_pairs(cluster, name, index) == kept)
    for topic in (name, STATE_TOPIC):
        wait_until_replicas_agree(cluster, topic)


@pytest.mark.klamm_only
def test_a_coordinator_that_was_replaced_during_a_pause_sends_a_commit_on_to_its_successor(clusters, name):
    """Apache Kafka answers from what it last knew, with INVALID_TXN_STATE."""
    cluster = clusters.new(3, {"transaction.state.log.num.partitions": 1}, voters=1)
    create(cluster, name, [1, 3])
    coordinator(cluster, name, TRANSACTION)
    hand_partition_to(cluster, STATE_TOPIC, 2)
    old = Client(cluster.node(2).port)
    first = {"transactional_id": name, "transaction_timeout_ms": 60_000}
    given = until("an id", lambda: old.ask("InitProducerId", first, 4), lambda it: not it["error_code"])
    own = {"transactional_id": name, "producer_id": given["producer_id"], "producer_epoch": given["producer_epoch"]}
    adding, commit = (
        {"transactions": [{**own, "topics": [{"name": name, "partitions": [0]}]}]},
        own | {"committed": True},
    )

    def add(new: Client) -> Any:
        (transaction,) = new.ask("AddPartitionsToTxn", adding)["results_by_transaction"]
        return transaction["topic_results"][0]["results_by_partition"][0]["partition_error_code"]

    with cluster.node(2).freezing():
        leader = until("a successor", lambda: partition(cluster, STATE_TOPIC).leader, lambda it: it in (1, 3))
        new = Client(cluster.node(leader).port)
        until("the transaction to begin", lambda: add(new) == 0)
        old.write_frame(old.header("EndTxn", 5) + encode("EndTxnRequest", 5, commit))
    assert parse_response("EndTxn", 5, old.read_frame())[1]["error_code"] == NOT_COORDINATOR
    assert new.ask("EndTxn", commit, 5)["error_code"] == 0


@pytest.mark.slow
@pytest.mark.klamm_only
def test_a_java_copier_copies_each_record_once_while_its_coordinators_change_kind(clusters, name):
    one_shard = {"transaction.state.log.num.partitions": 1, "offsets.topic.num.partitions": 1}
    cluster = clusters.new(["klamm", "kafka"], one_shard, voters=1)
    create(cluster, name, [1, 2])
    create(cluster, f"{name}.out", [2, 1])
    write(cluster, name, INPUT[0])
    copier = Copier(cluster, name, 0, transaction_records=5)
    try:
        for topic in [STATE_TOPIC, STATE_TOPIC, "__consumer_offsets", f"{name}.out"] * 3:
            wait_for_commits(cluster, name, [copier])
            hand_partition_to(cluster, topic, 3 - partition(cluster, topic).leader)
        finish(cluster, name, [copier])
    finally:
        copier.kill()
