"""The connections that nodes open to each other."""

import base64
import ssl

import pytest
from confluent_kafka import KafkaError
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat

from probes.records import new_consumer, new_producer, numbered
from rig import BROKER, COMBINED, wait_for

from .client import TOPIC_DENIED, Client
from .kerberos import SERVICE
from .real_clients import java_tool
from .setups import (
    AUDITED,
    OAUTH_MODULE,
    PACKAGE,
    PLAIN_MODULE,
    SCRAM_MODULE,
    STANDARD_AUTHORIZER,
    audited,
    jaas,
    launch,
    password_of,
    pem_stores,
    plain_users,
    secure_everywhere,
)

LISTENERS = ("secure", "controller")
FIRST_SCRAM_USER = [f"--add-scram=SCRAM-SHA-256=[name=kafka,password={password_of('kafka')}]"]


def using(mechanism, text):
    return {
        **{f"listener.name.{it}.{mechanism.lower()}.sasl.jaas.config": text for it in LISTENERS},
        **dict.fromkeys(
            ["sasl.enabled.mechanisms", "sasl.mechanism.inter.broker.protocol", "sasl.mechanism.controller.protocol"],
            mechanism,
        ),
    }


def replicate(cluster, topic, seconds=0):
    """Writes through the open listener, for at least so long, with both nodes needed for each write."""
    wanted = {
        "name": topic,
        "num_partitions": 1,
        "replication_factor": 2,
        "configs": [{"name": "min.insync.replicas", "value": "2"}],
    }
    assert (
        Client(cluster.nodes[0].port).ask("CreateTopics", {"topics": [wanted], "timeout_ms": 20_000})["topics"][0][
            "error_code"
        ]
        == 0
    )
    producer, errors = new_producer(cluster), []
    for value in numbered(1 + 10 * seconds):
        producer.produce(topic, value, on_delivery=lambda error, _: errors.append(error))
        assert producer.flush(20) == 0
        producer.poll(0.1)
    assert set(errors) == {None}


@pytest.mark.klamm_only
@pytest.mark.parametrize("way", ["certificate", "PLAIN", "SCRAM", "GSSAPI", "client secret", "assertion", "unsigned"])
def test_nodes_log_in_to_each_other_and_again_before_their_sessions_end(
    unstarted, authority, realm, provider, tmp_path, way
):
    key = tmp_path / "assertion.pem"
    key.write_bytes(
        provider.client_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(b"pw"))
    )
    credential = {"username": "kafka", "password": password_of("kafka")}
    oauth = using("OAUTHBEARER", jaas(OAUTH_MODULE)) | provider.node_settings() | provider.client_settings("kafka")
    assertion = {"claim.iss": "kafka", "claim.sub": "kafka", "private.key.file": key, "private.key.passphrase": "pw"}
    settings = {
        "certificate": {"ssl.client.auth": "required", "ssl.principal.mapping.rules": "RULE:CN=.*/kafka/"},
        "PLAIN": using("PLAIN", jaas(PLAIN_MODULE, **credential, user_kafka=password_of("kafka"))),
        "SCRAM": using("SCRAM-SHA-256", jaas(SCRAM_MODULE, **credential)),
        "GSSAPI": using("GSSAPI", realm.jaas(SERVICE)) | {"sasl.kerberos.service.name": "kafka"},
        "client secret": oauth,
        "assertion": oauth
        | {f"sasl.oauthbearer.assertion.{name}": value for name, value in assertion.items()}
        | {"sasl.oauthbearer.jwt.retriever.class": f"{PACKAGE}.oauthbearer.JwtBearerJwtRetriever"}
        | {"org.apache.kafka.sasl.oauthbearer.allowed.files": key},
        "unsigned": using("OAUTHBEARER", jaas(OAUTH_MODULE, unsecuredLoginStringClaim_sub="kafka"))
        | {"klamm.sasl.oauthbearer.allow.unsigned": "true"},
    }[way]
    provider.lifetime_s = 3
    # Its host name is only its common name, as in the usual guides.
    settings |= pem_stores(authority.issue("localhost", hosts=[]).store, authority.pem)
    settings |= {
        **AUDITED,
        **STANDARD_AUTHORIZER,
        "super.users": "User:kafka; User:ANONYMOUS",
        "connections.max.reauth.ms": 2000,
    }
    cluster = unstarted("klamm", "klamm", format_args=FIRST_SCRAM_USER)
    secure_everywhere(cluster, "SSL" if way == "certificate" else "SASL_SSL", settings, host="localhost")
    for node in cluster.nodes:
        node.variables = {**realm.variables, "KRB5RCACHEDIR": str(node.dir)}
    launch(cluster)

    replicate(cluster, "shared", seconds=3)

    logins = [event for node in cluster.nodes for event in audited(node, event="login")]
    if way in ("client secret", "assertion"):
        # So short a token can run out on its way. The node then comes back with the next.
        logins = [event for event in logins if event["principal"]]
    assert {(event["principal"], event["listener"]) for event in logins} == {
        ("User:kafka", it.upper()) for it in LISTENERS
    }
    assert not any("session has expired" in node.output() for node in cluster.nodes)
    assert ("anyone can log in as anyone" in cluster.nodes[0].output()) == (way == "unsigned")
    cluster.close()


@pytest.mark.klamm_only
def test_a_quorum_that_logs_in_with_scram_comes_back_with_a_password_from_its_log(unstarted):
    def settings(user):
        return using("SCRAM-SHA-256", jaas(SCRAM_MODULE, username=user, password=password_of(user)))

    cluster = unstarted("klamm", "klamm", format_args=FIRST_SCRAM_USER)
    secure_everywhere(cluster, "SASL_PLAINTEXT", settings("kafka"))
    launch(cluster)
    Client(cluster.nodes[0].port).set_password("later", password_of("later"))
    for node in cluster.nodes:
        node.kill()
        node.settings |= settings("later")
    cluster.start()
    replicate(cluster, "shared")
    cluster.close()


@pytest.mark.klamm_only
def test_a_node_does_not_talk_to_a_peer_under_another_name_unless_that_check_is_off(unstarted, authority):
    cluster = unstarted("klamm", "klamm", roles=[COMBINED, BROKER])
    secure_everywhere(
        cluster, "SSL", pem_stores(authority.issue("elsewhere", hosts=["elsewhere.invalid"]).store, authority.pem)
    )
    trusting, wary = cluster.nodes
    trusting.settings["ssl.endpoint.identification.algorithm"] = ""
    cluster.format()
    cluster.start(trusting)
    wary.start()
    wait_for("a complaint", lambda: "not valid for name" in wary.output(), 30)
    cluster.close()


@pytest.mark.parametrize("kinds", [("klamm", "kafka"), ("kafka", "klamm")], ids=lambda kinds: f"{kinds[0]}-controller")
def test_a_mixed_cluster_enforces_acls_on_what_either_broker_forwards(unstarted, authority, kinds):
    cluster = unstarted(
        *kinds,
        roles=[COMBINED, BROKER],
        format_args=[f"--add-scram=SCRAM-SHA-512=[name=kafka,password={password_of('kafka')}]"],
    )
    settings = {
        **STANDARD_AUTHORIZER,
        **pem_stores(authority.issue("node").store, authority.pem),
        **{
            key: value
            for it in LISTENERS
            for key, value in plain_users("kafka", "alice", listener=it, own="kafka").items()
        },
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.secure.scram-sha-256.sasl.jaas.config": jaas(SCRAM_MODULE),
        "listener.name.secure.scram-sha-512.sasl.jaas.config": jaas(
            SCRAM_MODULE, username="kafka", password=password_of("kafka")
        ),
        "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "super.users": "User:kafka",
        "connections.max.reauth.ms": 5000,
        "delegation.token.secret.key": "shared",
    }
    bootstrap = secure_everywhere(cluster, "SASL_SSL", settings)
    launch(cluster)
    tls, (first, forwarder) = ssl.create_default_context(cafile=authority.pem), bootstrap.split(",")
    trusting = {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN"}
    operator = {**trusting, "ssl.truststore.type": "PEM", "ssl.truststore.location": authority.pem}
    operator["sasl.jaas.config"] = jaas(PLAIN_MODULE, username="kafka", password=password_of("kafka"))
    grant = ["--allow-principal", "User:alice", "--allow-host", "127.0.0.0/8", "--operation", "All"]
    java_tool(
        "acls",
        forwarder,
        operator,
        "--add",
        *grant,
        "--topic",
        "a-",
        "--group",
        "a-",
        "--resource-pattern-type",
        "prefixed",
    )

    alice = Client(forwarder, tls).named("alice")
    wanted = [{"name": name, "num_partitions": 2, "replication_factor": 2} for name in ("a-orders", "b-orders")]
    created = alice.ask("CreateTopics", {"topics": wanted, "timeout_ms": 20_000})["topics"]
    assert {topic["name"]: topic["error_code"] for topic in created} == {"a-orders": 0, "b-orders": TOPIC_DENIED}
    token = alice.ask("CreateDelegationToken", {})
    for address in (first, forwarder):
        password = base64.b64encode(token["hmac"]).decode()
        wait_for(
            "the token",
            lambda at=address, it=password: (
                not Client(at, tls).scram(token["token_id"], it, ",tokenauth=true")["error_code"]
            ),
        )

    client = {**trusting, "bootstrap.servers": bootstrap, "ssl.ca.location": str(authority.pem)}
    client |= {"sasl.username": "alice", "sasl.password": password_of("alice")}
    producer, consumer, errors = new_producer(cluster, client), new_consumer(cluster, "a-readers", client), []
    for topic, partition in [("a-orders", 0), ("a-orders", 1), ("b-orders", 0)]:
        producer.produce(
            topic, b"order", partition=partition, on_delivery=lambda error, _: errors.append(error and error.code())
        )
        producer.flush(30)
    assert errors == [None, None, KafkaError.TOPIC_AUTHORIZATION_FAILED]
    consumer.subscribe(["a-orders"])
    assert [message.value() for message in consumer.consume(2, 60)] == [b"order"] * 2
    consumer.close()
    cluster.close()
