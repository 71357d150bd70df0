"""Consumer, share and streams groups move between a coordinator of Apache Kafka's and one of Klamm's."""

import contextlib
import re
import time

import pytest

from probes.records import numbered, write
from rig import Cluster, frozen

from .actions import create, hand_partition_to
from .groups import (
    BRISK,
    CONSUMER,
    HEARTBEAT_MS,
    OFFSETS_TOPIC,
    SHARE,
    SHARE_STATE_TOPIC,
    STREAMS,
    Feed,
    accepted,
    check_counts,
    configure_share_group,
    create_spread,
    delivered,
    essence,
    received,
    repeated,
    settled,
    wait_for_commits,
    wait_for_values,
    wait_until_finished,
)
from .sharing import Sharer, letters, with_dead_letters
from .view import coordinator, until, wait_until_replicas_agree

pytestmark = pytest.mark.klamm_only
KLAMM, KAFKA = 1, 2


def mixed(clusters, racks: str = "") -> Cluster:
    return clusters.new(
        ["klamm", "kafka"],
        {
            **BRISK,
            "offsets.topic.num.partitions": 1,
            "default.replication.factor": 2,
            "group.share.max.delivery.count.limit": 25,
        },
        voters=1,
        racks=racks,
    )


def check_that_kafka_replayed_everything(cluster: Cluster) -> None:
    complaint = r"(?im)^.*(?:replay|failed to load|deserializ|unknown record|IllegalState).*$"
    assert re.findall(complaint, cluster.node(KAFKA).output()) == []


@pytest.mark.parametrize("racks", ["ba", pytest.param("", marks=pytest.mark.slow, id="no-racks")])
@pytest.mark.slow
def test_a_group_of_each_kind_moves_to_klamm_and_back_without_a_change(racks, clusters, drivers, name):
    cluster = mixed(clusters, racks)
    groups = {kind: f"{name}.{kind}" for kind in (CONSUMER, SHARE, STREAMS)}
    create_spread(cluster, name, 2)
    create_spread(cluster, f"{name}.out", 1)
    configure_share_group(cluster, groups[SHARE])
    members = [drivers.start("java", cluster) for _ in range(2)]
    coordinator(cluster, name)
    hand_partition_to(cluster, OFFSETS_TOPIC, KAFKA)

    def described(count: int) -> dict:
        return {kind: essence(settled(cluster, kind, group, count)) for kind, group in groups.items()}

    with Feed(cluster, name) as feed:
        # Each coordinator in turn admits a member, so each has to take over an epoch that the other began.
        for count, (member, successor) in enumerate(zip(members, (KLAMM, KAFKA), strict=True), 1):
            member("join", topic=name, group=groups[CONSUMER], strategy="consumer", instance=None)
            member("share", topic=name, group=groups[SHARE])
            member("stream", topic=name, group=groups[STREAMS], instance=f"127.0.0.1:{count}")
            before = described(count)
            with contextlib.ExitStack() as stack:
                # Or a heartbeat could mend what the successor has loaded.
                for one in members:
                    stack.enter_context(frozen(one.process))
                hand_partition_to(cluster, OFFSETS_TOPIC, successor)
                for kind, loaded in described(count).items():
                    assert loaded | {"topology": None} == before[kind] | {"topology": None}
            hand_partition_to(cluster, SHARE_STATE_TOPIC, successor)
            # A coordinator sizes a topology, and compares the topics with their hash, only at a heartbeat.
            until("the same groups", lambda count=count: described(count), lambda now, before=before: now == before)
            time.sleep(8 * HEARTBEAT_MS / 1000)
            assert described(count) == before

    wait_for_commits(cluster, groups[CONSUMER], feed)
    assert sorted(received(members)) == sorted(feed.values)
    wait_until_finished(cluster, groups[SHARE], feed.ends)
    wait_for_values(feed.values, lambda: delivered(members))
    assert repeated(accepted(members)) == []
    check_counts(cluster, feed, members)
    for topic in (OFFSETS_TOPIC, SHARE_STATE_TOPIC):
        wait_until_replicas_agree(cluster, topic)
    check_that_kafka_replayed_everything(cluster)


@pytest.mark.slow
def test_a_leader_of_either_kind_resumes_from_a_share_coordinator_of_either_kind(clusters, name):
    """Each round leaves a released record behind accepted ones, which only the stored state can tell apart."""
    cluster = mixed(clusters)
    create(cluster, name, [KLAMM, KAFKA])
    configure_share_group(cluster, name, {"share.delivery.count.limit": 25})
    write(cluster, name, [b"released"])
    with Sharer(cluster, name) as member:
        assert member.take(1, released={0}) == {0: 1}
    rounds = [(KLAMM, KAFKA), (KAFKA, KLAMM), (KLAMM, KLAMM), (KAFKA, KAFKA), (KLAMM, KAFKA), (KAFKA, KLAMM)]
    counts = []
    for leader, keeper in rounds:
        hand_partition_to(cluster, SHARE_STATE_TOPIC, keeper)
        hand_partition_to(cluster, name, leader)
        offsets = write(cluster, name, numbered(5))
        with Sharer(cluster, name) as member:
            taken = member.take(6, released={0})
        counts.append(taken.pop(0))
        assert sorted(taken) == offsets
    assert counts == sorted(set(counts))
    check_that_kafka_replayed_everything(cluster)


@pytest.mark.slow
def test_both_kinds_of_leader_write_the_same_dead_letters(clusters, name):
    cluster = mixed(clusters)
    create(cluster, name, [KLAMM, KAFKA])
    dead = with_dead_letters(cluster, name, [KLAMM, KAFKA], copy=True)
    for leader in (KLAMM, KAFKA):
        hand_partition_to(cluster, name, leader)
        rejected, exhausted = write(cluster, name, [b"rejected", b"exhausted"])
        with Sharer(cluster, name) as member:
            member.give_up(rejected={rejected}, exhausted={exhausted})
        wait_until_finished(cluster, name, [exhausted + 1])
    written = letters(cluster, dead)
    assert [letter.pop("offset") for letter in written] == ["0", "1", "2", "3"]
    assert written[:2] == written[2:]
