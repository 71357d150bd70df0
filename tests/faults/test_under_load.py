"""Nothing acknowledged is lost or duplicated when the node or one of its actors dies under load."""

import signal

import pytest

from probes.admin import Admin
from probes.frames import Connection
from probes.load import Load
from probes.records import numbered, read, write
from probes.telemetry import Telemetry

# Within the default budget of ten a minute.
RESTARTS = 8


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_stopping_the_node_loses_nothing(number, new_cluster, name):
    cluster = new_cluster()
    with Load(cluster, name) as load:
        for _ in range(4):
            cluster.nodes[0].stop(number)
            cluster.start()
            load.advance()


@pytest.mark.klamm_only
@pytest.mark.parametrize("kind_of_actor", ["replica", "group", "disk"])
def test_restarting_an_actor_again_and_again_loses_nothing(kind_of_actor, new_cluster, name):
    cluster = new_cluster()
    telemetry = Telemetry(cluster.nodes[0])
    with Load(cluster, name) as load:
        # The replicas include those of __consumer_offsets.
        paths = telemetry.paths(kind_of_actor)
        assert paths
        for turn in range(RESTARTS):
            for path in paths[turn % 2 :: 2] or paths:
                assert telemetry.restart(path)["state"] == "running"
            load.advance()


@pytest.mark.klamm_only
def test_restarting_each_other_kind_of_actor_loses_nothing(new_cluster, name):
    cluster = new_cluster()
    (node,) = cluster.nodes
    telemetry = Telemetry(node)
    with Load(cluster, name) as load:
        others = [
            actor for actor in telemetry.actors() if actor["kind"] not in ("replica", "group", "disk", "connection")
        ]
        assert "raft" in {actor["kind"] for actor in others}
        for turn, actor in enumerate(others * 2):
            assert telemetry.restart(actor["path"])["state"] == "running"
            load.advance()
            # The controller still takes changes, and the broker still follows them.
            topic = Admin(cluster).create_topic(f"after-{turn}")
            write(cluster, topic, numbered(3))
            assert read(cluster, topic) == numbered(3)


@pytest.mark.klamm_only
def test_closing_every_connection_again_and_again_loses_nothing(new_cluster, name):
    cluster = new_cluster()
    telemetry = Telemetry(cluster.nodes[0])
    with Load(cluster, name) as load:
        for _ in range(RESTARTS):
            with Connection(cluster.nodes[0]) as witness:
                assert witness.is_served()
                # One may have closed by itself since it was listed.
                assert all(telemetry.request_restart(path) < 500 for path in telemetry.paths("connection"))
                assert witness.is_closed_after(b"")
            load.advance()
