"""/metrics, /actors and the health checks."""

import struct

import pytest

from probes.admin import Admin
from probes.frames import METADATA, Connection, batch, record, request, string
from probes.records import consume, new_consumer, numbered, write
from probes.telemetry import Telemetry
from rig import ADMIN_TOKEN, Cluster, run, wait_for

pytestmark = pytest.mark.klamm_only


@pytest.fixture
def busy(klamm, name):
    """The shared node, while it has a topic and a group with a member."""
    write(klamm, Admin(klamm).create_topic(name), numbered(10))
    member = new_consumer(klamm, name)
    member.subscribe([name])
    assert len(member.consume(10, 30)) == 10
    yield Telemetry(klamm.nodes[0])
    member.close()


def test_the_health_checks_answer_and_other_paths_do_not(busy):
    assert [busy.call("GET", path)[0] for path in ("/healthz", "/readyz", "/nothing")] == [200, 200, 404]


def test_metrics_pass_promtool(busy):
    assert run("promtool", "check", "metrics", stdin=busy.get("/metrics")) == ""


@pytest.mark.parametrize("kind_of_actor", ["connection", "replica", "group", "raft", "disk"])
def test_each_kind_of_actor_is_listed_and_measured(kind_of_actor, busy):
    actors, label = busy.actors(kind_of_actor), f'kind="{kind_of_actor}"'
    assert {actor["kind"] for actor in actors} == {kind_of_actor}
    assert all({"path", "kind", "state", "restarts", "mailbox"} <= actor.keys() for actor in actors)
    assert len({actor["path"] for actor in actors}) == len(actors)

    assert busy.total("klamm_actors{", label) >= 1
    assert busy.total("klamm_actors_quarantined", label) == 0
    assert busy.total("restarts_total", label) >= 0
    assert busy.total("mailbox", label) >= 0
    assert busy.total("wait", "seconds", label) > 0
    assert busy.total("handl", "seconds", label) > 0


def test_requests_bytes_and_errors_are_counted(new_cluster, name):
    cluster = new_cluster()
    telemetry = Telemetry(cluster.nodes[0])
    Admin(cluster).create_topic(name)
    with Connection(cluster.nodes[0]) as connection:
        for offset in range(5):
            assert connection.produce(name, batch(record(bytes(100000)))) == (0, offset)
        assert connection.produce(name, batch(record(b"v")), partition=9)[0] == 3
        assert connection.fetch_error(name) == 0
        assert connection.is_served()

    assert telemetry.total("klamm_requests_total", 'api="Produce"') == 6
    assert telemetry.total("errors_total", 'api="Produce"') == 1
    assert 500000 < telemetry.total("klamm_request_bytes_total", 'api="Produce"') < 510000
    assert 100000 < telemetry.total("klamm_response_bytes_total", 'api="Fetch"') < 101000


def use_hostile_names(cluster: Cluster, numbers: range) -> None:
    for number in numbers:
        hostile = f'hostile{number}"}} 1\nforged_metric{{a="\\\x1b[31m../'
        with Connection(cluster.nodes[0]) as connection:
            connection.ask(request(METADATA, 1, struct.pack(">i", 1) + string(hostile), client_id=hostile))
            assert connection.produce(hostile, batch(record(b"v")))[0] != 0
            assert connection.is_closed_after(request(1000 + number, number, client_id=hostile))
        topic = Admin(cluster).create_topic(f"hostile{number}")
        write(cluster, topic, numbered(1), settings={"client.id": hostile})
        consume(cluster, topic, hostile, 1)


def test_names_that_clients_choose_label_only_lags_and_forge_no_line(new_cluster):
    cluster = new_cluster({"klamm.log.level": "debug"})
    (node,) = cluster.nodes
    telemetry = Telemetry(node)
    use_hostile_names(cluster, range(3))

    def unnamed():
        return [it for it in telemetry.get("/metrics").splitlines() if not it.startswith(("#", "klamm_group_"))]

    series = len(unnamed())
    use_hostile_names(cluster, range(3, 23))

    metrics = wait_for("the last group's lag", lambda: "hostile22" in (it := telemetry.get("/metrics")) and it, 60)
    assert not [it for it in unnamed() if "hostile" in it or "forged" in it]
    assert "\x1b" not in metrics
    # A rare error code may still have its first turn, but nothing grows with the twenty new names.
    assert len(unnamed()) < series + 20
    run("promtool", "check", "metrics", stdin=metrics)
    assert telemetry.actors()
    assert "\nforged_metric" not in node.output()
    assert "\x1b" not in node.output()


def test_a_restart_needs_the_token_and_is_counted(busy, name):
    (path,) = busy.paths("replica", name)
    counted = busy.total("restarts_total", 'kind="replica"')
    assert {busy.request_restart(path, token) for token in (None, "wrong", ADMIN_TOKEN[:-1])} <= {401, 403}
    assert busy.call("GET", f"/actors/restart?path={path}", ADMIN_TOKEN)[0] in (404, 405)
    assert busy.request_restart("no/such/actor") == 404
    assert busy.actor(path)["restarts"] == 0

    assert busy.restart(path)["restarts"] == 1
    assert busy.total("restarts_total", 'kind="replica"') == counted + 1


def test_nothing_can_be_restarted_while_no_token_is_set(new_cluster):
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    del node.settings["klamm.admin.token"]
    cluster.format()
    cluster.start()
    telemetry = Telemetry(node)
    (path,) = telemetry.paths("raft")
    assert {telemetry.request_restart(path, token) for token in (None, " ", ADMIN_TOKEN)} <= {401, 403}


def test_the_token_is_not_described_and_the_log_level_changes_live(new_cluster):
    cluster = new_cluster()
    (node,) = cluster.nodes
    admin = Admin(cluster)
    assert admin.setting("broker", "1", "klamm.admin.token") is None
    assert "DEBUG" not in node.output()
    admin.set("broker", "1", "klamm.log.level", "debug")

    def logs_more() -> bool:
        Connection(node).close()
        return "DEBUG" in node.output()

    wait_for("a line at the new level", logs_more, timeout=20)
