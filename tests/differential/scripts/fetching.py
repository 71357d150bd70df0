"""Fetch, without sessions."""

import time

from ..harness import ZERO_ID, Side, Topic, batch, record, script
from ._logs import at, fetch, fill, missing_topic, of, produce, read_back

PAIR = len(batch(2))


@script("Fetch")
def a_fetch_starts_at_the_batch_that_holds_its_offset(node: Side) -> None:
    topic = node.topic(partitions=2)
    fill(node, topic, batch(2), batch(2))
    for offset in range(5):
        node.succeed(f"at {offset}", "Fetch", fetch(of(topic, at(offset), at(0, 1))))
    node.succeed("committed only", "Fetch", fetch(of(topic, at(0), at(0, 1)), isolation_level=1))
    node.succeed("from a rack", "Fetch", fetch(of(topic, at(2)), rack_id="east"))
    for offset in (5, -1, 2**62):
        node.ask(f"at {offset}", "Fetch", fetch(of(topic, at(offset))))


@script("Fetch")
def each_partition_of_a_fetch_has_its_own_fate(node: Side) -> None:
    topic = node.topic(partitions=2)
    fill(node, topic, batch())
    node.ask("mixed", "Fetch", fetch(of(topic, at(0), at(9, 1), at(0, 2), at(0, -1)), of(missing_topic(node), at(0))))
    node.ask("no name", "Fetch", fetch(of(Topic("", ZERO_ID), at(0))))
    node.succeed("no topics", "Fetch", fetch())
    node.succeed("no partitions", "Fetch", fetch(of(topic)))
    node.succeed("a topic twice", "Fetch", fetch(of(topic, at(0)), of(topic, at(0, 1))))
    node.succeed("a partition twice", "Fetch", fetch(of(topic, at(0), at(1))))
    node.ask("an unknown isolation level", "Fetch", fetch(of(topic, at(0)), isolation_level=7))


@script("Fetch")
def only_the_first_partition_with_data_may_pass_the_limits(node: Side) -> None:
    topic = node.topic(partitions=3)
    for partition in (1, 2):
        fill(node, topic, batch(2), batch(2), batch(2), partition=partition)
    for limit in (0, 1, PAIR - 1, PAIR, 2 * PAIR):
        partitions = [at(0, index, limit) for index in range(3)]
        node.succeed(f"{limit} for each", "Fetch", fetch(of(topic, *partitions)))
    for limit in (0, 1, PAIR, 3 * PAIR, 4 * PAIR):
        partitions = [at(0, index) for index in (0, 2, 1)]
        node.succeed(f"{limit} in all", "Fetch", fetch(of(topic, *partitions), max_bytes=limit))


@script("Fetch", since=9)
def a_fetch_checks_the_leaders_epoch(node: Side) -> None:
    topic = node.topic()
    fill(node, topic, batch(2))
    for epoch in (0, 1, -2):
        node.ask(f"current {epoch}", "Fetch", fetch(of(topic, at(0, current_leader_epoch=epoch))))
    for offset, epoch in [(1, 0), (2, 0), (3, 0), (1, 4)]:
        request = fetch(of(topic, at(offset, current_leader_epoch=0, last_fetched_epoch=epoch)))
        node.ask(f"at {offset} after epoch {epoch}", "Fetch", request)


@script("Fetch")
def a_fetch_from_a_broker_that_is_no_replica_is_refused(node: Side) -> None:
    topic = node.topic()
    fill(node, topic, batch())
    for step, replica, epoch in [("a stranger", 7, -1), ("a stranger with an epoch", 7, 0), ("a debugger", -2, -1)]:
        who = {"replica_id": replica, "replica_state": {"replica_id": replica}}
        node.ask(step, "Fetch", fetch(of(topic, at(0, current_leader_epoch=epoch)), **who))


@script("Fetch")
def zstd_is_sent_even_to_clients_too_old_for_it(node: Side) -> None:
    for suffix, settings in [("-topic", {"compression.type": "zstd"}), ("-producer", {})]:
        topic = node.topic(suffix, settings=settings)
        fill(node, topic, batch(codec="zstd"))
        node.ask(f"chosen by the {suffix[1:]}", "Fetch", fetch(of(topic, at(0))))


@script("Fetch")
def a_waiting_fetch_is_woken_by_a_write(node: Side) -> None:
    topic = node.topic(partitions=2)
    request = fetch(of(topic, at(0), at(0, 1)), min_bytes=PAIR + 1, max_wait_ms=60_000)
    waiting = node.send("Fetch", request, client="reader")
    fill(node, topic, batch(2))
    fill(node, topic, batch(2), partition=1)
    assert node.receive("once there is enough", waiting)
    node.ask("an error ends the wait", "Fetch", fetch(of(topic, at(2), at(9, 1)), min_bytes=1, max_wait_ms=60_000))
    node.succeed("nothing to wait for", "Fetch", fetch(min_bytes=1, max_wait_ms=60_000))


@script()
def a_fetch_that_waits_in_vain_returns_what_there_is(node: Side) -> None:
    topic = node.topic()
    fill(node, topic, batch())
    for offset in (0, 1):
        start = time.monotonic()
        node.succeed(f"at {offset}", "Fetch", fetch(of(topic, at(offset)), min_bytes=10_000, max_wait_ms=150))
        node.note("it waited", time.monotonic() - start > 0.14)


@script()
def a_deleted_topic_ends_a_wait_and_its_id_is_not_reused(node: Side) -> None:
    old = node.topic()
    waiting = node.send("Fetch", fetch(of(old, at(0)), min_bytes=1, max_wait_ms=60_000), client="reader")
    node.settle()
    node.prepare("DeleteTopics", {"topics": [{"name": old.name}], "timeout_ms": 10_000})
    # Which error it is depends on how far the deletion had come.
    node.receive("the wait", waiting, view=lambda answer: answer["responses"][0]["partitions"][0]["error_code"] != 0)
    node.settle()
    new = node.topic()
    node.ask("reading by the old id", "Fetch", fetch(of(old, at(0))))
    node.ask("writing by the old id", "Produce", produce(old, batch()))
    read_back(node, new)


@script()
def a_reader_crosses_from_segment_to_segment(node: Side) -> None:
    topic = node.topic(settings={"segment.bytes": 1 << 20})
    fill(node, topic, *(batch([record(value=bytes([number]) * 400_000)]) for number in range(5)))
    for offset in range(6):
        node.succeed(f"at {offset}", "Fetch", fetch(of(topic, at(offset, max_bytes=1))))
