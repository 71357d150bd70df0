"""Keeps a directory that `$KLAMM` has written, under its version. A release's archive is never made again."""

import contextlib
import sys
import tarfile
from pathlib import Path

from rig import klamm_binary, run

from .state import FORMAT_FLAGS, KEPT, fill, unstarted

archive = Path(__file__).with_name(f"{run(klamm_binary(), '--version').split()[-1]}.tar.xz")
if archive.exists():
    sys.exit(f"{archive} exists. Users may hold what that version wrote, so it must stay as it is.")
cluster, secure_address = unstarted()
with contextlib.closing(cluster):
    (node,) = cluster.nodes
    node.format(cluster.id, *FORMAT_FLAGS)
    fill(cluster, secure_address)
    with tarfile.open(archive, "w:xz") as tar:
        for name in KEPT:
            tar.add(node.dir / name, name)
