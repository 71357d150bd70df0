"""The stores of these tests."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from cluster.conftest import clusters
from rig import Cluster

from .stores import Folder, SeaweedFs, Store
from .topics import BRISK

__all__ = ["clusters"]


@contextlib.contextmanager
def running(kind: type[Store], folder: Path) -> Iterator[Store]:
    with contextlib.closing(kind(folder)) as store:
        store.start()
        yield store


@pytest.fixture(scope="package")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Store]:
    with running(SeaweedFs, tmp_path_factory.mktemp("s3")) as store:
        yield store


@pytest.fixture
def folder(tmp_path: Path) -> Iterator[Store]:
    with running(Folder, tmp_path / "store") as store:
        yield store


@pytest.fixture
def lone(new_cluster: Callable[..., Cluster], folder: Store) -> Cluster:
    """One node that tiers to `folder`."""
    return new_cluster(BRISK | folder.settings())
