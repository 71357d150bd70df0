"""Acquiring records in share sessions, and acknowledging them."""

from ..harness import BASE_MS, Side, Struct, batch, record, script
from ..harness.batches import parse
from ._beating import configure, known_topic
from ._logs import at, fetch, fill, missing_topic, of
from ._producers import Producer
from ._sharing import (
    ACCEPT,
    CLOSING,
    GAP,
    MAX_SHARE_SESSIONS,
    OPENING,
    REJECT,
    RELEASE,
    RENEW,
    Session,
    ack,
    acquired,
    alter,
    describe_offsets,
    naming,
    queue,
    runs,
)

APIS = ("ShareFetch", "ShareAcknowledge")
RECORD_LIMIT = 1
NO_RECORDS: Struct = {"max_wait_ms": 0, "min_bytes": 0, "max_bytes": 0, "max_records": 0}


@script(*APIS)
def only_a_released_record_comes_again(node: Side) -> None:
    topic = queue(node, batch(3), batch(3, codec="gzip"))
    a, b = Session(node, "a", topic).open(), Session(node, "b", topic).open()
    a.fetch("everything")
    b.poll("nothing for another")
    a.acknowledge("each type", ack(0, 2, ACCEPT, RELEASE, REJECT), ack(3, 3, GAP))
    b.fetch("the released one")
    a.await_records("releasing in a fetch", ack(4, 5, RELEASE))
    a.poll("accepting in a fetch", ack(4, 5, ACCEPT))
    describe_offsets(node, "one is in flight")
    b.acknowledge("closing", share_session_epoch=CLOSING)
    a.await_records("what the closed session held")
    node.disconnect("a")
    b.open().await_records("what the lost connection held")
    b.fetch("closing in a fetch", ack(1, 1, ACCEPT), share_session_epoch=CLOSING)
    describe_offsets(node, "all are finished")


@script(*APIS)
def a_session_counts_its_requests(node: Side) -> None:
    topic = queue(node, batch(1))
    a = Session(node, "a", topic)
    for step, epoch in {"no session": 1, "closing no session": CLOSING, "an impossible epoch": -2}.items():
        a.poll(f"a fetch with {step}", share_session_epoch=epoch)
        a.acknowledge(f"an acknowledgement with {step}", share_session_epoch=epoch)
    a.poll("opening with an acknowledgement", ack(0, 0, ACCEPT))
    a.open().fetch("fetching")
    cases: dict[str, Struct] = {
        "an old epoch": {"share_session_epoch": 1},
        "a future epoch": {"share_session_epoch": 9},
        "no group": {"group_id": None},
        "no member": {"member_id": None},
        "an empty member id": {"member_id": ""},
        "a long member id": {"member_id": "m" * 37},
    }
    for step, fields in cases.items():
        a.poll(f"a fetch with {step}", **fields)
        a.acknowledge(f"an acknowledgement with {step}", **fields)
    a.acknowledge("an acknowledgement that opens", share_session_epoch=OPENING)
    a.poll("the partition is remembered", topics=[])
    fill(node, topic, batch(1))
    a.fetch("and read", topics=[])
    fill(node, topic, batch(1))
    a.poll("forgotten", topics=[], forgotten_topics_data=[{"topic_id": topic.id, "partitions": [0]}])
    a.acknowledge("its records are still held", ack(0, 0, ACCEPT))
    a.fetch("opening again", share_session_epoch=OPENING)


@script()
def a_partition_that_cannot_be_read_has_its_own_error(node: Side) -> None:
    topic = queue(node)
    cases = {
        "a missing topic": naming(missing_topic(node)),
        "a missing partition": naming(topic, partition=9),
        "no state": naming(known_topic(node, "-other")),
    }
    for step, named in cases.items():
        session = Session(node, step, topic).open()
        session.fetch(step, topics=[named], max_wait_ms=200)
        named["partitions"][0]["acknowledgement_batches"] = [ack(0, 0, ACCEPT)]
        session.acknowledge(f"acknowledging {step}", topics=[named])


@script()
def a_broker_has_only_so_many_sessions(node: Side) -> None:
    topic = queue(node, batch(1))
    sessions = [Session(node, f"m{number}", topic).open() for number in range(MAX_SHARE_SESSIONS)]
    late = Session(node, "late", topic)
    late.poll("one too many")
    sessions[0].acknowledge("one closes", share_session_epoch=CLOSING, topics=[])
    late.open().fetch("nothing was acquired meanwhile")


@script(*APIS)
def a_faulty_acknowledgement_changes_nothing(node: Side) -> None:
    topic = queue(node, batch(2), batch(2), batch(2))
    a, b = Session(node, "a", topic).open(), Session(node, "b", topic).open()
    a.fetch("a's", max_records=4)
    b.fetch("b's")
    cases = {
        "no records": [],
        "another's record": [ack(4, 4, ACCEPT)],
        "its own and another's": [ack(2, 3, ACCEPT), ack(4, 5, ACCEPT)],
        "past the end": [ack(9, 9, ACCEPT)],
        "backwards": [ack(1, 0, ACCEPT)],
        "out of order": [ack(2, 3, ACCEPT), ack(0, 1, ACCEPT)],
        "overlapping": [ack(0, 2, ACCEPT), ack(1, 3, ACCEPT)],
        "no type": [ack(0, 1)],
        "too many types": [ack(0, 1, ACCEPT, ACCEPT, ACCEPT)],
        "an unknown type": [ack(0, 1, 9)],
        "a renewal that is not announced": [ack(0, 1, RENEW)],
    }
    for step, acks in cases.items():
        a.acknowledge(step, *acks)
    a.poll("another's record in a fetch", ack(4, 4, ACCEPT))
    a.poll("an unknown type in a fetch", ack(0, 1, 9))
    describe_offsets(node, "unchanged")
    a.acknowledge("the second batch", ack(2, 3, ACCEPT))
    a.acknowledge("the second batch again", ack(2, 3, ACCEPT))
    a.acknowledge("the first batch", ack(0, 1, ACCEPT))
    a.acknowledge("before the start", ack(0, 1, ACCEPT))
    describe_offsets(node, "at the end")


@script()
def a_lock_ends_unless_it_is_renewed(node: Side) -> None:
    topic = queue(node, batch(1), batch(1), settings={"share.record.lock.duration.ms": 1000})
    a, b = Session(node, "a", topic).open(), Session(node, "b", topic).open()
    a.fetch("both", batch_size=1)
    configure(node, {"share.record.lock.duration.ms": 30_000})
    a.acknowledge("renewing", ack(0, 0, RENEW), is_renew_ack=True)
    b.await_records("the other's lock ends")
    a.acknowledge("too late", ack(1, 1, ACCEPT))
    a.fetch("renewing in a fetch", ack(0, 0, RENEW), is_renew_ack=True, **NO_RECORDS)
    a.poll("renewing and asking for more", ack(0, 0, RENEW), is_renew_ack=True)
    configure(node, {"share.renew.acknowledge.enable": "false"})
    b.acknowledge("renewing is forbidden", ack(1, 1, RENEW), is_renew_ack=True)
    b.acknowledge("accepting", ack(1, 1, ACCEPT))


@script()
def the_mode_says_whether_a_batch_is_split(node: Side) -> None:
    topic = queue(node, *(batch(4) for _ in range(8)))
    a = Session(node, "a", topic).open()
    a.fetch("whole batches", max_records=5)
    a.fetch("in runs", max_records=12, batch_size=4)
    a.fetch("exactly", max_records=3, share_acquire_mode=RECORD_LIMIT)
    a.fetch("exactly, across batches", max_records=3, share_acquire_mode=RECORD_LIMIT, view=runs)
    a.fetch("the rest of a batch", max_records=1)
    a.fetch("one byte", max_bytes=1)
    a.acknowledge("releasing", ack(0, 7, RELEASE))
    a.fetch("exactly, of what was released", max_records=2, share_acquire_mode=RECORD_LIMIT)
    a.poll("an unknown mode", share_acquire_mode=9)


@script()
def a_record_comes_in_smaller_company_until_it_is_given_up(node: Side) -> None:
    for limit in (2, 5):
        group, topic = f"-{limit}", known_topic(node, f"-{limit}")
        fill(node, topic, batch(8))
        configure(node, {"share.delivery.count.limit": limit}, group)
        alter(node, None, {topic: {0: 0}}, group_id=node.name + group)
        a, deliveries = Session(node, f"a{limit}", topic, group).open(), 0
        while deliveries < 8 * limit:
            step = f"limit {limit}, after {deliveries}"
            given = acquired(a.fetch(step, view=runs))
            assert given
            deliveries += sum(run["last_offset"] - run["first_offset"] + 1 for run in given)
            a.release(f"{step}, releasing", given)
        a.poll(f"limit {limit}, nothing is left")
        describe_offsets(node, f"limit {limit}, at the end", group=group)


@script()
def only_so_many_records_are_in_flight(node: Side) -> None:
    topic = queue(node, *(batch(30) for _ in range(8)), settings={"share.partition.max.record.locks": 100})
    a = Session(node, "a", topic).open()
    a.fetch("up to the cap", view=runs)
    a.poll("no more")
    a.acknowledge("all but the first", ack(1, 119, ACCEPT))
    a.poll("the first holds up the rest")
    a.await_records("the first comes again", ack(0, 0, RELEASE))
    a.acknowledge("the first", ack(0, 0, ACCEPT))
    a.fetch("exactly up to the cap", share_acquire_mode=RECORD_LIMIT, view=runs)


@script()
def the_isolation_level_hides_open_and_aborted_transactions(node: Side) -> None:
    topic, producer = queue(node, settings={"share.isolation.level": "read_committed"}), Producer(node).start()
    alter(node, None, {topic: {0: 0}}, group_id=f"{node.name}-all")
    committed, everything = Session(node, "a", topic).open(), Session(node, "b", topic, "-all").open()
    producer.send(topic)
    everything.fetch("an open transaction")
    committed.poll("is hidden")
    producer.abort()
    producer.send(topic)
    producer.commit()
    fill(node, topic, batch(1))
    everything.fetch("uncommitted", view=runs)
    committed.fetch("committed", view=runs)


@script()
def records_that_were_compacted_away_are_skipped(node: Side) -> None:
    def stored() -> list[int]:
        records = node.prepare("Fetch", fetch(of(topic, at(1))))["responses"][0]["partitions"][0]["records"]
        return [each["base_offset"] for each in parse(records)]

    topic = known_topic(node, settings={"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0})
    for number, key in enumerate((b"kept", b"twice", b"twice", b"last")):
        fill(node, topic, batch([record(key=key)], time_ms=BASE_MS + 1000 * number))
    node.until("the cleaner", lambda: stored()[0] == 2)
    alter(node, None, {topic: {0: 0}})
    a = Session(node, "a", topic).open()
    for offset in (0, 2, 3):
        a.await_records(f"offset {offset}", max_records=1, max_bytes=1)
        a.acknowledge(f"accepting {offset}", ack(offset, offset, ACCEPT))
    describe_offsets(node, "at the end")
    alter(node, None, {topic: {0: 0}}, group_id=f"{node.name}-all")
    Session(node, "b", topic, "-all").open().fetch("across the gap", view=runs)


@script()
def records_that_were_deleted_are_skipped(node: Side) -> None:
    topic = queue(node, batch(2), batch(2), batch(2))
    cut = {"name": topic.name, "partitions": [{"partition_index": 0, "offset": 4}]}
    node.succeed("deleting", "DeleteRecords", {"topics": [cut], "timeout_ms": 10_000})
    a = Session(node, "a", topic).open()
    a.await_records("the rest")
    a.acknowledge("accepting", ack(4, 5, ACCEPT))
    describe_offsets(node, "at the end")
