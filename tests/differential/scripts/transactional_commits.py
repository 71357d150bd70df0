"""Offsets that are committed inside a transaction."""

from ..harness import Side, Struct, Topic, script
from ._logs import OFFSETS, batches_since, ends, existing_topic, missing_topic
from ._members import Member
from ._offsets import commit, committed, offset
from ._producers import Producer, raises


def offer(producer: Producer, step: str, topics: dict[Topic, list[Struct]], **fields: object) -> None:
    entries = [{"name": topic.name, "topic_id": topic.id, "partitions": each} for topic, each in topics.items()]
    request = {**producer.identity(), "group_id": producer.node.name, "topics": entries, **fields}
    producer.ask(step, "TxnOffsetCommit", request)


def committer(node: Side, suffix: str = "") -> Producer:
    return begin(Producer(node, suffix, raising=raises(node, "TxnOffsetCommit")).start())


def begin(producer: Producer) -> Producer:
    if not producer.raising:
        producer.add_group("adding the group", producer.node.name, must=True)
    return producer


@script("AddOffsetsToTxn")
def a_group_is_added_as_its_partition_of_the_offsets_topic(node: Side) -> None:
    producer = Producer(node, raising=False).start()
    for step, impostor in producer.impostors().items():
        impostor.add_group(step, node.name)
    producer.describe("nothing was added")
    for step, group in [("a group", node.name), ("again", node.name), ("no group id", ""), ("another", "é")]:
        producer.add_group(step, group, must=True)
        producer.describe(f"after {step}")
    producer.commit()


@script("OffsetFetch", "TxnOffsetCommit")
def offsets_are_unstable_until_their_transaction_ends(node: Side) -> None:
    def look(state: str) -> None:
        for stable in (False, True):
            committed(node, f"{state}, stable {stable}", {topic: [0, 1, 2]}, stable=stable)
            committed(node, f"{state}, everything, stable {stable}", None, stable=stable)

    topic, producer = node.topic(partitions=3), committer(node)
    offer(producer, "for a new group", {topic: [offset(0, 1, "first", 4)]})
    look("open in a new group")
    producer.commit()
    look("committed")
    offer(begin(producer), "the second", {topic: [offset(0, 2), offset(1, 2)]})
    look("open")
    producer.abort()
    look("aborted")


@script("TxnOffsetCommit")
def a_commit_outside_a_transaction_is_refused(node: Side) -> None:
    topic, producer = node.topic(partitions=3), Producer(node, raising=raises(node, "TxnOffsetCommit")).start()
    one = {topic: [offset(0, 1)]}
    for step, impostor in producer.impostors().items():
        offer(impostor, step, one)
    offer(producer.but(id=-1, epoch=-1), "no producer id", one)
    committed(node, "nothing was stored", {topic: [0]})
    offer(producer, "before it has begun", one)
    offsets = [offset(0, 5, "é" * 4096, 3), offset(1, -7, None), offset(2, 1, "x" * 4097), offset(9, 1), offset(-1, 1)]
    offer(begin(producer), "mixed", {topic: offsets, missing_topic(node): [offset(0, 1)]})
    offer(producer, "no topics", {})
    offer(producer, "no partitions", {topic: []})
    offer(producer, "without a group id", one, group_id="")
    for step in ("a stale epoch", "a future epoch"):
        offer(producer.impostors()[step], f"{step}, while it is open", one)
    offer(producer.but(epoch=0), "a stale epoch, and a missing partition", {topic: [offset(0, 1), offset(9, 1)]})
    late = producer.but()
    producer.commit()
    offer(late, "after its end", one)
    committed(node, "in the end", None)


@script("TxnOffsetCommit", since=3)
def a_group_fences_a_committer_that_names_a_member(node: Side) -> None:
    def attempt(step: str, **fields: object) -> None:
        as_member = {"member_id": a.id, "generation_id_or_member_epoch": a.generation, **fields}
        offer(producer, step, {topic: [offset(0, len(node.transcript))]}, **as_member)

    topic, a, producer = node.topic(), Member(node, "a", instance="a"), committer(node)
    attempt("a generation of a missing group", generation_id_or_member_epoch=1, member_id="nobody")
    attempt("a member of a missing group", member_id="nobody")
    a.join("joining")
    attempt("before the sync")
    a.sync("syncing", a)
    attempt("stable", group_instance_id="a")
    attempt("an old generation", generation_id_or_member_epoch=0)
    attempt("a member without a generation", generation_id_or_member_epoch=-1)
    attempt("a generation without a member", member_id="")
    attempt("an unknown member", member_id="nobody")
    attempt("another's instance", member_id="nobody", group_instance_id="a")
    attempt("an unknown instance", group_instance_id="nobody")
    attempt("an instance alone", member_id="", generation_id_or_member_epoch=-1, group_instance_id="a")
    attempt("no member at all", member_id="", generation_id_or_member_epoch=-1)
    Member(node, "b").start_join()
    a.await_group("PreparingRebalance", 2)
    attempt("during a rebalance")
    producer.commit()
    committed(node, "afterwards", None)


@script()
def of_two_commits_the_one_that_was_written_later_counts(node: Side) -> None:
    topic, a, b = node.topic(partitions=3), committer(node, "-a"), committer(node, "-b")
    offer(a, "the first", {topic: [offset(0, 1), offset(1, 1), offset(2, 1)]})
    offer(b, "the second", {topic: [offset(0, 2)]})
    commit(node, "a plain commit", {topic: [offset(1, 3)]})
    b.commit()
    committed(node, "one is open", None)
    a.commit()
    committed(node, "both have ended", None)


@script()
def a_deletion_takes_the_offsets_of_open_transactions_too(node: Side) -> None:
    topic, producer = node.topic(partitions=2), committer(node)
    offer(producer, "offering", {topic: [offset(0, 1), offset(1, 1)]})
    topics = [{"name": topic.name, "partitions": [{"partition_index": 0}]}]
    node.ask("deleting an offset", "OffsetDelete", {"group_id": node.name, "topics": topics})
    committed(node, "after deleting an offset", {topic: [0, 1]})
    producer.commit()
    committed(node, "committed without that offset", {topic: [0, 1]})
    offer(producer, "offering again", {topic: [offset(0, 2)]})
    node.ask("deleting the group", "DeleteGroups", {"groups_names": [node.name]})
    producer.commit()
    committed(node, "committed without a group", {topic: [0, 1]})
    node.ask("the group", "DescribeGroups", {"groups": [node.name]})


@script("TxnOffsetCommit", since=4)
def the_offsets_topic_holds_transactional_batches_and_markers(node: Side) -> None:
    topic, internal, producer = node.topic(), existing_topic(node, OFFSETS), committer(node)
    starts = ends(node, internal)
    offer(producer, "the first", {topic: [offset(0, 1)]})
    offer(producer, "the second", {topic: [offset(0, 2)]})
    producer.abort()
    own = [each for each in batches_since(node, internal, starts) if each["producer_id"] == producer.id]
    for number, each in enumerate(own):
        shapes = [[it["record_key"], it["record_value"][:2], len(it["record_value"])] for it in each["entries"]]
        node.note(f"batch {number}", {**each, "base_offset": None, "entries": shapes})
