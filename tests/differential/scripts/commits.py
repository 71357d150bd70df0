"""Committed offsets, and the listing, describing and deleting of groups."""

from ..harness import Side, Struct, script
from ..harness.batches import parse
from ._logs import INTERNAL_PARTITIONS, OFFSETS, at, existing_topic, fetch, missing_topic, of
from ._members import Member, subscription
from ._offsets import commit, committed, offset


@script("OffsetCommit", "OffsetFetch")
def a_commit_comes_back_with_its_metadata(node: Side) -> None:
    topic, other, missing = node.topic(partitions=4), node.topic("-other"), missing_topic(node)
    committed(node, "before there is a group", {topic: [0]})
    committed(node, "everything, before there is a group", None)
    offsets = [offset(0, 5, "é" * 4096, 3), offset(1, -7, None), offset(2, 1, "x" * 4097), offset(9, 1), offset(-1, 1)]
    commit(node, "mixed", {topic: offsets, other: [offset(0, 1), offset(0, 2)], missing: [offset(0, 1)]})
    committed(node, "some", {topic: [0, 1, 2, 3, 9], missing: [0]})
    commit(node, "backwards, with a retention", {topic: [offset(0, 2, "later")]}, retention_time_ms=86_400_000)
    committed(node, "everything", None)
    committed(node, "nothing", {})
    commit(node, "no topics", {})
    commit(node, "without a group id", {topic: [offset(0, 8)]}, group_id="")
    committed(node, "without a group id", {topic: [0]}, group="")


@script("OffsetCommit")
def only_a_current_member_commits_for_a_group_with_members(node: Side) -> None:
    def attempt(step: str, **fields: object) -> None:
        as_member = {"member_id": a.id, "generation_id_or_member_epoch": a.generation, **fields}
        commit(node, step, {topic: [offset(0, len(node.transcript))]}, **as_member)

    topic, a = node.topic(), Member(node, "a", instance="a")
    attempt("a generation of a missing group", generation_id_or_member_epoch=1, member_id="nobody")
    a.join("joining")
    attempt("before the sync")
    a.sync("syncing", a)
    attempt("stable", group_instance_id="a")
    attempt("an old generation", generation_id_or_member_epoch=0)
    attempt("an unknown member", member_id="nobody")
    attempt("another's instance", member_id="nobody", group_instance_id="a")
    attempt("an unknown instance", group_instance_id="nobody")
    attempt("an operator", member_id="", generation_id_or_member_epoch=-1)
    Member(node, "b").start_join()
    a.await_group("PreparingRebalance", 2)
    attempt("during a rebalance")
    committed(node, "afterwards", None)


@script("OffsetFetch", since=8)
def the_offsets_of_several_groups_come_in_one_call(node: Side) -> None:
    topic = node.topic()
    for number in range(2):
        commit(node, "a commit", {topic: [offset(0, number)]}, group_id=f"{node.name}-{number}")
    groups: list[Struct] = [{"group_id": f"{node.name}-{number}"} for number in range(3)]
    groups[1] |= {"member_id": "nobody", "member_epoch": 4}
    node.succeed("three", "OffsetFetch", {"groups": groups})
    node.succeed("none", "OffsetFetch", {})


@script()
def offsets_go_with_their_topic(node: Side) -> None:
    topic, kept = node.topic(), node.topic("-kept")
    commit(node, "committing", {topic: [offset(0, 5)], kept: [offset(0, 6)]})
    node.prepare("DeleteTopics", {"topics": [{"name": topic.name}], "timeout_ms": 10_000})

    def forgotten() -> bool:
        pending = node.send("OffsetFetch", {"groups": [{"group_id": node.name}]}, version=9)
        return len(node.read(pending)["groups"][0]["topics"]) == 1

    node.until("the offsets to go", forgotten)
    committed(node, "a new topic of the same name", {node.topic(): [0], kept: [0]})


@script("OffsetDelete")
def offsets_are_deleted_unless_a_member_reads_their_topic(node: Side) -> None:
    def delete(step: str, group: str = node.name) -> None:
        partitions = [{"partition_index": index} for index in range(3)]
        topics = [{"name": topic.name, "partitions": partitions} for topic in (read, unread, missing_topic(node))]
        node.ask(step, "OffsetDelete", {"group_id": group, "topics": topics})
        committed(node, f"after {step}", None)

    read, unread = node.topic("-read", 2), node.topic("-unread", 2)
    delete("a missing group")
    commit(node, "committing", {read: [offset(0, 1)], unread: [offset(0, 2)]})
    member = Member(node, "a", protocols=[{"name": "range", "metadata": subscription(read.name)}]).settle_alone()
    delete("a subscribed group")
    member.leave("leaving")
    delete("an empty group")
    delete("no group id", "")
    delete("a group of another kind", Member(node, "b", group="-connect", protocol_type="connect").settle_alone().group)


def groups_in_every_state(node: Side) -> list[str]:
    commit(node, "committing", {node.topic(): [offset(0, 1)]}, group_id=f"{node.name}-offsets-only")
    Member(node, "stable", group="-stable", instance="static").settle_alone()
    Member(node, "completing", group="-completing", protocol_type="connect").join("joining")
    Member(node, "gone", group="-empty").settle_alone().leave("leaving")
    preparing = Member(node, "first", group="-preparing").settle_alone()
    Member(node, "second", group="-preparing").start_join()
    preparing.await_group("PreparingRebalance", 2)
    return [f"{node.name}-{state}" for state in ("offsets-only", "stable", "completing", "empty", "preparing")]


@script("DescribeGroups", "ListGroups")
def groups_are_described_and_listed_in_every_state(node: Side) -> None:
    groups = [*groups_in_every_state(node), f"{node.name}-missing", ""]
    node.ask("describing", "DescribeGroups", {"groups": groups})
    node.ask("with operations", "DescribeGroups", {"groups": groups[-3:], "include_authorized_operations": True})
    node.succeed("describing nothing", "DescribeGroups", {})
    filters: list[tuple[list[str], list[str]]] = [([], []), (["Stable", "empty"], []), (["Nonsense"], [])]
    filters += [([], ["CLASSIC"]), ([], ["consumer"]), ([], ["nonsense"]), (["Empty"], ["classic", "share"])]
    for states, types in filters:
        node.succeed(
            f"listing {states} {types}",
            "ListGroups",
            {"states_filter": states, "types_filter": types},
            view=lambda answer: {**answer, "groups": node.own(answer["groups"], "group_id")},
        )


@script("DeleteGroups")
def only_a_group_without_members_is_deleted(node: Side) -> None:
    groups = groups_in_every_state(node)
    node.ask("mixed", "DeleteGroups", {"groups_names": [*groups, groups[0], f"{node.name}-missing"]})
    node.ask("again", "DeleteGroups", {"groups_names": groups[:1]})
    node.succeed("nothing", "DeleteGroups", {})
    node.ask("what is left", "DescribeGroups", {"groups": groups})
    committed(node, "its offsets", None, groups[0])
    Member(node, "new", group="-empty").settle_alone()


@script()
def a_lag_monitor_finds_kafkas_record_versions_in_the_offsets_topic(node: Side) -> None:
    member = Member(node, "a").settle_alone()
    member.leave("leaving")
    commit(node, "committing", {node.topic(): [offset(0, 5)]})
    node.succeed("deleting", "DeleteGroups", {"groups_names": [node.name]})
    everything = of(existing_topic(node, OFFSETS), *(at(0, index, 10 << 20) for index in range(INTERNAL_PARTITIONS)))
    for partition in node.prepare("Fetch", fetch(everything))["responses"][0]["partitions"]:
        records = [entry for batch in parse(partition["records"]) for entry in batch["entries"]]
        pairs = [(r["record_key"], r["record_value"]) for r in records if node.name.encode() in r["record_key"]]
        shapes = [[key, value and value[:2], value and len(value)] for key, value in pairs]
        node.note(f"the keys, versions and sizes in partition {partition['partition_index']}", shapes)
