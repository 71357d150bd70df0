"""What each release has stored opens, whole, in this one."""

import json
import tarfile
from pathlib import Path

import pytest

from cluster.groups import CONSUMER, STREAMS, describe
from cluster.sharing import Sharer, letters
from conftest import tracked
from probes.admin import Admin
from probes.command import Command
from probes.frames import Connection
from probes.records import numbered, read, read_pairs, transacting, write
from probes.segments import CODECS
from rig import klamm_binary, run
from security.client import TOPIC_DENIED, Client

from .state import SEQUENCED, unstarted

pytestmark = pytest.mark.klamm_only
ARCHIVES = {path.name.removesuffix(".tar.xz"): path for path in sorted(Path(__file__).parent.glob("*.tar.xz"))}


def test_this_version_has_an_archive():
    assert run(klamm_binary(), "--version").split()[-1] in ARCHIVES, "run: PYTHONPATH=tests python3 -m upgrades"


@pytest.mark.parametrize("has_crashed", [False, True], ids=["stopped", "crashed"])
@pytest.mark.parametrize("version", ARCHIVES)
def test_every_kind_of_state_is_still_there(version, has_crashed, pytestconfig):
    cluster, secure_address = unstarted()
    with tracked(pytestconfig, cluster), tarfile.open(ARCHIVES[version]) as tar:
        (node,) = cluster.nodes
        tar.extractall(node.dir, filter="data")
        assert all(list(node.dir.glob(f"data*/*/*.{it}")) for it in ("checkpoint", "snapshot", "txnindex"))
        for directory in node.log_dirs if has_crashed else []:
            (directory / ".kafka_cleanshutdown").unlink()
        cluster.start()
        check_logs(cluster)
        check_groups(cluster)
        check_metadata(cluster, secure_address)


def check_logs(cluster):
    for index in range(len(CODECS)):
        start = 0 if index else 7
        assert read(cluster, "codecs", index, start) == numbered(60)[start:]
    assert Admin(cluster).delete_records("codecs", 0) == 7
    assert read(cluster, "tiered") == numbered(4)
    assert read_pairs(cluster, "compacted") == [(b"key", value) for value in numbered(2, start=2)]
    with Connection(cluster.nodes[0]) as connection:
        assert connection.produce("sequenced", SEQUENCED) == (0, 0)
    transacting(cluster, "open")
    write(cluster, "transactions", [b"new"])
    assert [value for _, value in read_pairs(cluster, "transactions")] == [b"commit", b"new"]
    (stored,) = Client(cluster.nodes[0].port).ask("DescribeTransactions", {"transactional_ids": ["commit"]})[
        "transaction_states"
    ]
    assert stored["transaction_state"] == "CompleteCommit"


def check_groups(cluster):
    admin = Admin(cluster)
    assert (admin.committed("classic", "shared"), admin.committed("consumer", "shared")) == (
        {0: (2, "note")},
        {0: (3, "")},
    )
    assert [it["instance_id"] for it in describe(cluster, CONSUMER, "consumer")["members"]] == ["static"]
    assert describe(cluster, STREAMS, "streams")["topology"]["subtopologies"][0]["source_topics"] == ["shared"]
    assert [letter["offset"] for letter in letters(cluster, "dlq.shared")] == ["1"]
    with Sharer(cluster, "shared") as sharer:
        assert sharer.take(1) == {3: 2}


def check_metadata(cluster, secure_address):
    klamm, admin = Command(cluster.bootstrap), Admin(cluster)
    assert admin.setting("topic", "codecs", "max.message.bytes") == "50000"
    assert admin.setting("broker", "1", "message.max.bytes") == "2000000"
    assert b"12345" in klamm.output("config", "get", "--client-metrics", "all")
    assert b"12345" in klamm.output("quota", "list")
    assert b"acme." in klamm.output("tenant", "list")
    token, password = json.loads((cluster.nodes[0].dir / "token.json").read_text())
    for login in [("alice", "alice-s3cret"), (token, password, ",tokenauth=true")]:
        client = Client(secure_address)
        assert client.scram(*login)["error_code"] == 0
        assert (client.describes("codecs"), client.describes("shared")) == (0, TOPIC_DENIED)
