"""Settings for secured listeners."""

import json
from pathlib import Path
from typing import Any

from rig import Cluster, Node, Settings, free_port, wait_for

PACKAGE = "org.apache.kafka.common.security"
PLAIN_MODULE, SCRAM_MODULE = f"{PACKAGE}.plain.PlainLoginModule", f"{PACKAGE}.scram.ScramLoginModule"
OAUTH_MODULE = f"{PACKAGE}.oauthbearer.OAuthBearerLoginModule"
KERBEROS_MODULE = "com.sun.security.auth.module.Krb5LoginModule"
STANDARD_AUTHORIZER = {"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"}
# In the node's own folder.
AUDITED = {"klamm.audit.file": "audit.log"}


def secure(
    cluster: Cluster, protocol: str, settings: Settings | None = None, host: str = "127.0.0.1", name: str = "SECURE"
) -> str:
    """Gives each broker of an unstarted cluster one more listener, and all nodes these settings."""
    addresses = {node: f"{host}:{free_port()}" for node in cluster.brokers}
    for node, address in addresses.items():
        for key in ("listeners", "advertised.listeners"):
            node.settings[key] = f"{node.settings[key]},{name}://{address}"
    for node in cluster.nodes:
        protocols = f"{node.settings['listener.security.protocol.map']},{name}:{protocol}"
        node.settings |= {"listener.security.protocol.map": protocols, **(settings or {})}
    return ",".join(addresses.values())


def secure_everywhere(cluster: Cluster, protocol: str, settings: Settings, host: str = "127.0.0.1") -> str:
    """The same, and the nodes use that protocol among themselves, with controllers too."""
    protocols = f"PLAINTEXT:PLAINTEXT,CONTROLLER:{protocol},SECURE:{protocol}"
    between = {"listener.security.protocol.map": protocols, "inter.broker.listener.name": "SECURE"}
    for node in cluster.nodes:
        for key in node.settings.keys() & {"controller.quorum.voters", "advertised.listeners"}:
            node.settings[key] = str(node.settings[key]).replace("127.0.0.1", host)
    return secure(cluster, protocol, {**between, **settings}, host)


def launch(cluster: Cluster) -> None:
    cluster.format()
    cluster.start()


def jaas(module: str, **options: object) -> str:
    return " ".join([module, "required", *(f'{key}="{value}"' for key, value in options.items())]) + ";"


def plain_users(*names: str, listener: str = "secure", own: str | None = None) -> dict[str, object]:
    """The settings with which these users can log in, each with `password_of` its name. The node itself is `own`."""
    options = {f"user_{name}": password_of(name) for name in names}
    options |= {"username": own, "password": password_of(own)} if own else {}
    return {
        f"listener.name.{listener}.sasl.enabled.mechanisms": "PLAIN",
        f"listener.name.{listener}.plain.sasl.jaas.config": jaas(PLAIN_MODULE, **options),
    }


def password_of(name: str) -> str:
    return f"{name}-s3cret"


def pem_stores(key_store: Path, trust_store: Path) -> dict[str, object]:
    return {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": key_store,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": trust_store,
    }


def audited(node: Node, **fields: object) -> list[dict[str, Any]]:
    """The events with these fields, of which it waits for the first."""

    def found() -> list[dict[str, Any]]:
        events = map(json.loads, (node.dir / "audit.log").read_text().split("\n")[:-1])
        return [event for event in events if fields.items() <= event.items()]

    return wait_for(f"an event with {fields}", found, 10, every=0.02)
