"""Open Policy Agent as the authorizer."""

import subprocess

import pytest

from rig import cache_dir, free_port, wait_for, wait_for_port

from .client import TOPIC_DENIED, Client
from .setups import launch, plain_users, secure

pytestmark = pytest.mark.klamm_only

UNKNOWN_TOPIC, SECURITY_DISABLED = 3, 54
POLICY = """
package kafka.authz

context := input.requestContext
resource := input.action.resourcePattern

allow if {
    [context.principal.principalType, context.clientAddress] == ["User", "/127.0.0.1"]
    [context.listenerName, context.securityProtocol] in {["SECURE", "SASL_PLAINTEXT"], ["CONTROLLER", "PLAINTEXT"]}
    context.header.name.clientId == "by-hand"
    [resource.resourceType, resource.patternType] == ["TOPIC", "LITERAL"]
    input.action.operation in {"CREATE", "DESCRIBE"}
    startswith(resource.name, concat("", [context.principal.name, "-"]))
}

allow if [context.principal.name, input.action.operation, resource.patternType] == ["ann", "WRITE", "PREFIXED"]
"""


class Agent:
    def __init__(self, folder):
        self.port, self.policy = free_port(), folder / "policy.rego"
        self.policy.write_text(POLICY)

    def __enter__(self):
        command = [cache_dir() / "opa" / "bin" / "opa", "run", "--server", "--skip-version-check", "--log-level=error"]
        self.process = subprocess.Popen([*command, f"--addr=127.0.0.1:{self.port}", self.policy])
        wait_for_port("the agent", self.port, 20)

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def start(unstarted, agent, settings=()):
    cluster = unstarted()
    settings = {
        **plain_users("ann", "bob", "root"),
        "authorizer.class.name": "org.openpolicyagent.kafka.OpaAuthorizer",
        "opa.authorizer.url": f"http://127.0.0.1:{agent.port}/v1/data/kafka/authz/allow",
        "super.users": "User:root;User:ANONYMOUS",
        **dict(settings),
    }
    address = secure(cluster, "SASL_PLAINTEXT", settings)
    launch(cluster)
    return [Client(address).named(user) for user in ("ann", "bob", "root")]


def test_the_policy_decides_and_without_it_only_super_users_and_recent_answers_count(unstarted, tmp_path):
    agent = Agent(tmp_path)
    ann, bob, root = start(unstarted, agent)
    assert (ann.describes("ann-a"), root.describes("ann-a")) == (TOPIC_DENIED, UNKNOWN_TOPIC)
    with agent:
        wait_for("the agent to be asked again", lambda: ann.describes("ann-a") == UNKNOWN_TOPIC, 10)
        assert (ann.describes("bob-a"), bob.describes("ann-a")) == (TOPIC_DENIED, TOPIC_DENIED)
        assert [it.ask("InitProducerId", {}, 4)["error_code"] for it in (ann, bob)] == [0, 31]
        assert [ann.create(name)["topics"][0]["error_code"] for name in ("ann-b", "bob-b")] == [0, TOPIC_DENIED]
    assert (ann.describes("ann-a"), ann.describes("ann-new")) == (UNKNOWN_TOPIC, TOPIC_DENIED)
    assert root.ask("DescribeAcls", {})["error_code"] == SECURITY_DISABLED


@pytest.mark.parametrize("limit", ["opa.authorizer.cache.expire.after.seconds", "opa.authorizer.cache.maximum.size"])
def test_an_answer_is_remembered_only_within_the_caches_limits(unstarted, tmp_path, limit):
    agent = Agent(tmp_path)
    ann, _, _ = start(unstarted, agent, {limit: 0})
    with agent:
        assert ann.describes("ann-a") == UNKNOWN_TOPIC
    assert ann.describes("ann-a") == TOPIC_DENIED
