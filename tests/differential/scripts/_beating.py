"""Members of the groups whose broker assigns: consumer, streams and share groups."""

from typing import Any, Self

from ..harness import Side, Struct, Topic

MAX_GROUP_SIZE = 3
JOINING, LEAVING, LEAVING_FOR_A_WHILE = 0, -1, -2
GROUP = 32
ROLES = ("active_tasks", "standby_tasks", "warmup_tasks")


def known_topic(node: Side, suffix: str = "", partitions: int = 1, settings: Struct | None = None) -> Topic:
    """Kafka's coordinators learn of a topic only after its partitions serve."""
    topic = node.topic(suffix, partitions, settings)
    node.settle()
    return topic


def configure(node: Side, settings: Struct, group: str = "") -> None:
    configs = [{"name": key, "value": str(value)} for key, value in settings.items()]
    resource = {"resource_type": GROUP, "resource_name": node.name + group, "configs": configs}
    answer = node.prepare("IncrementalAlterConfigs", {"resources": [resource]})
    assert answer["responses"][0]["error_code"] == 0, answer
    node.settle()


def counted(value: Any) -> Any:
    """A view that keeps how many partitions or tasks each list has, since assignors may pick any."""
    if isinstance(value, list):
        return [counted(item) for item in value]
    if isinstance(value, dict):
        return {k: len(v) if k == "partitions" and isinstance(v, list) else counted(v) for k, v in value.items()}
    return value


def timeless(value: Any) -> Any:
    """A view without epochs, for a group that has gone through as many as its node's timing made."""
    if isinstance(value, list):
        return [timeless(item) for item in value]
    if isinstance(value, dict):
        return {key: timeless(inner) for key, inner in value.items() if not key.endswith("_epoch")}
    return value


def grow(node: Side, topic: str, count: int) -> None:
    node.succeed("growing", "CreatePartitions", {"topics": [{"name": topic, "count": count}], "timeout_ms": 10_000})
    node.settle()


def list_groups(node: Side, step: str, **filters: object) -> None:
    node.ask(step, "ListGroups", filters, view=lambda answer: node.own(answer["groups"], "group_id"))


def delete_group(node: Side, step: str) -> None:
    node.ask(step, "DeleteGroups", {"groups_names": [node.name]})


class Beater:
    """It follows what its node tells it. Its name is its member id and its client id."""

    KIND: str

    def __init__(self, node: Side, name: str, group: str, joining: Struct) -> None:
        self.node, self.name, self.group, self.joining = node, name, node.name + group, joining
        self.epoch = JOINING
        self.compares_epochs = True
        self.holds: Struct = {}
        """What it says that it owns."""

    def request(self, **fields: object) -> Struct:
        identity = {"group_id": self.group, "member_id": self.name, "member_epoch": self.epoch}
        if "instance_id" in self.joining:
            identity["instance_id"] = self.joining["instance_id"]
        return identity | fields

    def say(self, step: str | None, **fields: object) -> Struct:
        """One heartbeat, whatever comes of it. Without a step, its answer is not compared."""
        pending = self.node.send(f"{self.KIND}GroupHeartbeat", self.request(**fields), client=self.name)
        answer = self.node.receive(step, pending, view=self.view) if step else self.node.read(pending)
        if answer["error_code"] == 0 and fields.keys().isdisjoint({"group_id", "member_id"}):
            self.epoch = answer["member_epoch"]
            self.follow(answer)
        return answer

    def try_join(self, step: str | None, **fields: object) -> Struct:
        return self.say(step, **{"member_epoch": JOINING, **self.joining, **fields})

    def join(self, step: str | None = "") -> Self:
        answer = self.try_join(f"{self.name} joins" if step == "" else step)
        assert answer["error_code"] == 0, answer
        return self

    def beat(self, step: str | None, **fields: object) -> Struct:
        return self.say(step, **{**self.holds, **fields})

    def leave(self, step: str, epoch: int = LEAVING) -> None:
        self.say(step, member_epoch=epoch)

    def describe(self, step: str, **fields: object) -> None:
        self._await_commit()
        self.node.ask(step, f"{self.KIND}GroupDescribe", {"group_ids": [self.group], **fields}, view=self.view)

    def await_size(self, size: int) -> None:
        def reached() -> bool:
            answer = self.node.prepare(f"{self.KIND}GroupDescribe", {"group_ids": [self.group]})
            return len(answer["groups"][0]["members"]) == size

        self.node.until(f"the group to have {size} members", reached)

    def _await_commit(self) -> None:
        """Kafka describes what is committed, and may refuse a request before that. This one waits its turn."""
        self.node.prepare("OffsetFetch", {"groups": [{"group_id": self.group}]})

    def view(self, answer: Struct) -> Any:
        return counted(answer if self.compares_epochs else timeless(answer))

    def follow(self, answer: Struct) -> None:
        raise NotImplementedError


class Consumer(Beater):
    KIND = "Consumer"

    def __init__(self, node: Side, name: str, *topics: Topic, group: str = "", **joining: object) -> None:
        names = [topic.name for topic in topics]
        usual = {"rebalance_timeout_ms": 60_000, "subscribed_topic_names": names, "topic_partitions": []}
        super().__init__(node, name, group, usual | joining)

    def follow(self, answer: Struct) -> None:
        self.holds = answer["assignment"] or self.holds

    def partitions(self) -> list[int]:
        return sorted(index for topic in self.holds["topic_partitions"] for index in topic["partitions"])


class Streamer(Beater):
    KIND = "Streams"

    def __init__(self, node: Side, name: str, *subtopologies: Struct, group: str = "", **joining: object) -> None:
        usual: Struct = {
            "rebalance_timeout_ms": 60_000,
            "topology": {"epoch": 0, "subtopologies": subtopologies},
            "process_id": f"process of {name}",
            "client_tags": [],
            **{role: [] for role in ROLES},
        }
        super().__init__(node, name, group, usual | joining)
        self.endpoints_epoch = 0

    def request(self, **fields: object) -> Struct:
        return super().request(**{"endpoint_information_epoch": self.endpoints_epoch, **fields})

    def follow(self, answer: Struct) -> None:
        self.endpoints_epoch = answer["endpoint_information_epoch"]
        if answer["active_tasks"] is not None:
            self.holds = {role: answer[role] for role in ROLES}

    def view(self, answer: Struct) -> Any:
        if endpoints := answer.get("partitions_by_user_endpoint"):
            endpoints.sort(key=lambda it: it["user_endpoint"]["host"])
        return super().view(answer)


class Sharer(Beater):
    KIND = "Share"

    def __init__(self, node: Side, name: str, *topics: Topic, group: str = "", **joining: object) -> None:
        super().__init__(node, name, group, {"subscribed_topic_names": [topic.name for topic in topics], **joining})
        self.assigned = 0

    def follow(self, answer: Struct) -> None:
        if answer["assignment"]:
            self.assigned = sum(len(topic["partitions"]) for topic in answer["assignment"]["topic_partitions"])

    def await_assignment(self, size: int) -> Self:
        """Partitions come once their state has been made, in the background."""
        self.node.until(f"{size} partitions", lambda: not self.beat(None)["error_code"] and self.assigned == size)
        return self


def settle(step: str, *members: Beater) -> None:
    """Enough rounds for each to give up what it must, say so, and get what it should."""
    for number in range(3):
        for member in members:
            assert member.beat(f"{step}, round {number}, {member.name}")["error_code"] == 0


def try_strangers(member: Beater) -> None:
    """Every way to be wrong about who one is."""
    cases: dict[str, Struct] = {
        "a missing group": {"group_id": f"{member.group}-missing"},
        "an unknown member": {"member_id": "nobody"},
        "a future epoch": {"member_epoch": member.epoch + 1},
        "an impossible epoch": {"member_epoch": -3},
        "leaving a missing group": {"group_id": f"{member.group}-missing", "member_epoch": LEAVING},
        "an unknown member leaves": {"member_id": "nobody", "member_epoch": LEAVING},
        "leaving for a while without an instance id": {"member_epoch": LEAVING_FOR_A_WHILE},
    }
    for step, fields in cases.items():
        member.say(step, **fields)
    member.describe("undisturbed")
