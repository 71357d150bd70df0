"""Changes a cluster through the nodes that are awake."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from kafka.protocol.admin import (
    AlterPartitionReassignmentsRequest,
    CreateTopicsRequest,
    ElectLeadersRequest,
    IncrementalAlterConfigsRequest,
)
from kafka.protocol.consumer import FetchRequest
from kafka.protocol.producer import ProduceRequest

from probes.frames import batch, record
from probes.load import Load
from probes.wire import ask
from rig import Cluster, Node, Settings

from .view import active_controller, awake, partition, until, wait_for_voters

UNKNOWN_TOPIC_OR_PARTITION, NOT_LEADER_OR_FOLLOWER, REQUEST_TIMED_OUT, NOT_ENOUGH_REPLICAS = 3, 6, 7, 19
TOPIC_ALREADY_EXISTS, NOT_CONTROLLER, PREFERRED_LEADER_NOT_AVAILABLE, ELECTION_NOT_NEEDED = 36, 41, 80, 84
TOPIC, BROKER_RESOURCE, GROUP_RESOURCE = 2, 4, 32
ALL_BROKERS = ""
# A client learns only from silence that a node is frozen.
IMPATIENT = {"socket.timeout.ms": 4000, "socket.connection.setup.timeout.ms": 2000}


def load(cluster: Cluster, topic: str) -> Load:
    """Up to 1000 records a second with `acks=all`, on three replicas."""
    clients = {**IMPATIENT, "topic.metadata.refresh.interval.ms": 1000}
    return Load(cluster, topic, replicas=3, pause_s=0.01, clients=clients)


def creation(topic: str, *replicas: Sequence[int], settings: Settings | None = None, timeout_ms: int = 20000) -> Any:
    """A request for a topic with one partition for each list of replicas."""
    configs = [(key, str(value)) for key, value in (settings or {}).items()]
    wanted = (topic, -1, -1, list(enumerate(map(list, replicas))), configs)
    return CreateTopicsRequest(version=7, topics=[wanted], timeout_ms=timeout_ms)


def create(cluster: Cluster, topic: str, *replicas: Sequence[int], settings: Settings | None = None) -> str:
    request = creation(topic, *replicas, settings=settings)
    answer = _through_a_broker(cluster, request, lambda answer: answer.topics[0])
    # It exists if a try that timed out has made it.
    assert answer.error_code in (0, TOPIC_ALREADY_EXISTS), answer
    for index, own in enumerate(replicas):
        partition(cluster, topic, index, replicas=list(own))
    return topic


def alter_setting(cluster: Cluster, kind: int, name: object, key: str, value: object) -> Any:
    """Gives the answer. A value of None removes the setting."""
    change = (key, 1, None) if value is None else (key, 0, str(value))
    request = IncrementalAlterConfigsRequest(version=1, resources=[(kind, str(name), [change])])
    own = cluster.node(int(str(name))) if kind == BROKER_RESOURCE and name != ALL_BROKERS else None
    return _through_a_broker(cluster, request, lambda answer: answer.responses[0], own)


def configure(cluster: Cluster, kind: int, name: object, key: str, value: object) -> None:
    answer = alter_setting(cluster, kind, name, key, value)
    assert not answer.error_code, answer


def reassign(cluster: Cluster, topic: str, replicas: Sequence[int]) -> None:
    request = AlterPartitionReassignmentsRequest(version=0, topics=[(topic, [(0, list(replicas))])])
    answer = _through_a_broker(cluster, request, lambda answer: answer)
    assert (answer.error_code, answer.responses[0].partitions[0].error_code) == (0, 0), answer


def hand_partition_to(cluster: Cluster, topic: str, leader: int) -> None:
    """Makes a replica of partition 0 the preferred one, and elects it."""
    replicas = sorted(partition(cluster, topic).replicas, key=lambda replica: replica != leader)
    reassign(cluster, topic, replicas)
    partition(cluster, topic, replicas=replicas, isr=set(replicas))
    request = ElectLeadersRequest(version=2, election_type=0, topic_partitions=[(topic, [0])])

    def elect() -> Any:
        return _through_a_broker(cluster, request, lambda it: it).replica_election_results[0].partition_result[0]

    # A replica that had lost its disk joins the ISR a moment before it has claimed its new directory.
    answer = until("the election", elect, lambda it: it.error_code != PREFERRED_LEADER_NOT_AVAILABLE)
    assert answer.error_code in (0, ELECTION_NOT_NEEDED), answer
    partition(cluster, topic, leader=leader)


def hand_quorum_to(cluster: Cluster, kind: str) -> Node:
    """Restarts the active controller until one of this kind is elected."""
    for _ in range(20):
        wait_for_voters(cluster, cluster.voters)
        if (active := active_controller(cluster)).kind == kind:
            return active
        active.stop()
        active_controller(cluster)
        cluster.start(active)
    raise AssertionError(f"no {kind} node won any of 20 elections")


def produce(broker: Node, topic: str, value: bytes, acks: int = -1, timeout_ms: int = 20000, index: int = 0) -> Any:
    """The partition's answer to one write, once the broker has learnt of the topic."""
    data = [(topic, [(index, batch(record(value)))])]
    request = ProduceRequest(version=11, acks=acks, timeout_ms=timeout_ms, topic_data=data)
    return ask(broker, request, timeout_ms / 1000 + 20).responses[0].partition_responses[0]


def append(leader: Node, topic: str, values: Iterable[bytes], acks: int = -1, index: int = 0) -> None:
    """Writes each value once, through a broker that leads the partition or is about to."""
    not_yet = (UNKNOWN_TOPIC_OR_PARTITION, NOT_LEADER_OR_FOLLOWER)
    for value in values:

        def send(value: bytes = value) -> Any:
            return produce(leader, topic, value, acks, index=index)

        answer = until(f"{leader} to lead {topic}", send, lambda answer: answer.error_code not in not_yet)
        assert not answer.error_code, answer


def fetch(broker: Node, topic: str, rack: str = "") -> Any:
    """What a consumer in this rack gets from the start of partition 0."""
    wanted = FetchRequest.FetchTopic.FetchPartition(partition=0, fetch_offset=0, partition_max_bytes=1 << 20)
    topics = [FetchRequest.FetchTopic(topic=topic, partitions=[wanted])]
    return ask(broker, FetchRequest(version=12, topics=topics, rack_id=rack)).responses[0].partitions[0]


def _through_a_broker(cluster: Cluster, request: Any, part: Callable[[Any], Any], broker: Node | None = None) -> Any:
    """Asks again while the quorum is between two leaders, as admin clients do."""

    def send() -> Any:
        return part(ask(broker or awake(cluster.brokers)[0], request, 30))

    return until(request.name, send, lambda answer: answer.error_code not in (NOT_CONTROLLER, REQUEST_TIMED_OUT))
