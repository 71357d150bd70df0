"""Each example does what its first lines say."""

import os
import shutil
from pathlib import Path

import pytest
from confluent_kafka import KafkaError, KafkaException

from probes.admin import Admin
from probes.records import consume, numbered, read, transacting, write
from probes.telemetry import Telemetry
from rig import klamm_binary, run, wait_for

pytestmark = pytest.mark.klamm_only
PROJECT = Path(__file__).parents[2]


@pytest.fixture
def example(new_cluster):
    def start(name, folder=None):
        cluster = new_cluster(start=False)
        cluster.nodes[0].binary = (folder or klamm_binary().parent / "examples") / name
        cluster.format()
        cluster.start()
        return cluster

    return start


def check_json_only(cluster):
    for topic in ("json.orders", "plain"):
        Admin(cluster).create_topic(topic)
    write(cluster, "json.orders", [b'{"id": 1}'] * 50, settings={"compression.type": "zstd"})
    with pytest.raises(KafkaException) as refusal:
        write(cluster, "json.orders", [b"not json"])
    assert refusal.value.args[0].code() == KafkaError.INVALID_RECORD
    write(cluster, "plain", [b"not json"])
    assert read(cluster, "json.orders") == [b'{"id": 1}'] * 50
    assert Telemetry(cluster.nodes[0]).total("klamm_extension_json_refusals_total", 'tenant="default"') == 1


def test_json_only_refuses_what_is_not_json(example):
    check_json_only(example("json_only"))


def test_derived_topic_copies_committed_records_and_finds_its_place_after_a_restart(example):
    cluster = example("derived_topic")
    admin, (node,) = Admin(cluster), cluster.nodes
    admin.create_topic("words", 2)
    producer = transacting(cluster, "t")
    for word, end in (("never", producer.abort_transaction), ("hello", producer.commit_transaction)):
        producer.produce("words", word, partition=1)
        producer.flush()
        end()
        producer.begin_transaction()
    wait_for("the copy", lambda: admin.committed("shouter", "words").get(1) == (4, ""))
    Telemetry(node).restart("/extensions/shouter")
    write(cluster, "words", [b"again"], partition=1)
    wait_for("the copy", lambda: admin.committed("shouter", "words")[1] == (5, ""))
    assert read(cluster, "shouts", partition=1) == [b"HELLO", b"AGAIN"]


def test_lag_report_shows_each_group_whatever_its_name(example):
    cluster = example("lag_report")
    Admin(cluster).create_topic("t")
    write(cluster, "t", numbered(10))
    consume(cluster, "t", 'slow"}\\ \nreaders', 3)
    telemetry, series = (
        Telemetry(cluster.nodes[0]),
        r'klamm_extension_lag_records{group="slow\"}\\ \nreaders",tenant="default"}',
    )
    wait_for("the report", lambda: telemetry.samples().get(series) == 7, timeout=20)
    run("promtool", "check", "metrics", stdin=telemetry.get("/metrics"))


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_crate_outside_the_workspace_builds_against_the_public_face_alone(example, tmp_path):
    shutil.copytree(PROJECT / "examples", tmp_path / "src" / "bin")
    shutil.copy(PROJECT / "Cargo.lock", tmp_path)
    (tmp_path / "Cargo.toml").write_text(f"""
        [package]
        name = "outsider"
        edition = "2024"

        [dependencies]
        klamm = {{ path = "{PROJECT}" }}
        serde_json = "1"
        tokio = {{ version = "1", features = ["macros", "sync", "time"] }}

        [profile.dev]
        debug = false
    """)
    variables = {**os.environ, "CARGO_TARGET_DIR": str(tmp_path / "target"), "CARGO_INCREMENTAL": "0"}
    run("cargo", "build", "--manifest-path", tmp_path / "Cargo.toml", env=variables, timeout=1700)
    check_json_only(example("json_only", tmp_path / "target" / "debug"))
