"""What hidden namespaces do beyond the table of calls."""

import json
import struct

import pytest

from rig import BROKER, COMBINED, CONTROLLER, wait_for
from security.client import ALL, CLUSTER, GROUP, LITERAL, PREFIXED, READ, TOPIC, TOPIC_DENIED, Client, acl
from security.setups import AUDITED, STANDARD_AUTHORIZER, audited, plain_users
from security.sides import codes

from .site import Site, new_topic, produce, topics

pytestmark = pytest.mark.klamm_only

GROUP_DENIED, CLUSTER_DENIED, INVALID_REQUEST, NO_SUCH_SESSION = 30, 31, 42, 70
DEAD_LETTERS = "errors.deadletterqueue.topic.name"


@pytest.fixture(scope="module")
def site(unstarted):
    made = Site(
        unstarted(), {**AUDITED, "group.initial.rebalance.delay.ms": 0, "group.consumer.assignment.interval.ms": 0}
    )
    made.declare("acme", principals="User:ann", namespace="acme.")
    made.declare("rival", principals="User:bob", namespace="rival.")
    wait_for("coordinators", lambda: not codes(made.operator.ask("FindCoordinator", {"coordinator_keys": ["g"]})))
    return made


def alter(client, kind, name, key, value):
    resource = {"resource_type": kind, "resource_name": name, "configs": [{"name": key, "value": value}]}
    return codes(client.ask("IncrementalAlterConfigs", {"resources": [resource]}))


def setting(client, kind, name, key):
    described = client.ask("DescribeConfigs", {"resources": [{"resource_type": kind, "resource_name": name}]})
    return {it["name"]: it["value"] for it in described["results"][0]["configs"]}.get(key)


def test_an_error_and_the_audit_trail_each_have_the_name_that_their_reader_knows(site):
    ann = site.client("ann")
    new_topic(ann, "acme.twice")
    assert ann.create("acme.twice")["topics"][0]["error_message"] == 'A topic "acme.twice" already exists.'
    assert audited(site.node, event="change", principal="User:ann", resource="acme.acme.twice", outcome="success")


def test_a_topic_that_is_created_by_its_first_use_lies_in_the_namespace(site, name):
    site.client("ann").ask("Metadata", {"topics": [{"name": name}]})
    wait_for("the topic", lambda: f"acme.{name}" in topics(site.operator), 10)


def test_an_outsider_cannot_squat_read_the_offsets_of_all_or_change_who_is_in_a_tenant(site):
    cy = site.client("cy")
    assert [cy.create(name)["topics"][0]["error_code"] for name in ("acme.a", "acme_a", "acmea")] == [
        TOPIC_DENIED,
        TOPIC_DENIED,
        0,
    ]
    offsets = {"topics": [{"topic": "__consumer_offsets", "partitions": [{"partition_max_bytes": 100}]}]}
    assert codes(cy.ask("Fetch", offsets, version=12)) == [TOPIC_DENIED]
    assert alter(cy, 4, "", "klamm.tenant.acme.principals", "User:cy") == [CLUSTER_DENIED]
    assert codes(cy.ask("ElectLeaders", {"topic_partitions": None})) == [CLUSTER_DENIED]
    assert [setting(it, 4, "1", "klamm.tenant.acme.namespace") for it in (cy, site.client("root"))] == [None, "acme."]


def test_a_topic_for_dead_letters_lies_in_the_namespace_of_whoever_names_it(site):
    assert alter(site.client("ann"), 32, "g", DEAD_LETTERS, " dlq.g ") == []
    assert setting(site.client("ann"), 32, "g", DEAD_LETTERS) == "dlq.g"
    assert setting(site.operator, 32, "acme.g", DEAD_LETTERS) == "acme.dlq.g"
    assert alter(site.client("cy"), 32, "g", DEAD_LETTERS, " acme.dlq.g") == [GROUP_DENIED]


def subscription(topic):
    return struct.pack(">hih", 0, 1, len(topic)) + topic + struct.pack(">i", -1)


def assignment(topic):
    return struct.pack(">hih", 0, 1, len(topic)) + topic + struct.pack(">iii", 1, 0, -1)


@pytest.mark.parametrize("sync_version", [3, 5])
@pytest.mark.parametrize(("protocol_type", "stored"), [("consumer", b"acme.t"), ("connect", b"t")])
def test_only_the_consumer_protocols_bytes_are_stored_with_full_names(site, name, sync_version, protocol_type, stored):
    ann, group = site.client("ann"), {"group_id": name, "protocol_type": protocol_type}
    join = {
        **group,
        "session_timeout_ms": 10_000,
        "rebalance_timeout_ms": 10_000,
        "protocols": [{"name": "p", "metadata": subscription(b"t")}],
    }
    joined = ann.ask("JoinGroup", join, version=3)
    assert joined["members"][0]["metadata"] == subscription(b"t")
    member = {"member_id": joined["member_id"]}
    sync = {
        **group,
        **member,
        "generation_id": 1,
        "protocol_name": "p",
        "assignments": [{**member, "assignment": assignment(b"t")}],
    }
    assert ann.ask("SyncGroup", sync, sync_version)["assignment"] == assignment(b"t")
    for client, group_id, topic in [(ann, name, b"t"), (site.operator, f"acme.{name}", stored)]:
        (seen,) = client.ask("DescribeGroups", {"groups": [group_id]})["groups"][0]["members"]
        assert (seen["member_metadata"], seen["member_assignment"]) == (subscription(topic), assignment(topic))


def test_an_outsider_cannot_subscribe_to_a_hidden_topic_inside_those_bytes(site, name):
    join = {"group_id": name, "protocol_type": "consumer", "session_timeout_ms": 10_000}
    join["protocols"] = [{"name": "p", "metadata": subscription(b"acme.t")}]
    assert codes(site.client("cy").ask("JoinGroup", join, version=3)) == [GROUP_DENIED]


def test_a_pattern_sees_short_names_and_only_its_own_tenants(site, name):
    clients = {user: site.client(user) for user in ("ann", "bob", "cy")}
    ids = {user: client.create("matched")["topics"][0]["topic_id"] for user, client in clients.items()}
    for (user, client), pattern in zip(clients.items(), ["matched", ".*matched", ".*matched"], strict=True):
        member = {"group_id": name, "member_id": "m", "rebalance_timeout_ms": 1000, "topic_partitions": []}
        answer = client.ask("ConsumerGroupHeartbeat", {**member, "subscribed_topic_regex": pattern})
        assert [it["topic_id"] for it in answer["assignment"]["topic_partitions"]] == [ids[user]]


def test_a_fetch_session_is_no_other_tenants(site, name):
    new_topic(ann := site.client("ann"), name)
    wanted = [{"topic": name, "partitions": [{"partition_max_bytes": 100}]}]
    opened = ann.ask("Fetch", {"session_epoch": 0, "topics": wanted}, version=12)
    assert opened["responses"][0]["topic"] == name
    session, bob = {"session_id": opened["session_id"]}, site.client("bob")
    assert codes(bob.ask("Fetch", {**session, "session_epoch": 1}, version=12)) == [NO_SUCH_SESSION]
    bob.ask("Fetch", {**session, "session_epoch": -1}, version=12)
    assert codes(ann.ask("Fetch", {**session, "session_epoch": 1}, version=12)) == []


def test_a_name_that_its_prefix_makes_too_long_closes_the_connection_and_harms_no_actor(site):
    assert site.client("ann").ask("OffsetFetch", {"groups": [{"group_id": "g" * 32767}]}) == {}
    wait_for("the cause", lambda: "a name with its namespace" in site.node.output(), 10)


def test_a_principal_that_leaves_its_tenant_is_cut_off_and_gains_nothing(site):
    site.declare("brief", principals="User:di;User:ed", namespace="brief.")
    di, ed = site.client("di"), site.client("ed")
    new_topic(di, "secret")
    site.declare("brief", principals="User:ed")
    assert di.read_frame() is None
    assert topics(ed) == ["secret"]
    assert not any("secret" in it for it in topics(site.client("di")))
    assert site.client("di").describes("brief.secret") == TOPIC_DENIED


def test_a_replica_moves_to_the_branch_of_a_tenant_that_claims_its_prefix_and_keeps_its_records(site):
    new_topic(flo := site.client("flo"), "team-a")
    assert site.telemetry.paths("replica", "team-a") == ["/broker/partitions/default/team-a-0"]
    site.declare("team", principals="User:flo", namespace="team-", namespace_visible="true")
    assert flo.read_frame() is None
    site.telemetry.wait_until_running("/broker/partitions/team/team-a-0")
    assert [produce(site.client(user), "team-a")["base_offset"] for user in ("flo", "cy")] == [1, 2]
    site.declare("team", principals=None, namespace=None, namespace_visible=None)
    site.telemetry.wait_until_running("/broker/partitions/default/team-a-0")
    assert produce(site.client("flo"), "team-a")["base_offset"] == 3


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"namespace": "acme_b"}, "begins with the namespace"),
        ({"principals": "User:ann"}, "in the tenant acme too"),
        ({"principals": "User:ANONYMOUS"}, "what the nodes are to each other"),
    ],
)
def test_a_tenant_that_would_break_another_or_the_cluster_is_refused(site, values, cause):
    answer = site.try_to_declare("bad", **values)
    assert (answer["error_code"], cause in answer["error_message"]) == (INVALID_REQUEST, True)


def test_an_operator_finds_a_tenants_busiest_connection_and_closes_it(site, name):
    site.declare("loud", principals="User:guy")
    quiet, loud = site.client("guy"), Client(site.address, client_id="firehose")
    loud.ask("ApiVersions", {"client_software_name": "hose", "client_software_version": "1.0"})
    new_topic(loud.named("guy"), name)
    produce(loud, name, 100_000)
    first, _ = json.loads(site.telemetry.get("/connections?tenant=loud"))
    told = [first[key] for key in ("principal", "client_id", "software_name", "address")]
    assert told == ["User:guy", "firehose", "hose", "{}:{}".format(*loud.socket.getsockname())]
    assert 100_000 < first["recent_bytes_in"] <= first["bytes_in"]
    assert site.telemetry.request_restart(first["path"]) == 200
    assert (loud.read_frame(), quiet.is_served()) == (None, True)


def test_a_tenant_with_the_right_to_write_acls_writes_sees_and_deletes_only_its_own(unstarted):
    site = Site(unstarted(), {**STANDARD_AUTHORIZER, "super.users": "User:ANONYMOUS"})
    site.declare("acme", principals="User:ann;User:al", namespace="acme.")
    others = [acl(user, ALL, CLUSTER, "kafka-cluster") for user in ("ann", "cy")] + [acl("bob", READ, GROUP, "*")]
    site.operator.allow(*others)
    ann, al, cy = map(site.client, ("ann", "al", "cy"))
    anything = {"resource_type_filter": 1, "pattern_type_filter": 1, "operation": 1, "permission_type": 1}

    def listed(client):
        return {(it["resource_name"], it["pattern_type"]) for it in client.ask("DescribeAcls", anything)["resources"]}

    assert ann.create("orders")["topics"][0]["error_code"] == 0
    assert al.describes("orders") == TOPIC_DENIED
    ann.allow(acl("al", READ, TOPIC, "*"), acl("al", READ, GROUP, "g"))
    cy.allow(acl("cy", READ, TOPIC, "b", resource_pattern_type=PREFIXED))
    assert al.describes("orders") == 0
    assert (listed(ann), listed(cy)) == ({("*", LITERAL), ("g", LITERAL)}, {("b", PREFIXED)})
    assert {("acme.", PREFIXED), ("acme.g", LITERAL)} < listed(site.operator)
    for client, wide in [
        (ann, acl("al", ALL, CLUSTER, "kafka-cluster")),
        (cy, acl("cy", READ, TOPIC, "*")),
        (cy, acl("cy", READ, TOPIC, "a", resource_pattern_type=PREFIXED)),
    ]:
        assert codes(client.ask("CreateAcls", {"creations": [wide]})) == [CLUSTER_DENIED]
    deleted = ann.ask("DeleteAcls", {"filters": [anything]})["filter_results"][0]["matching_acls"]
    assert {it["resource_name"] for it in deleted} == {"*", "g"}
    assert listed(site.operator) == {("kafka-cluster", LITERAL), ("*", LITERAL), ("b", PREFIXED)}


def test_a_prefix_that_begins_ordinary_words_spoils_no_message(site):
    site.declare("terse", principals="User:hal", namespace="topi")
    new_topic(hal := site.client("hal"), "x")
    assert hal.create("x")["topics"][0]["error_message"] == 'A topic "x" already exists.'


def test_no_namespace_is_hidden_while_that_would_shut_out_a_node(unstarted):
    cluster = unstarted("klamm", "klamm", roles=[COMBINED, BROKER])
    for node, user in zip(cluster.nodes, ("one", "two"), strict=True):
        node.settings |= plain_users("one", "two", listener="controller", own=user)
        node.settings["sasl.mechanism.controller.protocol"] = "PLAIN"
        node.settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT"
    site = Site(cluster)
    for node in cluster.nodes:
        site.operator = Client(node.port)
        assert '"User:two". List it in klamm.operators' in site.try_to_declare("a", namespace="a.")["error_message"]
    site.declare("a", namespace="a.", namespace_visible="true")
    cluster.close()


@pytest.mark.parametrize("controller_knows", [False, True])
def test_a_broker_forwards_for_a_tenant_only_to_a_controller_whose_file_has_it_too(unstarted, controller_knows):
    cluster = unstarted("klamm", "klamm", roles=[CONTROLLER, BROKER])
    for node in cluster.nodes if controller_knows else cluster.brokers:
        node.settings |= {"klamm.tenant.a.principals": "User:ann", "klamm.tenant.a.namespace": "a."}
    site = Site(cluster)
    (created,) = site.client("ann").create("t")["topics"]
    assert (created["error_code"] == 0) == controller_knows
    assert controller_knows or "Every node needs the same klamm.tenant. settings" in created["error_message"]
    assert codes(site.client("root").create("a.u")) == []
    assert codes(site.client("cy").ask("DeleteTopics", {"topics": [{"name": "a.u"}], "timeout_ms": 5000}))
    assert site.client("root").describes("a.u") == 0
    cluster.close()
