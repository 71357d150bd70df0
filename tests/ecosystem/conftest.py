"""The cluster that these programs run on, and their processes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pytest

from cluster.conftest import WITH_JAVA, Clusters, clusters
from cluster.groups import BRISK
from rig import Cluster

from .programs import Programs

__all__ = ["clusters"]

# What a killed program leaves behind, its membership and its transaction, ends within seconds.
SESSION_MS = 6000
SETTINGS = {
    **BRISK,
    **WITH_JAVA,
    "group.streams.session.timeout.ms": SESSION_MS,
    "group.streams.min.session.timeout.ms": SESSION_MS,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
}


@pytest.fixture
def cluster(clusters: Clusters) -> Cluster:
    return clusters.shared(3, SETTINGS)


@pytest.fixture
def programs(tmp_path: Path) -> Iterator[Programs]:
    with contextlib.closing(Programs(tmp_path)) as made:
        yield made
