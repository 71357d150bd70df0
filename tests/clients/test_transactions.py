"""Transactions on one node, through the clients and Kafka's tool."""

import re
import time

import pytest
from confluent_kafka import KafkaError, KafkaException, TopicPartition
from kafka.protocol.admin import ListTransactionsRequest

from probes.admin import Admin
from probes.frames import TRANSACTIONAL, Connection, batch, record
from probes.records import new_consumer, numbered, read_pairs, transacting, write, write_pairs
from probes.telemetry import Telemetry
from probes.wire import ask
from rig import Cluster, wait_for

FIRST, SECOND = (b"key", b"first"), (b"key", b"second")


def states(cluster: Cluster) -> dict[str, str]:
    answer = ask(cluster.nodes[0].port, ListTransactionsRequest(version=0))
    return {one.transactional_id: one.transaction_state for one in answer.transaction_states}


def wait_for_pairs(cluster: Cluster, topic: str, pairs: list) -> None:
    """A commit is answered before its markers are written."""
    assert wait_for("a decided record", lambda: read_pairs(cluster, topic)) == pairs


@pytest.mark.parametrize("client", ["confluent-kafka", "franz-go", "sarama", "kafkajs", "java"])
def test_a_transaction_commits_its_records_and_offsets_together_or_neither(client, new_driver, klamm, name):
    admin, driver, out = Admin(klamm), new_driver(client), f"{name}.out"
    admin.create_topic(out)
    write(klamm, admin.create_topic(name), numbered(3))
    for count, value, ends in [(1, "first", "commit"), (2, "aborted", "abort"), (2, "second", "commit")]:
        driver("transact", topic=name, group=name, count=count, value=value, ends=ends)
        wait_for("the markers", lambda: states(klamm)[name].startswith("Complete"), every=0.02)
        assert driver("committed", topic=name, group=name) == (2 if value == "second" else 1)

    assert [one["value"] for one in driver("consume", topic=out, group=out, count=2)] == ["first", "second"]
    assert [value for _, value in read_pairs(klamm, out, isolation="read_uncommitted")] == [
        b"first",
        b"aborted",
        b"second",
    ]


def test_a_successor_aborts_what_its_predecessor_began_and_fences_it(klamm, name):
    Admin(klamm).create_topic(name)
    old = transacting(klamm, name)
    write_pairs(old, name, [FIRST])
    new = transacting(klamm, name)
    write_pairs(new, name, [SECOND])
    with pytest.raises(KafkaException) as refusal:
        old.commit_transaction(20)
    assert refusal.value.args[0].code() == KafkaError._FENCED
    new.commit_transaction(20)
    wait_for_pairs(klamm, name, [SECOND])


def test_an_open_transaction_holds_back_readers_until_it_times_out(klamm, name):
    Admin(klamm).create_topic(name)
    abandoned = transacting(klamm, name, {"transaction.timeout.ms": 1500, "socket.timeout.ms": 1000})
    write_pairs(abandoned, name, [FIRST])
    write(klamm, name, [b"later"])
    wait_for_pairs(klamm, name, [(None, b"later")])
    with pytest.raises(KafkaException):
        abandoned.commit_transaction(20)


def test_a_consumer_waits_for_an_offset_that_a_transaction_has_yet_to_decide(klamm, name):
    write(klamm, Admin(klamm).create_topic(name), numbered(3))
    producer, consumer = transacting(klamm, name), new_consumer(klamm, name)
    producer.send_offsets_to_transaction([TopicPartition(name, 0, 2)], consumer.consumer_group_metadata())
    with pytest.raises(KafkaException):
        consumer.committed([TopicPartition(name, 0)], timeout=0.5)
    producer.commit_transaction(20)
    assert consumer.committed([TopicPartition(name, 0)], timeout=20)[0].offset == 2
    consumer.close()


def test_an_idle_id_expires_and_one_with_an_open_transaction_does_not(new_cluster, name):
    quick = {"transactional.id.expiration.ms": 500, "transaction.remove.expired.transaction.cleanup.interval.ms": 100}
    cluster = new_cluster(quick)
    Admin(cluster).create_topic(name)
    busy = transacting(cluster, "busy")
    write_pairs(busy, name, [FIRST])
    transacting(cluster, "idle")
    wait_for("the id to expire", lambda: states(cluster) == {"busy": "Ongoing"})
    cluster.nodes[0].kill()
    cluster.start()
    assert wait_for("the coordinator to load", lambda: states(cluster)) == {"busy": "Ongoing"}
    busy.commit_transaction(60)
    wait_for_pairs(cluster, name, [FIRST])


@pytest.mark.klamm_only
def test_a_transaction_outlives_each_actor_that_takes_part_in_it(klamm, name):
    Admin(klamm).create_topic(name)
    telemetry, producer = Telemetry(klamm.nodes[0]), transacting(klamm, name)
    commits = telemetry.total("klamm_transactions_total", "commit")
    written = [(b"key", value) for value in numbered(3)]
    for pair, (kind, word) in zip(written, [("transaction", name), ("replica", name), ("courier", "")], strict=True):
        write_pairs(producer, name, [pair])
        assert [telemetry.restart(path) for path in telemetry.paths(kind, word)]
    assert read_pairs(klamm, name) == []
    producer.commit_transaction(20)
    wait_for_pairs(klamm, name, written)
    wait_for("the commit to be counted", lambda: telemetry.total("klamm_transactions_total", "commit") > commits)


def test_kafkas_tool_lists_describes_finds_and_aborts_a_hanging_transaction(new_cluster, name):
    """One can hang only where verification is off: here a write comes after its transaction has ended."""
    cluster = new_cluster({"transaction.partition.verification.enable": "false"})
    Admin(cluster).create_topic(name)
    producer = transacting(cluster, "payments")
    write_pairs(producer, name, [FIRST])
    producer.commit_transaction(20)
    wait_for_pairs(cluster, name, [FIRST])

    described = cluster.tool("transactions", "describe", "--transactional-id", "payments").splitlines()[1].split()
    assert (described[1], described[4]) == ("payments", "CompleteCommit")
    assert re.search(r"payments\s+1\s+\d+\s+CompleteCommit", cluster.tool("transactions", "list"))
    an_hour_ago_ms = int(time.time() - 3600) * 1000
    late = batch(
        record(b"late"), attributes=TRANSACTIONAL, timestamp_ms=an_hour_ago_ms, producer=(*map(int, described[2:4]), 1)
    )
    with Connection(cluster.nodes[0]) as connection:
        assert connection.produce(name, late, transactional_id="payments") == (0, 2)
    write(cluster, name, [b"held back"])
    assert read_pairs(cluster, name) == [FIRST]

    place = ("--topic", name, "--partition", 0)
    hanging = cluster.tool("transactions", "find-hanging", *place).splitlines()[1].split()
    assert (hanging[0], hanging[5]) == (name, "2")
    cluster.tool("transactions", "abort", *place, "--start-offset", 2)
    assert read_pairs(cluster, name) == [FIRST, (None, b"held back")]
