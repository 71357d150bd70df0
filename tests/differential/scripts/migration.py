"""Groups that change their protocol, and members that come to a group of another kind."""

import struct
from collections.abc import Callable

from ..harness import Side, Struct, Topic, script
from ._beating import Consumer, Sharer, Streamer, known_topic, list_groups
from ._logs import missing_topic
from ._members import Member, subscription
from ._offsets import commit, committed, offset


def assignment(topic: Topic, partitions: list[int], user_data: bytes | None = None) -> bytes:
    listed = struct.pack(f">hih{len(topic.name)}si", 0, 1, len(topic.name), topic.name.encode(), len(partitions))
    data = struct.pack(">i", -1) if user_data is None else struct.pack(">i", len(user_data)) + user_data
    return listed + struct.pack(f">{len(partitions)}i", *partitions) + data


def classic(node: Side, name: str, topic: Topic, **fields: str) -> Member:
    return Member(node, name, protocols=[{"name": "range", "metadata": subscription(topic.name)}], **fields)


def lead(member: Member, given: bytes) -> None:
    member.join(f"{member.name} joins")
    member.sync(f"{member.name} assigns", assignments=[{"member_id": member.id, "assignment": given}])


def sized(answer: Struct) -> Struct:
    """Which partitions it got is the assignor's choice."""
    return {**answer, "assignment": len(answer["assignment"])}


def nameless(members: list[Struct]) -> list[Struct]:
    """Each node has its own form for the ids that a consumer group gives to classic members."""
    return [{**member, "member_id": ""} for member in members]


@script()
def a_live_group_is_upgraded_and_downgraded(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    old = classic(node, "old", topic)
    lead(old, assignment(topic, [0, 1]))
    new = Consumer(node, "new", topic).join()
    new.describe("upgraded")
    list_groups(node, "listed as a consumer group")
    old.heartbeat("the classic member hears")
    identity = {"member_id": old.id, "generation_id_or_member_epoch": old.generation}
    commit(node, "the classic member commits", {topic: [offset(0, 1)]}, **identity)
    commit(node, "in a future generation", {topic: [offset(0, 2)]}, **identity | {"generation_id_or_member_epoch": 9})
    old.try_join("another protocol", protocols=[{"name": "sticky", "metadata": subscription(topic.name)}])
    old.join("it gives up all")
    old.sync("an old generation", generation_id=0)
    old.sync("another protocol's sync", protocol_name="sticky")
    node.receive("it gets half", old.start_sync(), view=sized)
    old.heartbeat("it is settled")
    new.beat("the new member gets half")
    new.describe("mixed")
    new.leave("the new member leaves")
    new.describe("no consumer group")
    old.describe("downgraded")
    old.heartbeat("the classic member hears again")
    old.settle_alone()
    committed(node, "the offsets are kept", None)


@script()
def a_static_member_changes_its_protocol_by_restarting(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    lead(classic(node, "old", topic, instance="i"), assignment(topic, [0, 1]))
    new = Consumer(node, "new", topic, instance_id="i").join()
    new.describe("upgraded")
    new.leave("away", -2)
    back = classic(node, "back", topic, instance="i")
    back.join("back as a classic member")
    node.ask(
        "downgraded", "DescribeGroups", {"groups": [back.group]}, view=lambda it: nameless(it["groups"][0]["members"])
    )
    back.sync("it keeps its partitions")


@script()
def a_classic_member_joins_and_leaves_a_consumer_group(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    new, old = Consumer(node, "new", topic).join(), classic(node, "old", topic)
    old.try_join("another type", protocol_type="connect")
    old.join("joining")
    old.sync("nothing is free yet")
    new.beat("the other is to give up one")
    new.beat("and does")
    old.heartbeat("it hears")
    old.join("joining again")
    node.receive("it gets one", old.start_sync(), view=sized)
    leaving = {"group_id": old.group, "members": [{"member_id": old.id}]}
    node.succeed("leaving", "LeaveGroup", leaving, view=lambda answer: nameless(answer["members"]))
    new.describe("at the end")


@script()
def a_group_with_data_of_its_own_is_not_upgraded(node: Side) -> None:
    topic = known_topic(node)
    lead(classic(node, "custom", topic, group="-custom"), assignment(topic, [0], b"mine"))
    Member(node, "worker", group="-connect", protocol_type="connect").settle_alone()
    Member(node, "garbled", group="-garbled").settle_alone()
    for group in ("-custom", "-connect", "-garbled"):
        Consumer(node, "new", topic, group=group).try_join(f"joining {group}")
    list_groups(node, "unchanged")


@script()
def a_group_changes_its_kind_only_when_it_is_empty(node: Side) -> None:
    topic = missing_topic(node)
    kinds: dict[str, Callable[[str, str], Member | Consumer | Streamer | Sharer]] = {
        "classic": lambda name, group: classic(node, name, topic, group=group, instance=name),
        "consumer": lambda name, group: Consumer(node, name, topic, group=group),
        "streams": lambda name, group: Streamer(
            node, name, {"subtopology_id": "0", "source_topics": [topic.name]}, group=group
        ),
        "share": lambda name, group: Sharer(node, name, topic, group=group),
    }
    for first, second in ((a, b) for a in kinds for b in kinds if a != b):
        group = f"-{first}-{second}"
        owner, guest = kinds[first]("owner", group), kinds[second]("guest", group)
        owner.join(f"{group}: the owner joins")
        if {first, second} != {"classic", "consumer"}:
            guest.try_join(f"{group}: with a member")
            guest.describe(f"{group}: described as the other kind")
        owner.leave(f"{group}: the owner leaves")
        guest.try_join(f"{group}: when empty")
    list_groups(node, "at the end")
