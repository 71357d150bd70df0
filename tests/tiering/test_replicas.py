"""Followers that take their state from the store, and leaders that change."""

import pytest

from cluster.actions import ALL_BROKERS, BROKER_RESOURCE, TOPIC, configure, hand_partition_to, reassign
from cluster.view import partition, until
from probes.frames import Connection, batch, record
from probes.records import numbered, read, write
from probes.segments import partition_folder, segments
from probes.telemetry import Telemetry

from .conftest import running
from .stores import Folder
from .topics import (
    BRISK,
    EARLIEST,
    EARLIEST_LOCAL,
    LATEST_TIERED,
    SMALL_BATCHES,
    VALUES,
    await_remote,
    filled,
    offset_of,
    tiered,
)

pytestmark = pytest.mark.klamm_only


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with running(Folder, tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture
def cluster(clusters, store):
    """Node 1 alone is a controller, so that 2 and 3 can both be lost."""
    return clusters.shared(3, BRISK | store.settings() | {"unclean.leader.election.interval.ms": 500}, voters=1)


def first_local(node, topic):
    return int(segments(node, topic)[0].stem)


def test_a_new_follower_takes_epochs_and_producers_from_the_store_and_can_then_lead(cluster, name):
    first = batch(record(b"first"), producer=(7_000_000, 0, 0))
    with Connection(cluster.node(2)) as connection:
        tiered(cluster, name, [2, 1])
        until("the first write", lambda: connection.produce(name, first) == (0, 0))
    hand_partition_to(cluster, name, 1)
    write(cluster, name, VALUES, settings=SMALL_BATCHES)
    await_remote(cluster, name, 380)

    reassign(cluster, name, [3])
    partition(cluster, name, leader=3, replicas=[3])
    assert first_local(cluster.node(3), name) >= 380
    assert Telemetry(cluster.node(3)).total("klamm_remote_rebuilt_replicas_total") >= 1
    assert read(cluster, name) == [b"first", *VALUES]
    with Connection(cluster.node(3)) as connection:
        assert connection.produce(name, first) == (0, 0), "the retry is known for a duplicate"


def test_a_follower_that_was_away_goes_on_where_the_leaders_disk_begins(cluster, name):
    write(cluster, tiered(cluster, name, [2, 3]), VALUES[:10])
    cluster.node(3).stop()
    write(cluster, name, VALUES[10:], settings=SMALL_BATCHES)
    await_remote(cluster, name, 380)
    cluster.start(cluster.node(3))
    hand_partition_to(cluster, name, 3)
    assert offset_of(cluster, name, EARLIEST) == 0
    assert read(cluster, name) == VALUES


@pytest.mark.parametrize("skips", [False, True])
def test_an_empty_follower_starts_from_the_last_tiered_offset_if_told_to(skips, cluster, name):
    configure(cluster, BROKER_RESOURCE, ALL_BROKERS, "follower.fetch.last.tiered.offset.enable", str(skips).lower())
    write(
        cluster, tiered(cluster, name, [2], settings={"local.retention.bytes": 3 << 20}), VALUES, settings=SMALL_BATCHES
    )
    await_remote(cluster, name, 1)
    tiered_end = until("every copy", lambda: offset_of(cluster, name, LATEST_TIERED) + 1, lambda end: end >= 380)
    reassign(cluster, name, [2, 3])
    partition(cluster, name, isr={2, 3})
    assert offset_of(cluster, name, EARLIEST_LOCAL) < tiered_end
    assert first_local(cluster.node(3), name) == (tiered_end if skips else offset_of(cluster, name, EARLIEST_LOCAL))


def test_after_an_unclean_election_the_former_leaders_copies_are_not_served(cluster, store, name):
    lost, other = numbered(450, start=1000, size=10_000), numbered(450, start=2000, size=10_000)
    write(cluster, tiered(cluster, name, [2, 3]), VALUES[:50], settings=SMALL_BATCHES)
    cluster.node(3).stop()
    write(cluster, name, lost, settings=SMALL_BATCHES)
    await_remote(cluster, name, 380)
    cluster.node(2).stop()
    cluster.start(cluster.node(3))
    configure(cluster, TOPIC, name, "unclean.leader.election.enable", "true")
    partition(cluster, name, leader=3)
    write(cluster, name, other, settings=SMALL_BATCHES)
    await_remote(cluster, name, 380)
    assert read(cluster, name) == VALUES[:50] + other

    cluster.start(cluster.node(2))
    hand_partition_to(cluster, name, 2)
    assert read(cluster, name) == VALUES[:50] + other
    configure(cluster, TOPIC, name, "retention.ms", 1)
    until("the copies of both leaders to go", lambda: not store.objects(name))


def test_a_leader_that_has_lost_its_epochs_and_its_start_still_serves_the_remote_part(cluster, name):
    node, _ = cluster.node(2), filled(cluster, name, [2])
    node.stop()
    (partition_folder(node, name) / "leader-epoch-checkpoint").unlink()
    (node.data / "log-start-offset-checkpoint").unlink()
    cluster.start(node)
    assert read(cluster, name) == VALUES
