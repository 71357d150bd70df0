"""Dead letters, offsets that are gone, and the log of share state, on three nodes."""

import pytest
from confluent_kafka.admin import OffsetSpec

from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.records import new_producer, numbered, read_messages, write, write_pairs
from probes.telemetry import Telemetry
from rig import Cluster

from .actions import TOPIC, configure, create, hand_partition_to
from .groups import BRISK, SHARE_STATE_TOPIC, configure_share_group, connected, share_offsets, wait_until_finished
from .sharing import Sharer, letters, with_dead_letters
from .view import NO_LEADER, coordinator, partition, until

slow = pytest.mark.slow
SETTINGS = {
    **BRISK,
    **EAGER_TIDYING,
    "errors.deadletterqueue.auto.create.topics.enable": "true",
    "share.coordinator.snapshot.update.records.per.snapshot": 5,
    "share.coordinator.state.topic.prune.interval.ms": 500,
    "share.coordinator.cold.partition.snapshot.interval.ms": 2000,
}
WRITTEN, DROPPED = ('klamm_dead_letters_total{outcome="written"}', 'klamm_dead_letters_total{outcome="dropped"}')
FAILURES = "klamm_dead_letter_failures_total"
LARGE = 300_000


@pytest.fixture
def cluster(clusters, name) -> Cluster:
    """Node 1 leads the test's topic."""
    cluster = clusters.shared(3, SETTINGS)
    create(cluster, name, [1, 2, 3], settings={"segment.bytes": 1 << 20})
    return cluster


@pytest.mark.parametrize(
    ("replicas", "copy"), [pytest.param([2, 3, 1], True, id="copied"), pytest.param([], False, id="bare-and-created")]
)
def test_rejected_and_exhausted_records_get_a_letter_each(replicas, copy, cluster, name):
    dead = with_dead_letters(cluster, name, replicas, copy)
    write_pairs(new_producer(cluster), name, [(b"key-%d" % n, b"value-%d" % n) for n in range(4)])
    with Sharer(cluster, name) as member:
        member.give_up(rejected={1}, exhausted={2}, accepted=2)
    wait_until_finished(cluster, name, [4])

    def letter(offset: int, deliveries: int, message: str) -> dict:
        record = {"key": b"key-%d" % offset, "value": b"value-%d" % offset} if copy else {"key": None, "value": None}
        source = {"topic": name, "partition": "0", "offset": str(offset), "group": name}
        return {**record, **source, "delivery.count": str(deliveries), "message": message}

    assert letters(cluster, dead) == [
        letter(1, 1, "Offset rejected by client."),
        letter(2, 2, "Offset delivery count exceeded the threshold."),
    ]
    assert Admin(cluster).setting("topic", dead, "errors.deadletterqueue.group.enable") == "true"


@slow
@pytest.mark.klamm_only
def test_a_letter_waits_for_its_topic_to_have_a_leader_again(cluster, name):
    dead, leader = with_dead_letters(cluster, name, [3], copy=True), cluster.node(1)
    configure(cluster, TOPIC, dead, "min.insync.replicas", 1)
    telemetry = Telemetry(leader)
    write(cluster, name, [b"accepted"])
    with Sharer(cluster, name) as member:
        member.take(1)
    before = telemetry.samples()
    cluster.node(3).stop()
    partition(cluster, dead, leader=NO_LEADER)

    write(cluster, name, [b"rejected", b"accepted"])
    with Sharer(cluster, name) as member:
        member.take(2, rejected={1})
    until("several attempts", lambda: telemetry.total(FAILURES) >= before[FAILURES] + 3)
    assert any(name in line and "cannot write dead letters" in line for line in leader.output().splitlines())
    assert share_offsets(cluster, name)[0][0] <= 1

    cluster.start(cluster.node(3))
    wait_until_finished(cluster, name, [3])
    assert [letter["value"] for letter in letters(cluster, dead)] == [b"rejected"]
    assert [telemetry.total(outcome) - before[outcome] for outcome in (WRITTEN, DROPPED)] == [1, 0]


@slow
@pytest.mark.klamm_only
def test_the_next_leader_writes_a_letter_that_was_waiting(cluster, name):
    dead = with_dead_letters(cluster, name, [3], copy=True)
    configure(cluster, TOPIC, dead, "min.insync.replicas", 1)
    write(cluster, name, [b"accepted"])
    with Sharer(cluster, name) as member:
        member.take(1)
    cluster.node(3).stop()
    partition(cluster, dead, leader=NO_LEADER)
    write(cluster, name, [b"rejected"])
    with Sharer(cluster, name) as member:
        member.take(1, rejected={1})

    cluster.node(1).kill()
    cluster.start(cluster.node(3))
    with Sharer(cluster, name) as member:
        write(cluster, name, [b"accepted"])
        assert list(member.take(1)) == [2]
    wait_until_finished(cluster, name, [3])
    assert [letter["value"] for letter in letters(cluster, dead)] == [b"rejected"]


@pytest.mark.klamm_only
def test_letters_for_a_topic_that_does_not_allow_them_are_dropped_and_counted(cluster, name):
    create(cluster, f"dlq.{name}", [1, 2, 3])
    dead, leader = with_dead_letters(cluster, name), cluster.node(1)
    before = Telemetry(leader).total(DROPPED)
    write(cluster, name, numbered(3))
    with Sharer(cluster, name) as member:
        member.take(3, rejected={0, 2})
    wait_until_finished(cluster, name, [3])
    assert letters(cluster, dead) == []
    assert Telemetry(leader).total(DROPPED) == before + 2
    assert any(name in line and "errors.deadletterqueue.group.enable" in line for line in leader.output().splitlines())


@pytest.mark.klamm_only
def test_a_reset_takes_effect_although_the_session_of_a_dead_member_is_still_open(cluster, name):
    configure_share_group(cluster, name)
    write(cluster, name, numbered(3))
    with Sharer(cluster, name) as member:
        member.take(3)
    wait_until_finished(cluster, name, [3])
    with connected(cluster.node(1)) as dead, connected(coordinator(cluster, name)) as admin:
        topic_id = dead("Metadata", 12, topics=[{"name": name}])["topics"][0]["topic_id"]
        topics = [{"topic_id": topic_id, "partitions": [{"partition_index": 0}]}]
        limits = {"max_wait_ms": 500, "min_bytes": 1, "max_bytes": LARGE, "max_records": 9, "batch_size": 9}
        assert dead("ShareFetch", group_id=name, member_id="dead", topics=topics, **limits)["error_code"] == 0
        starts = [{"topic_name": name, "partitions": [{"partition_index": 0, "start_offset": 1}]}]
        reset = {"version": 0, "group_id": name, "topics": starts}
        until("the reset", lambda: admin("AlterShareGroupOffsets", **reset), lambda answer: not answer["error_code"])
        with Sharer(cluster, name) as member:
            assert member.take(2) == {1: 1, 2: 1}


@slow
def test_a_group_skips_what_retention_removed_even_a_record_that_it_had_released(cluster, name):
    configure_share_group(cluster, name)
    write(cluster, name, [b"released"])
    with Sharer(cluster, name) as member:
        member.take(1, released={0})
    write(cluster, name, numbered(10, size=LARGE), settings={"batch.num.messages": 1})
    configure(cluster, TOPIC, name, "retention.bytes", 1)
    admin = Admin(cluster)
    # Three fit in a segment, so only the last is in the one that stays.
    until("retention", lambda: admin.offset(name, 0, OffsetSpec.earliest()), lambda start: start == 10)
    with Sharer(cluster, name) as member:
        assert member.take(1) == {10: 1}
    wait_until_finished(cluster, name, [11])


@slow
def test_a_group_skips_what_compaction_removed(cluster, name):
    configure_share_group(cluster, name)
    pairs = [(b"key-%d" % (n % 7 if n % 5 else n), value) for n, value in enumerate(numbered(300, size=1000))]
    producer = new_producer(cluster, {"batch.num.messages": 10})
    write_pairs(producer, name, pairs)
    write_pairs(producer, name, [(b"roll", bytes(3 * LARGE))])
    for key, value in {"min.cleanable.dirty.ratio": 0, "cleanup.policy": "compact"}.items():
        configure(cluster, TOPIC, name, key, value)
    kept = sorted([*{key: offset for offset, (key, _) in enumerate(pairs)}.values(), len(pairs)])
    until("compaction", lambda: [one.offset() for one in read_messages(cluster, name)], lambda left: left == kept)
    with Sharer(cluster, name) as member:
        assert member.take(len(kept)) == dict.fromkeys(kept, 1)
    wait_until_finished(cluster, name, [len(pairs) + 1])


@slow
def test_the_log_of_share_state_is_pruned_and_what_is_left_restores_busy_and_idle_groups(cluster, name):
    idle = create(cluster, f"{name}.idle", [1, 2, 3])
    for group in (name, idle):
        configure_share_group(cluster, group)
    write(cluster, idle, numbered(3))
    with Sharer(cluster, idle) as member:
        member.take(3, released={1})
    with Sharer(cluster, name) as member:
        for offset in range(20):
            write(cluster, name, [b"accepted"])
            assert list(member.take(1)) == [offset]
    admin = Admin(cluster)
    (end,) = admin.end_offsets(SHARE_STATE_TOPIC, 1)
    until(
        f"pruning up to {end}", lambda: admin.offset(SHARE_STATE_TOPIC, 0, OffsetSpec.earliest()), lambda at: at >= end
    )

    hand_partition_to(cluster, SHARE_STATE_TOPIC, 1)
    cluster.node(1).kill()
    wait_until_finished(cluster, name, [20])
    write(cluster, idle, [b"later"])
    with Sharer(cluster, idle) as member:
        taken = member.take(2)
    assert sorted(taken) == [1, 3]
    assert taken[1] > 1
