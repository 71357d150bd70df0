"""Brokers that exist only as requests to the controller, so that one node can show how it runs a cluster."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import Iterator, Mapping

from ..harness import Side, Struct

LISTENER = {"name": "PLAINTEXT", "host": "127.0.0.1", "port": 1, "security_protocol": 0}
LOST = uuid.UUID(int=2)
PREFERRED, UNCLEAN = 0, 1
NOT_CONTROLLER, BROKER_ID_NOT_REGISTERED = 41, 102
CAUGHT_UP = 2**40


def features(highest_metadata_version: int = 33) -> list[Struct]:
    ranges = {
        "metadata.version": (7, highest_metadata_version),
        "kraft.version": (0, 1),
        "transaction.version": (0, 2),
        "eligible.leader.replicas.version": (0, 1),
        "group.version": (0, 1),
        "streams.version": (0, 1),
        "share.version": (0, 2),
    }
    return [
        {"name": n, "min_supported_version": low, "max_supported_version": high} for n, (low, high) in ranges.items()
    ]


def registration(node: Side, **fields: object) -> Struct:
    broker = 1000 + int(node.name.removeprefix("run"))
    return {
        "broker_id": broker,
        "cluster_id": node.cluster.id,
        "incarnation_id": uuid.UUID(int=broker),
        "listeners": [LISTENER],
        "features": features(),
        "log_dirs": [uuid.UUID(int=broker)],
        **fields,
    }


def directory(broker: int, nth: int = 0) -> uuid.UUID:
    return uuid.UUID(int=100_000 + 10 * broker + nth)


class Troupe:
    """Brokers 11 to 14, with two directories each, and a topic whose one partition is on the first three."""

    BROKERS = (11, 12, 13, 14)

    def __init__(self, node: Side) -> None:
        self.node = node
        self.epochs: dict[int, int] = {}
        self.topic_id = uuid.UUID(int=0)
        self.partition: Struct = {}
        """As it was last looked at."""
        self.partition_epoch = 0
        self._emptied: set[int] = set()
        self._runs = itertools.count(1000 * int(node.name.removeprefix("run")))

    def tell(self, api: str, request: Struct) -> Struct:
        """Asks the controller, and records nothing."""
        return self.node.read(self.node.send(api, request, listener="controller"))

    def register(self, broker: int, **fields: object) -> bool:
        """As a new process."""
        own = {"incarnation_id": uuid.UUID(int=next(self._runs)), "log_dirs": [directory(broker, n) for n in (0, 1)]}
        answer = self.tell("BrokerRegistration", registration(self.node, broker_id=broker, **own, **fields))
        if not answer["error_code"]:
            self.epochs[broker] = answer["broker_epoch"]
        return not answer["error_code"]

    def sender(self, broker: int) -> Struct:
        return {"broker_id": broker, "broker_epoch": self.epochs[broker]}

    def beat(self, broker: int, **fields: object) -> Struct:
        return self.tell("BrokerHeartbeat", {**self.sender(broker), "current_metadata_offset": CAUGHT_UP, **fields})

    def fence(self, *brokers: int) -> None:
        for broker in brokers:
            self.beat(broker, want_fence=True)

    def look(self, step: str) -> None:
        """Records all that can be seen of the partition."""
        self.node.settle()
        answer = self.node.prepare("DescribeTopicPartitions", {"topics": [{"name": self.node.name}]})
        self.partition = answer["topics"][0]["partitions"][0]
        # Kafka goes on listing a broker that has been reassigned away, even if it comes back with an empty log.
        eligible = set(self.partition["eligible_leader_replicas"])
        self._emptied = eligible & (self._emptied | eligible - set(self.partition["replica_nodes"]))
        self.partition["eligible_leader_replicas"] = sorted(eligible - self._emptied)
        self.partition_epoch = next(filter(self._is_last_epoch, range(self.partition_epoch, 1000)))
        self.node.note(f"after {step}", {**self.partition, "partition_epoch": self.partition_epoch})

    def _is_last_epoch(self, epoch: int) -> bool:
        """No answer shows the partition's epoch, but a proposal from beyond it has an error of its own."""
        request = self.proposal([], next(iter(self.epochs)), partition_epoch=epoch + 1)
        return bool(self.tell("AlterPartition", request)["topics"][0]["partitions"][0]["error_code"] == NOT_CONTROLLER)

    def proposal(self, isr: list[int], sender: int | None = None, **fields: object) -> Struct:
        partition = {
            "partition_index": 0,
            "leader_epoch": self.partition["leader_epoch"],
            "partition_epoch": self.partition_epoch,
            "new_isr": isr,
            "new_isr_with_epochs": [{"broker_id": id, "broker_epoch": self.epochs.get(id, -1)} for id in isr],
            **fields,
        }
        topics = [{"topic_id": self.topic_id, "partitions": [partition]}]
        return {**self.sender(sender or self.partition["leader_id"]), "topics": topics}

    def act(self, step: str, api: str, request: Struct) -> None:
        """Asks on the script's listener if that serves the API, and looks at what came of it."""
        listener = self.node.listener if api in self.node.versions[self.node.listener] else "controller"
        self.node.ask(step, api, request, listener=listener)
        self.look(step)

    def propose(self, step: str, isr: list[int], **fields: object) -> None:
        self.act(step, "AlterPartition", self.proposal(isr, None, **fields))

    def elect(self, step: str, kind: int) -> None:
        partitions = [{"topic": self.node.name, "partitions": [0]}]
        self.act(step, "ElectLeaders", {"election_type": kind, "topic_partitions": partitions})

    def reassign(self, step: str, replicas: list[int] | None, **fields: object) -> None:
        topics = [{"name": self.node.name, "partitions": [{"partition_index": 0, "replicas": replicas}]}]
        self.act(step, "AlterPartitionReassignments", {"topics": topics, **fields})

    def assign(self, step: str, broker: int, where: uuid.UUID, index: int = 0) -> None:
        topics = [{"topic_id": self.topic_id, "partitions": [{"partition_index": index}]}]
        self.act(
            step, "AssignReplicasToDirs", {**self.sender(broker), "directories": [{"id": where, "topics": topics}]}
        )


@contextlib.contextmanager
def troupe(node: Side, settings: Mapping[str, object] | None = None) -> Iterator[Troupe]:
    """At the end the brokers are gone, so that no other script's topic is placed on them."""
    brokers = Troupe(node)
    try:
        for broker in Troupe.BROKERS:
            assert brokers.register(broker)
            assert not brokers.beat(broker)["is_fenced"]
        topic = {
            "name": node.name,
            "num_partitions": -1,
            "replication_factor": -1,
            "assignments": [{"partition_index": 0, "broker_ids": list(Troupe.BROKERS[:3])}],
            "configs": [{"name": key, "value": str(value)} for key, value in (settings or {}).items()],
        }
        brokers.topic_id = node.prepare("CreateTopics", {"topics": [topic]})["topics"][0]["topic_id"]
        brokers.look("creating")
        yield brokers
    finally:
        brokers.tell("DeleteTopics", {"topics": [{"name": node.name}], "timeout_ms": 60_000})
        for broker in brokers.epochs:
            answer = brokers.tell("UnregisterBroker", {"broker_id": broker})
            assert answer["error_code"] in (0, BROKER_ID_NOT_REGISTERED), answer
        node.settle()
