"""What coordinators say of consumer, streams and share groups, and records for their members to read."""

import collections
import contextlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from clients.driver import Driver
from differential.harness import Struct, codec
from differential.harness.connection import Connection, parse_response
from probes.records import new_producer, read_pairs
from rig import Cluster, Node

from .actions import GROUP_RESOURCE, configure, create
from .view import coordinator, partitions, until

CONSUMER, STREAMS, SHARE = "Consumer", "Streams", "Share"
OFFSETS_TOPIC, SHARE_STATE_TOPIC = "__consumer_offsets", "__share_group_state"
HEARTBEAT_MS = 300
BRISK = {
    "default.replication.factor": 3,
    **{
        f"group.{kind}.{key}": value
        for kind in ("consumer", "streams", "share")
        for key, value in {
            "heartbeat.interval.ms": HEARTBEAT_MS,
            "min.heartbeat.interval.ms": HEARTBEAT_MS,
            "assignment.interval.ms": 0,
        }.items()
    },
    "group.streams.initial.rebalance.delay.ms": 0,
    "group.streams.num.standby.replicas": 1,
    "group.share.min.record.lock.duration.ms": 1000,
    "group.share.record.lock.duration.ms": 5000,
    "share.coordinator.state.topic.num.partitions": 1,
}


class Feed(threading.Thread):
    """While it is entered, writes 100 values a second to a topic's partitions in turn. They differ unless `words`."""

    def __init__(self, cluster: Cluster, topic: str, words: int | None = None) -> None:
        super().__init__(daemon=True)
        self.topic, self.words = topic, words
        self.ends = [0] * len(partitions(cluster.brokers[0], topic))
        self.values: list[str] = []
        self.errors: list[object] = []
        self.producer = new_producer(cluster, {"topic.metadata.refresh.interval.ms": 1000})
        self.ending = threading.Event()

    def run(self) -> None:
        for number in itertools.count():
            if self.ending.wait(0.01):
                return
            value, index = f"value-{number % self.words if self.words else number}", number % len(self.ends)
            self.producer.produce(self.topic, value, partition=index, on_delivery=self._report)
            self.producer.poll(0)
            self.values.append(value)
            self.ends[index] += 1

    def _report(self, error: object, _: object) -> None:
        self.errors += [error] if error else []

    def next_round(self) -> set[str]:
        """Values that are yet to be written, one for each partition."""
        return {f"value-{len(self.values) + 1 + index}" for index in range(len(self.ends))}

    def __enter__(self) -> "Feed":
        self.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.ending.set()
        self.join()
        if not failure:
            assert (self.producer.flush(60), self.errors) == (0, [])


def create_spread(cluster: Cluster, topic: str, count: int) -> str:
    """Every broker has each partition, and they lead them in turn."""
    ids = [node.id for node in cluster.brokers]
    return create(cluster, topic, *([*ids[n % len(ids) :], *ids[: n % len(ids)]] for n in range(count)))


def configure_share_group(cluster: Cluster, group: str, settings: dict[str, object] | None = None) -> None:
    """It will begin at the start of each partition."""
    for key, value in {"share.auto.offset.reset": "earliest", **(settings or {})}.items():
        configure(cluster, GROUP_RESOURCE, group, key, value)


@contextlib.contextmanager
def connected(node: Node) -> Iterator[Callable[..., Struct]]:
    """Gives a function that sends a request by hand."""
    connection = Connection(node.port, "by-hand")

    def ask(api: str, version: int = 1, **fields: object) -> Struct:
        connection.write_frame(connection.header(api, version) + codec.encode(f"{api}Request", version, fields))
        if not (frame := connection.read_frame()):
            raise ConnectionError("the node closed the connection")
        return parse_response(api, version, frame)[1]

    with contextlib.closing(connection.socket):
        yield ask


def ask_node(node: Node, api: str, version: int = 1, **fields: object) -> Struct:
    """The group's part of the answer to a request."""
    with connected(node) as ask:
        answer: Struct = ask(api, version, **fields)["groups"][0]
    return answer


def describe(cluster: Cluster, kind: str, group: str) -> Struct:
    return ask_node(coordinator(cluster, group), f"{kind}GroupDescribe", group_ids=[group])


def assigned(member: Struct, role: str = "topic_partitions") -> list[tuple[str, int]]:
    """Its partitions, or its `active_tasks` or `standby_tasks`."""
    sets = member["assignment"][role]
    return sorted((one.get("topic_name") or one["subtopology_id"], n) for one in sets for n in one["partitions"])


def settled(cluster: Cluster, kind: str, group: str, members: int) -> Struct:
    """Waits until it has so many members, each with work and in the group's epoch, and describes it."""

    def holds(found: Struct) -> bool:
        role = "active_tasks" if kind == STREAMS else "topic_partitions"
        are_level = all(one["member_epoch"] == found["group_epoch"] and assigned(one, role) for one in found["members"])
        return found["group_state"] == "Stable" and len(found["members"]) == members and are_level

    return until(f"{group} to settle with {members} members", lambda: describe(cluster, kind, group), holds)


def essence(described: Any) -> Any:
    """A description in a fixed order, without what only a coordinator's memory holds."""
    if isinstance(described, list):
        return sorted(map(essence, described), key=repr)
    if isinstance(described, dict):
        passing = ("task_offsets", "task_end_offsets", "topology_description_status")
        return {key: essence(value) for key, value in described.items() if key not in passing}
    return described


def share_offsets(cluster: Cluster, group: str) -> dict[int, tuple[int, int]]:
    """The start and the lag of each partition of a share group's one topic."""
    answer = ask_node(coordinator(cluster, group), "DescribeShareGroupOffsets", groups=[{"group_id": group}])
    found = (one for topic in answer["topics"] for one in topic["partitions"] if not one["error_code"])
    return {one["partition_index"]: (one["start_offset"], one["lag"]) for one in found}


def wait_until_finished(cluster: Cluster, group: str, ends: Sequence[int]) -> None:
    # A leader of Apache Kafka's stores a new start only with its next write, so only its lag is exact.
    is_exact = all(node.kind == "klamm" for node in cluster.nodes)

    def holds(found: dict[int, tuple[int, int]]) -> bool:
        if is_exact:
            return found == {index: (end, 0) for index, end in enumerate(ends)}
        return [lag for _, lag in found.values()] == [0] * len(ends)

    until(f"{group} to reach {ends}", lambda: share_offsets(cluster, group), holds)


def committed(cluster: Cluster, group: str, topic: str) -> dict[int, int]:
    """Asked by hand: confluent-kafka garbles the metadata of other libraries' commits, and this call can crash it."""

    def ask() -> Struct:
        return ask_node(coordinator(cluster, group), "OffsetFetch", 8, groups=[{"group_id": group}])

    answer = until(f"the offsets of {group}", ask, lambda answer: not answer["error_code"])
    found = (one for own in answer["topics"] if own["name"] == topic for one in own["partitions"])
    return {one["partition_index"]: one["committed_offset"] for one in found}


def wait_for_commits(cluster: Cluster, group: str, feed: Feed) -> None:
    ends = dict(enumerate(feed.ends))
    until(f"{group} to commit {ends}", lambda: committed(cluster, group, feed.topic), lambda found: found == ends)


def received(members: Iterable[Driver]) -> list[str]:
    return [value for member in members for value in member("received")]


def accepted(members: Iterable[Driver]) -> list[str]:
    """The values whose acceptance a broker has confirmed."""
    return [value for member in members for value, confirmed in member("deliveries") if confirmed]


def delivered(members: Iterable[Driver]) -> list[str]:
    return [value for member in members for value, _ in member("deliveries")]


def repeated(values: Iterable[str]) -> list[str]:
    return [value for value, count in collections.Counter(values).items() if count > 1]


def wait_for_values(values: Iterable[str], seen: Callable[[], Iterable[str]]) -> None:
    wanted = set(values)
    until("no value to be missing", lambda: wanted - set(seen()), lambda missing: not missing)


def counts_in_stores(instances: Iterable[Driver]) -> dict[str, int]:
    return {word: count for one in instances for word, count in one("streaming")["counts"].items()}


def check_counts(cluster: Cluster, feed: Feed, instances: Sequence[Driver]) -> None:
    """The stores have each value's count, and the output has each step towards it once."""
    totals = collections.Counter(feed.values)
    until("the counts to be complete", lambda: counts_in_stores(instances), lambda found: found == totals)
    out = until(
        "the last commit", lambda: read_pairs(cluster, f"{feed.topic}.out"), lambda out: len(out) >= totals.total()
    )
    steps = [(word.encode(), b"%d" % step) for word in sorted(totals) for step in range(1, totals[word] + 1)]
    assert sorted(out, key=lambda pair: pair[0]) == steps
