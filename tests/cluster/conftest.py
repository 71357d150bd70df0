"""The clusters of these tests. One runs at a time, and tests that ask for the same one in a row share it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from clients.launching import Drivers
from conftest import QUICK, tracked
from rig import Cluster, Settings

from .view import wait_until_whole

# Failures are noticed within seconds, and leaders move only when a test moves them.
SETTINGS = {
    **QUICK,
    "broker.session.timeout.ms": 3000,
    "broker.heartbeat.interval.ms": 300,
    "replica.lag.time.max.ms": 6000,
    "replica.fetch.backoff.ms": 100,
    "replica.high.watermark.checkpoint.interval.ms": 500,
    "auto.leader.rebalance.enable": "false",
    "auto.create.topics.enable": "false",
    "min.insync.replicas": 2,
}
# JVMs that warm up beside each other stall for longer than a short session.
WITH_JAVA = {"broker.session.timeout.ms": 6000, "replica.lag.time.max.ms": 10000}
SMALL_JVM = {"KAFKA_HEAP_OPTS": "-Xmx400M -XX:TieredStopAtLevel=1"}
RACK_AWARE = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}


class Clusters:
    """`nodes` is a count of the broker under test, or each node's kind. `shape` is passed on to `Cluster`."""

    def __init__(self, session: pytest.Session, kind: str) -> None:
        self.session, self.kind = session, kind
        self.stack = contextlib.ExitStack()
        self.kept: tuple[object, Cluster] | None = None

    def planned(self, nodes: int | Sequence[str], settings: Settings | None = None, **shape: Any) -> Cluster:
        """Neither formatted nor started."""
        self.close()
        kinds = [self.kind] * nodes if isinstance(nodes, int) else nodes
        settings = {**SETTINGS, **(WITH_JAVA if "kafka" in kinds else {}), **(settings or {})}
        cluster = Cluster(kinds, settings, **shape)
        for node in cluster.nodes:
            node.java_variables = SMALL_JVM
        return self.stack.enter_context(tracked(self.session.config, cluster))

    def new(self, nodes: int | Sequence[str], settings: Settings | None = None, **shape: Any) -> Cluster:
        cluster = self.planned(nodes, settings, **shape)
        cluster.format()
        cluster.start()
        wait_until_whole(cluster)
        return cluster

    def shared(self, nodes: int | Sequence[str], settings: Settings | None = None, **shape: Any) -> Cluster:
        """The last test's, with its nodes running again, unless that was another or the test failed."""
        key = (nodes, settings, shape, self.session.testsfailed)
        if not self.kept or self.kept[0] != key:
            cluster = self.new(nodes, settings, **shape)
            self.kept = key, cluster
        cluster = self.kept[1]
        for node in cluster.nodes:
            node.thaw()
        if stopped := [node for node in cluster.nodes if not node.running()]:
            cluster.start(*stopped)
        wait_until_whole(cluster)
        return cluster

    def close(self) -> None:
        self.kept = None
        self.stack.close()


@pytest.fixture(scope="package")
def clusters(request: pytest.FixtureRequest, kind: str) -> Iterator[Clusters]:
    with contextlib.closing(Clusters(request.session, kind)) as made:
        yield made


@pytest.fixture
def trio(clusters: Clusters) -> Cluster:
    """Three brokers that are also the voters, in the racks a, b and c, with two log directories each."""
    return clusters.shared(3, RACK_AWARE, racks="abc", directories=2)


@pytest.fixture
def one_voter(clusters: Clusters) -> Cluster:
    """Three brokers of which node 1 alone is a controller, so that 2 and 3 can both be lost."""
    return clusters.shared(3, {"unclean.leader.election.interval.ms": 1000}, voters=1)


@pytest.fixture
def drivers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Drivers]:
    with contextlib.closing(Drivers(tmp_path_factory)) as made:
        yield made
