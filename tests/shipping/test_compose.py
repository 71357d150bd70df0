"""The Compose file, as Compose itself reads it, makes a cluster that its Prometheus can reach."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from rig import cache_dir, run, wait_for
from rig.programs import PROJECT

from .containers import Engine

pytestmark = pytest.mark.klamm_only
TOKEN = "chosen-in-the-shell"
NODES = ["klamm1", "klamm2", "klamm3"]


@pytest.fixture(scope="module")
def services():
    run(Path(__file__).with_name("install"), "compose", timeout=280)
    compose = [
        cache_dir() / "compose" / "bin" / "docker-compose",
        "-f",
        PROJECT / "examples" / "docker" / "compose.yaml",
    ]
    return json.loads(run(*compose, "config", "--format", "json", env=os.environ | {"KAFKA_KLAMM_ADMIN_TOKEN": TOKEN}))[
        "services"
    ]


@pytest.fixture(scope="module")
def containers(services, tmp_path_factory):
    """The nodes run. The container of Prometheus has its files, and serves as a client."""
    with Engine(tmp_path_factory.mktemp("compose"), list(services)) as engine:
        made = {name: engine.create(name, service.get("environment", {})) for name, service in services.items()}
        for volume in services["prometheus"]["volumes"]:
            if volume["type"] == "bind":
                shutil.copy(volume["source"], made["prometheus"].file(volume["target"]))
        for name in NODES:
            made[name].start()
        for name in NODES:
            made[name].wait_until_running()
        yield made


def metadata(client, bootstrap):
    return json.loads(client.execute("kcat", "-b", bootstrap, "-L", "-J"))


def test_the_nodes_are_built_from_the_dockerfile_and_nothing_is_published_beyond_loopback(services):
    assert [Path(services[name]["build"]["context"]) for name in NODES] == [PROJECT] * 3
    assert {port["host_ip"] for service in services.values() for port in service["ports"]} == {"127.0.0.1"}


def test_clients_on_the_host_are_sent_to_the_published_ports(services, containers):
    published = {
        f"localhost:{port['published']}" for name in NODES for port in services[name]["ports"] if port["target"] == 9092
    }
    client = containers["prometheus"]
    wait_for("three brokers", lambda: len(metadata(client, "klamm1:9092")["brokers"]) == 3)
    assert {broker["name"] for broker in metadata(client, "klamm1:9092")["brokers"]} == published


def test_prometheus_finds_its_rules_and_reaches_every_node(containers):
    prometheus, settings = containers["prometheus"], "/etc/prometheus/prometheus.yml"
    assert "1 rule files found" in prometheus.execute("promtool", "check", "config", settings)
    targets = re.findall(r'"(\w+):(\d+)"', prometheus.file(settings).read_text())
    assert [name for name, _ in targets] == NODES
    assert [prometheus.get(containers[name].address, port, "/metrics")[0] for name, port in targets] == [200] * 3


def test_the_console_takes_the_token_from_the_shell(containers):
    ask = containers["prometheus"].get
    address = containers["klamm1"].address
    assert [ask(address, 9404, "/console/node", token)[0] for token in ("", "wrong", TOKEN)] == [401, 401, 200]


def test_a_record_is_in_three_volumes_and_outlives_a_node(services, containers):
    client = containers["prometheus"]
    assert [containers[name].is_healthy() for name in NODES] == [True] * 3
    wait_for("three brokers", lambda: len(metadata(client, "klamm1:19092")["brokers"]) == 3)
    client.execute("kcat", "-b", "klamm1:19092", "-P", "-t", "greetings", stdin="hello")
    for name in NODES:
        (volume,) = services[name]["volumes"]
        segment = containers[name].file(volume["target"]) / "greetings-0" / f"{0:020}.log"
        wait_for(f"{name} to hold the record", lambda file=segment: file.exists() and b"hello" in file.read_bytes())

    (topic,) = metadata(client, "klamm1:19092")["topics"]
    leader = f"klamm{topic['partitions'][0]['leader']}"
    assert containers[leader].stop() == 0
    others = ",".join(f"{name}:19092" for name in NODES if name != leader)
    assert client.execute("kcat", "-b", others, "-C", "-t", "greetings", "-c", "1") == "hello\n"
    containers[leader].start()
    containers[leader].wait_until_running()
