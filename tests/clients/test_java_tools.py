"""The command-line tools that ship with Apache Kafka."""

import json
import re
import subprocess

import pytest

from probes.admin import Admin
from probes.printouts import placed, rows
from probes.records import consume, numbered, write
from probes.segments import segments, stored_batches
from rig import kafka_command, kafka_environment, tool, wait_for


def test_the_console_consumer_reads_what_the_console_producer_wrote_and_resumes(klamm, name):
    lines = [f"origin:console\tkey{number}\tvalue {number}" for number in range(6)]
    parsing = ["--reader-property", "parse.key=true", "--reader-property", "parse.headers=true"]
    klamm.tool("console-producer", "--topic", name, "--compression-codec", "zstd", *parsing, stdin="\n".join(lines))
    assert {batch.codec for batch in stored_batches(klamm.nodes[0], name)} == {"zstd"}

    printing = ["--formatter-property", "print.key=true", "--formatter-property", "print.headers=true"]
    reading = ["--topic", name, "--group", name, "--from-beginning", "--max-messages", 3, *printing]
    assert klamm.tool("console-consumer", *reading).splitlines() == lines[:3]
    assert klamm.tool("console-consumer", *reading).splitlines() == lines[3:]


def test_kafka_topics_creates_grows_describes_and_deletes(klamm, name):
    klamm.tool("topics", "--create", "--topic", name, "--partitions", 2, "--config", "segment.ms=600000")
    klamm.tool("topics", "--alter", "--topic", name, "--partitions", 3)
    summary, *partitions = klamm.tool("topics", "--describe", "--topic", name).splitlines()
    assert re.search(r"PartitionCount: 3\s+ReplicationFactor: 1\s+Configs: .*segment.ms=600000", summary)
    found = [re.search(r"Partition: (\d)\s+Leader: 1\s+Replicas: 1\s+Isr: 1", line)[1] for line in partitions]
    assert found == ["0", "1", "2"]
    klamm.tool("topics", "--delete", "--topic", name)
    assert name not in klamm.tool("topics", "--list").split()


def test_kafka_configs_changes_a_topic_and_the_default_of_all_brokers(klamm, name):
    admin = Admin(klamm)
    topic = ["--entity-type", "topics", "--entity-name", admin.create_topic(name)]
    brokers = ["--entity-type", "brokers", "--entity-default"]
    klamm.tool("configs", *topic, "--alter", "--add-config", "segment.ms=600000")
    klamm.tool("configs", *brokers, "--alter", "--add-config", "log.index.interval.bytes=8192")
    try:
        described = klamm.tool("configs", *topic, "--describe", "--all")
        assert "segment.ms=600000 sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:segment.ms=600000" in described
        inherited = "index.interval.bytes=8192 sensitive=false synonyms={DYNAMIC_DEFAULT_BROKER_CONFIG:log.index"
        assert inherited in described
    finally:
        klamm.tool("configs", *brokers, "--alter", "--delete-config", "log.index.interval.bytes")
    wait_for("the default", lambda: admin.setting("topic", name, "index.interval.bytes") == "4096")


def test_kafka_consumer_groups_shows_lag_and_resets_and_deletes_offsets(klamm, name):
    admin = Admin(klamm)
    admin.create_topic(name)
    write(klamm, name, numbered(10))
    consume(klamm, name, name, 4)

    table = klamm.tool("consumer-groups", "--describe", "--group", name)
    (row,) = rows(table[table.index("GROUP") :])
    assert (row["CURRENT-OFFSET"], row["LOG-END-OFFSET"], row["LAG"]) == ("4", "10", "6")
    assert name in klamm.tool("consumer-groups", "--list", "--state", "Empty").split()
    klamm.tool("consumer-groups", "--group", name, "--topic", name, "--reset-offsets", "--to-offset", 7, "--execute")
    assert consume(klamm, name, name, 3) == numbered(3, start=7)
    klamm.tool("consumer-groups", "--group", name, "--topic", name, "--delete-offsets")
    assert admin.committed(name, name) == {}


def test_the_inspecting_tools_agree_with_what_was_written(klamm, name):
    (node,) = klamm.nodes
    Admin(klamm).create_topic(name, 2)
    write(klamm, name, numbered(10), partition=1)

    assert klamm.tool("get-offsets", "--topic", name).split() == [f"{name}:0:0", f"{name}:1:10"]

    described = json.loads(klamm.tool("log-dirs", "--describe", "--topic-list", name).splitlines()[-1])
    (log_dir,) = described["brokers"][0]["logDirs"]
    assert (log_dir["logDir"], log_dir["error"]) == (str(node.data), None)
    sizes = {one["partition"]: one["size"] for one in log_dir["partitions"]}
    assert sizes == {f"{name}-0": 0, f"{name}-1": segments(node, name, 1)[0].stat().st_size}

    (producer,) = rows(klamm.tool("transactions", "describe-producers", "--topic", name, "--partition", 1))
    assert (int(producer["ProducerId"]), producer["LastSequence"]) == (
        stored_batches(node, name, 1)[0].producer_id,
        "9",
    )


def test_the_cluster_tools_name_the_node_its_apis_and_its_features(klamm):
    assert tool("cluster", "cluster-id", "--bootstrap-server", klamm.bootstrap).split()[-1] == klamm.id
    (endpoint,) = rows(tool("cluster", "list-endpoints", "--bootstrap-server", klamm.bootstrap))
    assert (endpoint["ID"], f"{endpoint['HOST']}:{endpoint['PORT']}") == ("1", klamm.bootstrap)

    versions = klamm.tool("broker-api-versions")
    assert versions.startswith(f"{klamm.bootstrap} (id: 1")
    assert "Produce(0): 0 to 13 [usable: 13]" in versions
    assert re.search(r"metadata.version\s.*FinalizedVersionLevel: 4.4-IV2", klamm.tool("features", "describe"))


@pytest.mark.parametrize("action", ["--list", "--add --allow-principal User:a --operation Read --topic t"])
def test_kafka_acls_is_told_that_security_is_disabled(action, klamm):
    command = kafka_command("acls", "--bootstrap-server", klamm.bootstrap, *action.split())
    done = subprocess.run(command, env=kafka_environment(), capture_output=True, text=True, timeout=120)
    assert done.returncode != 0
    assert "SecurityDisabledException" in done.stdout + done.stderr


def test_the_verifiable_consumer_sees_all_that_the_verifiable_producer_had_acknowledged(klamm, name):
    admin = Admin(klamm)
    admin.create_topic(name, 3)
    produced = klamm.tool("verifiable-producer", "--topic", name, "--max-messages", 2000, "--repeating-keys", 17)
    consumed = klamm.tool(
        "verifiable-consumer", "--topic", name, "--group-id", name, "--max-messages", 2000, "--verbose"
    )

    acknowledged = placed(produced, "producer_send_success")
    assert len(acknowledged) == 2000
    assert placed(consumed, "record_data") == acknowledged
    assert sum(offset for offset, _ in admin.committed(name, name).values()) == 2000


def test_kafkas_client_compatibility_test_passes(klamm, name):
    supported = ["offsets-for-times", "cluster-id", "create-topics", "describe-acls", "describe-configs"]
    flags = [word for feature in [*supported, "idempotent-producer"] for word in (f"--{feature}-supported", "true")]
    output = tool(
        "run-class",
        "org.apache.kafka.tools.ClientCompatibilityTest",
        *("--bootstrap-server", klamm.bootstrap, "--topic", Admin(klamm).create_topic(name)),
        *("--num-cluster-nodes", 1, "--expect-record-too-large-exception", "false", *flags),
    )
    assert "SUCCESS." in output
