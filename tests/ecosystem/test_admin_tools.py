"""Apache Kafka's tools that inspect and change three nodes. Those for replicas, voters and groups are in `cluster`."""

import json
import re

import pytest

from cluster.groups import create_spread
from cluster.view import TRANSACTION, coordinator, until, wait_until_whole
from probes.printouts import rows
from probes.records import numbered, read, transacting, write, write_pairs
from rig import tool

from .topics import values

pytestmark = pytest.mark.slow


def test_kafka_topics_and_kafka_configs_make_and_change_a_replicated_topic(cluster, name):
    cluster.tool("topics", "--create", "--topic", name, "--replica-assignment", "1:2:3,2:3:1,3:1:2")
    cluster.tool("configs", "--topic", name, "--alter", "--add-config", "segment.ms=600000")
    summary, *partitions = until(
        "the setting", lambda: cluster.tool("topics", "--describe", "--topic", name), lambda out: "segment.ms" in out
    ).splitlines()
    assert re.search(r"PartitionCount: 3\s+ReplicationFactor: 3\s+Configs: .*segment.ms=600000", summary)
    found = [re.search(r"Leader: (\d)\s+Replicas: (\S+)\s+Isr: (\S+)", line).groups() for line in partitions]
    assert found == [(replicas[0], replicas, replicas) for replicas in ("1,2,3", "2,3,1", "3,1,2")]


def test_kafka_broker_api_versions_shows_the_same_apis_on_each_node(cluster):
    nodes = re.findall(r"^(\S+) \(id: (\d).*? -> \((.*?)^\)", cluster.tool("broker-api-versions"), re.M | re.S)
    assert sorted((int(number), address) for address, number, _ in nodes) == [(n.id, n.address) for n in cluster.nodes]
    (apis,) = {apis for *_, apis in nodes}
    assert "Produce(0): 0 to 13 [usable: 13]" in apis


def test_kafka_delete_records_moves_the_starts_that_kafka_get_offsets_shows(cluster, tmp_path, name):
    create_spread(cluster, name, 3)
    for index in range(3):
        write(cluster, name, numbered(10), index)
    cuts = [{"topic": name, "partition": index, "offset": offset} for index, offset in enumerate([4, -1, 11])]
    (tmp_path / "cuts.json").write_text(json.dumps({"version": 1, "partitions": cuts}))

    printed = cluster.tool("delete-records", "--offset-json-file", tmp_path / "cuts.json")
    assert dict(re.findall(rf"{name}-(\d)\s+low_watermark: (\d+)", printed)) == {"0": "4", "1": "10"}
    assert re.search(rf"{name}-2\s+error: .*OffsetOutOfRangeException", printed)
    starts = cluster.tool("get-offsets", "--topic", name, "--time", "earliest")
    assert starts.split() == [f"{name}:0:4", f"{name}:1:10", f"{name}:2:0"]
    assert read(cluster, name, start=4) == numbered(6, start=4)


def test_kafka_transactions_lists_describes_and_ends_an_open_transaction(cluster, name):
    producer = transacting(cluster, name, {"transaction.timeout.ms": 600_000})
    write_pairs(producer, create_spread(cluster, name, 3), [(b"key", b"open")], partition=1)
    write(cluster, name, [b"behind"], 1)
    assert values(cluster, name) == []

    (listed,) = (row for row in rows(cluster.tool("transactions", "list")) if row["TransactionalId"] == name)
    owner = str(coordinator(cluster, name, TRANSACTION).id)
    assert (listed["Coordinator"], listed["TransactionState"]) == (owner, "Ongoing")
    (described,) = rows(cluster.tool("transactions", "describe", "--transactional-id", name))
    assert (described["ProducerId"], described["TopicPartitions"]) == (listed["ProducerId"], f"{name}-1")

    cluster.tool("transactions", "forceTerminateTransaction", "--transactionalId", name)
    assert until("the abort", lambda: values(cluster, name)) == ["behind"]


def test_kafka_client_metrics_makes_describes_lists_and_deletes_a_subscription(cluster, name):
    def listed() -> list[str]:
        return cluster.tool("client-metrics", "--list").split()

    wanted = ["--metrics", "org.apache.kafka.producer.", "--interval", 5000, "--match", "client_software_name=java"]
    assert f"Altered client metrics config for {name}" in cluster.tool(
        "client-metrics", "--alter", "--name", name, *wanted
    )
    until("the subscription", listed, lambda names: names == [name])
    described = cluster.tool("client-metrics", "--describe", "--name", name)
    settings = {"metrics": "org.apache.kafka.producer.", "interval.ms": "5000", "match": "client_software_name=java"}
    assert dict(re.findall(r"^  ([\w.]+)=(\S+)", described, re.M)) == settings
    assert f"Deleted client metrics config for {name}" in cluster.tool("client-metrics", "--delete", "--name", name)
    until("the subscription to go", listed, lambda names: not names)


def test_nodes_start_on_what_kafka_storage_formats_and_it_reads_what_they_leave(clusters, name):
    cluster = clusters.planned(3)
    for node in cluster.nodes:
        tool("storage", "format", "--cluster-id", cluster.id, "--config", node.properties())
    cluster.start()
    wait_until_whole(cluster)
    write(cluster, create_spread(cluster, name, 1), numbered(10))
    assert read(cluster, name) == numbered(10)
    (node := cluster.node(3)).stop()
    printed = tool("storage", "info", "--config", node.properties())
    assert f"cluster.id={cluster.id}, directory.id={node.directory_id()}, node.id=3" in printed
    assert "problem" not in printed
