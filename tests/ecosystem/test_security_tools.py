"""Apache Kafka's tools for ACLs and delegation tokens, on three nodes that ask for a login."""

import re

import pytest

from cluster.groups import create_spread
from cluster.view import until, wait_until_whole
from security.real_clients import java, java_tool
from security.setups import SCRAM_MODULE, STANDARD_AUTHORIZER, jaas, launch, password_of, secure

MECHANISM = "SCRAM-SHA-256"
SETTINGS = {
    **STANDARD_AUTHORIZER,
    "super.users": "User:ANONYMOUS",
    "sasl.enabled.mechanisms": MECHANISM,
    f"listener.name.secure.{MECHANISM.lower()}.sasl.jaas.config": jaas(SCRAM_MODULE),
    "delegation.token.secret.key": "shared",
}

pytestmark = pytest.mark.slow


def login(**options: str) -> dict[str, str]:
    text = jaas(SCRAM_MODULE, **options)
    return {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": MECHANISM, "sasl.jaas.config": text}


ALICE = login(username="alice", password=password_of("alice"))


@pytest.fixture(scope="module")
def secured(clusters):
    """The cluster, and the addresses at which it asks for a login."""
    cluster = clusters.planned(3, format_args=[f"--add-scram={MECHANISM}=[name=alice,password={password_of('alice')}]"])
    bootstrap = secure(cluster, "SASL_PLAINTEXT", SETTINGS)
    launch(cluster)
    wait_until_whole(cluster)
    return cluster, bootstrap


def test_kafka_acls_grants_lists_and_takes_away_a_right(secured, name):
    cluster, bootstrap = secured

    def visible() -> list[str]:
        return java_tool("topics", bootstrap, ALICE, "--list").split()

    right = ["--allow-principal", "User:alice", "--operation", "Read", "--topic", create_spread(cluster, name, 1)]
    cluster.tool("acls", "--add", *right)
    until("alice to see the topic", visible, lambda topics: topics == [name])
    listed = cluster.tool("acls", "--list", "--topic", name)
    assert re.findall(r"\((principal=.*)\)", listed) == [
        "principal=User:alice, host=*, operation=READ, permissionType=ALLOW"
    ]
    cluster.tool("acls", "--remove", "--force", *right)
    until("alice to see nothing", visible, lambda topics: not topics)


def test_kafka_delegation_tokens_makes_a_token_for_every_node_renews_it_and_ends_it(secured):
    _, bootstrap = secured

    def tokens(*args: object) -> str:
        return java_tool("delegation-tokens", bootstrap, ALICE, *args)

    def verdicts() -> set[str]:
        bearer = login(username=token, password=hmac, tokenauth="true")
        nodes = {address: bearer | {"bootstrap.servers": address} for address in bootstrap.split(",")}
        return set(java(bootstrap, nodes).values())

    token, hmac, owner, *_ = tokens("--create", "--max-life-time-period", -1).splitlines()[-1].split()
    assert owner == "User:alice"
    until("each node to take the token", verdicts, lambda found: found == {"in"})
    renewed = tokens("--renew", f"--hmac={hmac}", "--renew-time-period", 3_600_000)
    expiry = re.search(r"New expiry date : (\S+)", renewed)[1]
    describing = ["--describe", "--owner-principal", owner]
    until("the new expiry", lambda: tokens(*describing).split(), lambda words: {token, expiry} <= set(words))
    assert "Completed expire operation" in tokens("--expire", f"--hmac={hmac}", "--expiry-time-period", -1)
    until("each node to refuse the token", verdicts, lambda found: found == {"SaslAuthenticationException"})
