"""These tests build on those of security and of clusters."""

from cluster.conftest import drivers
from security.conftest import unstarted

__all__ = ["drivers", "unstarted"]
