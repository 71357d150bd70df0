"""The audit trail, and the authorizer's log."""

import json
import shutil

import pytest

from differential.harness import batch
from probes.telemetry import Telemetry
from rig import wait_for

from .client import ALL, PREFIXED, TOPIC, Client, acl
from .setups import AUDITED, STANDARD_AUTHORIZER, audited, launch, plain_users, secure

pytestmark = pytest.mark.klamm_only


def start(unstarted, settings):
    cluster = unstarted()
    users = {**STANDARD_AUTHORIZER, **plain_users("ann", "root"), "super.users": "User:root;User:ANONYMOUS"}
    address = secure(cluster, "SASL_PLAINTEXT", {**users, **AUDITED, **settings})
    launch(cluster)
    return cluster.nodes[0], address


def test_each_login_denial_change_and_watched_access_has_one_line(unstarted):
    node, address = start(unstarted, {"klamm.audit.topics": "a-watched*"})
    Client(address).plain("ann", "wrong")
    root, ann = Client(address).named("root"), Client(address, client_id='a"\nb').named("ann")
    root.allow(acl("ann", ALL, TOPIC, "a-", resource_pattern_type=PREFIXED))
    for topic in ("a-watched", "a-other", "b\nforged"):
        ann.create(topic)
    for topic in ("a-watched", "a-other"):
        ann.ask("Produce", {"acks": 1, "topic_data": [{"name": topic, "partition_data": [{"records": batch()}]}]}, 9)
        ann.ask("Fetch", {"topics": [{"topic": topic, "partitions": [{}]}]}, 12)
    change = {"resource_type": 2, "resource_name": "a-other", "configs": [{"name": "retention.ms", "value": "5"}]}
    ann.ask("IncrementalAlterConfigs", {"resources": [change]})
    ann.ask("DeleteTopics", {"topics": [{"name": "a-other"}], "timeout_ms": 5000})
    root.set_password("bob", "new")
    node.stop()

    events = audited(node)
    assert [tuple(map(it.get, ("event", "principal", "action", "resource", "outcome"))) for it in events] == [
        ("login", None, "PLAIN", None, "refused"),
        ("login", "User:root", "PLAIN", None, "success"),
        ("login", "User:ann", "PLAIN", None, "success"),
        ("change", "User:root", "CreateAcls", "a-", "success"),
        ("change", "User:ann", "CreateTopics", "a-watched", "success"),
        ("change", "User:ann", "CreateTopics", "a-other", "success"),
        ("denial", "User:ann", "CreateTopics", "b\nforged", "denied"),
        ("change", "User:ann", "CreateTopics", "b\nforged", "TOPIC_AUTHORIZATION_FAILED"),
        ("access", "User:ann", "Produce", "a-watched", "success"),
        ("access", "User:ann", "Fetch", "a-watched", "success"),
        ("change", "User:ann", "IncrementalAlterConfigs", "a-other", "success"),
        ("change", "User:ann", "DeleteTopics", "a-other", "success"),
        ("change", "User:root", "AlterUserScramCredentials", "bob", "success"),
    ]
    assert {it["address"] for it in events} == {"127.0.0.1"}
    assert events[10]["detail"] == {"settings": [{"key": "retention.ms", "operation": "SET", "value": "5"}]}
    assert (
        "User:ann is Denied operation = CREATE from host = 127.0.0.1 on resource = Topic:LITERAL:b\\nforged"
        in node.output()
    )
    assert "is Allowed" not in node.output()


def test_grants_are_logged_once_the_authorizers_logger_is_at_debug(unstarted):
    node, address = start(unstarted, {})
    root = Client(address).named("root")
    change = {
        "resource_type": 8,
        "resource_name": "1",
        "configs": [{"name": "kafka.authorizer.logger", "value": "DEBUG"}],
    }
    root.ask("IncrementalAlterConfigs", {"resources": [change]})
    wait_for(
        "a grant", lambda: root.describes("any") and "User:root is Allowed operation = DESCRIBE" in node.output(), 10
    )


def test_the_file_rotates_between_lines_and_the_oldest_go(unstarted):
    node, address = start(unstarted, {"klamm.audit.max.file.bytes": 2000, "klamm.audit.max.old.files": 2})
    Client(address).named("ann").ask("Metadata", {"topics": [{"name": f"{number:03}"} for number in range(100)]})
    node.stop()
    files = sorted(node.dir.glob("audit.log*"), reverse=True)
    kept = [int(json.loads(line)["resource"]) for file in files for line in file.read_text().splitlines()]
    assert [file.name for file in files] == ["audit.log.2", "audit.log.1", "audit.log"]
    assert (kept, max(file.stat().st_size for file in files) <= 2000) == (list(range(kept[0], 100)), True)


def test_what_cannot_be_written_waits_and_what_has_no_room_is_counted(unstarted, tmp_path):
    folder = tmp_path / "trail"
    folder.mkdir()
    node, address = start(unstarted, {"klamm.audit.file": folder / "audit.log"})
    shutil.rmtree(folder)
    denials = 8000
    Client(address).named("ann").ask("Metadata", {"topics": [{"name": f"{number:1000}"} for number in range(denials)]})
    dropped = Telemetry(node).total("klamm_audit_events_dropped_total")
    folder.symlink_to(node.dir)
    (node.dir / "audit.log").touch()

    assert sum(event["detail"]["events"] for event in audited(node, event="dropped")) == dropped > 0
    assert len(audited(node, event="denial")) == denials - dropped
