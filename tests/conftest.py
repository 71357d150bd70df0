"""The nodes that tests run against.

`--broker=kafka` puts Apache Kafka in Klamm's place, which proves that a test expects what Kafka does.
"""

import contextlib
import re
import uuid
from collections.abc import Callable, Generator, Iterator

import pytest

from rig import Cluster, Settings, single_node

# Kafka's default of 50 costs a second at each first use, and shows nothing that 3 do not.
QUICK = {"offsets.topic.num.partitions": 3, "transaction.state.log.num.partitions": 3}
EAGER_TIDYING = {"log.initial.task.delay.ms": 0, "log.retention.check.interval.ms": 100, "log.cleaner.backoff.ms": 100}
RUNNING = pytest.StashKey[list[Cluster]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--broker", choices=["klamm", "kafka"], default="klamm", help="the broker under test")


def pytest_configure(config: pytest.Config) -> None:
    config.stash[RUNNING] = []


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("--broker") == "kafka":
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("klamm_only")])
        items[:] = [item for item in items if not item.get_closest_marker("klamm_only")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Adds the end of each node's log to a failure."""
    report = yield
    if report.failed:
        for cluster in item.config.stash[RUNNING]:
            for node in cluster.nodes:
                report.sections.append((f"log of {node.kind} at {node.address}", node.output()[-3000:]))
    return report


@contextlib.contextmanager
def tracked(config: pytest.Config, cluster: Cluster) -> Iterator[Cluster]:
    config.stash[RUNNING].append(cluster)
    try:
        yield cluster
    finally:
        config.stash[RUNNING].remove(cluster)
        cluster.close()


@pytest.fixture(scope="session")
def kind(pytestconfig: pytest.Config) -> str:
    """The kind of the broker under test."""
    return str(pytestconfig.getoption("--broker"))


@pytest.fixture(scope="session")
def klamm(pytestconfig: pytest.Config, kind: str) -> Iterator[Cluster]:
    """The broker under test: one node that all tests share, so a test undoes what it changes node-wide."""
    with tracked(pytestconfig, single_node(kind, QUICK)) as cluster, cluster:
        yield cluster


@pytest.fixture(scope="session")
def kafka(pytestconfig: pytest.Config) -> Iterator[Cluster]:
    """One Apache Kafka node to compare with, with the same settings as `klamm`."""
    with tracked(pytestconfig, single_node("kafka", QUICK)) as cluster, cluster:
        yield cluster


@pytest.fixture
def new_cluster(pytestconfig: pytest.Config, kind: str) -> Iterator[Callable[..., Cluster]]:
    """Makes one-node clusters for this test alone. With `start=False` one is neither formatted nor started."""
    with contextlib.ExitStack() as stack:

        def make(settings: Settings | None = None, *, kind: str = kind, start: bool = True) -> Cluster:
            cluster = stack.enter_context(tracked(pytestconfig, single_node(kind, {**QUICK, **(settings or {})})))
            if start:
                cluster.format()
                cluster.start()
            return cluster

        yield make


@pytest.fixture
def name(request: pytest.FixtureRequest) -> str:
    """A topic or group name that no other test uses."""
    return f"{re.sub('[^a-z0-9]+', '-', request.node.name)[5:45]}-{uuid.uuid4().hex[:8]}"
