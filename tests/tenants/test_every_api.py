"""For every API: a tenant gets what it would on a cluster of its own, and nobody else sees or touches its names."""

import re
import uuid
from types import SimpleNamespace

import pytest

from differential.harness import Topic
from differential.harness.compare import mismatches
from differential.harness.side import BARRIER_TOPIC
from security.calls import KNOWN_GROUP, KNOWN_ID, calls
from security.client import CLUSTER_ACTION
from security.setups import launch
from security.sides import DENIALS, OPERATOR, TABLE, LoggedIn, cases_of, codes, logins

pytestmark = pytest.mark.klamm_only

NAMES = {"orders", "gone", "new", "g", "s", "t", KNOWN_GROUP, KNOWN_ID}
# A topic, a group and a transactional id. Other names with that prefix may be ones that the rival has made for itself.
NEVER_ASKED_FOR = (f"acme.{BARRIER_TOPIC}", "acme.share 0", "acme.0")
UNKNOWN_TOPIC_ID = 100
FOR_OPERATORS = {
    *(case for case, call in TABLE.items() if any(need[0] == CLUSTER_ACTION for need in call.needs)),
    *("UpdateFeatures", "UnregisterBroker", "UnregisterController", "AddRaftVoter", "RemoveRaftVoter"),
    *("DescribeClientQuotas", "AlterClientQuotas", "DescribeUserScramCredentials", "AlterUserScramCredentials"),
    *("CreateDelegationToken", "controller DescribeCluster"),
} - {"WriteTxnMarkers"}
FIRST_VERSION_FOR_OPERATORS = {"AddPartitionsToTxn": 4, "CreateDelegationToken": 3}


@pytest.fixture(scope="module")
def site(unstarted):
    """All three tenants have made the same names."""
    settings = {
        **logins([OPERATOR, "ann", "bob", "cy"]),
        "connection.failed.authentication.delay.ms": 0,
        "auto.create.topics.enable": "false",
        "delegation.token.secret.key": "shared",
        "share.coordinator.state.topic.num.partitions": 3,
    }
    alone, shared = unstarted(), unstarted()
    alone.nodes[0].settings |= settings
    shared.nodes[0].settings |= settings
    for tenant, user in {"acme": "ann", "rival": "bob"}.items():
        shared.nodes[0].settings |= {
            f"klamm.tenant.{tenant}.principals": f"User:{user}",
            f"klamm.tenant.{tenant}.namespace": f"{tenant}.",
        }
    for cluster in (alone, shared):
        launch(cluster)
    users = {"acme": "ann", "rival": "bob", "outsider": "cy"}
    sides = {"alone": LoggedIn(alone, "ann"), **{role: LoggedIn(shared, user) for role, user in users.items()}}
    for side in sides.values():
        side.populate()
    return SimpleNamespace(**sides, operator=LoggedIn(shared))


def renamed(request, prefix):
    if isinstance(request, dict):
        return {key: renamed(value, prefix) for key, value in request.items()}
    if isinstance(request, list):
        return [renamed(item, prefix) for item in request]
    return prefix + request if isinstance(request, str) and request in NAMES else request


def only_the_tenants(request):
    """Without the settings of brokers, which are for operators to change."""
    if "validate_only" in request and "resources" in request:
        return {**request, "resources": [it for it in request["resources"] if it["resource_type"] != 4]}
    return request


def call(side, api, listener, version, request):
    try:
        return side.read(side.send(api, request, listener=listener, version=version))
    finally:
        side.close()


def test_the_table_has_every_api(site):
    assert [(at, api) for at, apis in site.acme.ranges.items() for api in apis if not cases_of(at, api)] == []


@pytest.mark.parametrize("case", TABLE)
def test_a_tenant_is_answered_as_on_a_cluster_of_its_own(site, case):
    def without_internal_topics(answer):
        if case.endswith(" of all") and "OffsetFetch" not in case:
            return {**answer, "topics": [it for it in answer["topics"] if not it["is_internal"]]}
        return codes(answer) if TABLE[case].codes_only else answer

    for api, listener, version in site.acme.ways_to_call(case):
        for side in (site.alone, site.acme):
            request = only_the_tenants(calls(side.orders)[case].request)
            answer = side.ask(case, api, request, listener=listener, version=version, view=without_internal_topics)
            side.close()
        assert "acme." not in str(answer)
        assert "rival." not in str(answer)
        if case in FOR_OPERATORS and version >= FIRST_VERSION_FOR_OPERATORS.get(case, 0):
            assert DENIALS & set(codes(answer)), answer
        elif case != "DescribeCluster":
            assert list(mismatches(f"v{version}", *(it.transcript[-1].body for it in (site.alone, site.acme)))) == []


def without_ids(answer):
    return re.sub(r"UUID\('(?!0{8})[^']*'\)", "an id", str(answer))


def acmes_state(operator):
    """All that an operator is told of what the table names."""
    topic, groups = "acme.orders", [f"acme.{it}" for it in ("g", "s", KNOWN_GROUP)]
    ends = [{"name": topic, "partitions": [{"partition_index": it, "timestamp": -1} for it in (0, 1)]}]
    questions = {
        "ListOffsets": {"replica_id": -1, "topics": ends},
        "DescribeTopicPartitions": {"topics": [{"name": it} for it in (topic, "acme.new")]},
        "DescribeGroups": {"groups": groups},
        "OffsetFetch": {"groups": [{"group_id": it, "topics": None} for it in groups]},
        "DescribeShareGroupOffsets": {"groups": [{"group_id": "acme.s", "topics": None}]},
        "DescribeTransactions": {"transactional_ids": ["acme.t", f"acme.{KNOWN_ID}"]},
    }
    state = {api: operator.prepare(api, request) for api, request in questions.items()}
    assert not codes(state["ListOffsets"])
    return state


@pytest.mark.parametrize("role", ["rival", "outsider"])
@pytest.mark.parametrize("case", TABLE)
def test_a_tenants_names_and_ids_are_to_others_as_ones_that_nobody_has_made(site, case, role):
    side, before = getattr(site, role), acmes_state(site.operator)
    real, unknown = site.acme.orders.id, uuid.uuid4()
    for api, listener, version in side.ways_to_call(case):
        request = renamed(calls(Topic("orders", real))[case].request, "acme.")
        answer = call(side, api, listener, version, request)
        if "acme." not in str(request) and str(real) not in str(request):
            assert not any(name in str(answer) for name in NEVER_ASKED_FOR)
            continue
        twin = call(side, api, listener, version, renamed(calls(Topic("orders", unknown))[case].request, "acme.x"))
        if TABLE[case].codes_only:
            assert codes(answer) == codes(twin)
        else:
            assert without_ids(answer) == without_ids(twin).replace("acme.x", "acme.")
        if role == "outsider":
            assert {*DENIALS, UNKNOWN_TOPIC_ID} & set(codes(answer)), answer
    assert acmes_state(site.operator) == before


def test_a_topic_is_neither_described_nor_deleted_by_its_id(site):
    target = {"topics": [{"topic_id": site.acme.orders.id}], "timeout_ms": 5000}
    for side in (site.rival, site.outsider):
        for api in ("Metadata", "DeleteTopics"):
            answer = side.prepare(api, target if api == "DeleteTopics" else {"topics": target["topics"]})
            assert (codes(answer), "orders" in str(answer)) == ([UNKNOWN_TOPIC_ID], False)


@pytest.mark.parametrize(
    ("api", "request_", "full_name"),
    [
        ("Metadata", {"topics": None}, "orders"),
        ("DescribeTopicPartitions", {}, "orders"),
        ("DescribeLogDirs", {"topics": None}, "orders"),
        ("ListConfigResources", {}, "orders"),
        ("ListGroups", {}, KNOWN_GROUP),
        ("ListTransactions", {}, KNOWN_ID),
    ],
)
def test_a_listing_has_each_tenants_own_name_once_and_an_operators_has_all(site, api, request_, full_name):
    for side in (site.acme, site.rival, site.outsider):
        listing = str(side.prepare(api, request_))
        assert listing.count(f"'{full_name}'") == 1
        assert not any(name in listing for name in (*NEVER_ASKED_FOR, "rival."))
    everything = str(site.operator.prepare(api, request_))
    assert all(f"'{prefix}{full_name}'" in everything for prefix in ("", "acme.", "rival."))
