"""A port that refuses moves leaders without waiting for any time-out, and nothing less does."""

import time

import pytest

from probes.telemetry import Telemetry
from rig import free_port

from .actions import create, load
from .view import active_controller, partition, quorum, unfenced, until, wait_until_whole

pytestmark = pytest.mark.klamm_only
# Whatever happens within a test has not waited for one of these.
ENDLESS = dict.fromkeys(["broker.session.timeout.ms", "controller.quorum.fetch.timeout.ms"], 3_600_000)
# Longer than a round of tries at a port.
KNOCKS_S = 1


@pytest.fixture
def cluster(clusters):
    return clusters.shared(3, ENDLESS)


@pytest.mark.parametrize("is_active_controller", [False, True])
def test_a_killed_node_is_replaced_and_taken_back_without_a_time_out(cluster, name, is_active_controller):
    with load(cluster, name) as running:
        running.advance()
        active = active_controller(cluster)
        victim = next(node for node in cluster.nodes if (node is active) == is_active_controller)
        victim.kill()
        others = {1, 2, 3} - {victim.id}
        until("the fence", lambda: unfenced(cluster.node(min(others))) == others)
        running.advance()
        cluster.start(victim)
        wait_until_whole(cluster)
        running.advance()


def test_neither_a_pause_nor_a_dropped_connection_moves_a_leader(cluster, name):
    active = active_controller(cluster)
    other = next(node for node in cluster.nodes if node is not active)
    create(cluster, name, [other.id, active.id])
    before, telemetry = (partition(cluster, name), quorum(cluster).leader_epoch), Telemetry(active)

    def drop_connections():
        for path in telemetry.paths("connection", "controller-listeners"):
            telemetry.request_restart(path)
        time.sleep(KNOCKS_S)

    drop_connections()
    with other.freezing():
        drop_connections()
    with active.freezing():
        time.sleep(KNOCKS_S)
    assert (partition(cluster, name), quorum(cluster).leader_epoch) == before


def test_an_address_that_the_controller_never_reached_proves_nothing_by_refusing(cluster):
    active, stranger = active_controller(cluster), cluster.add("klamm")
    stranger.settings["advertised.listeners"] = f"PLAINTEXT://127.0.0.1:{free_port()}"
    cluster.format_newcomer(stranger)
    cluster.start(stranger)
    until("four brokers", lambda: stranger.id in unfenced(active))
    Telemetry(stranger).restart("/peers/heartbeats")
    time.sleep(KNOCKS_S)
    assert f"broker {stranger.id} is fenced" not in active.output()
    stranger.stop()
    cluster.nodes.remove(stranger)
