"""`klamm start`, and what stops it."""

import contextlib
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from probes.admin import Admin
from probes.namespaces import namespace
from probes.records import numbered, read, write
from probes.telemetry import Telemetry
from rig import ADMIN_TOKEN, Node, free_port, kafka_uuid, klamm_binary, run, wait_for

pytestmark = pytest.mark.klamm_only


@contextlib.contextmanager
def started(command: list, folder: Path, env: dict[str, str] | None = None) -> Iterator[Path]:
    """Runs a node in `folder`, gives its log, and expects it to stop cleanly."""
    log = folder / "output.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, env=os.environ | (env or {}), stdout=output, stderr=output)
    try:
        yield log
        process.terminate()
        assert process.wait(30) == 0
    finally:
        process.kill()
        process.wait()
        print(log.read_text())


def refusal(node: Node, file: Path | None = None, *args: str) -> str:
    """What a start that must fail prints."""
    command = [klamm_binary(), "start", file or node.properties(), *args]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=20)
    assert done.returncode > 0
    assert "panicked" not in done.stdout
    return done.stdout


def test_a_bare_start_serves_a_group_on_the_default_ports_and_keeps_its_data(tmp_path):
    with namespace("net", "ip", "link", "set", "lo", "up") as private:
        kcat = [*private.enter, "kcat", "-b", "127.0.0.1:9092"]
        ask = "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9404); c.request('GET', '/readyz')"
        ready = [*private.enter, sys.executable, "-c", f"{ask}; assert c.getresponse().status == 200"]
        for text in ("hello\n", "again\n"):
            with started([*private.enter, klamm_binary(), "start"], tmp_path) as log:
                wait_for("/readyz", lambda: subprocess.run(ready, capture_output=True).returncode == 0)
                run(*kcat, "-P", "-t", "greetings", stdin=text)
                assert run(*kcat, "-G", "readers", "-X", "auto.offset.reset=earliest", "-e", "greetings") == text
                assert "127.0.0.1:9092" in log.read_text()
            assert not [line for line in log.read_text().splitlines() if "WARN" in line or "ERROR" in line]
    assert (tmp_path / "klamm-data" / "greetings-0").is_dir()


def test_variables_alone_format_and_start_a_node_as_in_kafkas_container_image(new_cluster, tmp_path):
    cluster = new_cluster({"num.partitions": 5}, start=False)
    (node,) = cluster.nodes
    env = {f"KAFKA_{key.upper().replace('.', '_')}": str(value) for key, value in node.settings.items()}
    (tmp_path / "empty.properties").touch()
    # The image's own variables are not settings.
    env |= {"CLUSTER_ID": cluster.id, "KAFKA_HEAP_OPTS": "-Xmx1G"}
    with started([klamm_binary(), "start", "empty.properties"], tmp_path, env) as log:
        admin = Admin(cluster)
        assert admin.client.list_topics(timeout=30).cluster_id == cluster.id
        write(cluster, "made-on-first-use", numbered(1))
        assert admin.topics()["made-on-first-use"] == 5
        assert "heap" not in log.read_text().lower()


def test_an_override_outranks_a_variable_and_a_variable_outranks_the_file(new_cluster, tmp_path):
    cluster = new_cluster({"num.partitions": 2, "log.roll.hours": 2, "message.max.bytes": "2000  "}, start=False)
    cluster.format()
    command = [klamm_binary(), "start", cluster.nodes[0].properties(), "--override", "num.partitions=4"]
    with started(command, tmp_path, {"KAFKA_NUM_PARTITIONS": "3", "KAFKA_LOG_ROLL_HOURS": "3"}):
        admin = Admin(cluster)
        keys = ("num.partitions", "log.roll.hours", "message.max.bytes")
        assert [admin.setting("broker", "1", key) for key in keys] == ["4", "3", "2000"]


def test_json_logs_are_one_object_a_line_and_hold_no_secret(new_cluster, name):
    cluster = new_cluster({"klamm.log.format": "json", "klamm.log.level": "debug", "num.partitons": 3})
    (node,) = cluster.nodes
    write(cluster, name, numbered(1), settings={"client.id": 'two\nlines "quoted"'})
    assert Telemetry(node).request_restart("nobody") == 404
    node.stop()

    entries = [json.loads(line) for line in node.output().splitlines()]
    assert all({"timestamp", "level"} <= entry.keys() for entry in entries)
    assert {"INFO", "WARN"} <= {entry["level"] for entry in entries}
    assert ADMIN_TOKEN not in node.output()


@pytest.mark.klamm_only
def test_an_event_of_the_controller_that_takes_longer_than_the_threshold_is_logged(new_cluster, klamm):
    (node,) = new_cluster({"controller.performance.always.log.threshold.ms": 0}).nodes
    assert ["an event of the controller was slow" in it.output() for it in (node, *klamm.nodes)] == [True, False]


def test_a_misspelt_key_and_a_setting_without_effect_each_get_a_warning(new_cluster):
    cluster = new_cluster({"num.partitons": 3, "num.io.threads": 4})
    warnings = [line for line in cluster.nodes[0].output().splitlines() if "WARN" in line]
    assert [line for line in warnings if "num.partitons" in line and "num.partitions" in line]
    assert [line for line in warnings if "num.io.threads" in line]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("log.retention.hours", "7d"),
        ("num.partitions", "0"),
        ("compression.type", "brotli"),
        ("auto.create.topics.enable", "yes"),
        ("listeners", "127.0.0.1"),
        ("controller.quorum.voters", "one@127.0.0.1"),
        ("advertised.listeners", "PLAINTEXT://0.0.0.0:1"),
    ],
)
def test_a_bad_setting_stops_the_start_with_its_file_line_and_key(key, value, new_cluster):
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    cluster.format()
    node.settings[key] = value
    message = refusal(node)
    assert f"server.properties:{list(node.settings).index(key) + 1}: " in message
    assert key in message


def test_a_missing_file_and_an_unformatted_directory_are_named(new_cluster):
    (node,) = new_cluster(start=False).nodes
    assert "absent.properties" in refusal(node, node.dir / "absent.properties")
    message = refusal(node)
    assert str(node.data) in message
    assert "klamm format" in message


@pytest.mark.parametrize("holder", ["klamm", "kafka"])
def test_a_second_process_on_a_directory_is_refused_and_the_first_carries_on(holder, request, new_cluster, name):
    first = request.getfixturevalue(holder)
    write(first, Admin(first).create_topic(name), numbered(2))
    (second,) = new_cluster({"log.dirs": first.nodes[0].data}, start=False).nodes

    message = refusal(second)
    assert str(first.nodes[0].data) in message
    assert "another node is using it" in message
    assert write(first, name, numbered(1, start=2)) == [2]


def test_a_directory_of_another_cluster_or_node_stops_the_start_and_both_ids_are_named(new_cluster):
    ours, theirs = new_cluster(start=False), new_cluster(start=False)
    ours.format()
    theirs.format()
    (node,) = ours.nodes
    message = refusal(node, None, "--override", f"log.dirs={node.data},{theirs.nodes[0].data}")
    assert ours.id in message
    assert theirs.id in message

    meta = node.data / "meta.properties"
    meta.write_text(meta.read_text().replace("node.id=1", "node.id=7654"))
    node.settings |= {"node.id": 4567, "controller.quorum.voters": f"4567@127.0.0.1:{node.controller_port}"}
    message = refusal(node)
    assert "7654" in message
    assert "4567" in message


def test_formatting_twice_is_refused_and_changes_nothing(new_cluster):
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    cluster.format()
    meta = (node.data / "meta.properties").read_text()
    with pytest.raises(RuntimeError, match=str(node.data)):
        node.format(kafka_uuid())
    node.format(cluster.id, "--ignore-formatted")
    assert (node.data / "meta.properties").read_text() == meta


def test_a_port_that_is_taken_stops_the_start_and_is_named(klamm, new_cluster):
    listeners = f"PLAINTEXT://{klamm.bootstrap},CONTROLLER://127.0.0.1:{free_port()}"
    cluster = new_cluster({"listeners": listeners}, start=False)
    cluster.format()
    assert klamm.bootstrap in refusal(cluster.nodes[0])


def test_lost_and_found_in_a_log_directory_is_left_alone(new_cluster, name):
    cluster = new_cluster(start=False)
    orphan = cluster.nodes[0].data / "lost+found" / "#1234"
    orphan.parent.mkdir(parents=True)
    orphan.write_text("found by fsck")
    cluster.format()
    cluster.start()
    write(cluster, name, numbered(3))
    assert read(cluster, name) == numbered(3)
    assert orphan.read_text() == "found by fsck"
