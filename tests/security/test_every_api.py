"""Every API answers as Apache Kafka's does: before a login, without its ACLs, with all but one, and with all."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from differential.harness.compare import Intended, mismatches
from differential.harness.side import error_codes

from .calls import calls
from .client import ALL, CREATE_TOKENS, DENY, DESCRIBE, GROUP, PREFIXED, READ, TOPIC, USER, acl
from .setups import STANDARD_AUTHORIZER, launch
from .sides import DENIALS, OPERATOR, TABLE, LoggedIn, cases_of, codes, logins

INTENDED = [
    Intended("Klamm lets a client log in again though its session has no end", "* SaslHandshake by *"),
    Intended("Kafka's controller advertises it, and has no handler", "controller * DescribeDelegationToken by *"),
    Intended("The same", "controller * DescribeUserScramCredentials by *"),
    Intended("Klamm says that the partition is unknown", "* *ShareGroupState by *", kafka=42, klamm=3),
]


def users(case):
    """Each with the ACLs that it has."""
    needs, stem = TABLE[case].needs, case.replace(" ", "-")
    lacking = {f"{stem}-but-{left}": [it for it in needs if it != need] for left, need in enumerate(needs)}
    return {"nobody": [], **(lacking if len(needs) > 1 else {}), stem: needs}


def prepare(cluster):
    launch(cluster)
    side = LoggedIn(cluster)
    side.populate()
    grants = [acl(user, *need) for case in TABLE for user, needs in users(case).items() for need in needs]
    side.await_success("CreateAcls", {"creations": grants})
    side.settle()
    return side


@pytest.fixture(scope="module")
def sides(unstarted, kind):
    """Kafka's, and that of the broker under test."""
    everyone = {OPERATOR, "ann", "bob", *(user for case in TABLE for user in users(case))}
    settings = {
        **STANDARD_AUTHORIZER,
        **logins(everyone),
        "super.users": f"User:{OPERATOR}",
        "connection.failed.authentication.delay.ms": 0,
        "controller.quorum.append.linger.ms": 0,
        "delegation.token.secret.key": "shared",
        "share.coordinator.state.topic.num.partitions": 3,
        "group.consumer.assignment.interval.ms": 0,
        "group.streams.topology.description.plugin.class": (
            "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"
        ),
    }
    clusters = [unstarted("kafka"), unstarted(kind)]
    for cluster in clusters:
        cluster.nodes[0].settings |= settings
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(prepare, clusters))


@pytest.fixture(autouse=True)
def forget_earlier_answers(sides):
    for side in sides:
        side.transcript.clear()
        side.close()


def assert_alike(sides):
    """Compares the answers that both have recorded."""
    pairs = zip(*(side.transcript for side in sides), strict=True)
    found = [it for a, b in pairs for it in mismatches(f"{a.listener} v{a.version} {a.step}: ", a.body, b.body)]
    unintended = [it for it in found if not any(known.covers(it) for known in INTENDED)]
    assert not unintended, "\n".join(
        f"{it.where}: Kafka {it.kafka!r:.200}, Klamm {it.klamm!r:.200}" for it in unintended
    )


@pytest.mark.klamm_only
def test_the_table_has_every_api(sides):
    assert [(at, api) for at, apis in sides[1].ranges.items() for api in apis if not cases_of(at, api)] == []


@pytest.mark.parametrize("case", TABLE)
def test_both_nodes_refuse_and_allow_alike(sides, case):
    for api, listener, version in sides[1].ways_to_call(case):
        for side in sides:
            call, how = calls(side.orders)[case], {"listener": listener, "version": version}
            view = codes if call.codes_only else None
            unwelcome = side.ask(f"{case} by a stranger", api, call.request, client="stranger", view=codes, **how)
            assert not unwelcome or api in ("ApiVersions", "SaslHandshake")
            if unwelcome:
                side.disconnect("stranger", listener)
            answers = []
            for user in users(case):
                answers.append(side.ask(f"{case} by {user}", api, call.request, client=user, view=view, **how))
                side.disconnect(user, listener)
            is_unserved = side is sides[0] and set(codes(answers[-1])) == {-1}
            assert answers[0] != answers[-1] or not call.needs or is_unserved, "its ACLs make no difference"
            assert not DENIALS & set(codes(answers[-1])) or "would create" in case, answers[-1]
    assert_alike(sides)


def test_acls_are_kept_filtered_and_weighed_alike(sides):
    sound = [
        acl("ann", ALL, TOPIC, "x", resource_pattern_type=PREFIXED),
        acl("ann", ALL, TOPIC, "x", resource_pattern_type=PREFIXED),
        acl("*", READ, TOPIC, "x-read", permission_type=DENY),
        acl("ann", ALL, TOPIC, "x-far", permission_type=DENY, host="10.0.0.0/8"),
        acl("ann", ALL, TOPIC, "x-near", permission_type=DENY, host="127.0.0.0/8"),
        acl("ann", READ, TOPIC, "y", host="127.0.0.1"),
        acl("ann", READ, TOPIC, "z", host="localhost"),
        acl("bob", DESCRIBE, TOPIC, "*"),
    ]
    faults = [{"host": ""}, {"host": "1.2.3.4/40"}, {"principal": "ann"}, {"resource_type": 4}]
    anything = {"resource_type_filter": TOPIC, "operation": 1, "permission_type": 1}
    filters = [{**anything, "resource_name_filter": "x-read", "pattern_type_filter": it} for it in (1, 2, 3, 4)]
    filters += [
        {**anything, "principal_filter": f"User:{user}", "pattern_type_filter": 1} for user in ("ann", "bob", "*")
    ]
    question = {
        "topics": [{"name": name} for name in ("x", "x-read", "x-far", "x-near", "y", "z")],
        "allow_auto_topic_creation": False,
        "include_topic_authorized_operations": True,
    }

    def listed(answer):
        return sorted(
            str((it["resource_name"], it["pattern_type"], one)) for it in answer["resources"] for one in it["acls"]
        )

    for side in sides:
        creations = [*sound, *(sound[-1] | fault for fault in faults)]
        side.ask(
            "creating", "CreateAcls", {"creations": creations}, client=OPERATOR, view=lambda it: list(error_codes(it))
        )
        side.settle()
        for user in ("ann", "bob"):
            side.ask(f"what {user} may", "Metadata", question, client=user)
        for number, each in enumerate(filters):
            side.ask(f"filter {number}", "DescribeAcls", each, client=OPERATOR, view=listed)
        side.ask(
            "deleting",
            "DeleteAcls",
            {"filters": filters},
            client=OPERATOR,
            view=lambda it: [sorted(map(str, one["matching_acls"])) for one in it["filter_results"]],
        )
        side.settle()
        side.ask("afterwards", "Metadata", question, client="ann")
    assert_alike(sides)


def test_a_topics_name_is_told_by_its_id_only_to_those_who_may_know_it(sides):
    for side in sides:
        for user in ("nobody", "ListOffsets"):
            side.ask(f"describing by {user}", "Metadata", {"topics": [{"topic_id": side.orders.id}]}, client=user)
            for number, target in enumerate(
                [{"topic_id": side.orders.id}, {"topic_id": uuid.UUID(int=9)}, {"name": "orders"}]
            ):
                side.ask(
                    f"deleting {number} by {user}",
                    "DeleteTopics",
                    {"topics": [target], "timeout_ms": 5000},
                    client=user,
                )
    assert_alike(sides)


def test_delegation_tokens_are_shown_renewed_and_ended_by_the_same_people(sides):
    def terms(answer):
        return [
            {
                **it,
                "token_id": "",
                "expiry_timestamp": it["expiry_timestamp"] - it["issue_timestamp"],
                "hmac": len(it["hmac"]),
                "max_timestamp": it["max_timestamp"] - it["issue_timestamp"],
            }
            for it in answer["tokens"]
        ]

    for side in sides:
        side.prepare("CreateAcls", {"creations": [acl("ann", CREATE_TOKENS, USER, "User:owner")]})
        side.settle()
        request = {"owner_principal_type": "User", "owner_principal_name": "owner", "max_lifetime_ms": 60_000}
        renewers = [{"principal_type": "User", "principal_name": "bob"}]
        token = side.ask(
            "creating",
            "CreateDelegationToken",
            {**request, "renewers": renewers},
            client="ann",
            view=lambda it: {**it, "token_id": len(it["token_id"]), "hmac": len(it["hmac"])},
        )
        side.ask(
            "a group as renewer",
            "CreateDelegationToken",
            {"renewers": [{"principal_type": "Group"}]},
            client="ann",
            view=codes,
        )
        side.settle()
        for user in ("nobody", "ann", "bob"):
            side.ask(f"describing by {user}", "DescribeDelegationToken", {}, client=user, view=terms)
            side.ask(
                f"renewing by {user}",
                "RenewDelegationToken",
                {"hmac": token["hmac"], "renew_period_ms": 50_000},
                client=user,
            )
            side.ask(
                f"ending by {user}",
                "ExpireDelegationToken",
                {"hmac": token["hmac"], "expiry_time_period_ms": -1},
                client=user,
            )
        side.settle()
        side.ask("afterwards", "DescribeDelegationToken", {}, client="bob", view=terms)
    assert_alike(sides)


@pytest.mark.klamm_only
def test_a_pattern_matches_only_topics_that_its_member_may_describe(sides):
    side = sides[1]
    open_topic, secret = side.topic("p-open"), side.topic("p-secret")
    side.prepare("CreateAcls", {"creations": [acl("ann", READ, GROUP, "p"), acl("ann", READ, TOPIC, "p-open")]})
    member = {"group_id": "p", "member_id": "m"}

    def beat(**request):
        answer = side.read(side.send("ConsumerGroupHeartbeat", {**member, **request}, client="ann"))
        member["member_epoch"] = answer["member_epoch"]
        return {it["topic_id"] for it in answer["assignment"]["topic_partitions"]}

    assert beat(subscribed_topic_regex="p-.*", rebalance_timeout_ms=1000, topic_partitions=[]) == {open_topic.id}
    side.prepare("CreateAcls", {"creations": [acl("ann", READ, TOPIC, "p-secret")]})
    side.disconnect("ann", "broker")
    assert beat() == {open_topic.id, secret.id}
