"""The members and the offsets of share groups."""

from ..harness import Side, Struct, batch, script
from ._beating import (
    MAX_GROUP_SIZE,
    Consumer,
    Sharer,
    configure,
    delete_group,
    known_topic,
    list_groups,
    settle,
    try_strangers,
)
from ._logs import fill, missing_topic
from ._offsets import commit, committed, offset
from ._sharing import ACCEPT, CLOSING, REJECT, Session, ack, alter, describe_offsets, queue


@script("ShareGroupHeartbeat", "ShareGroupDescribe")
def members_get_partitions_at_once_and_share_them(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    a = Sharer(node, "a", topic, rack_id="north").join().await_assignment(2)
    a.beat("nothing is new")
    a.beat("its topics again", subscribed_topic_names=[topic.name])
    a.describe("alone", include_authorized_operations=True)
    describe_offsets(node, "before any fetch")
    try_strangers(a)
    first = a.epoch
    b = Sharer(node, "b", topic).join()
    a.describe("before a hears")
    settle("sharing", a, b)
    a.beat("the last epoch", member_epoch=first)
    list_groups(node, "listed", types_filter=["share"])
    b.beat("another topic", subscribed_topic_names=[f"{node.name}-missing"])
    a.beat("a gets all")
    a.beat("two epochs behind", member_epoch=first)
    a.join("joining again")
    a.leave("a leaves")
    b.leave("b leaves")
    b.describe("empty")
    node.ask("several", "ShareGroupDescribe", {"group_ids": [a.group, "", f"{a.group}-missing"]})


@script()
def a_join_that_is_incomplete_or_one_too_many_is_refused(node: Side) -> None:
    topic = missing_topic(node)
    late = Sharer(node, "late", topic)
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "no member id": {"member_id": ""},
        "a long member id": {"member_id": "m" * 37},
        "an empty rack": {"rack_id": ""},
        "no topics": {"subscribed_topic_names": None},
        "an empty list of topics": {"subscribed_topic_names": []},
    }
    for step, fields in cases.items():
        late.try_join(step, **fields)
    late.describe("no group")
    members = [Sharer(node, f"m{number}", topic).join() for number in range(MAX_GROUP_SIZE)]
    late.try_join("one too many")
    late.describe("unchanged")
    configure(node, {"share.session.timeout.ms": 300, "share.heartbeat.interval.ms": 100})
    members[0].beat("a short session")
    late.await_size(MAX_GROUP_SIZE - 1)
    late.join()


@script()
def a_group_starts_where_its_setting_says(node: Side) -> None:
    topic = known_topic(node)
    fill(node, topic, batch(2))
    for start in ("latest", "earliest", "by_duration:PT1H", "by_duration:PT9H"):
        configure(node, {"share.auto.offset.reset": start}, start)
        Sharer(node, "a", topic, group=start).join(None).await_assignment(1)
        session = Session(node, start, topic, start).open()
        session.fetch(start, max_wait_ms=5000 if start in ("earliest", "by_duration:PT9H") else 200)
        describe_offsets(node, f"the start at {start}", group=start)


@script("DescribeShareGroupOffsets")
def the_lag_leaves_out_what_is_finished(node: Side) -> None:
    topic = queue(node, batch(6))
    describe_offsets(node, "at first")
    session = Session(node, "a", topic).open()
    session.fetch("fetching")
    session.acknowledge("some", ack(0, 1, ACCEPT), ack(3, 4, ACCEPT, REJECT))
    describe_offsets(node, "afterwards")
    describe_offsets(node, "by name", {topic: [0], known_topic(node, "-unread"): [0]})
    describe_offsets(node, "a missing topic", {missing_topic(node): [0]})
    describe_offsets(node, "a missing group", group="-missing")
    describe_offsets(node, "a missing group, by name", {topic: [0]}, group="-missing")
    Consumer(node, "c", topic, group="-consumer").join()
    describe_offsets(node, "a consumer group", group="-consumer")
    node.ask("no group id", "DescribeShareGroupOffsets", {"groups": [{}]})
    node.ask("no topics", "DescribeShareGroupOffsets", {"groups": [{"group_id": node.name, "topics": []}]})
    node.ask("no groups", "DescribeShareGroupOffsets", {"groups": []})


@script("AlterShareGroupOffsets", "DeleteShareGroupOffsets")
def only_an_empty_groups_offsets_are_altered_or_deleted(node: Side) -> None:
    def delete(step: str, *names: str, group: str = node.name) -> None:
        node.ask(step, "DeleteShareGroupOffsets", {"group_id": group, "topics": [{"topic_name": it} for it in names]})

    topic, other, missing = known_topic(node, partitions=2), known_topic(node, "-other"), missing_topic(node)
    fill(node, topic, batch(2), batch(2))
    delete("a missing group", topic.name)
    delete("no group id", topic.name, group="")
    alter(node, "altering with no group id", {topic: {0: 1}}, group_id="")
    alter(node, "a new group", {topic: {0: 2, 1: 0, 9: 0}, missing: {0: 0}})
    alter(node, "no topics", {})
    describe_offsets(node, "altered")
    member = Sharer(node, "a", topic)
    member.describe("a group without members")
    session = Session(node, "reader", topic).open()
    session.fetch("from there")
    session.acknowledge("closing", ack(2, 3, ACCEPT), share_session_epoch=CLOSING)
    # Kafka keeps what a group has in flight for as long as one of its connections is open.
    node.disconnect(session.name)
    member.join(None).await_assignment(2)
    alter(node, "altering with a member", {topic: {0: 0}})
    delete("deleting with a member", topic.name)
    delete_group(node, "deleting the group with a member")
    commit(node, "committing", {topic: [offset(0, 1)]})
    committed(node, "fetching commits", {topic: [0]})
    member.say(None, member_epoch=-1)
    alter(node, "back", {topic: {0: 0}, other: {0: 0}})
    session.open().fetch("everything again")
    delete("deleting nothing")
    delete("deleting", other.name, missing.name)
    delete("deleting again", other.name)
    describe_offsets(node, "what is left")
    delete_group(node, "deleting the group")
    describe_offsets(node, "nothing is left", {topic: [0, 1]})
    consumer = Consumer(node, "c", topic, group="-consumer").join()
    alter(node, "altering a consumer group", {topic: {0: 0}}, group_id=consumer.group)
    delete("deleting from a consumer group", topic.name, group=consumer.group)
