"""Drivers for the node that all tests share."""

import contextlib
from collections.abc import Callable, Iterator

import pytest

from rig import Cluster

from .driver import Driver
from .launching import Drivers


@pytest.fixture
def new_driver(tmp_path_factory: pytest.TempPathFactory, klamm: Cluster) -> Iterator[Callable[[str], Driver]]:
    with contextlib.closing(Drivers(tmp_path_factory)) as drivers:
        yield lambda client: drivers.start(client, klamm)
