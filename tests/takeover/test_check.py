"""`klamm check` names each obstacle, and `klamm start` refuses the same ones."""

import shutil
import struct

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cluster.actions import BROKER_RESOURCE, configure
from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.command import Command
from probes.records import consume, numbered, read, write
from probes.segments import batches_in
from probes.telemetry import Telemetry
from rig import wait_for
from security.certificates import Authority, new_key
from security.setups import pem_stores, secure

from . import forging
from .checking import MARK, findings, fingerprint, refused

pytestmark = pytest.mark.klamm_only
ONE_SHARD = {"offsets.topic.num.partitions": 1}


@pytest.fixture
def used(new_cluster):
    """A stopped node with a topic and a group, whose directory counts as Kafka's."""
    cluster = new_cluster(ONE_SHARD)
    write(cluster, Admin(cluster).create_topic("orders"), numbered(3))
    consume(cluster, "orders", "readers", 3)
    (node,) = cluster.nodes
    node.stop()
    (node.data / MARK).unlink()
    return cluster


def test_a_live_kafka_is_checked_and_a_live_value_that_klamm_would_not_apply_is_an_obstacle(new_cluster):
    cluster = new_cluster()
    (node,) = cluster.nodes
    node.stop()
    assert (node.data / MARK).exists()
    node.kind, node.settings["num.io.threads"] = "kafka", 4
    cluster.start()
    write(cluster, Admin(cluster).create_topic("orders", settings={"preallocate": "true"}), numbered(3))
    consume(cluster, "orders", "readers", 3)
    assert not (node.data / MARK).exists()
    printed = Command("").output("check", node.properties()).decode()
    assert "num.io.threads has no effect" in printed
    assert 'on topic "orders": preallocate has no effect' in printed
    assert printed.endswith("Klamm can take this node over. Obstacles: 0. Warnings: 2.\n")

    key = "listener.name.plaintext.plain.sasl.jaas.config"
    configure(cluster, BROKER_RESOURCE, 1, key, "a.Module required password=s3cret;")
    wait_for("the obstacle", lambda: findings(node))
    node.kill()
    said = refused(node, "live-settings")
    assert (key in said, "s3cret" in said) == (True, False)


def test_every_plugin_is_named_at_once(used):
    (node,) = used.nodes
    guards = ["create.topic.policy.class.name", "principal.builder.class", "group.share.persister.class.name"]
    node.settings |= dict.fromkeys([*guards, "metric.reporters"], "com.example.Plugin")
    said = refused(node, "settings")
    assert [key in said for key in (*guards, "metric.reporters")] == [True, True, True, False]
    assert "metric.reporters" in findings(node, severity="warning")[0]["what"]

    node.settings["authorizer.class.name"] = "com.example.Authorizer"
    assert len(findings(node)) == 4
    for key in guards:
        del node.settings[key]
    assert "com.example.Authorizer" in refused(node, "settings")


@pytest.mark.parametrize(
    ("name", "level", "said"),
    [
        ("metadata.version", 20, "upgrade --feature metadata.version=21"),
        ("metadata.version", 99, "metadata.version=99"),
        ("share.version", 3, "downgrade --feature share.version=2"),
    ],
)
def test_a_feature_level_out_of_range_is_an_obstacle(used, name, level, said):
    (node,) = used.nodes
    record = bytes([1, 12, 0, len(name) + 1]) + name.encode() + struct.pack(">hb", level, 0)
    forging.append(node.data / MARK.parent, b"", record)
    assert said in refused(node, "features")
    assert findings(node, "--back") == []


def test_a_metadata_record_of_a_later_kafka_is_an_obstacle(used):
    forging.append(used.nodes[0].data / MARK.parent, b"", bytes([1, 99, 0, 0]))
    assert "99" in refused(used.nodes[0], "metadata")


@pytest.mark.parametrize("within", [10, 30], ids=["length", "checksummed"])
def test_damage_in_the_middle_of_the_metadata_log_is_an_obstacle(used, within):
    (node,) = used.nodes
    (segment,) = (node.data / MARK.parent).glob("*.log")
    position = batches_in(segment)[3].position
    with segment.open("r+b") as file:
        file.seek(position + within)
        file.write(b"rot")
    assert f"at byte {position}" in refused(node, "metadata")


def test_a_directory_that_the_file_has_lost_is_named(new_cluster):
    cluster = new_cluster(start=False)
    (node,) = cluster.nodes
    node.settings["log.dirs"] = f"{node.data},{node.data}2"
    cluster.format()
    cluster.start()
    node.stop()
    assert findings(node, severity="warning") == []
    node.settings["log.dirs"] = node.data
    assert "which log.dirs lacks" in str(findings(node, severity="warning"))
    node.settings["log.dirs"] = f"{node.data}2"
    assert "neither metadata nor" in refused(node, "metadata")


def test_a_record_version_is_an_obstacle_until_its_key_is_deleted(used):
    (node,) = used.nodes
    key, value = forging.commit("later", "orders", 1, version=9)
    forging.append(node.data / "__consumer_offsets-0", key, value)
    assert "OffsetCommitValue" in refused(node, "record-version")
    forging.append(node.data / "__consumer_offsets-0", key, None)
    assert findings(node) == []
    used.start()
    assert Admin(used).committed("readers", "orders") == {0: (3, "")}


@pytest.mark.parametrize("magic", [0, 1])
def test_messages_in_an_old_format_are_an_obstacle(used, magic):
    (node,) = used.nodes
    (node.data / "orders-0" / f"{0:020}.log").write_bytes(forging.old_messages(numbered(3), magic))
    (node.data / "orders-0" / f"{3:020}.log").touch()
    assert f"in format {magic}, from before Kafka 0.11, before offset 3" in refused(node, "message-format")


def test_the_remote_segments_of_a_plugin_are_an_obstacle_and_klamms_are_one_to_going_back(new_cluster, tmp_path):
    tier = {"remote.log.storage.system.enable": "true", "klamm.remote.url": f"file://{tmp_path}/store"}
    tier |= {"remote.log.manager.task.interval.ms": 100, "rlmm.config.remote.log.metadata.topic.num.partitions": 1}
    cluster = new_cluster({**EAGER_TIDYING, **tier})
    (node,) = cluster.nodes
    Admin(cluster).create_topic("events", settings={"remote.storage.enable": "true", "segment.bytes": 1 << 20})
    assert findings(node) == []
    node.stop()
    (node.data / MARK).unlink()
    assert '"events"' in refused(node, "remote-tier")

    (node.data / MARK).touch()
    cluster.start()
    write(cluster, "events", numbered(200, size=10_000))
    wait_for("a copy", lambda: list(tmp_path.rglob("indexes")))
    node.stop()
    (node.data / MARK).unlink()
    assert findings(node) == []
    assert [it["kind"] for it in findings(node, "--back")] == ["remote-tier"]


def test_damage_and_a_torn_tail_are_no_obstacle(used):
    (node,) = used.nodes
    for folder in (MARK.parent, "__consumer_offsets-0"):
        with max((node.data / folder).glob("*.log")).open("ab") as segment:
            segment.write(bytes(40))
    assert findings(node) == []
    used.start()
    assert read(used, "orders") == numbered(3)


def test_a_file_or_a_directory_that_is_not_there_is_named(used):
    (node,) = used.nodes
    assert "nowhere.properties" in Command("").refusal("check", "nowhere.properties", status=2)
    assert (
        "node.id is 7"
        in findings(node, "--override", "node.id=7", "--override", "controller.quorum.voters=7@a:1")[0]["what"]
    )
    node.settings["log.dirs"] = node.dir / "unmounted"
    assert "has no meta.properties" in findings(node)[0]["what"]
    assert not node.log_dirs[0].exists()


def test_going_back_names_what_kafka_would_drop_or_not_start_with(new_cluster, tmp_path):
    cluster, authority, key = new_cluster(start=False), Authority(tmp_path), new_key()
    (node,), identity = cluster.nodes, authority.issue("node", key=key)
    secure(cluster, "SSL", pem_stores(identity.store, authority.pem))
    cluster.format()
    cluster.start()
    Admin(cluster).create_topic("orders")
    assert findings(node, "--back") == []

    Command(cluster.bootstrap).output("tenant", "set", "acme", "principals=User:a", "namespace=acme.")
    node.stop()
    (node.data / "lost+found").mkdir()
    (node.data / f"moving-0.{'0' * 32}-future").mkdir()
    (node.data / "orders-0" / "klamm-suspect").touch()
    bare = key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption())
    identity.store.write_bytes(bare + identity.certificate.read_bytes())
    node.settings |= {"group.streams.assignors": "sticky,balanced", "klamm.audit.file": node.data / "audit.log"}
    before, said = fingerprint(node), [it["what"] for it in findings(node, "--back")]
    assert len(said) == 5
    assert all(any(word in it for it in said) for word in ('"acme"', "lost+found", "orders-0", "SEC1", "balanced"))
    assert all(it in str(findings(node, "--back", severity="warning")) for it in ("audit trail", '"moving-0"'))
    assert findings(node) == []
    assert fingerprint(node) == before

    file = node.properties()
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert b"byte order mark" in Command("").run("check", file, "--back").stdout
    assert Command("").run("check", file).returncode == 0


def test_going_back_needs_kafkas_handlers_for_a_providers_tokens(used):
    (node,) = used.nodes
    urls = {f"sasl.oauthbearer.{it}.endpoint.url": f"file://{node.dir}/{it}" for it in ("jwks", "token")}
    secure(used, "SASL_PLAINTEXT", {**urls, "listener.name.secure.sasl.enabled.mechanisms": "OAUTHBEARER"})
    obstacles = findings(node, "--back")
    assert ["unsigned tokens" in it["what"] for it in obstacles] == [True, True]
    node.settings |= dict(it["remedy"].removeprefix("Set ").removesuffix(".").split("=") for it in obstacles)
    assert "listener.name.secure.oauthbearer.sasl.server.callback.handler.class" in node.settings
    assert findings(node, "--back") == []


def test_a_key_store_that_was_set_live_must_load(new_cluster, tmp_path):
    cluster, authority = new_cluster(start=False), Authority(tmp_path)
    (node,), identity = cluster.nodes, authority.issue("node")
    secure(cluster, "SSL", pem_stores(identity.store, authority.pem))
    cluster.format()
    cluster.start()
    renewed = shutil.copy(identity.store, tmp_path / "renewed.pem")
    configure(cluster, BROKER_RESOURCE, 1, "listener.name.secure.ssl.keystore.location", renewed)
    node.stop()
    (node.data / MARK).unlink()
    assert findings(node) == []
    renewed.unlink()
    assert "renewed.pem" in refused(node, "live-settings")


def test_what_the_two_would_read_differently_is_a_warning(used, monkeypatch):
    (node,) = used.nodes
    file = node.properties()
    file.write_text(f"super.users=User:Zoë\n# Zoë\n{file.read_text()}", encoding="utf-8-sig")
    monkeypatch.setenv("KAFKA_NUM_PARTITIONS", "3")
    printed = Command("").output("check", file).decode()
    assert all(it in printed for it in ("byte order mark", 'differ on "line 1".', '"KAFKA_NUM_PARTITIONS"'))
    assert printed.endswith("Obstacles: 0. Warnings: 3.\n")


@pytest.mark.parametrize(("threads", "cleaners"), [(0, 0), (4, 1)])
def test_no_cleaner_threads_means_no_compaction_as_on_kafka(new_cluster, threads, cleaners):
    (node,) = new_cluster({"log.cleaner.threads": threads}).nodes
    assert len(Telemetry(node).actors("cleaner")) == cleaners
