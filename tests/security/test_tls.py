"""Stores, versions, client certificates, and new certificates on a running node."""

import contextlib
import http.client
import shutil
import ssl
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.x509.oid import NameOID

from probes.records import new_consumer, new_producer, numbered
from rig import java_home, run, wait_for

from .certificates import Authority
from .client import Client
from .provider import new_rsa_key
from .real_clients import java, librdkafka
from .setups import AUDITED, audited, launch, pem_stores, secure

pytestmark = pytest.mark.klamm_only

INVALID_REQUEST = 42


def context(authority, identity=None, version=None):
    made = ssl.create_default_context(cafile=authority.pem)
    if identity:
        made.load_cert_chain(identity.certificate, identity.key)
    if version:
        made.minimum_version = made.maximum_version = version
    return made


def gets_in(address, tls):
    try:
        return Client(address, tls).is_served()
    except ssl.SSLError:
        return False


def serial_number(address, authority):
    client = Client(address, context(authority))
    return client.socket.getpeercert()["serialNumber"]


@pytest.fixture(scope="module")
def site(unstarted, authority, tmp_path_factory):
    """It requires certificates, and also trusts one that has signed itself."""
    cluster, own = unstarted(), Authority(tmp_path_factory.mktemp("own"), name="CN=Self,OU=People")
    (node,) = cluster.nodes
    (node.dir / "trusted.pem").write_text(authority.pem.read_text() + own.pem.read_text())
    settings = {
        **AUDITED,
        **pem_stores(authority.issue("node").store, node.dir / "trusted.pem"),
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*?),OU=People$/$1/L, RULE:^(?:CN|1).*O=.*$/$0/",
    }
    address = secure(cluster, "SSL", settings)
    launch(cluster)
    return SimpleNamespace(cluster=cluster, node=node, address=address, own=own)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=lambda it: it.name)
def test_only_a_current_certificate_from_a_trusted_authority_that_a_rule_names_gets_in(
    site, authority, tmp_path, version
):
    person = "CN=Ann,OU=People"
    identities = {
        "right": authority.issue("ann", subject=person),
        "through an intermediate": Authority(tmp_path / "middle", parent=authority).issue("ann", subject=person),
        "of version 1": first_version(authority, tmp_path / "old"),
        "listed itself": SimpleNamespace(certificate=site.own.pem, key=site.own.key_file),
        "none": None,
        "expired": authority.issue("late", subject=person, days=-1),
        "of a stranger": Authority(tmp_path / "stranger").issue("ann", subject=person),
        "of version 1, of a namesake": first_version(
            Authority(tmp_path / "namesake", name=authority.name), tmp_path / "forged"
        ),
        "unnamed": authority.issue("unnamed"),
    }
    admitted = [case for case, it in identities.items() if gets_in(site.address, context(authority, it, version))]
    assert admitted == ["right", "through an intermediate", "of version 1", "listed itself"]
    assert audited(site.node, event="login", principal="User:ann", action="SSL")


def first_version(authority, stem):
    """As the `openssl x509 -req` of the usual guides makes it."""
    key, request, certificate = (stem.with_suffix(ending) for ending in (".key", ".csr", ".crt"))
    run(
        "openssl", "req", "-newkey", "rsa:2048", "-nodes", "-subj", "/OU=People/CN=Old", "-keyout", key, "-out", request
    )
    signer = ["-CA", authority.pem, "-CAkey", authority.key_file, "-set_serial", 1]
    run("openssl", "x509", "-req", "-in", request, *signer, "-out", certificate)
    return SimpleNamespace(certificate=certificate, key=key)


def test_a_subject_is_spelt_as_java_spells_it(site, authority):
    parts = [
        (NameOID.ORGANIZATION_NAME, ' a,b+"c"=#é '),
        (NameOID.STATE_OR_PROVINCE_NAME, "X"),
        (NameOID.EMAIL_ADDRESS, "a@b"),
    ]
    identity = authority.issue("odd", subject=x509.Name([x509.NameAttribute(*part) for part in parts]))
    assert gets_in(site.address, context(authority, identity))
    assert audited(site.node, principal=r"User:1.2.840.113549.1.9.1=#1603614062,ST=X,O=\ a\,b\+\"c\"\=\#é\ ")


def test_real_clients_get_in_with_a_certificate_and_not_without(site, authority):
    identity = authority.issue("ann", subject="CN=Ann,OU=People")
    trusting = {"security.protocol": "SSL", "ssl.truststore.type": "PEM", "ssl.truststore.location": authority.pem}
    proving = {**trusting, **pem_stores(identity.store, authority.pem)}
    clients = {"1.3": proving, "1.2": {**proving, "ssl.enabled.protocols": "TLSv1.2"}, "without": trusting}
    assert java(site.address, clients) == {"1.3": "in", "1.2": "in", "without": "SslAuthenticationException"}
    assert not librdkafka(site.address, {"security.protocol": "SSL", "ssl.ca.location": str(authority.pem)})


def test_large_and_small_records_come_back_whole(site, authority, name):
    identity = authority.issue("ann", subject="CN=Ann,OU=People")
    files = {
        "ssl.ca.location": authority.pem,
        "ssl.certificate.location": identity.certificate,
        "ssl.key.location": identity.key,
    }
    settings = {"bootstrap.servers": site.address, "security.protocol": "SSL", **{k: str(v) for k, v in files.items()}}
    values = [*numbered(20, size=300_000), *numbered(2000, start=20)]
    producer, consumer = new_producer(site.cluster, settings), new_consumer(site.cluster, name, settings)
    for value in values:
        producer.produce(name, value)
    assert producer.flush(30) == 0
    consumer.subscribe([name])
    assert [message.value() for message in consumer.consume(len(values), 30)] == values
    consumer.close()


def test_each_form_of_store_serves(unstarted, authority, tmp_path):
    """Each is on a listener of its own."""
    identity = authority.issue("rsa", key=new_rsa_key())
    keytool = java_home() / "bin" / "keytool"
    pkcs12, jks, trusted = (tmp_path / file for file in ("store.p12", "store.jks", "trusted.jks"))
    run(
        "openssl",
        "pkcs12",
        "-export",
        "-in",
        identity.store,
        "-name",
        "node",
        "-passout",
        "pass:störe-pw",
        "-out",
        pkcs12,
    )
    run(
        "openssl",
        "pkcs12",
        "-export",
        "-in",
        identity.store,
        "-name",
        "node",
        "-passout",
        "pass:plain-pw",
        "-out",
        tmp_path / "p",
    )
    passwords = ["-srcstorepass", "plain-pw", "-deststorepass", "store-pw", "-destkeypass", "key-pw"]
    run(
        keytool,
        "-importkeystore",
        "-srckeystore",
        tmp_path / "p",
        "-destkeystore",
        jks,
        "-deststoretype",
        "JKS",
        "-alias",
        "node",
        *passwords,
    )
    run(
        keytool,
        "-importcert",
        "-noprompt",
        "-file",
        authority.pem,
        "-keystore",
        trusted,
        "-storetype",
        "JKS",
        "-storepass",
        "trust-pw",
    )

    def inline(source, *conversion):
        key, chain = run("openssl", *conversion, "-in", source.key), source.certificate.read_text()
        return {
            "keystore.type": "PEM",
            "keystore.key": key.replace("\n", " "),
            "keystore.certificate.chain": chain.replace("\n", ""),
        }

    encrypting, opening = ["pkcs8", "-topk8", "-passout", "pass:key-pw"], {"key.password": "key-pw"}
    forms = {
        "pkcs12": {"keystore.location": pkcs12, "keystore.password": "störe-pw"},
        "jks": {"keystore.location": jks, "keystore.password": "store-pw", **opening},
        "pkcs1": inline(identity, "rsa", "-traditional"),
        "sec1": inline(authority.issue("ec"), "ec"),
        "pbes2": inline(identity, *encrypting) | opening,
        "pbes1": inline(identity, *encrypting, "-v1", "PBE-SHA1-3DES") | opening,
    }
    cluster = unstarted()
    common = {"ssl.truststore.location": trusted, "ssl.client.auth": "required"}
    addresses = {
        form: secure(
            cluster, "SSL", common | {f"listener.name.{form}.ssl.{k}": v for k, v in own.items()}, name=form.upper()
        )
        for form, own in forms.items()
    }
    launch(cluster)
    assert [form for form, address in addresses.items() if not gets_in(address, context(authority, identity))] == []


def test_a_certificate_that_is_only_requested_may_be_left_out_and_versions_can_be_limited(unstarted, authority):
    cluster = unstarted()
    limits = {"ssl.client.auth": "requested", "ssl.enabled.protocols": "TLSv1.1,TLSv1.2"}
    limits["ssl.cipher.suites"] = "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"
    address = secure(cluster, "SSL", {**AUDITED, **pem_stores(authority.issue("node").store, authority.pem), **limits})
    launch(cluster)
    client = Client(address, context(authority))
    assert client.socket.cipher()[:2] == ("ECDHE-ECDSA-AES128-GCM-SHA256", "TLSv1.2")
    assert not gets_in(address, context(authority, version=ssl.TLSVersion.TLSv1_3))
    assert gets_in(address, context(authority, authority.issue("ann")))
    assert audited(cluster.nodes[0], principal="User:ANONYMOUS")
    assert audited(cluster.nodes[0], principal="User:CN=ann")


def test_new_certificates_serve_without_a_restart_and_bad_ones_never(unstarted, authority):
    cluster = unstarted()
    (node,) = cluster.nodes
    store = shutil.copy(authority.issue("node").store, node.dir / "store.pem")
    address = secure(cluster, "SSL", {**pem_stores(store, authority.pem), "klamm.admin.ssl.listener": "SECURE"})
    launch(cluster)
    early, first = Client(address, context(authority)), serial_number(address, authority)

    def point_to(path):
        change = {"name": "listener.name.secure.ssl.keystore.location", "value": str(path)}
        request = {"resources": [{"resource_type": 4, "resource_name": "1", "configs": [change]}]}
        return early.ask("IncrementalAlterConfigs", request)["responses"][0]

    shutil.copy(authority.issue("node").store, store)
    second = wait_for("the new file", lambda: (now := serial_number(address, authority)) != first and now, 10)
    store.write_text("half a file")
    wait_for("a warning", lambda: "the old certificates stay in use" in node.output(), 10)
    for path, cause in [
        (store, "no private key"),
        (authority.issue("late", subject="CN=node", days=-1).store, "has expired"),
        (authority.issue("other").store, "another subject"),
        (authority.issue("fewer", subject="CN=node", hosts=["localhost"]).store, "lacks a host name"),
    ]:
        assert (point_to(path)["error_code"], cause in point_to(path)["error_message"]) == (INVALID_REQUEST, True)
    assert serial_number(address, authority) == second

    assert point_to(authority.issue("third", subject="CN=node").store)["error_code"] == 0
    assert serial_number(address, authority) not in (first, second)
    admin = http.client.HTTPSConnection("127.0.0.1", node.admin_port, context=context(authority), timeout=10)
    admin.request("GET", "/readyz")
    assert admin.getresponse().status == 200
    admin.close()


def test_a_peer_that_is_trusted_by_its_own_certificate_cannot_vouch_for_another(unstarted, authority, tmp_path):
    peer = Authority(tmp_path / "peer", name="CN=alice", may_issue=False)
    cluster = unstarted()
    address = secure(
        cluster, "SSL", {**pem_stores(authority.issue("node").store, peer.pem), "ssl.client.auth": "required"}
    )
    launch(cluster)
    identities = [
        SimpleNamespace(certificate=peer.pem, key=peer.key_file),
        peer.issue("admin"),
        first_version(peer, tmp_path / "old"),
    ]
    assert [gets_in(address, context(authority, it)) for it in identities] == [True, False, False]


def test_an_admin_listener_with_a_name_of_its_own_requires_certificates_if_all_do(unstarted, authority):
    cluster = unstarted()
    (node,) = cluster.nodes
    node.settings |= pem_stores(authority.issue("node").store, authority.pem)
    node.settings |= {"ssl.client.auth": "required", "klamm.admin.ssl.listener": "ADMIN"}
    launch(cluster)

    def status(identity):
        admin = http.client.HTTPSConnection(
            "127.0.0.1", node.admin_port, context=context(authority, identity), timeout=10
        )
        with contextlib.closing(admin):
            admin.request("GET", "/healthz")
            return admin.getresponse().status

    assert status(authority.issue("ann")) == 200
    with pytest.raises((ssl.SSLError, ConnectionError)):
        status(None)
