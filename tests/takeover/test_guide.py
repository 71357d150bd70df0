"""The guide's table from JMX to Prometheus names what exists."""

import re

import pytest

from probes.admin import Admin
from probes.records import numbered, write
from rig import PROJECT, free_port, tool

ROWS = re.findall(r"^\| `(kafka\.[^`]+)` \| (.*)", (PROJECT / "docs" / "migrating.md").read_text(), re.MULTILINE)


def test_every_series_is_klamms():
    named = {name for _, ours in ROWS for name in re.findall(r"klamm_\w+", ours)}
    assert len(named) > 30
    assert named - set(re.findall(r"klamm_\w+", (PROJECT / "docs" / "metrics.md").read_text())) == set()


@pytest.mark.slow
def test_every_mbean_is_kafkas(new_cluster, name):
    cluster, port = new_cluster(kind="kafka", start=False), free_port()
    options = {"port": port, "rmi.port": port, "host": "127.0.0.1", "authenticate": "false", "ssl": "false"}
    flags = [f"-Dcom.sun.management.jmxremote.{key}={value}" for key, value in options.items()]
    cluster.nodes[0].java_variables = {"KAFKA_OPTS": " ".join([*flags, "-Djava.rmi.server.hostname=127.0.0.1"])}
    cluster.format()
    cluster.start()
    write(cluster, Admin(cluster).create_topic(name), numbered(1))
    asked = ["--jmx-url", f"service:jmx:rmi:///jndi/rmi://127.0.0.1:{port}/jmxrmi", "--object-name", "kafka.*:*"]
    printed = tool(
        "run-class", "org.apache.kafka.tools.JmxTool", *asked, "--one-time", "true", "--report-format", "tsv"
    )
    beans = [set(re.split("[:,]", line.split("\t")[0])) for line in printed.splitlines()]
    assert [bean for bean, _ in ROWS if not any(set(re.split("[:,]", bean)) <= it for it in beans)] == []
