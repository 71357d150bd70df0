"""The services that secured nodes depend on."""

import contextlib
from collections.abc import Callable, Iterator

import pytest

from conftest import QUICK, tracked
from rig import Cluster

from .certificates import Authority
from .kerberos import Realm
from .provider import Provider


@pytest.fixture(scope="session")
def authority(tmp_path_factory: pytest.TempPathFactory) -> Authority:
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def realm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Realm]:
    with contextlib.closing(Realm(tmp_path_factory.mktemp("realm"), "alice", "Bob/admin", "eve/outside")) as made:
        yield made


@pytest.fixture(scope="module")
def provider() -> Iterator[Provider]:
    with Provider() as made:
        yield made
        made.shutdown()


@pytest.fixture(scope="module")
def unstarted(pytestconfig: pytest.Config) -> Iterator[Callable[..., Cluster]]:
    """Makes clusters of these kinds of node, by default of one Klamm. They are closed with the module."""
    with contextlib.ExitStack() as stack:
        yield lambda *kinds, **how: stack.enter_context(
            tracked(pytestconfig, Cluster(kinds or ["klamm"], QUICK, **how))
        )
