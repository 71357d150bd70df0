"""What followers are for: reading nearby, and leading when asked to."""

import json
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import TopicPartition
from kafka.protocol.admin import CreateTopicsRequest

from probes.records import new_consumer, numbered
from probes.segments import stored_batches
from probes.wire import ask

from .actions import append, create, fetch, produce, reassign
from .view import partition, partitions, until, wait_until_whole


def test_a_consumer_fetches_from_the_follower_in_its_rack(trio, name):
    leader, _, nearby = trio.nodes
    append(leader, create(trio, name, [1, 2, 3]), numbered(5))
    sent_on = until("a referral", lambda: fetch(leader, name, rack="c"), lambda one: one.preferred_read_replica == 3)
    assert not sent_on.records
    for rack in ("a", "elsewhere"):
        own = fetch(leader, name, rack)
        assert own.preferred_read_replica == -1
        assert own.records
    until("the follower to serve it all", lambda: fetch(nearby, name, "c").records == own.records)

    statistics = []
    settings = {"client.rack": "c", "statistics.interval.ms": 100, "stats_cb": statistics.append}
    consumer = new_consumer(trio, name, settings)
    try:
        consumer.assign([TopicPartition(name, 0, 0)])
        assert [message.value() for message in consumer.consume(5, 60)] == numbered(5)
        statistics.clear()
        until("statistics", lambda: consumer.poll(0.1) or statistics)
        source = json.loads(statistics[-1])["topics"][name]["partitions"]["0"]
        assert (source["leader"], source["broker"]) == (1, 3)
    finally:
        consumer.close()


def test_a_write_that_waits_for_a_follower_is_acknowledged_when_that_one_is_moved_away(one_voter, name):
    leader, _, slow = one_voter.nodes
    append(leader, create(one_voter, name, [1, 2, 3]), [b"first"])
    with ThreadPoolExecutor() as threads, slow.freezing():
        waiting = threads.submit(produce, leader, name, b"second")
        until("the leader to have it", lambda: len(list(stored_batches(leader, name))) == 2)
        reassign(one_voter, name, [1, 2])
        assert (waiting.result().error_code, waiting.result().base_offset) == (0, 1)


def test_replicas_spread_over_racks_and_leadership_returns_to_the_preferred_one(clusters, name):
    balancing = {"auto.leader.rebalance.enable": "true", "leader.imbalance.check.interval.seconds": 1}
    cluster = clusters.new(3, balancing, voters=1, racks="aab")
    request = CreateTopicsRequest(version=7, topics=[(name, 12, 2, [], [])])
    assert ask(cluster.node(1).port, request).topics[0].error_code == 0
    partition(cluster, name, 11)
    placed = partitions(cluster.node(1), name)
    assert {frozenset(one.replicas) for one in placed.values()} == {frozenset({1, 3}), frozenset({2, 3})}

    preferred = [index for (_, index), one in placed.items() if one.replicas[0] == 3]
    assert preferred
    cluster.node(3).stop()
    for index in preferred:
        partition(cluster, name, index, leader=placed[name, index].replicas[1])
    cluster.start(cluster.node(3))
    wait_until_whole(cluster)
    for index in preferred:
        partition(cluster, name, index, leader=3)
