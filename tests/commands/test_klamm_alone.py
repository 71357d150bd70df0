"""The commands that only Klamm answers, and those that call no cluster."""

import json

import pytest

from cluster.view import until
from probes.command import Command
from probes.telemetry import Telemetry
from rig import ADMIN_TOKEN, free_port, run
from security.client import Client
from security.setups import PLAIN_MODULE, STANDARD_AUTHORIZER, jaas, password_of
from tenants.site import Site, produce

pytestmark = pytest.mark.klamm_only


@pytest.fixture(scope="module")
def site(unstarted):
    in_file = {"klamm.tenant.old.principals": "User:cy", "klamm.tenant.old.namespace": "old."}
    return Site(unstarted(), {**STANDARD_AUTHORIZER, "super.users": "User:ANONYMOUS;User:al", **in_file})


@pytest.fixture
def klamm(site):
    return Command(site.cluster.bootstrap, {"KAFKA_KLAMM_ADMIN_LISTENER": f":{site.node.admin_port}"})


def logged_in(site, user, folder):
    module = jaas(PLAIN_MODULE, username=user, password=password_of(user))
    text = f"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={module}"
    (file := folder / f"{user}.properties").write_text(text)
    return Command(site.address, {"KLAMM_COMMAND_CONFIG": file})


def settle_in(klamm, site, tenant, user):
    """Gives a tenant one of everything."""
    prefix = f"{tenant}."
    klamm.output("tenant", "set", tenant, f"principals=User:{user}", f"namespace={prefix}", "max.partitions=9")
    klamm.output(
        "acl", "add", "-p", user, "-o", "all", "-t", prefix, "-g", prefix, "--transactional-id", prefix, "--prefixed"
    )
    klamm.output("acl", "add", "-p", user, "-o", "describe", "--cluster")
    klamm.output("quota", "set", "--user", user, "producer_byte_rate=1000000")
    klamm.output("user", "set", user, "-m", "SCRAM-SHA-256", stdin=b"s3cret")
    klamm.output("topic", "create", f"{prefix}orders", "-p", 2)
    klamm.output("config", "set", "--group", f"{prefix}g", "consumer.session.timeout.ms=45001")
    client = site.client(user)
    for api, fields in [
        ("ConsumerGroupHeartbeat", {"group_id": "g", "rebalance_timeout_ms": 1000, "topic_partitions": []}),
        ("ShareGroupHeartbeat", {"group_id": "s"}),
    ]:
        request = {"member_id": "m", "subscribed_topic_names": ["orders"], **fields}
        client.ask("FindCoordinator", {"coordinator_keys": ["g"]})
        until(api, lambda api=api, request=request: client.ask(api, request), lambda it: it["error_code"] == 0)
    client.ask("FindCoordinator", {"key_type": 1, "coordinator_keys": ["t"]})
    initialising = {"transactional_id": "t", "transaction_timeout_ms": 600_000}
    producer = until(
        "an id", lambda: client.ask("InitProducerId", initialising, version=4), lambda it: it["error_code"] == 0
    )
    identity = {key: producer[key] for key in ("producer_id", "producer_epoch")}
    assert client.ask("AddOffsetsToTxn", {"transactional_id": "t", "group_id": "g", **identity})["error_code"] == 0
    return client


def holdings(klamm, tenant):
    return klamm.cells("kind name", "tenant", "delete", tenant, "--dry-run")


def test_deleting_a_tenant_removes_all_that_it_owns_and_nothing_of_another(klamm, site):
    running, _ = settle_in(klamm, site, "acme", "ann"), settle_in(klamm, site, "rival", "bob")
    klamm.output("acl", "add", "-p", "ann", "-o", "read", "-t", "public", "--deny")
    rivals, owned = holdings(klamm, "rival"), holdings(klamm, "acme")
    kinds = ["transaction", "group", "group", "group-config", "topic", *["acl"] * 4, "quota", "credential", "tenant"]
    assert [kind for kind, _ in owned] == kinds
    assert ("acme", ["User:ann"], 1, 2, {"max.partitions": 9}) in klamm.cells(
        "tenant principals topics partitions budgets", "tenant", "list"
    )
    assert "4 acls, 1 credential, 2 groups" in klamm.refusal("tenant", "delete", "acme", status=2)

    assert klamm.cells("kind name", "tenant", "delete", "acme", "--yes") == owned

    assert not produce(running, "orders"), "its connection is closed"
    listings = [
        ("topic", "list"),
        ("group", "list"),
        ("tenant", "list"),
        ("config", "get", "--all-brokers"),
        ("quota", "list"),
        ("user", "list"),
    ]
    assert [words for words in listings if any(it in klamm.output(*words) for it in (b"acme", b"ann"))] == []
    assert klamm.cells("permission name", "acl", "list", "-p", "ann") == [("DENY", "public")]
    assert holdings(klamm, "rival") == rivals
    assert "There is no tenant" in klamm.refusal("tenant", "delete", "acme", "--yes")


def test_a_deletion_that_is_cut_off_keeps_the_tenant_out_and_can_be_run_again(klamm, site):
    settle_in(klamm, site, "cut", "di")
    names = [f"cut.{number}" for number in range(40)]
    klamm.output("tenant", "unset", "cut", "max.partitions")
    klamm.output("topic", "create", *names)
    with klamm.start("tenant", "delete", "cut", "--yes") as deleting:
        while len(
            site.operator.ask("Metadata", {"topics": [{"name": "cut.0"}], "allow_auto_topic_creation": False})[
                "topics"
            ][0]["partitions"]
        ):
            assert deleting.poll() is None, deleting.stderr.read()
        deleting.kill()
    assert {"topic", "credential"} <= {kind for kind, _ in holdings(klamm, "cut")}
    assert Client(site.address).plain("di")["error_code"] != 0

    klamm.output("tenant", "delete", "cut", "--yes")
    listings = [("topic", "list"), ("tenant", "list"), ("config", "get", "--all-brokers"), ("acl", "list")]
    assert [words for words in listings if b"cut" in klamm.output(*words)] == []
    assert ("di",) not in klamm.cells("user", "user", "list")


def test_a_tenant_of_the_nodes_file_is_deleted_too_but_never_by_its_own_principal(klamm, site, tmp_path):
    klamm.output("tenant", "set", "own", "principals=User:al")
    assert "would be shut out" in logged_in(site, "al", tmp_path).refusal("tenant", "delete", "own", "--yes", status=2)
    assert logged_in(site, "cy", tmp_path).run("tenant", "delete", "old", "--yes").returncode == 1
    done = klamm.run("tenant", "delete", "old", "--yes")
    assert (done.returncode, b"Take those out" in done.stderr) == (0, True)
    assert ("old",) not in klamm.cells("tenant", "tenant", "list")
    assert "Did you mean max.connections" in klamm.refusal("tenant", "set", "own", "max.conections=1")


def test_the_tree_shows_an_actor_in_trouble_among_many_with_its_cause(klamm, site, name):
    klamm.output("topic", "create", name, "-p", 40)
    (path,) = Telemetry(site.node).paths("replica", f"{name}-39")
    assert "KAFKA_KLAMM_ADMIN_TOKEN" in klamm.refusal("actors", path, "--restart", status=2)
    klamm.environment["KAFKA_KLAMM_ADMIN_TOKEN"] = ADMIN_TOKEN

    def crash():
        klamm.output("actors", path, "--restart")
        return klamm.cells("path state", "actors", "--trouble")

    until("a quarantine", crash, lambda it: it == [(path, "quarantined")])
    (cause,) = klamm.cells("cause", "actors", path)[0]
    tree = klamm.output("actors").decode().splitlines()
    assert [line for line in tree if "quarantined" in line and f"─ {name}-39 " in line and line.endswith(cause)]
    assert (
        any("more" in line for line in tree),
        len(tree) + 25 < len(klamm.output("actors", "--all").splitlines()),
    ) == (True, True)
    assert klamm.cells("path", "actors", "--kind", "raft") == [("/quorum/raft",)]


def test_health_says_whether_the_node_serves_and_may_stop(klamm):
    assert (klamm.output("health"), klamm.output("health", "--live")) == (b"ready\n", b"alive\n")
    done = klamm.run("health", "--can-stop", "--json")
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert "cannot reach" in klamm.refusal("health", "--admin", f"127.0.0.1:{free_port()}")


def test_a_wrong_address_or_protocol_is_named_without_waiting(klamm, site):
    patient = ("topic", "list", "--timeout", 3600, "-b")
    assert "Connection refused" in klamm.refusal(*patient, f"127.0.0.1:{free_port()}")
    assert "security.protocol" in klamm.refusal(*patient, site.address)
    assert "does not answer in Kafka's protocol" in klamm.refusal(*patient, f"127.0.0.1:{site.node.admin_port}")
    assert "HOST:PORT" in klamm.refusal(*patient, "localhost", status=2)
    klamm.output(*patient, f"127.0.0.1:{free_port()},{site.cluster.bootstrap}")


def test_bash_completes_commands_and_flags(klamm, tmp_path):
    (script := tmp_path / "klamm.bash").write_bytes(klamm.output("completions", "bash"))
    completing = 'COMP_WORDS=(klamm "$@"); COMP_CWORD=$#; _klamm klamm "${!#}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    ask = f"source {script}; {completing}"
    assert run("bash", "-c", ask, "-", "cluster", "dr").split() == ["drain"]
    assert run("bash", "-c", ask, "-", "group", "reset", "--sh").split() == ["--shift", "--share"]
