"""A node with every kind of stored state, and how to put that there."""

import base64
import json
import time

from cluster.groups import configure_share_group, connected
from cluster.sharing import Sharer, with_dead_letters
from cluster.view import coordinator, until
from conftest import EAGER_TIDYING
from probes.admin import Admin
from probes.command import Command
from probes.frames import Connection, batch, record
from probes.records import consume, new_consumer, new_producer, numbered, read_pairs, transacting, write, write_pairs
from probes.segments import CODECS
from rig import Cluster
from security.client import Client
from security.setups import SCRAM_MODULE, STANDARD_AUTHORIZER, jaas, secure

KEPT = ("data", "data2", "store", "token.json")
FORMAT_FLAGS = ("--standalone",)
CENTURY_MS = 100 * 365 * 86_400_000
SEQUENCED = batch(record(b"once"), timestamp_ms=1_800_000_000_000 - CENTURY_MS // 50, producer=(424242, 0, 0))
# Nothing expires before a test has looked, however old the archive is.
SETTINGS = {
    **STANDARD_AUTHORIZER,
    **dict.fromkeys(["offsets.topic.num.partitions", "transaction.state.log.num.partitions"], 1),
    **dict.fromkeys(
        ["share.coordinator.state.topic.num.partitions", "rlmm.config.remote.log.metadata.topic.num.partitions"], 1
    ),
    **dict.fromkeys(["delegation.token.max.lifetime.ms", "delegation.token.expiry.time.ms"], CENTURY_MS),
    "super.users": "User:ANONYMOUS",
    "log.retention.ms": -1,
    "log.initial.task.delay.ms": 600_000,
    "offsets.retention.minutes": 2**31 - 1,
    "delegation.token.secret.key": "only-for-tests",
    "remote.log.storage.system.enable": "true",
    "sasl.enabled.mechanisms": "SCRAM-SHA-256",
    "listener.name.secure.scram-sha-256.sasl.jaas.config": jaas(SCRAM_MODULE),
}


def unstarted() -> tuple[Cluster, str]:
    """With the address of its listener for logins."""
    cluster = Cluster(["klamm"], SETTINGS, directories=2, dynamic_quorum=True)
    (node,) = cluster.nodes
    node.settings["klamm.remote.url"] = f"file://{node.dir}/store"
    return cluster, secure(cluster, "SASL_PLAINTEXT")


def fill(cluster: Cluster, secure_address: str) -> None:
    (node,) = cluster.nodes
    node.settings |= {**EAGER_TIDYING, "remote.log.manager.task.interval.ms": 100}
    node.settings |= {"metadata.log.max.record.bytes.between.snapshots": 2000}
    cluster.start()
    _fill_logs(cluster)
    _fill_metadata(cluster, secure_address)
    _fill_groups(cluster)
    node.stop()


def _fill_logs(cluster: Cluster) -> None:
    admin = Admin(cluster)
    admin.create_topic("codecs", len(CODECS), {"max.message.bytes": 50_000})
    for index, codec in enumerate(CODECS):
        write(cluster, "codecs", numbered(60), index, {"compression.type": codec, "batch.num.messages": 20})
    admin.delete_records("codecs", 7)
    with Connection(cluster.nodes[0]) as connection:
        connection.produce(admin.create_topic("sequenced"), SEQUENCED)

    admin.create_topic("transactions")
    for ending in ("abort", "commit", "open"):
        producer = transacting(cluster, ending, {"transaction.timeout.ms": 900_000})
        write_pairs(producer, "transactions", [(b"key", ending.encode())])
        if ending != "open":
            getattr(producer, f"{ending}_transaction")(30)

    admin.create_topic(
        "compacted", settings={"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    )
    admin.create_topic("tiered", settings={"remote.storage.enable": "true", "local.retention.ms": 1, "segment.ms": 1})
    for value in numbered(4):
        write_pairs(new_producer(cluster), "compacted", [(b"key", value)])
        write(cluster, "tiered", [value])
        time.sleep(0.01)
    until("compaction", lambda: len(read_pairs(cluster, "compacted")) == 2)
    until("the local copies to go", lambda: not list(cluster.nodes[0].dir.glob(f"data*/tiered-0/{2:020}.log")))


def _fill_metadata(cluster: Cluster, secure_address: str) -> None:
    klamm = Command(cluster.bootstrap)
    Client(cluster.nodes[0].port).set_password("alice", "alice-s3cret")
    klamm.output("tenant", "set", "acme", "principals=User:bob", "namespace=acme.", "max.partitions=9")
    klamm.output("acl", "add", "-p", "alice", "-o", "describe", "-t", "codecs")
    klamm.output("quota", "set", "--user", "alice", "producer_byte_rate=12345")
    klamm.output("config", "set", "--broker", 1, "message.max.bytes=2000000")
    klamm.output("config", "set", "--client-metrics", "all", "interval.ms=12345")
    alice = Client(secure_address)
    alice.scram("alice", "alice-s3cret")
    token = alice.ask("CreateDelegationToken", {})
    (cluster.nodes[0].dir / "token.json").write_text(
        json.dumps([token["token_id"], base64.b64encode(token["hmac"]).decode()])
    )


def _fill_groups(cluster: Cluster) -> None:
    write(cluster, Admin(cluster).create_topic("shared"), numbered(5))
    consume(cluster, "shared", "classic", 2, metadata="note")
    member = new_consumer(
        cluster,
        "consumer",
        {"group.protocol": "consumer", "heartbeat.interval.ms": None, "group.instance.id": "static"},
    )
    member.subscribe(["shared"])
    member.commit(message=member.consume(3, 30)[-1], asynchronous=False)
    member.close()

    configure_share_group(cluster, "shared")
    with_dead_letters(cluster, "shared", [1])
    with Sharer(cluster, "shared") as sharer:
        sharer.take(5, released=[3], rejected=[1])
    topology = {"epoch": 0, "subtopologies": [{"subtopology_id": "0", "source_topics": ["shared"]}]}
    no_tasks: dict[str, list[object]] = {f"{role}_tasks": [] for role in ("active", "standby", "warmup")}
    with connected(coordinator(cluster, "streams")) as ask:
        joining = {
            "member_id": "one",
            "rebalance_timeout_ms": 9000,
            "topology": topology,
            "process_id": "p",
            **no_tasks,
        }
        assert not ask("StreamsGroupHeartbeat", 0, group_id="streams", **joining)["error_code"]
