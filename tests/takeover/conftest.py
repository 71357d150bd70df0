from cluster.conftest import clusters
from ecosystem.conftest import programs

__all__ = ["clusters", "programs"]
