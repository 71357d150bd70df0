"""Every kind of reader reaches into the remote part."""

import time

import pytest

from cluster.groups import configure_share_group
from cluster.sharing import Sharer, letters, with_dead_letters
from cluster.view import until
from probes.records import new_producer, read_pairs, transacting, write, write_pairs
from rig import tool

from .topics import (
    EARLIEST,
    EARLIEST_LOCAL,
    EARLIEST_PENDING_UPLOAD,
    LATEST,
    LATEST_TIERED,
    MAX_TIMESTAMP,
    SMALL_BATCHES,
    VALUES,
    await_remote,
    fetch_at,
    filled,
    listed,
    offset_of,
    tiered,
)

pytestmark = pytest.mark.klamm_only


def test_read_committed_skips_aborts_whose_markers_lie_in_later_segments_and_an_open_one_is_not_copied(lone, name):
    tiered(lone, name)
    early, late, good = (transacting(lone, f"{name}-{it}", SMALL_BATCHES) for it in ("early", "late", "good"))
    write_pairs(early, name, [(b"aborted", b"early")])
    write_pairs(late, name, [(b"aborted", b"late")])
    for part, producer in ((VALUES[:200], early), (VALUES[200:], late)):
        write_pairs(good, name, [(b"good", value) for value in part])
        good.commit_transaction()
        good.begin_transaction()
        time.sleep(0.5)
        assert offset_of(lone, name, LATEST_TIERED) == -1
        producer.abort_transaction()
    await_remote(lone, name, 300)
    assert read_pairs(lone, name) == [(b"good", value) for value in VALUES]
    assert len(read_pairs(lone, name, isolation="read_uncommitted")) == len(VALUES) + 2


def test_every_kind_of_list_offsets_sees_the_remote_part(lone, name):
    assert offset_of(lone, tiered(lone, name), LATEST_TIERED) == -1
    assert offset_of(lone, name, EARLIEST_PENDING_UPLOAD) == 0
    producer, base = new_producer(lone, SMALL_BATCHES), int(time.time() * 1000) - 100_000
    times = [base + (90_000 if offset == 170 else 10 * offset) for offset in range(len(VALUES))]
    for value, timestamp in zip(VALUES, times, strict=True):
        producer.produce(name, value, partition=0, timestamp=timestamp)
    producer.flush()
    await_remote(lone, name, 380)

    local = offset_of(lone, name, EARLIEST_LOCAL)
    ends = [offset_of(lone, name, which) for which in (EARLIEST, LATEST_TIERED, EARLIEST_PENDING_UPLOAD, LATEST)]
    assert ends == [0, local - 1, local, len(VALUES)]
    assert listed(lone, name, LATEST_TIERED).leader_epoch == 0
    for wanted in (0, base + 5, base + 990, base + 1234, base + 3000, base + 90_000):
        first = next(offset for offset, timestamp in enumerate(times) if timestamp >= wanted)
        assert (offset_of(lone, name, wanted), listed(lone, name, wanted).timestamp) == (first, times[first])
    assert offset_of(lone, name, MAX_TIMESTAMP) == 170
    assert offset_of(lone, name, base + 90_001) == -1
    assert f"{name}:0:{local - 1}" in lone.tool("get-offsets", "--topic", name, "--time", "latest-tiered")


def test_one_fetch_serves_several_remote_partitions_within_their_limits(lone, name):
    tiered(lone, name, [1], [1], [1])
    for index in range(3):
        write(lone, name, VALUES[:150], index, SMALL_BATCHES)
        await_remote(lone, name, 50, index)
    answers = until(
        "all three",
        lambda: fetch_at(lone.node(1), name, 0, 20, 40, max_bytes=250_000),
        lambda answers: all(it.records for it in answers),
    )
    for answer, offset in zip(answers, (0, 20, 40), strict=True):
        assert VALUES[offset] in bytes(answer.records)
        assert len(answer.records) <= 250_000


def test_a_share_group_takes_remote_records_and_copies_one_to_its_dead_letters(lone, name):
    configure_share_group(lone, filled(lone, name), {"share.auto.offset.reset": "earliest"})
    topic = with_dead_letters(lone, name, [1], copy=True)
    with Sharer(lone, name) as sharer:
        assert sorted(sharer.take(len(VALUES), rejected=[5])) == list(range(len(VALUES)))
    assert until("the dead letter", lambda: letters(lone, topic))[0]["value"] == VALUES[5]


def test_kafkas_own_classes_read_the_remote_metadata_and_would_put_it_in_the_same_partitions(new_cluster, folder, name):
    settings = {"remote.log.manager.task.interval.ms": 100}
    cluster = new_cluster(settings | folder.settings())
    tiered(cluster, name, *[[1]] * 8, settings={"local.retention.ms": 1})
    for index in range(8):
        write(cluster, name, [b"one"], index)
    for index in range(8):
        await_remote(cluster, name, 1, index)
    printed = tool("run-class", __file__.replace("test_reading.py", "RemoteMetadata.java"), cluster.bootstrap)
    told = [
        f"{name}-{index} {state}"
        for index in range(8)
        for state in ("COPY_SEGMENT_STARTED 0..0", "COPY_SEGMENT_FINISHED")
    ]
    assert sorted(printed.splitlines()) == sorted(told)
