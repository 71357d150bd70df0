"""Joining, reconciling and leaving in consumer groups."""

from typing import Any

from ..harness import Side, Struct, script
from ._beating import (
    LEAVING_FOR_A_WHILE,
    MAX_GROUP_SIZE,
    Consumer,
    configure,
    delete_group,
    grow,
    known_topic,
    list_groups,
    settle,
    try_strangers,
)
from ._logs import missing_topic

APIS = ("ConsumerGroupHeartbeat", "ConsumerGroupDescribe")


@script(*APIS)
def a_partition_moves_only_after_its_owner_has_given_it_up(node: Side) -> None:
    topic = known_topic(node, partitions=4)
    a = Consumer(node, "a", topic, rack_id="north").join()
    a.beat("nothing is new")
    a.describe("alone", include_authorized_operations=True)
    everything = a.holds
    b = Consumer(node, "b", topic).join()
    a.describe("before a hears")
    a.beat("a is to give up half")
    a.say("a still has all", **everything)
    a.say("a does not say what it has")
    b.beat("b waits")
    a.describe("while a gives up")
    list_groups(node, "reconciling")
    a.beat("a has given up")
    b.beat("b gets the rest")
    node.note("all partitions", sorted(a.partitions() + b.partitions()))
    a.describe("stable")
    a.beat("a says everything again", rebalance_timeout_ms=60_000, subscribed_topic_names=[topic.name])
    a.leave("a leaves")
    b.describe("before b hears")
    b.beat("b gets all")
    b.leave("b leaves")
    b.leave("and leaves again")
    b.describe("empty")
    list_groups(node, "listed as empty")
    a.join("a comes back")


@script("ConsumerGroupHeartbeat")
def a_join_that_is_incomplete_makes_no_group(node: Side) -> None:
    a = Consumer(node, "a", known_topic(node))
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "a blank group id": {"group_id": " "},
        "an empty instance id": {"instance_id": ""},
        "an empty rack": {"rack_id": ""},
        "no rebalance time-out": {"rebalance_timeout_ms": -1},
        "no list of partitions": {"topic_partitions": None},
        "partitions already": {"topic_partitions": [{"partitions": [0]}]},
        "no topics": {"subscribed_topic_names": None},
        "an unknown assignor": {"server_assignor": "sticky"},
    }
    for step, fields in cases.items():
        a.try_join(step, **fields)
    a.describe("no group")

    def named(answer: Struct) -> Any:
        return {**answer, "member_id": answer["member_id"] and len(answer["member_id"])}

    node.ask("no member id", "ConsumerGroupHeartbeat", a.request(**a.joining, member_id=""), view=named)
    Consumer(node, "idle", group="-idle").join("an empty list of topics")


@script()
def a_member_with_another_epoch_is_fenced_unless_it_missed_one_answer(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    a = Consumer(node, "a", topic).join()
    try_strangers(a)
    first, everything = a.epoch, a.holds
    b = Consumer(node, "b", topic).join()
    settle("sharing", a, b)
    a.say("the last epoch, with too much", member_epoch=first, **everything)
    a.say("the last epoch, with no list", member_epoch=first)
    a.beat("the last epoch, with its own", member_epoch=first)
    b.leave("b leaves")
    a.beat("a moves on")
    a.beat("two epochs behind", member_epoch=first)
    a.join("joining again")
    a.describe("at the end")


@script()
def the_assignment_follows_subscriptions_and_topics(node: Side) -> None:
    one, two, late = known_topic(node, "-one", 2), known_topic(node, "-two", 3), missing_topic(node)
    a = Consumer(node, "a", one, late).join()
    a.beat("one more topic", subscribed_topic_names=[two.name, late.name, one.name])
    a.beat("the same in another order", subscribed_topic_names=[one.name, two.name, late.name])
    a.beat("one less", subscribed_topic_names=[two.name, late.name])
    a.beat("given up")
    known_topic(node, "-missing")
    a.beat("the missing topic has come")
    grow(node, two.name, 5)
    a.beat("a topic has grown")
    node.succeed("deleting", "DeleteTopics", {"topics": [{"name": two.name}], "timeout_ms": 10_000})
    node.settle()
    a.describe("a topic is gone")
    settle("without it", a)
    a.beat("nothing", subscribed_topic_names=[])
    a.beat("idle")
    a.describe("at the end")


@script()
def the_assignor_is_the_one_that_most_members_name(node: Side) -> None:
    topics = known_topic(node, "-one", 3), known_topic(node, "-two", 3)
    a, b, c = (Consumer(node, name, *topics, server_assignor="range").join() for name in "abc")
    settle("range", a, b, c)
    node.note("each has one place in both topics", [len(set(it.partitions())) for it in (a, b, c)])
    a.beat("a minority", server_assignor="uniform")
    a.describe("still range")
    b.beat(None, server_assignor="uniform")
    node.ask("a majority", APIS[1], {"group_ids": [a.group]}, view=lambda it: it["groups"][0] | {"members": []})
    a.beat("an unknown one", server_assignor="sticky")


@script()
def a_static_member_keeps_its_partitions_while_it_is_away(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    old, b = Consumer(node, "old", topic, instance_id="i").join(), Consumer(node, "b", topic).join()
    settle("sharing", old, b)
    new, held = Consumer(node, "new", topic, instance_id="i"), old.partitions()
    new.try_join("the instance id is taken")
    old.beat("an unknown instance", instance_id="nobody")
    epoch = old.epoch
    old.leave("away", LEAVING_FOR_A_WHILE)
    b.beat("b hears nothing")
    b.describe("while away")
    new.join()
    node.note("the same partitions", new.partitions() == held)
    old.beat("the old one beats", member_epoch=epoch)
    old.leave("the old one leaves")
    b.describe("replaced")
    new.try_join("under its own id")
    removal = [{"group_instance_id": "i"}, {"group_instance_id": "nobody"}, {"member_id": "nobody"}]
    node.ask("an operator removes it", "LeaveGroup", {"group_id": b.group, "members": removal})
    b.beat("b gets all")
    b.describe("removed")


@script()
def a_pattern_matches_whole_names(node: Side) -> None:
    for suffix in ("-a", "-b", "-ab"):
        known_topic(node, suffix)
    a = Consumer(node, "a", subscribed_topic_names=None, subscribed_topic_regex=f"{node.name}-[ab]")
    a.compares_epochs = False
    a.join()
    node.until("two topics", lambda: not a.beat(None)["error_code"] and len(a.partitions()) == 2)
    a.describe("matched")
    b, epoch = Consumer(node, "b", group="-new"), a.epoch
    for pattern in ("(", "a)(b", "[z-a]", "a**", "a*+", "(?=a)", r"(a)\1", "a{1001}"):
        a.beat(f"the pattern {pattern}", subscribed_topic_regex=pattern)
        b.try_join(f"joining with {pattern}", subscribed_topic_regex=pattern)
    node.note("the same epoch", a.beat("undisturbed")["member_epoch"] == epoch)
    a.describe("unchanged")
    b.describe("no new group")
    a.beat("no pattern", subscribed_topic_regex="")
    a.beat("given up")
    a.describe("at the end")
    patterns = {"quoted": r"\Q**\E+", "lazy": "!+?", "Unicode classes": r"\pL+!", "costly": "((!{100}){100}){10}"}
    for step, pattern in patterns.items():
        node.note(step, Consumer(node, "c", group=step, subscribed_topic_regex=pattern).try_join(None)["error_code"])


@script()
def a_full_group_takes_no_more(node: Side) -> None:
    topic = missing_topic(node)
    members = [Consumer(node, f"m{n}", topic, instance_id=f"i{n}").join() for n in range(MAX_GROUP_SIZE)]
    Consumer(node, "late", topic).try_join("one too many")
    members[0].describe("unchanged")
    members[0].leave("away", LEAVING_FOR_A_WHILE)
    Consumer(node, "back", topic, instance_id="i0").try_join("a static member returns")


@script()
def a_member_that_is_silent_or_keeps_a_partition_is_dropped(node: Side) -> None:
    topic = known_topic(node, partitions=2)
    configure(node, {"consumer.session.timeout.ms": 300, "consumer.heartbeat.interval.ms": 100}, "-silent")
    silent = Consumer(node, "silent", topic, group="-silent").join()
    slow, b = Consumer(node, "slow", topic, rebalance_timeout_ms=100).join(), Consumer(node, "b", topic).join()
    slow.beat("it is to give up one")
    silent.await_size(0)
    slow.await_size(1)
    for member in (silent, slow, b):
        member.beat(f"{member.name} afterwards")


@script("ListGroups")
def the_classic_calls_know_a_consumer_group(node: Side) -> None:
    a = Consumer(node, "a", missing_topic(node)).join()
    list_groups(node, "all")
    list_groups(node, "by type", types_filter=["Consumer"])
    list_groups(node, "by another type", types_filter=["classic", "share"])
    list_groups(node, "by state", states_filter=["stable"])
    node.ask("described as classic", "DescribeGroups", {"groups": [a.group]})
    node.ask("several", APIS[1], {"group_ids": [a.group, "", f"{a.group}-missing"]})
    delete_group(node, "with a member")
    a.leave("leaving")
    delete_group(node, "empty")
    a.describe("deleted")
