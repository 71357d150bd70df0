"""The faults. Each lasts a few seconds, and all kinds take turns in an order that the seed decides."""

import contextlib
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from cluster.view import wait_until_whole
from probes.segments import batches_in
from probes.telemetry import Telemetry
from rig import Cluster, Node

from .network import CLIENTS, Network
from .workload import TOPIC

KINDS = ("kill", "pause", "partition", "corrupt", "actors")
HEADER_BYTES, LEADER_EPOCH = 61, range(12, 16)


class Faults:
    def __init__(self, cluster: Cluster, network: Network, seed: int) -> None:
        self.cluster, self.network, self.chance = cluster, network, random.Random(seed)
        self.made: Counter[str] = Counter()
        self.restarted: Counter[str] = Counter()
        # By partition's folder, the replica that has rotted and may not have healed yet.
        self.rotten: dict[str, tuple[Path, bytes]] = {}

    def make(self, kinds: Sequence[str], seconds: float) -> None:
        """At least one of each kind."""
        deadline = time.monotonic() + seconds
        while kinds and (time.monotonic() < deadline or not self.made):
            for kind in self.chance.sample(list(kinds), len(kinds)):
                self.made[kind] += 1
                fault: Callable[[Node], Iterator[str]] = getattr(self, f"_{kind}")
                for deed in fault(self.chance.choice(self.cluster.nodes)):
                    print(time.strftime("%T", time.gmtime()), deed, flush=True)
                    time.sleep(self.chance.uniform(0.5, 5))
                time.sleep(self.chance.uniform(0, 3))
                if ended := [node for node in self.cluster.nodes if not node.running()]:
                    raise RuntimeError(f"{ended[0]} ended by itself: {ended[0].output()[-1500:]}")
        time.sleep(max(0, deadline - time.monotonic()))

    def _kill(self, node: Node) -> Iterator[str]:
        # A rotten replica must not become the only one that the controller trusts.
        count = 1 if self.rot_remains() else self.chance.choice([1, 1, 1, 2, 3])
        victims = [node, *self._others(node)][:count]
        is_clean = self.chance.random() < 0.25
        for victim in victims:
            victim.stop() if is_clean else victim.kill()
        yield f"{'stopped' if is_clean else 'killed'} {victims}"
        for victim in victims:
            victim.start()

    def _pause(self, node: Node) -> Iterator[str]:
        with node.freezing():
            yield f"paused {node}"

    def _partition(self, node: Node) -> Iterator[str]:
        others = self._others(node)
        shape = self.chance.choice(["from all", "from its peers", "from one peer", "one way"])
        peers = others[:1] if shape == "from one peer" else others
        self.network.cut(node, [peer.host for peer in peers] + [CLIENTS] * (shape == "from all"))
        for peer in peers * (shape != "one way"):
            self.network.cut(peer, [node.host])
        yield f"cut {node} off, {shape}"
        self.network.mend()

    def _corrupt(self, node: Node) -> Iterator[str]:
        """While the node is down, since a node trusts what it wrote itself until the scrubber comes by."""
        wait_until_whole(self.cluster)
        node.stop()
        self.rot_remains()
        folders = sorted(folder for folder in node.data.iterdir() if re.fullmatch(rf"{TOPIC}-\d+", folder.name))
        deeds = []
        suffixes = [".log", self.chance.choice([".index", ".timeindex", ".txnindex", ".snapshot"])]
        for folder, suffix in zip(self.chance.sample(folders, 2), suffixes, strict=True):
            files = sorted(path for path in folder.glob(f"*{suffix}") if path.stat().st_size)
            if files and folder.name not in self.rotten:
                deeds.append(self._flip_a_bit(self.chance.choice(files)))
        node.start()
        yield f"on {node}, corrupted {deeds}"

    def _flip_a_bit(self, path: Path) -> str:
        data = bytearray(path.read_bytes())
        position = self.chance.randrange(len(data))
        if path.suffix == ".log":
            # Half of the flips hit a header. Nothing can tell a wrong leader epoch, which changes no record.
            start = max(batch.position for batch in batches_in(path) if batch.position <= position)
            position = self.chance.choice([position, start + self.chance.randrange(HEADER_BYTES)])
            position += len(LEADER_EPOCH) * (position - start in LEADER_EPOCH)
        data[position] ^= 1 << self.chance.randrange(8)
        path.write_bytes(data)
        if path.suffix == ".log":
            self.rotten[path.parent.name] = path, bytes(data[: position + 1])
        return f"byte {position} of {path.parent.name}/{path.name}"

    def _actors(self, node: Node) -> Iterator[str]:
        """One of each kind, since a node has dozens of some kinds and one of others."""
        node.wait_ready()
        telemetry = Telemetry(node)
        kinds = sorted({actor["kind"] for actor in telemetry.actors()})
        for kind in self.chance.sample(kinds, len(kinds)):
            # The admin listener itself may be restarting.
            with contextlib.suppress(OSError):
                if paths := telemetry.paths(kind):
                    self.restarted[kind] += telemetry.request_restart(self.chance.choice(paths)) == 200
            time.sleep(self.chance.uniform(0, 0.3))
        yield f"restarted {len(kinds)} kinds of actors on {node}"

    def rot_remains(self) -> bool:
        for name, (path, start) in list(self.rotten.items()):
            with contextlib.suppress(FileNotFoundError):
                if path.read_bytes().startswith(start):
                    continue
            del self.rotten[name]
        return bool(self.rotten)

    def _others(self, node: Node) -> list[Node]:
        return self.chance.sample([other for other in self.cluster.nodes if other is not node], 2)
