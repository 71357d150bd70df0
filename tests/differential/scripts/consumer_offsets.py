"""The offsets of groups whose members have epochs."""

from ..harness import Side, script
from ._beating import Beater, Consumer, Streamer, known_topic, settle
from ._offsets import commit, committed, offset
from .transactional_commits import committer, offer


def claims(member: Beater) -> dict[str, tuple[str, int]]:
    return {
        "the member": (member.name, member.epoch),
        "an older epoch": (member.name, member.epoch - 1),
        "a future epoch": (member.name, member.epoch + 1),
        "no epoch": (member.name, -1),
        "a stranger": ("nobody", member.epoch),
        "an operator": ("", -1),
    }


@script("OffsetCommit", "OffsetFetch", since=8)
def commits_and_fetches_name_the_members_epoch(node: Side) -> None:
    topic = known_topic(node)
    consumer = Consumer(node, "a", topic).join()
    streamer = Streamer(node, "s", {"subtopology_id": "0", "source_topics": [topic.name]}, group="-streams").join()
    for member in (consumer, streamer):
        for value, (who, (name, epoch)) in enumerate(claims(member).items()):
            step, identity = f"{member.KIND}, {who}", {"group_id": member.group, "member_id": name}
            commit(
                node, f"{step} commits", {topic: [offset(0, value)]}, **identity, generation_id_or_member_epoch=epoch
            )
            asking = {**identity, "member_id": name or None, "member_epoch": epoch}
            node.ask(
                f"{step} fetches", "OffsetFetch", {"groups": [asking]}, version=max(9, node.version("OffsetFetch"))
            )
        member.leave(f"{member.KIND} leaves")
        commit(node, f"{member.KIND}, when empty", {topic: [offset(0, 9)]}, group_id=member.group)


@script()
def an_older_epoch_commits_for_the_partitions_that_it_had(node: Side) -> None:
    kept, added = known_topic(node, "-kept"), known_topic(node, "-added")
    a = Consumer(node, "a", kept).join()
    then = {"member_id": "a", "generation_id_or_member_epoch": a.epoch}
    a.beat("one more topic", subscribed_topic_names=[kept.name, added.name])
    commit(node, "what it had", {kept: [offset(0, 1)]}, **then)
    commit(node, "what came later", {added: [offset(0, 2)]}, **then)
    commit(node, "both", {kept: [offset(0, 3)], added: [offset(0, 3)]}, **then)
    committed(node, "stored", None)


@script("TxnOffsetCommit", since=3)
def a_transactional_commit_names_the_members_epoch(node: Side) -> None:
    topic = known_topic(node)
    a, producer = Consumer(node, "a", topic).join(), committer(node)
    for value, (step, (name, epoch)) in enumerate(claims(a).items()):
        offer(producer, step, {topic: [offset(0, value)]}, member_id=name, generation_id_or_member_epoch=epoch)
    committed(node, "pending", {topic: [0]})
    producer.commit()
    committed(node, "committed", {topic: [0]})


@script()
def only_the_offsets_of_topics_without_subscribers_can_be_deleted(node: Side) -> None:
    read, dropped = known_topic(node, "-read"), known_topic(node, "-dropped")
    consumer = Consumer(node, "a", read, dropped).join()
    streamer = Streamer(node, "s", {"subtopology_id": "0", "source_topics": [read.name]}, group="-streams").join()
    consumer.beat("one less", subscribed_topic_names=[read.name])
    settle("settling", consumer, streamer)
    topics = [{"name": topic.name, "partitions": [{"partition_index": 0}]} for topic in (read, dropped)]
    for member in (consumer, streamer):
        identity = {"group_id": member.group, "member_id": member.name, "generation_id_or_member_epoch": member.epoch}
        commit(node, f"{member.KIND} commits", {read: [offset(0, 1)], dropped: [offset(0, 2)]}, **identity)
        node.ask(f"{member.KIND} deletes", "OffsetDelete", {"group_id": member.group, "topics": topics})
        committed(node, f"{member.KIND} has left over", None, member.group)
