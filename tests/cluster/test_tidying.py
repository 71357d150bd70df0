"""Retention and compaction where a partition has followers."""

from confluent_kafka.admin import OffsetSpec

from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.records import new_producer, numbered, read, read_pairs, write, write_pairs
from probes.segments import segments, stored_batches

from .actions import create, hand_partition_to
from .view import partition, until

LARGE = numbered(10, size=300_000)


def test_followers_honour_a_deletion_even_one_that_they_were_away_for(clusters, name):
    cluster = clusters.shared(3, EAGER_TIDYING)
    create(cluster, name, [1, 2, 3], settings={"segment.bytes": 1 << 20})
    cluster.node(3).stop()
    write(cluster, name, LARGE, settings={"batch.num.messages": 1})
    assert Admin(cluster).delete_records(name, 4) == 4
    cluster.start(cluster.node(3))
    for follower in (2, 3):
        hand_partition_to(cluster, name, follower)
        assert (Admin(cluster).offset(name, 0, OffsetSpec.earliest()), read(cluster, name, start=4)) == (4, LARGE[4:])
        until("the first segment to go", lambda node=follower: int(segments(cluster.node(node), name)[0].stem) >= 3)


def test_a_follower_catches_up_over_the_gaps_that_compaction_left(clusters, name):
    cluster = clusters.shared(3, EAGER_TIDYING)
    create(cluster, name, [1, 2, 3], settings={"cleanup.policy": "compact", "max.compaction.lag.ms": 100})
    cluster.node(3).stop()
    pairs = [(b"%d" % (nth % 3), value) for nth, value in enumerate(numbered(30))]
    write_pairs(new_producer(cluster, {"batch.num.messages": 2}), name, pairs)
    until("the leader to compact", lambda: read_pairs(cluster, name) == pairs[-3:])
    until("its follower to", lambda: sum(one.count for one in stored_batches(cluster.node(2), name)) == 3)
    cluster.start(cluster.node(3))
    partition(cluster, name, isr={1, 2, 3})
    hand_partition_to(cluster, name, 3)
    assert (read_pairs(cluster, name), Admin(cluster).end_offsets(name, 1)) == (pairs[-3:], [30])


def test_a_follower_catches_up_from_a_start_in_the_middle_of_a_batch(clusters, name):
    cluster = clusters.shared(3, EAGER_TIDYING)
    create(cluster, name, [1, 2, 3])
    cluster.node(3).stop()
    values = numbered(20)
    for half in (values[:10], values[10:]):
        write(cluster, name, half, settings={"linger.ms": 500})
    assert [one.count for one in stored_batches(cluster.node(1), name)] == [10, 10]
    assert Admin(cluster).delete_records(name, 15) == 15
    cluster.start(cluster.node(3))
    partition(cluster, name, isr={1, 2, 3})
    hand_partition_to(cluster, name, 3)
    assert (Admin(cluster).offset(name, 0, OffsetSpec.earliest()), read(cluster, name, start=15)) == (15, values[15:])
