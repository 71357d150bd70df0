"""Each mechanism, accepted and refused, on one node that logs all that it can."""

import base64
import os
import ssl
import struct
import subprocess
import time
from types import SimpleNamespace

import pytest

from probes.command import Command
from probes.telemetry import Telemetry
from rig import ADMIN_TOKEN, wait_for

from .certificates import Authority
from .client import AUTHENTICATION_FAILED, Client
from .kerberos import REALM, SERVICE
from .provider import new_rsa_key
from .real_clients import java, librdkafka
from .setups import (
    AUDITED,
    OAUTH_MODULE,
    PLAIN_MODULE,
    SCRAM_MODULE,
    audited,
    jaas,
    launch,
    password_of,
    pem_stores,
    secure,
)

pytestmark = pytest.mark.klamm_only

SCRAMS = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
TOKEN_KEY, WRONG = "token-key-s3cret", "wrong-s3cret"
NOT_ALLOWED, NOT_FOUND = 64, 62
LONGEST_SESSION_MS = 1500


@pytest.fixture(scope="module")
def site(unstarted, authority, realm, provider):
    """Its JAAS text is in a file, as people save it, and its secrets come from each kind of provider."""
    first_users = [f"--add-scram={it}=[name=alice,password={password_of('alice')}]" for it in SCRAMS]
    cluster = unstarted(format_args=first_users)
    (node,) = cluster.nodes
    modules = [jaas(PLAIN_MODULE, user_alice="${alices.password}", user_bob=password_of("bob")), realm.jaas(SERVICE)]
    text = "\ufeff// Logins\nKafkaServer {};\nsecure.KafkaServer {\n" + "\n".join(modules) + "\n};\n"
    (node.dir / "jaas.conf").write_text(text, newline="\r\n")
    (node.dir / "token").write_text(f"{TOKEN_KEY}\n")
    (node.dir / "secrets.properties").write_text(f"admin = {ADMIN_TOKEN}\r\n")
    options = f"-Djava.security.auth.login.config=jaas.conf -Dalices.password={password_of('alice')}"
    node.variables = {
        "KAFKA_OPTS": f"-Xmx1g {options} {realm.java_option}",
        "STORE": str(authority.issue("node").store),
    }
    kinds = {"file": "File", "dir": "Directory", "env": "EnvVar"}
    settings = {
        **AUDITED,
        **provider.node_settings(),
        **pem_stores("${env:STORE}", authority.pem),
        **{
            f"config.providers.{k}.class": f"org.apache.kafka.common.config.provider.{v}ConfigProvider"
            for k, v in kinds.items()
        },
        "config.providers": ",".join(kinds),
        "delegation.token.secret.key": f"${{dir:{node.dir}:token}}",
        "delegation.token.expiry.check.interval.ms": 100,
        "klamm.admin.token": f"${{file:{node.dir}/secrets.properties:admin}}",
        "klamm.log.level": "trace",
        "connection.failed.authentication.delay.ms": 10,
        "listener.name.secure.plain.connections.max.reauth.ms": LONGEST_SESSION_MS,
        "sasl.enabled.mechanisms": ",".join(["PLAIN", *SCRAMS, "OAUTHBEARER", "GSSAPI"]),
        "sasl.kerberos.principal.to.local.rules": "RULE:[2:$1-$2](.*-admin)s/-admin///L,RULE:[1:$1]",
    }
    node.variables["KRB5RCACHEDIR"] = str(node.dir)
    # `klamm format` reads the settings too.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORE", node.variables["STORE"])
        address = secure(cluster, "SASL_SSL", settings, host="localhost")
        launch(cluster)
    tls = ssl.create_default_context(cafile=authority.pem)
    return SimpleNamespace(node=node, address=address, connect=lambda: Client(address, tls), secrets=[])


def logged_in(site, mechanism):
    return {event["principal"] for event in audited(site.node, event="login", action=mechanism, outcome="success")}


def new_token(site, **request):
    token = site.connect().named("alice").ask("CreateDelegationToken", request)
    site.secrets.append(base64.b64encode(token["hmac"]).decode())
    return token, site.secrets[-1]


def test_the_java_client_gets_in_with_each_mechanism_and_only_with_the_right_credential(
    site, authority, realm, provider
):
    token, hmac = new_token(site)
    clients = {}
    for verdict, password in [("in", password_of("alice")), ("out", WRONG)]:
        for mechanism in ["PLAIN", *SCRAMS]:
            text = jaas(SCRAM_MODULE if mechanism in SCRAMS else PLAIN_MODULE, username="alice", password=password)
            clients[f"{verdict} {mechanism}"] = {"sasl.jaas.config": text}
    for verdict, password, client, principal in [
        ("in", hmac, "carol", "Bob/admin"),
        ("out", WRONG, "forger", "eve/outside"),
    ]:
        text = jaas(SCRAM_MODULE, username=token["token_id"], password=password, tokenauth="true")
        clients[f"{verdict} token SCRAM-SHA-512"] = {"sasl.jaas.config": text}
        text = jaas(OAUTH_MODULE, unlike_others=client)
        clients[f"{verdict} OAUTHBEARER"] = {"sasl.jaas.config": text, **provider.client_settings(client)}
        clients[f"{verdict} GSSAPI"] = {
            "sasl.jaas.config": realm.jaas(principal),
            "sasl.kerberos.service.name": "kafka",
        }
    common = {"security.protocol": "SASL_SSL", "ssl.truststore.type": "PEM", "ssl.truststore.location": authority.pem}
    clients = {case: {**common, **own, "sasl.mechanism": case.split()[-1]} for case, own in clients.items()}
    allowed = f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={provider.token_url}"

    outcomes = java(site.address, clients, realm.java_option, allowed)

    assert outcomes == {case: "in" if case.startswith("in") else "SaslAuthenticationException" for case in clients}
    assert (logged_in(site, "GSSAPI"), logged_in(site, "OAUTHBEARER")) == ({"User:bob"}, {"User:carol"})


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAMS, "OAUTHBEARER", "GSSAPI"])
def test_the_command_line_gets_in_with_the_java_clients_file(site, authority, realm, provider, mechanism, tmp_path):
    def run(is_right, trusted=authority):
        password = password_of("alice") if is_right else WRONG
        own = {
            "OAUTHBEARER": {
                "sasl.jaas.config": jaas(OAUTH_MODULE),
                **provider.client_settings("carol" if is_right else "forger"),
            },
            "GSSAPI": {
                "sasl.jaas.config": realm.jaas("Bob/admin" if is_right else "eve/outside"),
                "sasl.kerberos.service.name": "kafka",
            },
            "PLAIN": {"sasl.jaas.config": jaas(PLAIN_MODULE, username="alice", password="${env:PASSWORD}")},
        }.get(mechanism, {"sasl.jaas.config": jaas(SCRAM_MODULE, username="alice", password=password)})
        common = {
            "bootstrap.servers": site.address,
            "security.protocol": "sasl_ssl ",
            "sasl.mechanism": mechanism,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": trusted.pem,
            "config.providers": "env",
            "config.providers.env.class": "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
            "linger.ms": 5,
        }
        text = "".join(f"{key} = {value}\n" for key, value in (common | own).items())
        (file := tmp_path / "client.properties").write_text(text, encoding="utf-8-sig", newline="\r\n")
        klamm = Command("", {"PASSWORD": password, **realm.variables})
        del klamm.environment["KLAMM_BOOTSTRAP_SERVER"]
        done = klamm.run("cluster", "brokers", "-F", file)
        return done.returncode, done.stderr.decode()

    assert run(True) == (0, "These keys of the client's file have no effect here: linger.ms.\n")
    status, said = run(False)
    assert (status, "SASL_AUTHENTICATION_FAILED" in said, "s3cret" in said) == (1, True, False)
    assert "TLS with" in run(True, Authority(tmp_path))[1]


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAMS, "OAUTHBEARER"])
def test_librdkafka_gets_in_only_with_the_right_credential(site, authority, provider, mechanism):
    def gets_in(password, key):
        settings = {"security.protocol": "SASL_SSL", "ssl.ca.location": str(authority.pem), "sasl.mechanism": mechanism}
        if mechanism == "OAUTHBEARER":
            return librdkafka(
                site.address, {**settings, "oauth_cb": lambda _: (provider.token("carol", key=key), time.time() + 600)}
            )
        return librdkafka(site.address, {**settings, "sasl.username": "alice", "sasl.password": password})

    assert gets_in(password_of("alice"), None)
    assert not gets_in(WRONG, new_rsa_key())


def test_debians_kcat_gets_in_with_kerberos_and_with_its_own_idea_of_a_nonce(site, authority, realm):
    def gets_in(mechanism, settings):
        settings |= {"security.protocol": "SASL_SSL", "ssl.ca.location": authority.pem, "sasl.mechanism": mechanism}
        command = [
            "kcat",
            "-L",
            "-m",
            "3",
            "-b",
            site.address,
            *(f"-X{key}={value}" for key, value in settings.items()),
        ]
        return subprocess.run(command, env=os.environ | realm.variables, capture_output=True).returncode == 0

    def as_principal(name):
        return {"sasl.kerberos.keytab": realm.keytab(name), "sasl.kerberos.principal": f"{name}@{REALM}"} | {
            "sasl.kerberos.kinit.cmd": "kinit -k -t %{sasl.kerberos.keytab} %{sasl.kerberos.principal}"
        }

    assert gets_in("SCRAM-SHA-512", {"sasl.username": "alice", "sasl.password": password_of("alice")})
    assert gets_in("GSSAPI", as_principal("alice"))
    assert "User:alice" in logged_in(site, "GSSAPI")
    assert not gets_in("GSSAPI", as_principal("eve/outside"))


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        ("expired", {"exp": int(time.time()) - 60}),
        ("when it expires", {"exp": None}),
        ("not valid yet", {"nbf": int(time.time()) + 6000}),
        ("another issuer", {"iss": "https://other.invalid"}),
        ("another issuer", {"iss": None}),
        ("another audience", {"aud": "someone"}),
        ("another audience", {"aud": None}),
        ("no subject", {"sub": " "}),
        ("not signed with", {"algorithm": "none"}),
        ("not signed with", {"algorithm": "HS256", "key": "shared" * 8}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_token_is_refused_for_any_one_fault(site, provider, name, cause, fault):
    client = site.connect()
    client.client_id = name
    assert client.bearer(provider.token("carol", **fault))["error_code"] == AUTHENTICATION_FAILED
    assert not client.is_served()
    assert cause in audited(site.node, client_id=name, outcome="refused")[0]["detail"]["cause"]


def test_a_new_signing_key_counts_at_once_and_a_withdrawn_one_no_more(site, provider):
    old = provider.token("carol")
    assert site.connect().bearer(old)["error_code"] == 0
    provider.keys = {"second": new_rsa_key()}
    assert site.connect().bearer(provider.token("carol", aud="kafka"))["error_code"] == 0
    assert site.connect().bearer(old)["error_code"] == AUTHENTICATION_FAILED


def test_a_session_ends_with_its_token_unless_the_client_logs_in_again(site, provider):
    lazy, diligent = site.connect(), site.connect()
    for client in (lazy, diligent):
        assert 0 < client.bearer(provider.token("carol", exp=time.time() + 1))["session_lifetime_ms"] <= 1000
    assert diligent.bearer(provider.token("carol"))["session_lifetime_ms"] > 500_000
    wait_for("the session to end", lambda: not lazy.is_served(), 5)
    assert diligent.is_served()


def test_logging_in_again_cannot_change_the_principal_or_the_mechanism(site):
    client = site.connect()
    assert client.plain("alice")["session_lifetime_ms"] == LONGEST_SESSION_MS
    assert client.plain("bob")["error_code"] == AUTHENTICATION_FAILED
    assert not client.is_served()
    assert site.connect().named("alice").scram("alice", password_of("alice"))["error_code"] == AUTHENTICATION_FAILED


def test_nothing_is_served_before_during_or_after_a_failed_login(site):
    before, during, after = site.connect(), site.connect(), site.connect()
    during.begin("SCRAM-SHA-256", "n,,n=alice,r=nonce")
    assert after.scram("alice", WRONG)["error_code"] == AUTHENTICATION_FAILED
    assert [client.is_served() for client in (before, during, after)] == [False] * 3


def test_a_stranger_cannot_send_a_large_frame(site):
    client = site.connect()
    client.socket.sendall(struct.pack(">i", 524_289))
    assert client.read_frame() is None


def test_a_client_of_the_first_handshake_sends_bare_messages(site):
    client = site.connect()
    client.ask("SaslHandshake", {"mechanism": "PLAIN"}, version=0)
    client.write_frame(f"\0alice\0{password_of('alice')}".encode())
    assert client.read_frame() == b""
    assert client.is_served()


def test_a_scram_credential_changes_at_once(site):
    operator = site.connect()
    operator.scram("alice", password_of("alice"))
    for password, other in [("first-s3cret", "second-s3cret"), ("second-s3cret", "first-s3cret")]:
        operator.set_password("dora", password)
        assert [site.connect().scram("dora", it)["error_code"] for it in (password, other)] == [
            0,
            AUTHENTICATION_FAILED,
        ]
    operator.ask("AlterUserScramCredentials", {"deletions": [{"name": "dora", "mechanism": 1}]})
    assert site.connect().scram("dora", "second-s3cret")["error_code"] == AUTHENTICATION_FAILED


def test_a_delegation_token_stands_for_its_owner_until_it_expires(site):
    token, hmac = new_token(site, renewers=[{"principal_type": "User", "principal_name": "bob"}])
    holder = site.connect()
    assert holder.scram(token["token_id"], hmac, ",tokenauth=true")["session_lifetime_ms"] > 0
    assert audited(site.node, action="SCRAM-SHA-256", detail={"delegation_token": True})[0]["principal"] == "User:alice"
    assert holder.ask("CreateDelegationToken", {})["error_code"] == NOT_ALLOWED
    assert site.connect().scram(token["token_id"], hmac)["error_code"] == AUTHENTICATION_FAILED

    def renew(period_ms):
        return (
            site.connect()
            .named("bob")
            .ask("RenewDelegationToken", {"hmac": token["hmac"], "renew_period_ms": period_ms})
        )

    assert renew(1)["error_code"] == 0
    assert site.connect().scram(token["token_id"], hmac, ",tokenauth=true")["error_code"] == AUTHENTICATION_FAILED
    wait_for("the token to be swept", lambda: renew(1000)["error_code"] == NOT_FOUND, 5)


def test_no_secret_of_any_login_above_is_anywhere_in_the_output(site, provider, authority):
    client = site.connect().named("alice")
    change = {"name": "listener.name.secure.ssl.keystore.password", "value": "live-s3cret"}
    node = {"resource_type": 4, "resource_name": "1"}
    told = [
        client.ask("IncrementalAlterConfigs", {"resources": [{**node, "configs": [change]}]}),
        site.connect().named("alice").ask("DescribeConfigs", {"resources": [node], "include_synonyms": True}),
        site.connect().plain(WRONG, WRONG),
    ]
    assert "[hidden]" in str(audited(site.node, action="IncrementalAlterConfigs", outcome="success"))
    outputs = [
        site.node.output(),
        (site.node.dir / "audit.log").read_text(),
        Telemetry(site.node).get("/metrics"),
        str(told),
    ]
    key_line = (authority.folder / "node.key").read_text().splitlines()[1]
    signatures = [token.rpartition(".")[2] or token for token in provider.issued]
    assert "logged in" in outputs[0]
    assert [it for it in ["s3cret", ADMIN_TOKEN, key_line, *site.secrets, *signatures] if it in "".join(outputs)] == []
