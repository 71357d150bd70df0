"""Joining, syncing, beating and leaving in classic groups."""

from ..harness import Side, Struct, script
from ._members import MEMBERSHIP, Member, stable_pair, subscription


def protocols(*names: str) -> list[Struct]:
    return [{"name": name, "metadata": subscription(name)} for name in names]


@script("FindCoordinator")
def the_only_node_coordinates_every_group_and_transaction(node: Side) -> None:
    def find(step: str, kind: int, *keys: str) -> None:
        node.ask(step, "FindCoordinator", {"key": keys[0] if keys else "", "key_type": kind, "coordinator_keys": keys})

    find("groups", 0, node.name, "", "é" * 300, node.name)
    find("no keys", 0)
    find("transactional ids", 1, node.name, "", "é" * 300, node.name)
    find("no transactional ids", 1)
    find("a share partition without its id", 2, node.name)
    find("an unknown type", 9, node.name)


@script(*MEMBERSHIP)
def a_group_grows_and_shrinks_through_rebalances(node: Side) -> None:
    a, b = stable_pair(node)
    b.heartbeat("stable")
    b.sync("syncing again")
    b.join("a follower joins again, unchanged")
    a.describe("still stable")
    a.leave("the leader leaves")
    a.heartbeat("after leaving")
    b.heartbeat("the follower hears")
    b.sync("syncing during a rebalance")
    b.settle_alone()
    b.leave("the last one leaves")
    b.leave("and leaves again")
    b.describe("empty")
    Member(node, "c", protocol_type="connect", protocols=protocols("other")).settle_alone()


@script(*MEMBERSHIP)
def a_join_that_does_not_fit_is_refused(node: Side) -> None:
    stranger = Member(node, "stranger")
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "too short a session": {"session_timeout_ms": 99},
        "too long a session": {"session_timeout_ms": 1_800_001},
        "an unknown id": {"member_id": "nobody"},
        "no protocol type": {"protocol_type": ""},
        "no protocols": {"protocols": []},
    }
    for step, fields in cases.items():
        stranger.try_join(f"{step}, to a new group", **fields)
        if step in ("no protocol type", "no protocols"):
            # Kafka answers before the group that it has made for the join is committed.
            stranger.await_group("Empty", 0)
        stranger.describe(f"the group after {step}")
    member = Member(node, "a").settle_alone()
    cases |= {"another type": {"protocol_type": "connect"}, "another protocol": {"protocols": protocols("sticky")}}
    for step, fields in cases.items():
        stranger.try_join(f"{step}, to a stable group", **fields)
    member.heartbeat("undisturbed")


@script("SyncGroup", "Heartbeat", "LeaveGroup")
def a_member_must_name_its_group_and_generation(node: Side) -> None:
    member = Member(node, "a")
    member.join("joining")
    member.heartbeat("before the sync")
    cases: dict[str, Struct] = {
        "no group id": {"group_id": ""},
        "a missing group": {"group_id": f"{node.name}-missing"},
        "an unknown member": {"member_id": "nobody"},
        "no member id": {"member_id": ""},
        "an old generation": {"generation_id": 0},
        "a future generation": {"generation_id": 2},
    }
    for step, fields in cases.items():
        member.sync(f"sync with {step}", **fields)
        member.heartbeat(f"heartbeat with {step}", **fields)
    for step, group in [("no group id", ""), ("a missing group", f"{node.name}-missing"), ("a stranger", member.group)]:
        request = {"group_id": group, "member_id": "nobody", "members": [{"member_id": "nobody"}]}
        node.ask(f"leave with {step}", "LeaveGroup", request)
    node.ask("nobody leaves", "LeaveGroup", {"group_id": member.group})
    member.sync("another type", protocol_type="connect")
    member.sync("another protocol", protocol_name="sticky")
    if node.version("SyncGroup") >= 5:
        member.sync("no protocol", protocol_name=None)
    member.sync("assigned nothing")


@script("JoinGroup")
def the_protocol_is_one_that_all_members_have(node: Side) -> None:
    a = Member(node, "a", protocols=protocols("only-a", "sticky", "range"))
    b = Member(node, "b", protocols=protocols("only-b", "sticky"))
    stable_pair(node, a, b)
    b.try_join("a protocol that the member itself lacked", protocols=protocols("range"))
    b.joining["protocols"] = protocols("sticky", "range")
    a.admit(b)
    a.join("the leader joins again before the sync")
    waiting = b.start_sync()
    a.sync("the leader assigns the follower nothing", a)
    node.receive("the follower gets nothing", waiting)
    rejoining = a.start_join()
    a.await_group("PreparingRebalance", 2)
    b.join("the follower follows a leader's rejoin")
    a.finish_join("the leader's rejoin", rejoining)


@script()
def a_rebalance_releases_a_member_that_waits_to_sync(node: Side) -> None:
    a, b = Member(node, "a").settle_alone(), Member(node, "b")
    a.admit(b)
    waiting = b.start_sync()
    a.leave("the leader leaves instead")
    node.receive("the follower's sync", waiting)


@script()
def a_member_that_leaves_while_it_waits_to_join_is_answered(node: Side) -> None:
    a, b = Member(node, "a").settle_alone(), Member(node, "b")
    waiting = b.start_join()
    a.await_group("PreparingRebalance", 2)
    b.leave("leaving")
    node.receive("its join", waiting)
    a.join("the other joins")


@script()
def a_member_that_was_given_an_id_holds_up_the_rebalance_until_it_leaves(node: Side) -> None:
    a, b = Member(node, "a").settle_alone(), Member(node, "b")
    b.id = b.try_join("an id")["member_id"]
    b.heartbeat("not yet a member")
    waiting = a.start_join()
    a.await_group("PreparingRebalance", 1)
    b.leave("leaving")
    a.finish_join("the rebalance ends", waiting)


@script()
def a_silent_member_is_dropped(node: Side) -> None:
    silent = Member(node, "silent", group="-session", session_timeout_ms=1000).settle_alone()
    slow = Member(node, "slow", group="-rejoin", rebalance_timeout_ms=1000).settle_alone()
    unsynced = Member(node, "unsynced", group="-sync", rebalance_timeout_ms=1000)
    unsynced.join("joining, never to sync")
    Member(node, "new", group="-rejoin", rebalance_timeout_ms=1000).join("without the member that did not rejoin")
    silent.await_group("Empty", 0)
    unsynced.await_group("Empty", 0)
    for member in (silent, slow, unsynced):
        member.heartbeat(f"{member.name} is too late")


@script("JoinGroup", since=5)
def a_static_member_returns_without_a_rebalance_and_fences_its_past(node: Side) -> None:
    for old in stable_pair(node, Member(node, "a", instance="a"), Member(node, "b", instance="b")):
        new = Member(node, f"new {old.name}", instance=old.instance, protocols=old.joining["protocols"])
        # An id begins with the instance's, so it takes a note to tell the old one from the new.
        answer = new.try_join(f"{old.name} returns")
        new.enter_generation(answer)
        node.note(f"the leader that {new.name} is told of", [answer["leader"] == old.id, answer["leader"] == new.id])
        new.sync(f"{new.name} syncs")
        old.heartbeat(f"old {old.name} beats")
        old.sync(f"old {old.name} syncs")
        old.try_join(f"old {old.name} joins")
        old.leave(f"old {old.name} leaves")
        new.heartbeat(f"{new.name} beats")
        new.heartbeat(f"{new.name} beats as an unknown instance", group_instance_id="nobody")
        new.describe(f"with {new.name}")


@script("LeaveGroup", since=3)
def an_operator_removes_static_members_by_instance(node: Side) -> None:
    a, b = stable_pair(node, Member(node, "a", instance="a"), Member(node, "b", instance="b"))
    members = [
        {"group_instance_id": "a"},
        {"group_instance_id": "nobody"},
        {"group_instance_id": "b", "member_id": "x"},
    ]
    node.ask("mixed", "LeaveGroup", {"group_id": a.group, "members": members})
    a.heartbeat("the removed")
    b.heartbeat("the other")
    b.settle_alone()


@script()
def a_static_member_that_returns_with_another_protocol_starts_a_rebalance(node: Side) -> None:
    Member(node, "a", instance="a", protocols=protocols("range", "sticky")).settle_alone()
    Member(node, "changed", instance="a", protocols=protocols("sticky")).settle_alone()
