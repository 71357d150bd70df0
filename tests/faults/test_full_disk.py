"""A full disk stops writes and nothing else."""

import errno
import itertools
from pathlib import Path

import pytest
from confluent_kafka.admin import OffsetSpec

from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.frames import KAFKA_STORAGE_ERROR, Connection, batch, record
from probes.namespaces import namespace
from probes.records import numbered, read, write
from rig import wait_for

pytestmark = pytest.mark.klamm_only


def fill(ballast: Path) -> None:
    with ballast.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
def test_a_node_serves_reads_on_a_full_disk_and_writes_again_once_there_is_room(restart, new_cluster, tmp_path, name):
    with namespace("mount", "mount", "-t", "tmpfs", "-o", "size=128m", "small", tmp_path) as small:
        cluster = new_cluster({"log.dirs": tmp_path / "data"}, start=False)
        (node,) = cluster.nodes
        node.wrapper = small.enter
        cluster.format()
        cluster.start()
        Admin(cluster).create_topic(name)
        acknowledged = numbered(10)
        write(cluster, name, acknowledged)
        ballast = small.outside(tmp_path / "ballast")
        fill(ballast)

        with Connection(node) as connection:
            for number in itertools.count(len(acknowledged)):
                (unanswered,) = numbered(1, start=number, size=500000)
                if connection.produce(name, batch(record(unanswered)))[0]:
                    break
                acknowledged.append(unanswered)
        if restart:
            node.kill()
            cluster.start()
        assert read(cluster, name) == acknowledged
        wait_for("the log to say why", lambda: "No space left" in node.output() or "full" in node.output(), timeout=5)

        ballast.unlink()
        write(cluster, name, [b"with room again"])
        # A write that failed or timed out may be stored or not, but only whole and in its place.
        allowed = ([*acknowledged, b"with room again"], [*acknowledged, unanswered, b"with room again"])
        assert read(cluster, name) in allowed
        Admin(cluster).create_topic("later")


@pytest.mark.parametrize("limit", [("retention.bytes", 2 << 20), ("retention.ms", 1)], ids=lambda it: it[0])
def test_retention_runs_on_a_full_disk_and_makes_room_for_writes(limit, new_cluster, tmp_path, name):
    with namespace("mount", "mount", "-t", "tmpfs", "-o", "size=128m", "small", tmp_path) as small:
        cluster = new_cluster({"log.dirs": tmp_path / "data", **EAGER_TIDYING}, start=False)
        (node,) = cluster.nodes
        node.wrapper = small.enter
        cluster.format()
        cluster.start()
        admin = Admin(cluster)
        admin.create_topic(name, settings={"segment.bytes": 1 << 20})
        write(cluster, name, numbered(100, size=500_000))
        fill(small.outside(tmp_path / "ballast"))
        with Connection(node) as connection:

            def produce() -> int:
                return connection.produce(name, batch(record(bytes(500_000))))[0]

            assert wait_for("a refusal", produce, every=0) == KAFKA_STORAGE_ERROR
            admin.set("topic", name, *limit)
            wait_for("room", lambda: produce() == 0)
        assert admin.offset(name, 0, OffsetSpec.earliest()) > 90
