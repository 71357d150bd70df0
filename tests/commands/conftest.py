"""These tests build on those of clusters and of security."""

from cluster.conftest import clusters, drivers
from security.conftest import unstarted

__all__ = ["clusters", "drivers", "unstarted"]
