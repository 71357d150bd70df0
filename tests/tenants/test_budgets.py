"""Each budget holds its tenant, changes live, and leaves a neighbour alone."""

import socket

import pytest

from differential.harness.codec import encode
from rig import run, wait_for
from security.client import AUTHENTICATION_FAILED, Client
from security.sides import codes

from .site import Site, new_topic, produce

pytestmark = pytest.mark.klamm_only

LOADING, POLICY_VIOLATION, THROTTLED = 14, 44, 89
MIB = 1 << 20


@pytest.fixture(scope="module")
def site(unstarted):
    made = Site(unstarted())
    made.declare("quiet", principals="User:al", namespace="quiet.")
    new_topic(made.client("al"), "t")
    return made


def assert_neighbour_is_unharmed(site):
    answer = produce(
        site.client("al"), "t", 500_000, producer=(site.client("al").ask("InitProducerId", {}, 5)["producer_id"], 0, 0)
    )
    assert (answer["error_code"], answer["pause_ms"]) == (0, 0)


def test_a_login_past_max_connections_is_refused_in_words_and_closed(site):
    site.declare("few", principals="User:ann", max_connections=2)
    held, third = [site.client("ann") for _ in range(2)], Client(site.address)
    refusal = third.plain("ann")
    assert (refusal["error_code"], third.read_frame()) == (AUTHENTICATION_FAILED, None)
    assert "klamm.tenant.few.max.connections is 2" in refusal["error_message"]
    assert_neighbour_is_unharmed(site)
    held.pop().socket.close()
    wait_for("the place", lambda: site.used("few", "max.connections") == 1)
    held.append(site.client("ann"))
    site.declare("few", max_connections=3)
    assert all(it.is_served() for it in [*held, site.client("ann")])
    assert site.telemetry.total("klamm_tenant_refusals_total", '"few"') == 1


def test_all_of_a_tenants_principals_share_its_rates(site):
    site.declare("slow", principals="User:bob;User:cy", namespace="slow.")
    new_topic(bob := site.client("bob"), "t")
    site.declare("slow", produce_byte_rate=1000, fetch_byte_rate=1000)
    assert produce(bob, "t", 7000)["pause_ms"] == 0
    assert 3000 < produce(site.client("cy"), "t", 7000)["pause_ms"] < 5000
    request = {"topics": [{"topic": "t", "partitions": [{"fetch_offset": 1, "partition_max_bytes": MIB}]}]}
    first, second = (site.client(user).ask("Fetch", request, version=12) for user in ("bob", "cy"))
    assert (first["throttle_time_ms"], len(first["responses"]), second["responses"]) == (0, 1, [])
    assert second["throttle_time_ms"] > 3000
    assert_neighbour_is_unharmed(site)
    assert 14_000 < site.telemetry.total("klamm_tenant_produced_bytes_total", '"slow"') < 15_000
    assert 7000 < site.telemetry.total("klamm_tenant_fetched_bytes_total", '"slow"') < 7200
    assert site.telemetry.total("klamm_tenant_throttled_seconds_total", '"slow"') >= 3
    site.declare("slow", produce_byte_rate=None)
    assert produce(bob, "t", 7000)["pause_ms"] == 0


def test_new_producer_ids_are_refused_and_live_ones_go_on(site):
    site.declare("leaky", principals="User:di", namespace="leaky.", max_producer_ids=2)
    new_topic(di := site.client("di"), "t")
    wait_for("a coordinator", lambda: not codes(di.ask("FindCoordinator", {"key_type": 1, "coordinator_keys": ["t"]})))
    transactional = {"transactional_id": "t", "transaction_timeout_ms": 1000}
    wait_for("its shard", lambda: not codes(di.ask("InitProducerId", transactional, 5)))
    assert produce(di, "t", producer=(7001, 0, 0))["error_code"] == 0

    refusal = produce(site.client("di"), "t", producer=(7002, 0, 0))
    assert (refusal["error_code"], refusal["pause_ms"] > 0) == (THROTTLED, True)
    assert "klamm.tenant.leaky.max.producer.ids is 2" in refusal["error_message"]
    asked = [{}, {**transactional, "transactional_id": "another"}, transactional]
    assert [codes(site.client("di").ask("InitProducerId", it, 5)) for it in asked] == [[LOADING], [LOADING], []]
    assert [produce(di, "t", producer=(7001, 0, sequence))["base_offset"] for sequence in (0, 1)] == [1, 2]
    assert site.used("leaky", "max.producer.ids") == 2
    assert_neighbour_is_unharmed(site)
    site.declare("leaky", max_producer_ids=3)
    assert produce(di, "t", producer=(7002, 0, 0))["base_offset"] == 3


@pytest.mark.parametrize(("tenant", "user", "prefix"), [("wide", "ed", ""), ("open", "flo", "open.")])
def test_max_partitions_holds_for_a_hidden_namespace_and_a_visible_one(site, tenant, user, prefix):
    site.declare(
        tenant, principals=f"User:{user}", namespace=f"{tenant}.", namespace_visible=bool(prefix), max_partitions=5
    )
    client = site.client(user)
    wanted = [{"name": prefix + name, "num_partitions": 3, "replication_factor": 1} for name in "ab"]
    first, second = client.ask("CreateTopics", {"topics": wanted, "timeout_ms": 5000})["topics"]
    assert (first["error_code"], second["error_code"]) == (0, POLICY_VIOLATION)
    assert f"klamm.tenant.{tenant}.max.partitions is 5" in second["error_message"]

    def grow(count):
        return codes(
            client.ask(
                "CreatePartitions",
                {"topics": [{"name": prefix + "a", "count": count, "assignments": None}], "timeout_ms": 5000},
            )
        )

    assert [grow(6), grow(5)] == [[POLICY_VIOLATION], []]
    assert site.used(tenant, "max.partitions") == 5
    assert site.client("al").create(tenant, 6)["topics"][0]["error_code"] == 0
    site.declare(tenant, max_partitions=6)
    assert grow(6) == []


def test_a_tenant_whose_logs_are_full_can_write_again_once_it_has_deleted_some(site):
    site.declare("full", principals="User:guy", namespace="full.", max_storage_bytes=250_000)
    guy = site.client("guy")
    for topic in "ab":
        new_topic(guy, topic)
    assert [produce(guy, "a", 100_000)["error_code"] for _ in range(4)] == [0, 0, 0, POLICY_VIOLATION]
    assert "klamm.tenant.full.max.storage.bytes is 250000" in produce(guy, "b")["error_message"]
    assert 300_000 < site.used("full", "max.storage.bytes") < 301_000
    assert_neighbour_is_unharmed(site)
    assert codes(guy.ask("DeleteTopics", {"topics": [{"name": "a"}], "timeout_ms": 5000})) == []
    wait_for("room", lambda: produce(guy, "b")["error_code"] == 0, 10)


def test_a_tenant_that_reads_no_responses_stalls_only_itself_and_within_its_memory(site):
    site.declare("deaf", principals="User:hal", namespace="deaf.", max_memory_bytes=2 * MIB)
    new_topic(site.client("hal"), "t")
    assert produce(site.client("hal"), "t", 400_000)["error_code"] == 0
    assert produce(site.client("hal"), "t", 600_000) == {}
    wait_for("the cause", lambda: "a quarter of its tenant's max.memory.bytes" in site.node.output(), 10)

    deaf, other = site.client("hal"), site.client("hal")
    deaf.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    request = {"resources": [{"resource_type": 2, "resource_name": "t"}] * 100, "include_documentation": True}
    for _ in range(50):
        deaf.write_frame(deaf.header("DescribeConfigs", 4) + encode("DescribeConfigsRequest", 4, request))

    def is_stalled():
        other.socket.settimeout(1)
        try:
            return not other.is_served()
        except TimeoutError:
            return True

    wait_for("the tenant to stall", is_stalled, 20)
    assert 0 < site.used("deaf", "max.memory.bytes") <= 2 * MIB
    assert_neighbour_is_unharmed(site)
    deaf.socket.close()
    assert site.client("hal").is_served()


def test_prometheus_takes_the_tenants_metrics(site):
    metrics = site.telemetry.get("/metrics")
    assert 'klamm_tenant_budget{tenant="quiet",budget="max.partitions"}' in metrics
    run("promtool", "check", "metrics", stdin=metrics)


def test_budgets_that_come_late_turn_away_neither_a_live_producer_nor_a_retry(unstarted):
    site = Site(unstarted())
    site.declare("late", principals="User:ann", namespace="late.")
    new_topic(ann := site.client("ann"), "t")
    assert produce(ann, "t", 6000, producer=(1, 0, 0))["base_offset"] == 1
    site.declare("late", max_producer_ids=0)
    assert produce(ann, "t", producer=(1, 0, 1))["base_offset"] == 2
    assert produce(ann, "t", producer=(2, 0, 0))["error_code"] == THROTTLED
    site.declare("late", max_storage_bytes=5000)
    assert produce(ann, "t", 6000, producer=(1, 0, 0))["base_offset"] == 1
    assert produce(ann, "t", producer=(1, 0, 2))["error_code"] == POLICY_VIOLATION

    site.declare("default", max_producer_ids=0, produce_byte_rate=1, max_connections=0)
    assert Client(site.address).plain("bob")["error_code"] == AUTHENTICATION_FAILED
    new_topic(root := site.client("root"), "t")
    answer = produce(root, "t", 6000, producer=(3, 0, 0))
    assert (answer["error_code"], answer["pause_ms"]) == (0, 0)
