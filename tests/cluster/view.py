"""What the nodes that are awake say of their cluster."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from kafka.protocol.admin import DescribeClusterRequest, DescribeQuorumRequest, DescribeTopicPartitionsRequest
from kafka.protocol.metadata import ApiVersionsRequest, FindCoordinatorRequest

from probes.segments import segments
from probes.wire import ask
from rig import Cluster, Node, wait_for

T = TypeVar("T")
METADATA_TOPIC = "__cluster_metadata"
NO_LEADER = -1
GROUP, TRANSACTION = 0, 1
PATIENCE_S = 90


@dataclass(frozen=True)
class Partition:
    leader: int
    epoch: int
    replicas: list[int]
    isr: set[int]
    eligible: set[int]
    last_known: set[int]
    offline: set[int]


def awake(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.running() and not node.frozen]


def until(what: str, look: Callable[[], T], holds: Callable[[T], object] = bool) -> T:
    """Looks until what it sees holds, past nodes that do not answer yet. A time-out shows the last sight."""
    seen: list[Any] = [None]

    def probe() -> bool:
        try:
            seen[0] = look()
        except OSError as error:
            seen[0] = error
            return False
        return bool(holds(seen[0]))

    try:
        wait_for(what, probe, PATIENCE_S, every=0.05)
    except TimeoutError as error:
        error.add_note(f"last seen: {seen[0]}")
        raise
    sight: T = seen[0]
    return sight


def partitions(broker: Node, *topics: str) -> dict[tuple[str, int], Partition]:
    """Of these topics, or of all."""
    request = DescribeTopicPartitionsRequest(version=0, topics=[(topic,) for topic in topics])
    return {
        (topic.name, one.partition_index): Partition(
            one.leader_id,
            one.leader_epoch,
            one.replica_nodes,
            set(one.isr_nodes),
            set(one.eligible_leader_replicas or ()),
            set(one.last_known_elr or ()),
            set(one.offline_replicas),
        )
        for topic in ask(broker, request).topics
        for one in topic.partitions
    }


def partition(cluster: Cluster, topic: str, index: int = 0, **expected: object) -> Partition:
    """Waits until every broker that is awake says the same of it, with these fields."""

    def holds(views: list[Partition | None]) -> bool:
        is_agreed = views[0] is not None and all(view == views[0] for view in views)
        return is_agreed and all(getattr(views[0], field) == value for field, value in expected.items())

    def look() -> list[Partition | None]:
        return [partitions(broker, topic).get((topic, index)) for broker in awake(cluster.brokers)]

    agreed = until(f"{topic}-{index} to have {expected}", look, holds)[0]
    assert agreed
    return agreed


def wait_until_whole(cluster: Cluster) -> None:
    """Waits until every broker that is awake sees all of them unfenced, and every replica in sync."""
    brokers = awake(cluster.brokers)

    def faults() -> list[object]:
        found: list[object] = []
        for broker in brokers:
            found += {node.id for node in brokers} - unfenced(broker)
            states = partitions(broker).items()
            found += [(key, one) for key, one in states if one.isr != set(one.replicas) or one.leader == NO_LEADER]
        return found

    until("every replica to be in sync", faults, lambda found: not found)


def unfenced(broker: Node) -> set[int]:
    return {one.broker_id for one in ask(broker, DescribeClusterRequest(version=0)).brokers}


def features(broker: Node) -> dict[str, int]:
    request = ApiVersionsRequest(version=3, client_software_name="by-hand", client_software_version="1")
    return {one.name: one.max_version_level for one in ask(broker, request).finalized_features}


def coordinator(cluster: Cluster, key: str, key_type: int = GROUP) -> Node:
    request = FindCoordinatorRequest(version=3, key=key, key_type=key_type)
    broker = awake(cluster.brokers)[0]
    found = until(f"a coordinator of {key}", lambda: ask(broker, request), lambda one: not one.error_code)
    return cluster.node(found.node_id)


def led_quorum(controller: Node) -> Any:
    """The quorum as this controller describes it, or None unless it is the leader."""
    request = DescribeQuorumRequest(version=2, topics=[(METADATA_TOPIC, [(0,)])])
    try:
        answer = ask(controller.controller_port, request)
    except OSError:
        return None
    return next((one for topic in answer.topics for one in topic.partitions if not one.error_code), None)


def quorum(cluster: Cluster, holds: Callable[[Any], object] = bool) -> Any:
    """Waits until a leader has committed in its epoch, and its description holds."""

    def look() -> Any:
        claims = filter(None, map(led_quorum, awake(cluster.controllers)))
        return max(claims, key=lambda claim: claim.leader_epoch, default=None)

    return until("the quorum", look, lambda claim: claim and claim.high_watermark > 0 and holds(claim))


def active_controller(cluster: Cluster) -> Node:
    return cluster.node(quorum(cluster).leader_id)


def wait_for_voters(cluster: Cluster, nodes: Iterable[Node]) -> Any:
    """Waits until exactly these vote, and each has all that is committed."""
    ids = sorted(node.id for node in nodes)

    def holds(claim: Any) -> bool:
        are_level = all(voter.log_end_offset >= claim.high_watermark for voter in claim.current_voters)
        return are_level and sorted(voter.replica_id for voter in claim.current_voters) == ids

    return quorum(cluster, holds)


def log_bytes(node: Node, topic: str, index: int = 0) -> bytes:
    """The segments end to end: a follower appends several batches at once, so it may roll at another one."""
    return b"".join(segment.read_bytes() for segment in segments(node, topic, index))


def wait_until_replicas_agree(cluster: Cluster, topic: str) -> None:
    """Waits until all replicas of each partition hold the same bytes, and checks that they hold some."""
    wait_until_whole(cluster)
    states = partitions(awake(cluster.brokers)[0], topic)

    def logs() -> list[set[tuple[int, int]]]:
        copies = [[log_bytes(cluster.node(n), *key) for n in state.replicas] for key, state in states.items()]
        return [{(len(copy), hash(copy)) for copy in own} for own in copies]

    agreed = until(f"the replicas of {topic} to agree", logs, lambda found: all(len(own) == 1 for own in found))
    assert any(size for ((size, _),) in agreed)
