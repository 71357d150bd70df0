"""Each command that one node can answer, on Klamm and on Apache Kafka, checked against other clients."""

import base64
import json
import signal
import time

import pytest
from confluent_kafka import Producer

from cluster.groups import BRISK, CONSUMER, configure_share_group, connected, describe
from cluster.sharing import Sharer
from cluster.view import until
from probes.admin import Admin
from probes.command import Command
from probes.records import consume, new_consumer, read, read_messages, transacting, write
from probes.telemetry import Telemetry
from rig import tool
from security.client import Client
from security.setups import SCRAM_MODULE, STANDARD_AUTHORIZER, jaas, launch, secure

USAGE = 2
SCRAMS = {f"listener.name.secure.scram-sha-{bits}.sasl.jaas.config": jaas(SCRAM_MODULE) for bits in (256, 512)}
HOSTILE = "a\x1b[2J\nb"


@pytest.fixture(scope="module", params=["klamm", "kafka"])
def node(request, unstarted):
    cluster = unstarted(request.param, format_args=["--feature", "share.version=1"])
    settings = {**BRISK, **STANDARD_AUTHORIZER, "default.replication.factor": 1, "super.users": "User:ANONYMOUS"}
    cluster.logins = secure(
        cluster, "SASL_PLAINTEXT", {**settings, "sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512", **SCRAMS}
    )
    launch(cluster)
    yield cluster
    cluster.close()


@pytest.fixture
def klamm(node):
    return Command(node.bootstrap)


def fill(klamm, topic, *counts):
    klamm.output("topic", "create", topic, "--partitions", len(counts))
    for index, count in enumerate(counts):
        klamm.output("produce", topic, "-p", index, stdin=b"".join(b"%d:%d\n" % (index, n) for n in range(count)))


def eventually(look, expected):
    """Kafka's broker learns of a change a moment after the controller has taken it."""
    until(f"{expected}", look, lambda found: found == expected)


def test_a_topic_is_created_grown_trimmed_and_deleted(klamm, node, name):
    assert klamm.cells("topic outcome", "topic", "create", name, "-p", 2, "-c", "retention.ms=86400001") == [
        (name, "created")
    ]
    assert "TOPIC_ALREADY_EXISTS" in klamm.refusal("topic", "create", name)
    assert klamm.cells("outcome", "topic", "create", name, "--if-not-exists") == [("exists",)]
    klamm.output("topic", "grow", name, "--partitions", 3)
    assert (Admin(node).topics()[name], Admin(node).setting("topic", name, "retention.ms")) == (3, "86400001")
    write(node, name, [b"a", b"b", b"c"], partition=2)
    assert "Nothing was deleted" in klamm.refusal("topic", "trim", name, "--before", 1_600_000_000_000, "--yes")
    assert klamm.cells("partition start", "topic", "trim", name, "--before", -1, "--yes") == [(0, 0), (1, 0), (2, 2)]
    assert klamm.cells("leader isr start end", "topic", "describe", name) == [(1, [1], 0, 0)] * 2 + [(1, [1], 2, 3)]
    assert [name, "3", "1", "0", "0"] in [
        line.split()[:5] for line in klamm.output("topic", "list").decode().splitlines()
    ]
    klamm.output("topic", "delete", name, "--yes")
    assert name not in Admin(node).topics()
    assert f'no topic "{name}"' in klamm.refusal("topic", "describe", name)


def test_one_refused_item_fails_the_command_and_not_the_others(klamm, name):
    done = klamm.run("topic", "create", "no spaces", name, "--json")
    assert (done.returncode, json.loads(done.stdout)) == (1, [{"topic": name, "outcome": "created"}])
    assert b"no spaces: " in done.stderr


def test_nothing_is_destroyed_unless_a_person_or_a_flag_agrees(klamm, node, name):
    fill(klamm, name, 2)
    consume(node, name, name, 1)
    for words in [
        ("topic", "delete", name),
        ("topic", "trim", name, "--before", "latest"),
        ("group", "delete", name),
        ("group", "reset", name, "--to", "latest"),
        ("group", "forget", name, "--topic", name),
    ]:
        assert "--yes" in klamm.refusal(*words, status=USAGE, stdin=b"y\n")
        assert klamm.at_terminal(*words, typed="\n")[0] == 1
    assert (klamm.cells("offset", "group", "lag", name), len(read(node, name))) == ([(1,)], 2)
    status, shown = klamm.at_terminal("topic", "delete", name, typed="y\n")
    assert (status, "delete 1 topic with all records" in shown, name in Admin(node).topics()) == (0, True, False)


def test_keys_go_where_the_java_client_puts_them(klamm, node, name):
    klamm.output("topic", "create", name, "-p", 7)
    keys = ["k" * length + str(length) for length in range(40)] + ["é", ""]
    klamm.output("produce", name, "-k", "::", stdin="".join(f"{key}::ours\n" for key in keys).encode())
    producer = Producer({"bootstrap.servers": node.bootstrap, "partitioner": "murmur2"})
    for key in keys:
        producer.produce(name, b"theirs", key.encode())
    assert producer.flush(30) == 0
    found = klamm.lines("consume", name, "--until-end")
    ours, theirs = ({it["key"]: it["partition"] for it in found if it["value"] == who} for who in ("ours", "theirs"))
    assert (ours, set(ours)) == (theirs, set(keys))


def test_lines_are_records_however_the_file_was_saved(klamm, node, name):
    klamm.output("topic", "create", name)
    assert klamm.rows("produce", name, "-H", "a=b", stdin=b"\xef\xbb\xbfone\r\n\r\n\xfftwo") == {
        "topic": name,
        "records": 3,
    }
    assert [(it.value(), it.headers()) for it in read_messages(node, name)] == [
        (it, [("a", b"b")]) for it in (b"one", b"", b"\xfftwo")
    ]
    assert "UTF-16" in klamm.refusal("produce", name, stdin="one\n".encode("utf-16"))
    assert "line 3: it lacks the key separator" in klamm.refusal("produce", name, "-k", ":", stdin=b"k:v\n\nv\nk:w\n")
    assert read(node, name, start=3) == [b"v"]


def test_consuming_ends_when_its_reader_has_left_though_no_record_follows(klamm, name):
    klamm.output("topic", "create", name)
    klamm.output("produce", name, stdin=b"one")
    with klamm.start("consume", name) as reader:
        assert reader.stdout.readline() == b"one\n"
        reader.stdout.close()
        assert reader.wait(60) == 0


def test_json_carries_any_record_from_one_topic_to_another(klamm, name):
    klamm.output("topic", "create", name, f"{name}-copy")
    binary = {"base64": base64.b64encode(b"\xff\n").decode()}
    records = [
        {"key": binary, "value": None, "headers": [["h", None], ["h", binary]]},
        {"key": None, "value": HOSTILE, "headers": []},
    ]
    klamm.output("produce", name, "--from-json", stdin="\n".join(map(json.dumps, records)).encode())
    klamm.output("produce", f"{name}-copy", "--from-json", stdin=klamm.output("consume", name, "-e", "--json"))
    assert [{key: it[key] for key in records[0]} for it in klamm.lines("consume", f"{name}-copy", "-e")] == records
    assert "missing field `value`" in klamm.refusal("produce", name, "--from-json", stdin=b'{"key": "x"}')
    assert "unknown field `kye`" in klamm.refusal("produce", name, "--from-json", stdin=b'{"kye": "a", "value": "x"}')
    assert klamm.output("consume", name, "-e") == f"null\n{HOSTILE}\n".encode()
    assert "\x1b" not in klamm.at_terminal("consume", name, "-e")[1]


def test_many_records_keep_their_order_even_on_a_topic_of_small_batches(klamm, name):
    klamm.output("topic", "create", name)
    klamm.output("topic", "create", f"{name}-small", "-c", "max.message.bytes=500")
    for topic, count in [(name, 30_000), (f"{name}-small", 40)]:
        lines = b"".join(b"%099d\n" % number for number in range(count))
        klamm.output("produce", topic, stdin=lines)
        assert klamm.output("consume", topic, "-e") == lines
    said = klamm.refusal("produce", f"{name}-small", stdin=b"a\nb\n" + bytes(600) + b"\nc\n")
    assert ("MESSAGE_TOO_LARGE" in said, "Every line before line 3 is written" in said) == (True, True)


def test_consuming_begins_at_any_position_and_shows_only_what_is_committed(klamm, node, name):
    fill(klamm, name, 3)
    time.sleep(0.01)
    moment = time.time()
    producer = transacting(node, name, {"compression.type": "zstd"})
    for value, end in [
        (b"aborted", producer.abort_transaction),
        (b"committed", producer.commit_transaction),
        (b"open", None),
    ]:
        producer.produce(name, value, timestamp=int(moment * 1000) + 5000)
        producer.flush()
        if end:
            end(30)
            producer.begin_transaction()

    def values(*flags):
        return klamm.output("consume", name, "--until-end", *flags).decode().split()

    assert values() == ["0:0", "0:1", "0:2", "committed"]
    assert values("--uncommitted", "--from", 2) == ["0:2", "aborted", "committed", "open"]
    assert values("--from", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment + 2))) == ["committed"]
    assert (values("--from", "1h", "-n", 2), values("--from", "latest")) == (["0:0", "0:1"], [])
    producer.abort_transaction(30)


def test_a_follower_prints_records_as_they_come_and_ends_with_its_reader(klamm, name):
    fill(klamm, name, 1)
    with klamm.start("consume", name) as follower, klamm.start("produce", name) as writer:
        assert follower.stdout.readline() == b"0:0\n"
        writer.stdin.write(b"later\n")
        writer.stdin.flush()
        assert follower.stdout.readline() == b"later\n"
        follower.stdout.close()
        writer.communicate(b"unheard\n", 30)
        assert (follower.wait(30), writer.returncode) == (0, 0)


@pytest.mark.parametrize("as_group", [False, True])
def test_a_follower_reads_a_partition_that_is_added_from_its_beginning(klamm, name, as_group):
    fill(klamm, name, 2)
    with klamm.start("consume", name, name, "--from", -1, "-n", 3, *["-g", name] * as_group) as follower:
        assert follower.stdout.readline() == b"0:1\n"
        klamm.output("topic", "grow", name, "-p", 2)
        klamm.output("produce", name, "-p", 1, stdin=b"a\nb\n")
        assert follower.communicate(timeout=60)[0] == b"a\nb\n"


def test_a_slow_reader_costs_no_place_in_the_group_and_a_cut_export_fails(klamm, node, name):
    klamm.output("topic", "create", name)
    klamm.output("produce", name, stdin=(b"x" * 999 + b"\n") * 3000)
    with klamm.start("consume", name, "-g", name, "--until-end") as export:
        export.stdout.peek()
        if node.nodes[0].kind == "klamm":
            before = Telemetry(node.nodes[0]).total("klamm_requests_total", '"Heartbeat"')
            until(
                "heartbeats", lambda: Telemetry(node.nodes[0]).total("klamm_requests_total", '"Heartbeat"') > before + 1
            )
        export.terminate()
        printed = export.stdout.read().count(b"\n")
    assert (export.returncode, printed < 3000, klamm.cells("offset", "group", "lag", name)) == (1, True, [(printed,)])


def test_a_group_commits_exactly_what_was_printed(klamm, name):
    fill(klamm, name, 5)
    assert klamm.output("consume", name, "-g", name, "-n", 2).split() == [b"0:0", b"0:1"]
    assert klamm.cells("offset end lag", "group", "lag", name) == [(2, 5, 3)]
    assert klamm.output("consume", name, "-g", name, "-e").split() == [b"0:2", b"0:3", b"0:4"]
    assert klamm.rows("group", "members", name) == []


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_it_shares_a_group_with_another_client(klamm, node, name, protocol):
    fill(klamm, name, 0, 0, 0)
    brisk = {"heartbeat.interval.ms": 200 if protocol == "classic" else None}
    other = new_consumer(node, name, {"group.protocol": protocol, "client.id": "other", **brisk})
    other.subscribe([name])

    def shares():
        other.poll(0.05)
        listed = klamm.run("group", "members", name, "--json").stdout or b"[]"
        return {it["client_id"]: it["assignment"] for it in json.loads(listed) if it["assignment"]}

    until("one member", shares)
    with klamm.start("consume", name, "--group", name) as ours:
        both = until("two members", shares, lambda it: len(it) == 2 and sum(map(len, it.values())) == 3)
        assert sorted(both["klamm"] + both["other"]) == [f"{name}-{index}" for index in range(3)]
        assert (name, protocol) in klamm.cells("group type", "group", "list", "--type", protocol)
        assert sorted(klamm.cells("client_id", "group", "lag", name)) == sorted((it,) for it in both for _ in both[it])
        assert "has members" in klamm.refusal("group", "reset", name, "--to", "earliest", "-t", name, "--yes")
        assert "NON_EMPTY_GROUP" in klamm.refusal("group", "delete", name, "--yes")
        ours.send_signal(signal.SIGINT)
        assert ours.wait(30) == 0
    assert klamm.cells("client_id", "group", "members", name) == [("other",)]
    assert protocol == "classic" or len(describe(node, CONSUMER, name)["members"]) == 1
    other.close()


def test_offsets_are_reset_within_the_log_and_forgotten(klamm, node, name):
    group = f"{name}{HOSTILE}"
    fill(klamm, name, 10, 4)

    def reset(*flags):
        return klamm.cells("partition before after", "group", "reset", group, *flags, "--yes")

    assert "name a --topic" in klamm.refusal("group", "reset", group, "--to", 0)
    assert reset("--to", 6, "--topic", name) == [(0, None, 6), (1, None, 4)]
    assert reset("--to", "earliest", "--dry-run") == [(0, 6, 0), (1, 4, 0)]
    assert reset("--shift", -5) == [(0, 6, 1), (1, 4, 0)]
    assert reset("--to", -3, "-t", name, "-p", 0) == [(0, 1, 7)]
    assert {index: it[0] for index, it in Admin(node).committed(group, name).items()} == {0: 7, 1: 0}
    assert [it[1:] for it in klamm.cells("group partition lag", "group", "lag") if it[0] == group] == [(0, 3), (1, 4)]
    assert b"\x1b" not in klamm.output("group", "list")
    klamm.output("group", "forget", group, "--topic", name, "--yes")
    assert klamm.rows("group", "lag", group) == []
    klamm.output("group", "delete", group, "--yes")
    assert "There is no group" in klamm.refusal("group", "lag", group)


def test_a_share_group_has_lag_members_and_resets(klamm, node, name):
    fill(klamm, name, 6)
    configure_share_group(node, name)
    assert klamm.cells("after", "group", "reset", name, "--share", "--to", 2, "-t", name, "--yes") == [(2,)]
    assert klamm.cells("offset end lag", "group", "lag", name) == [(2, 6, 4)]
    with Sharer(node, name) as sharer:
        assert sorted(sharer.take(4)) == [2, 3, 4, 5]
        assert klamm.cells("assignment", "group", "members", name) == [([f"{name}-0"],)]
        eventually(lambda: klamm.cells("lag", "group", "lag", name), [(0,)])
    eventually(lambda: klamm.rows("group", "members", name), [])
    assert klamm.cells("after", "group", "reset", name, "--to", -1, "--yes") == [(5,)]
    klamm.output("group", "forget", name, "--topic", name, "--yes")
    assert klamm.rows("group", "lag", name) == []
    klamm.output("group", "delete", name, "--yes")
    assert (name,) not in klamm.cells("group", "group", "list")


def test_a_streams_group_has_lag_members_and_resets(klamm, node, name):
    fill(klamm, name, 3)
    topology = {"epoch": 0, "subtopologies": [{"subtopology_id": "0", "source_topics": [name]}]}
    tasks = {f"{role}_tasks": [] for role in ("active", "standby", "warmup")}
    joining = {"topology": topology, "process_id": "p", "rebalance_timeout_ms": 10_000, **tasks}
    with connected(node.nodes[0]) as ask:

        def beat(**fields):
            return ask("StreamsGroupHeartbeat", group_id=name, member_id="m", **fields)

        epoch = until("a member", lambda: beat(**joining), lambda it: it["error_code"] == 0)["member_epoch"]
        assert klamm.cells("member assignment", "group", "members", name) == [("m", ["0_0"])], beat(member_epoch=epoch)
        beat(member_epoch=-1)
    klamm.output("group", "reset", name, "--to", 1, "-t", name, "--yes")
    assert klamm.cells("offset lag", "group", "lag", name) == [(1, 2)]
    assert (name, "Empty") in klamm.cells("group state", "group", "list", "--type", "streams")


@pytest.mark.parametrize(
    ("subject", "key", "value", "source"),
    [
        ("--topic={}", "cleanup.policy", "compact,delete", "topic"),
        ("--broker=1", "message.max.bytes", "1000001", "broker"),
        ("--all-brokers", "log.retention.ms", "604800001", "all-brokers"),
        ("--group={}", "consumer.session.timeout.ms", "45001", "group"),
        ("--client-metrics={}", "interval.ms", "1001", "subscription"),
    ],
)
def test_settings_are_set_shown_and_unset(klamm, name, subject, key, value, source):
    klamm.output("topic", "create", name)
    subject = subject.format(name)

    def is_shown():
        return (key, value, source) in klamm.cells("key value source", "config", "get", subject)

    klamm.output("config", "set", subject, f"{key}={value}")
    eventually(is_shown, True)
    assert "nonsense" in klamm.refusal("config", "set", subject, f"{key}=nonsense")
    klamm.output("config", "unset", subject, key)
    eventually(is_shown, False)


def test_settings_of_what_does_not_exist_fail_at_once_and_secrets_stay_hidden(klamm, node, name):
    assert "UNKNOWN_TOPIC_OR_PARTITION" in klamm.refusal("config", "get", "--topic", name, "--timeout", 3600)
    assert "is not set" in klamm.refusal("config", "unset", "--broker", 1, "log.retension.ms")
    assert b"Did you mean log.retention.ms?" in klamm.run("config", "set", "--broker", 1, "log.retension.ms=1").stderr
    assert "name a broker" in Command(node.nodes[0].controller_address).refusal("topic", "list")
    assert "Broker 9 is not running" in klamm.refusal("config", "get", "--broker", 9, "--timeout", 3600)
    assert "s3cret" not in klamm.refusal("config", "set", "--broker", 1, "s3cret", status=USAGE)
    assert klamm.cells("value secret", "config", "get", "--broker", 1, "ssl.key.password") == [(None, True)]
    assert klamm.cells("source", "config", "get", "--logger", 1, "root") == [("logger",)]


def test_acls_are_added_found_by_what_they_cover_and_removed_by_their_pattern(klamm, node, name):
    def found(*flags):
        return klamm.cells("permission operation resource name pattern", "acl", "list", "-p", name, *flags)

    klamm.output("acl", "add", "-p", name, "-o", "read,Describe_Configs", "--topic", "shop.", "--prefixed")
    klamm.output(
        "acl", "add", "-p", f"User:{name}", "-o", "all", "-t", "shop.a", "--cluster", "--deny", "--host", "127.0.0.9"
    )
    prefixed = [("ALLOW", it, "TOPIC", "shop.", "PREFIXED") for it in ("READ", "DESCRIBE_CONFIGS")]
    eventually(lambda: found("--topic", "shop.a"), [*prefixed, ("DENY", "ALL", "TOPIC", "shop.a", "LITERAL")])
    assert node.tool("acls", "--list").count(f"principal=User:{name}") == 4
    assert "--yes" in klamm.refusal("acl", "remove", "-p", name, status=USAGE)
    assert len(klamm.rows("acl", "remove", "-p", name, "--topic", "shop.a", "--cluster", "--yes")) == 2
    eventually(found, prefixed)
    assert "Name a --principal" in klamm.refusal("acl", "remove", "--yes", status=USAGE)
    assert "No ACL fits" in klamm.refusal("acl", "remove", "-p", name, "--deny", "--yes")
    assert "needs a --principal" in klamm.refusal("acl", "add", "-o", "read", "-t", "a", status=USAGE)


def test_a_user_can_log_in_with_the_password_that_was_set_until_it_is_deleted(klamm, node, name):
    def gets_in(password):
        return Client(node.logins).scram(name, password).get("error_code") == 0

    def mechanisms():
        return [it[1] for it in klamm.cells("user mechanism", "user", "list") if it[0] == name]

    klamm.output("user", "set", name, stdin="\ufeffs3cret\r\n".encode())
    eventually(mechanisms, ["SCRAM-SHA-256", "SCRAM-SHA-512"])
    eventually(lambda: gets_in("s3cret"), True)
    assert "empty" in klamm.refusal("user", "set", name, status=USAGE)
    klamm.output("user", "delete", name, "--yes")
    eventually(mechanisms, [])
    eventually(lambda: gets_in("s3cret"), False)


def test_quotas_are_set_listed_and_unset(klamm, node, name):
    klamm.output(
        "quota", "set", "--user", "<default>", "--client", name, "producer_byte_rate=1000", "request_percentage=12.5"
    )
    klamm.output("quota", "set", "--ip", "127.0.0.9", "connection_creation_rate=7")
    listed = [("<default>", "producer_byte_rate", 1000), ("<default>", "request_percentage", 12.5)]
    eventually(lambda: klamm.cells("user quota value", "quota", "list", "--client", name), listed)
    assert "request_percentage=12.5" in node.tool("configs", "--describe", "--user-defaults", "--client", name)
    klamm.output("quota", "unset", "--ip", "127.0.0.9", "connection_creation_rate")
    eventually(lambda: klamm.rows("quota", "list", "--ip", "127.0.0.9"), [])
    assert "INVALID_REQUEST" in klamm.refusal("quota", "set", "--user", name, "speed=1")


def test_the_cluster_shows_its_brokers_its_quorum_and_its_features(klamm, node):
    kind = node.nodes[0].kind
    assert klamm.cells("broker address state software", "cluster", "brokers") == [(1, node.bootstrap, "active", kind)]
    assert klamm.cells("node role lag", "cluster", "quorum") == [(1, "leader", 0)]

    def features():
        return {name: rest for name, *rest in klamm.cells("feature level release", "cluster", "features")}

    klamm.output("cluster", "upgrade", "share.version=2", "--dry-run")
    assert (features()["metadata.version"], features()["share.version"]) == ([33, "4.4-IV2"], [1, None])
    klamm.output("cluster", "upgrade", "share.version=2", "--yes")
    eventually(lambda: features()["share.version"], [2, None])
    assert "INVALID_UPDATE_VERSION" in klamm.refusal("cluster", "upgrade", "share.version=9", "--yes")
    assert (klamm.run("tenant", "list").returncode == 0) == (kind == "klamm")


def test_a_dump_agrees_with_kafkas_and_finds_damage(klamm, node, name, tmp_path):
    klamm.output("topic", "create", name, "-c", "index.interval.bytes=1")
    producer = transacting(node, name, {"compression.type": "lz4"})
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.produce(name, b"v" * 100, b"k", headers={"h": b"1"})
        producer.flush()
        end(30)
        producer.begin_transaction()
    eventually(lambda: klamm.cells("end", "topic", "describe", name), [(4,)])
    folder = node.nodes[0].data / f"{name}-0"
    segment, batches = folder / f"{0:020}.log", klamm.lines("log", "dump", folder)
    theirs = [
        line.split() for line in tool("dump-log", "--files", segment).splitlines() if line.startswith("baseOffset")
    ]
    names = {
        "baseOffset:": "first",
        "position:": "position",
        "size:": "bytes",
        "producerId:": "producer",
        "CreateTime:": "max_timestamp",
    }
    assert [[it[key] for key in names.values()] for it in batches] == [
        [int(it[it.index(key) + 1]) for key in names] for it in theirs
    ]
    assert [it["kind"] for it in batches] == ["transactional", "commit", "transactional", "abort"]
    first = klamm.lines("log", "dump", segment, "--records")[0]
    assert (first["key"], first["value"], first["headers"]) == ("k", "v" * 100, [["h", "1"]])
    if node.nodes[0].kind == "klamm":
        # It writes the files beside a segment when it closes them.
        node.nodes[0].stop()
        node.start()
        (state,) = klamm.lines("log", "dump", *folder.glob("*.snapshot"))
        assert (state["producer"], state["transaction_first"]) == (batches[0]["producer"], -1)
        assert (
            klamm.lines("log", "dump", segment.with_suffix(".timeindex"))[-1]["timestamp"]
            == batches[-1]["max_timestamp"]
        )
    (aborted,) = klamm.lines("log", "dump", segment.with_suffix(".txnindex"))
    places = {(it["last"], it["position"]) for it in batches}
    indexed = {(it["offset"], it["position"]) for it in klamm.lines("log", "dump", segment.with_suffix(".index"))}
    assert (aborted["first"], aborted["last"], bool(indexed), indexed <= places) == (2, 3, True, True)

    damaged = bytearray(segment.read_bytes())
    damaged[70] ^= 1
    (copy := tmp_path / segment.name).write_bytes(damaged)
    done = klamm.run("log", "dump", copy, "--json")
    assert [json.loads(line)["valid"] for line in done.stdout.splitlines()] == [False, True, True, True]
    assert (done.returncode, b"at byte 0, the batch claims the checksum" in done.stderr) == (1, True)
    copy.write_bytes(segment.read_bytes()[:-1])
    assert "cut short" in klamm.refusal("log", "dump", copy)


def test_a_dump_decodes_internal_records_without_their_secrets(klamm, node, name):
    fill(klamm, name, 2)
    klamm.output("consume", name, "-g", name, "-e")
    klamm.output("config", "set", "--broker", 1, "listener.name.plaintext.ssl.key.password=s3cret")
    data = node.nodes[0].data
    metadata = klamm.output("log", "dump", data / "__cluster_metadata-0", "--records").decode()
    assert (f'TopicRecord {{ name: "{name}"' in metadata, "[hidden]" in metadata, "s3cret" in metadata) == (
        True,
        True,
        False,
    )
    assert "cannot be decoded" not in metadata
    records = klamm.lines("log", "dump", *data.glob("__consumer_offsets-*"), "--records")
    assert any(name in str(it["key"]) and "OffsetCommitValue { offset: 2," in str(it["value"]) for it in records)
