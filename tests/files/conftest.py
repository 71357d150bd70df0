"""The node of the tests of retention and compaction."""

from collections.abc import Iterator

import pytest

from conftest import EAGER_TIDYING, QUICK, tracked
from rig import Cluster, single_node


@pytest.fixture(scope="package")
def tidy(pytestconfig: pytest.Config, kind: str) -> Iterator[Cluster]:
    """One node whose retention and cleaner hardly rest."""
    with tracked(pytestconfig, single_node(kind, {**QUICK, **EAGER_TIDYING})) as cluster, cluster:
        yield cluster
