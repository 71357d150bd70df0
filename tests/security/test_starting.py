"""A security setting that cannot be honoured stops the start, and nothing is served before the ACLs have loaded."""

import pytest

from rig import COMBINED, wait_for

from .client import Client
from .setups import OAUTH_MODULE, PACKAGE, PLAIN_MODULE, STANDARD_AUTHORIZER, jaas, plain_users, secure

pytestmark = pytest.mark.klamm_only

CLUSTER_DENIED = 31
JAAS = "listener.name.secure.plain.sasl.jaas.config"
OAUTH = {"listener.name.secure.sasl.enabled.mechanisms": "OAUTHBEARER"}
KEYS = {**OAUTH, "sasl.oauthbearer.jwks.endpoint.url": "http://user:s3cret@127.0.0.1:1/keys"}
LISTED = {**KEYS, "org.apache.kafka.sasl.oauthbearer.allowed.urls": KEYS["sasl.oauthbearer.jwks.endpoint.url"]}
TLS = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SSL"}

FAULTS = {
    "loads no Java classes": {JAAS: jaas("com.sun.security.auth.module.JndiLoginModule", password="s3cret")},
    "is not listed in org.apache.kafka.allowed.login.modules": {"org.apache.kafka.allowed.login.modules": OAUTH_MODULE},
    "a quoted value has no end": {JAAS: f'{PLAIN_MODULE} required user_a="s3cret;'},
    "not one of PLAIN": {"listener.name.secure.sasl.enabled.mechanisms": "DIGEST-MD5"},
    "only Kafka's own handlers": {"listener.name.secure.plain.sasl.server.callback.handler.class": "com.example.Ldap"},
    "principal.builder.class has no effect": {"principal.builder.class": "com.example.Builder"},
    "ssl.engine.factory.class has no effect": {"listener.name.secure.ssl.engine.factory.class": "com.example.Engine"},
    "client.quota.callback.class has no effect": {"client.quota.callback.class": "com.example.Quotas"},
    "authorizer.class.name is": {"authorizer.class.name": "com.example.Authorizer"},
    "lacks its type": {**STANDARD_AUTHORIZER, "super.users": "admin"},
    "needs opa.authorizer.url": {"authorizer.class.name": "org.openpolicyagent.kafka.OpaAuthorizer"},
    "klamm.sasl.oauthbearer.allow.unsigned": OAUTH,
    "needs sasl.oauthbearer.jwks.endpoint.url": {
        **OAUTH,
        "klamm.sasl.oauthbearer.allow.unsigned": "true",
        "sasl.server.callback.handler.class": f"{PACKAGE}.oauthbearer.OAuthBearerValidatorCallbackHandler",
    },
    "is not listed in org.apache.kafka.sasl.oauthbearer.allowed.urls": KEYS,
    "needs sasl.oauthbearer.expected.issuer": LISTED,
    "needs sasl.oauthbearer.expected.audience": {**LISTED, "sasl.oauthbearer.expected.issuer": "a"},
    "a Krb5LoginModule with a keyTab": {"listener.name.secure.sasl.enabled.mechanisms": "GSSAPI"},
    "needs a key": TLS,
    "cannot be read": {**TLS, "ssl.keystore.location": "missing.jks", "ssl.keystore.password": "s3cret"},
    "nothing to speak": {**TLS, "ssl.enabled.protocols": "TLSv1.1"},
    "a fault in rule 1": {**TLS, "ssl.principal.mapping.rules": "RULE:a"},
    "cannot be written": {"klamm.audit.file": "missing/audit.log"},
    "counts only in small letters": {"listener.name.SECURE.ssl.client.auth": "required"},
    'Did you mean "secure"': {"listener.name.secrue.ssl.client.auth": "required"},
    "config.providers does not list": {JAAS: jaas(PLAIN_MODULE, user_ann="${s3cret:/path:key}")},
    "checks no revocation lists": {**TLS, "com.sun.net.ssl.checkRevocation": "true"},
    "must be TLS, TLSv1.2": {**TLS, "ssl.protocol": "TLSv1"},
    "nothing would ask it": {"opa.authorizer.url": "http://127.0.0.1:1/s3cret"},
    '"authorizer.class" would authorize nothing': {"authorizer.class": "com.example.Authorizer"},
    "which holds for all listeners": {"listener.name.secure.authorizer.class.name": "com.example.Authorizer"},
    "ignores ssl.client.auth": {"klamm.admin.ssl.listener": "SECURE", "ssl.client.auth": "required"},
    "Klamm has only Kafka's": {"config.providers": "vault", "config.providers.vault.class": "com.example.Vault"},
}


@pytest.mark.parametrize("complaint", FAULTS)
def test_the_start_stops_and_says_why_without_a_secret(unstarted, complaint):
    cluster = unstarted()
    (node,) = cluster.nodes
    cluster.format()
    secure(cluster, "SASL_PLAINTEXT", {**plain_users("ann"), **FAULTS[complaint]})
    node.start()
    assert node.process.wait(20) != 0
    assert complaint in node.output()
    assert "s3cret" not in node.output()


def test_until_the_acls_have_loaded_a_controller_serves_only_super_users(unstarted):
    cluster = unstarted("klamm", "klamm", roles=[COMBINED] * 2)
    alone = cluster.nodes[0]
    alone.settings |= {
        **STANDARD_AUTHORIZER,
        **plain_users("root", "ann", listener="controller", own="root"),
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:root",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
    }
    cluster.format()
    alone.start()

    def connect():
        try:
            return Client(alone.controller_port)
        except ConnectionRefusedError:
            return None

    everything = {"resource_type_filter": 1, "pattern_type_filter": 1, "operation": 1, "permission_type": 1}
    codes = [
        wait_for("the port", connect).named(user).ask("DescribeAcls", everything)["error_code"]
        for user in ("root", "ann")
    ]
    assert codes == [0, CLUSTER_DENIED]
