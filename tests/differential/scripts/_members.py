"""Members of classic groups, each on a connection of its own."""

import struct

from ..harness import Side, Struct
from ..harness.side import Pending

MEMBER_ID_REQUIRED = 79
MEMBERSHIP = ("JoinGroup", "SyncGroup", "Heartbeat", "LeaveGroup")


def subscription(*topics: str) -> bytes:
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


class Member:
    """Its name is its client id, with which the id that it is given begins."""

    def __init__(self, node: Side, name: str, *, group: str = "", instance: str | None = None, **joining: object):
        self.node, self.name, self.group, self.instance = node, name, node.name + group, instance
        self.id, self.generation, self.protocol = "", -1, ""
        self.joining: Struct = {
            "session_timeout_ms": 60_000,
            "rebalance_timeout_ms": 60_000,
            "protocol_type": "consumer",
            "protocols": [{"name": "range", "metadata": subscription(name)}],
            **joining,
        }

    def identity(self) -> Struct:
        return {"group_id": self.group, "member_id": self.id, "group_instance_id": self.instance}

    def try_join(self, step: str, **fields: object) -> Struct:
        """One request, whatever comes of it."""
        return self.node.ask(step, "JoinGroup", {**self.identity(), **self.joining, **fields}, client=self.name)

    def start_join(self) -> Pending:
        if not self.id and not self.instance and self.node.version("JoinGroup") >= 4:
            answer = self.try_join(f"{self.name} gets an id")
            assert answer["error_code"] == MEMBER_ID_REQUIRED, answer
            self.id = answer["member_id"]
        return self.node.send("JoinGroup", {**self.identity(), **self.joining}, client=self.name)

    def finish_join(self, step: str, pending: Pending) -> None:
        self.enter_generation(self.node.receive(step, pending))

    def enter_generation(self, answer: Struct) -> None:
        assert answer["error_code"] == 0, answer
        self.id, self.generation, self.protocol = answer["member_id"], answer["generation_id"], answer["protocol_name"]

    def join(self, step: str) -> None:
        self.finish_join(step, self.start_join())

    def start_sync(self, *members: "Member", **fields: object) -> Pending:
        assignments = [{"member_id": member.id, "assignment": f"for {member.name}".encode()} for member in members]
        protocol = {"protocol_type": self.joining["protocol_type"], "protocol_name": self.protocol}
        request = {**self.identity(), **protocol, "generation_id": self.generation, "assignments": assignments}
        return self.node.send("SyncGroup", request | fields, client=self.name)

    def sync(self, step: str, *members: "Member", **fields: object) -> None:
        self.node.receive(step, self.start_sync(*members, **fields))

    def heartbeat(self, step: str, **fields: object) -> None:
        request = {**self.identity(), "generation_id": self.generation, **fields}
        self.node.ask(step, "Heartbeat", request, client=f"{self.name}'s heart")

    def leave(self, step: str) -> None:
        members = [{"member_id": self.id, "group_instance_id": self.instance, "reason": "done"}]
        request = {"group_id": self.group, "member_id": self.id, "members": members}
        self.node.ask(step, "LeaveGroup", request, client=f"{self.name}'s heart")

    def settle_alone(self) -> "Member":
        self.join(f"{self.name} joins alone")
        answer = self.node.receive(f"{self.name} syncs alone", self.start_sync(self))
        assert answer["error_code"] == 0, answer
        return self

    def admit(self, newcomer: "Member") -> None:
        """Rebalances a group of this member alone, up to the point where both must sync."""
        joining = newcomer.start_join()
        self.await_group("PreparingRebalance", 2)
        self.heartbeat(f"{self.name} hears of {newcomer.name}")
        self.join(f"{self.name} joins with {newcomer.name}")
        newcomer.finish_join(f"{newcomer.name} joins with {self.name}", joining)

    def await_group(self, state: str, size: int) -> None:
        def reached() -> bool:
            group = self.node.prepare("DescribeGroups", {"groups": [self.group]})["groups"][0]
            return (group["group_state"], len(group["members"])) == (state, size)

        self.node.until(f"the group to be {state} with {size}", reached)

    def describe(self, step: str) -> None:
        self.node.ask(step, "DescribeGroups", {"groups": [self.group]})


def stable_pair(node: Side, leader: Member | None = None, follower: Member | None = None) -> tuple[Member, Member]:
    leader, follower = leader or Member(node, "a"), follower or Member(node, "b")
    leader.settle_alone().admit(follower)
    waiting = follower.start_sync()
    leader.sync("the leader syncs", leader, follower)
    node.receive("the follower syncs", waiting)
    return leader, follower
