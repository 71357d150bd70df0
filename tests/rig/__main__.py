"""Keeps a cluster running until interrupted.

PYTHONPATH=tests python3 -m rig kafka kafka klamm [KEY=VALUE]...
"""

import signal
import sys

from . import Cluster, exit_on_sigterm, kafka_home

exit_on_sigterm()
kinds = [word for word in sys.argv[1:] if "=" not in word] or ["klamm"]
overrides = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
with Cluster(kinds, overrides) as cluster:
    print(f"bootstrap {cluster.bootstrap}\nfiles {cluster.root}\ntools {kafka_home()}/bin", flush=True)
    signal.pause()
