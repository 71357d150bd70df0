"""The image starts from whatever the apache/kafka image starts from."""

import json

import pytest

from rig import java_home, run
from security.certificates import Authority

from .containers import Engine, instruction

pytestmark = pytest.mark.klamm_only
DEFAULT_CLUSTER_ID = "5L6g3nShT-eMCtK--X86sw"
STARTER = "/tmp/testcontainers_start.sh"
COMBINED = {
    "KAFKA_NODE_ID": "1",
    "KAFKA_PROCESS_ROLES": "broker,controller",
    "KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER",
    "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@localhost:9094",
    "KAFKA_INTER_BROKER_LISTENER_NAME": "BROKER",
}
TESTCONTAINERS = COMBINED | {
    "CLUSTER_ID": "4L6g3nShT-eMCtK--X86sw",
    "KAFKA_LISTENERS": "PLAINTEXT://:9092,BROKER://:9093,CONTROLLER://:9094",
    "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
    "KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS": "1",
    "KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR": "1",
    "KAFKA_TRANSACTION_STATE_LOG_MIN_ISR": "1",
    "KAFKA_LOG_FLUSH_INTERVAL_MESSAGES": str(2**63 - 1),
    "KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
}


@pytest.fixture
def engine(tmp_path):
    with Engine(tmp_path, ["box", "other"]) as made:
        yield made


def secured(protocol):
    """A node whose clients speak this protocol on port 9092."""
    return COMBINED | {
        "KAFKA_LISTENERS": f"{protocol}://:9092,BROKER://:9093,CONTROLLER://:9094",
        "KAFKA_ADVERTISED_LISTENERS": f"{protocol}://localhost:9092,BROKER://box:9093",
        "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": f"{protocol}:{protocol},BROKER:PLAINTEXT,CONTROLLER:PLAINTEXT",
    }


def kcat(box, *words, settings=(), stdin="", bootstrap="localhost:9092"):
    options = [word for setting in ["fetch.wait.max.ms=20", *settings] for word in ("-X", setting)]
    return box.execute("kcat", "-b", bootstrap, *options, *words, stdin=stdin)


def echo(box, text, **options):
    """Writes a record, and gives the topic's last."""
    kcat(box, "-P", "-t", "greetings", stdin=text, **options)
    return kcat(box, "-C", "-t", "greetings", "-o", "-1", "-c", "1", "-f", "%s", **options)


def read_in_a_group(box):
    return kcat(box, "-G", "readers", "-e", "greetings", settings=["auto.offset.reset=earliest"]).split()


def started(box, *command):
    box.start(*command)
    box.wait_until_running()
    return box


def start_as_testcontainers_does(box):
    box.start("sh", "-c", f"until [ -f {STARTER} ]; do sleep 0.05; done; {STARTER}")
    script = box.file("/tmp/draft")
    listeners = "PLAINTEXT://localhost:9092,BROKER://box:9093"
    script.write_text(f"#!/bin/bash\nexport KAFKA_ADVERTISED_LISTENERS={listeners}\n/etc/kafka/docker/run\n")
    script.chmod(0o777)
    script.rename(box.file(STARTER))
    box.wait_until_running()


def complaints(box):
    return [line for line in box.output().splitlines() if " WARN " in line or " ERROR " in line]


def test_the_image_has_the_volumes_and_the_command_of_apache_kafka():
    assert set(instruction("VOLUME")) == {"/etc/kafka/secrets", "/var/lib/kafka/data", "/mnt/shared/config"}
    assert instruction("CMD") == ["/etc/kafka/docker/run"]


def test_without_variables_it_is_one_node_on_localhost_that_keeps_its_data(engine):
    box = engine.create("box", {})
    assert not box.is_healthy()
    started(box)
    assert "Kafka Server started" in box.output()
    assert box.is_healthy()
    assert json.loads(kcat(box, "-L", "-J"))["brokers"] == [{"id": 1, "name": "localhost:9092"}]
    kcat(box, "-P", "-t", "greetings", settings=["transactional.id=greeter"], stdin="hello")
    assert f"cluster.id={DEFAULT_CLUSTER_ID}" in box.file("/tmp/kraft-combined-logs/meta.properties").read_text()
    assert box.stop() == 0
    assert complaints(box) == []

    started(box)
    assert read_in_a_group(box) == ["hello"]


def test_a_variable_or_an_argument_changes_one_default_and_leaves_the_rest(engine):
    box = engine.create("box", {"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://box:9092", "KAFKA_NODE_ID": "7"})
    started(box, *instruction("CMD"), "KAFKA_LOG_DIRS=/var/lib/kafka/data")
    assert echo(engine.create("other", {}), "hello", bootstrap="box:9092") == "hello"
    assert "node.id=7" in box.file("/var/lib/kafka/data/meta.properties").read_text()


def test_a_node_that_is_told_of_a_quorum_does_not_become_its_own(engine):
    box = engine.create("box", {"KAFKA_CONTROLLER_QUORUM_VOTERS": "1@other:9093"})
    box.start()
    assert box.wait() == 2
    assert "process.roles" in box.output()


def test_it_starts_as_testcontainers_starts_it(engine):
    box = engine.create("box", TESTCONTAINERS)
    start_as_testcontainers_does(box)
    assert echo(box, "hello") == "hello"
    assert read_in_a_group(box) == ["hello"]
    assert "cluster.id=4L6g3nShT-eMCtK--X86sw" in box.file("/tmp/kafka-logs/meta.properties").read_text()
    assert complaints(box) == []


def test_a_variable_with_a_hyphen_gets_through_the_shell_of_testcontainers(engine):
    box = engine.create("box", TESTCONTAINERS | {"KAFKA_KLAMM_TENANT_TEAM-A_PRINCIPALS": "User:alice"})
    start_as_testcontainers_does(box)
    assert 'tenant="team-a"' in box.get("127.0.0.1", 9404, "/metrics")[1]


def test_variables_win_over_a_mounted_file_which_replaces_the_defaults(engine):
    box = engine.create("box", {"KAFKA_NUM_PARTITIONS": "3"})
    box.file("/mnt/shared/config/server.properties").write_text(
        "node.id=4\nprocess.roles=broker,controller\nnum.partitions=2\n"
        "listeners=PLAINTEXT://localhost:7092,CONTROLLER://localhost:7093\n"
        "controller.listener.names=CONTROLLER\ncontroller.quorum.voters=4@localhost:7093\n"
    )
    started(box)
    kcat(box, "-P", "-t", "greetings", stdin="hello", bootstrap="localhost:7092")
    assert sorted(path.name[-1] for path in box.file("/tmp/kafka-logs").glob("greetings-*")) == ["0", "1", "2"]


def test_a_broker_listens_on_the_ports_that_it_advertises_beside_a_controller_of_its_own(engine):
    quorum = {"KAFKA_CONTROLLER_LISTENER_NAMES": "CONTROLLER", "KAFKA_CONTROLLER_QUORUM_VOTERS": "1@other:9093"}
    controlling = {"KAFKA_LISTENERS": "CONTROLLER://:9093", "KAFKA_ADVERTISED_LISTENERS": ""}
    controller = engine.create(
        "other", quorum | controlling | {"KAFKA_NODE_ID": "1", "KAFKA_PROCESS_ROLES": "controller"}
    )
    controller.start()
    serving = {"KAFKA_ADVERTISED_LISTENERS": "PLAINTEXT://box:7092,SECOND://localhost:7093"}
    protocols = {"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "PLAINTEXT:PLAINTEXT,SECOND:PLAINTEXT,CONTROLLER:PLAINTEXT"}
    started(
        engine.create("box", quorum | serving | protocols | {"KAFKA_NODE_ID": "2", "KAFKA_PROCESS_ROLES": "broker"})
    )
    assert echo(controller, "hello", bootstrap="box:7092") == "hello"
    assert json.loads(kcat(controller, "-L", "-J", bootstrap="box:7093"))["brokers"][0]["name"] == "localhost:7093"
    assert controller.is_healthy()


def test_stores_and_their_passwords_come_from_the_secrets_folder(engine):
    names = {
        "KAFKA_SSL_KEYSTORE_FILENAME": "node.p12",
        "KAFKA_SSL_KEYSTORE_CREDENTIALS": "keystore-password",
        "KAFKA_SSL_KEY_CREDENTIALS": "keystore-password",
        "KAFKA_SSL_TRUSTSTORE_FILENAME": "trust.jks",
        "KAFKA_SSL_TRUSTSTORE_CREDENTIALS": "truststore-password",
    }
    box = engine.create("box", secured("SSL") | names | {"KAFKA_SSL_CLIENT_AUTH": "required"})
    secrets = box.file("/etc/kafka/secrets")
    authority = Authority(box.file("/client"))
    authority.issue("alice")
    (secrets / "keystore-password").write_text("open $esame\n")
    (secrets / "truststore-password").write_text("trust me\n")
    store = authority.issue("node").store
    run("openssl", "pkcs12", "-export", "-in", store, "-out", secrets / "node.p12", "-passout", "pass:open $esame")
    trust = ["-keystore", secrets / "trust.jks", "-storetype", "JKS", "-storepass", "trust me"]
    run(java_home() / "bin" / "keytool", "-importcert", "-noprompt", "-file", authority.pem, *trust)

    started(box)
    assert complaints(box) == []
    anonymous = ["security.protocol=ssl", "ssl.ca.location=/client/authority.pem"]
    alice = [*anonymous, "ssl.certificate.location=/client/alice.crt", "ssl.key.location=/client/alice.key"]
    assert echo(box, "hello", settings=alice) == "hello"
    with pytest.raises(RuntimeError, match="certificate required"):
        kcat(box, "-L", "-m", "1", settings=anonymous)
    assert "esame" not in box.output()


def test_a_secret_that_is_missing_stops_the_start_and_is_not_repeated(engine):
    box = engine.create("box", secured("SSL") | {"KAFKA_SSL_KEY_CREDENTIALS": "hunter2"})
    box.start()
    assert box.wait() == 2
    assert "KAFKA_SSL_KEY_CREDENTIALS names no readable file" in box.output()
    assert "hunter2" not in box.output()


def test_kafka_opts_names_the_jaas_file(engine):
    options = "-Xmx1G -Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf"
    box = engine.create(
        "box", secured("SASL_PLAINTEXT") | {"KAFKA_OPTS": options, "KAFKA_SASL_ENABLED_MECHANISMS": "PLAIN"}
    )
    box.file("/etc/kafka/secrets/jaas.conf").write_text(
        'KafkaServer { org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="right"; };'
    )
    started(box)
    alice = ["security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN", "sasl.username=alice"]
    assert echo(box, "hello", settings=[*alice, "sasl.password=right"]) == "hello"
    with pytest.raises(RuntimeError, match="Authentication failed"):
        kcat(box, "-L", "-m", "1", settings=[*alice, "sasl.password=wrong"])
