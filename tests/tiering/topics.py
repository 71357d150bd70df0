"""Tiered topics, and where their records lie."""

from collections.abc import Sequence
from typing import Any

from kafka.protocol.consumer import FetchRequest, ListOffsetsRequest

from cluster.actions import create
from cluster.view import partition, until
from conftest import EAGER_TIDYING
from probes.records import numbered, write
from probes.wire import ask
from rig import Cluster, Node, Settings

LATEST, EARLIEST, MAX_TIMESTAMP, EARLIEST_LOCAL, LATEST_TIERED, EARLIEST_PENDING_UPLOAD = range(-1, -7, -1)
BRISK = {
    **EAGER_TIDYING,
    "remote.log.manager.task.interval.ms": 100,
    "remote.log.manager.task.retry.backoff.max.ms": 500,
    "rlmm.config.remote.log.metadata.topic.num.partitions": 3,
    "rlmm.config.remote.log.metadata.topic.min.isr": 1,
}
# Only the last segment stays on the broker.
TIERED = {"remote.storage.enable": "true", "segment.bytes": 1 << 20, "local.retention.bytes": 1}
SMALL_BATCHES = {"batch.size": 100_000}
VALUES = numbered(450, size=10_000)


def tiered(cluster: Cluster, topic: str, *replicas: Sequence[int], settings: Settings | None = None) -> str:
    own = {**TIERED, "min.insync.replicas": 1, **(settings or {})}
    return create(cluster, topic, *(replicas or [[1]]), settings=own)


def filled(cluster: Cluster, topic: str, replicas: Sequence[int] = (1,)) -> str:
    """It has `VALUES`, and at least the first 300 are only in the store."""
    write(cluster, tiered(cluster, topic, replicas), VALUES, settings=SMALL_BATCHES)
    await_remote(cluster, topic, 300)
    return topic


def await_remote(cluster: Cluster, topic: str, offset: int, index: int = 0) -> None:
    until("segments to leave the leader", lambda: offset_of(cluster, topic, EARLIEST_LOCAL, index) >= offset)


def listed(cluster: Cluster, topic: str, timestamp: int, index: int = 0) -> Any:
    request = ListOffsetsRequest(version=11, replica_id=-1, topics=[(topic, [(index, -1, timestamp)])], timeout_ms=9000)

    def look() -> Any:
        return ask(cluster.node(partition(cluster, topic, index).leader), request).topics[0].partitions[0]

    return until("an offset", look, lambda answer: not answer.error_code)


def offset_of(cluster: Cluster, topic: str, timestamp: int, index: int = 0) -> int:
    return int(listed(cluster, topic, timestamp, index).offset)


def fetch_at(broker: Node, topic: str, *offsets: int, max_bytes: int = 1 << 20) -> list[Any]:
    """One offset for each partition, from the first on."""
    one = FetchRequest.FetchTopic.FetchPartition
    wanted = [one(partition=index, fetch_offset=at, partition_max_bytes=max_bytes) for index, at in enumerate(offsets)]
    topics = [FetchRequest.FetchTopic(topic=topic, partitions=wanted)]
    return list(ask(broker, FetchRequest(version=12, topics=topics, min_bytes=1), 40).responses[0].partitions)
