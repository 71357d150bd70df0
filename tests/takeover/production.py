"""A cluster on SASL_SSL with ACLs and quotas, under clients of every kind, whose nodes are swapped."""

import collections
import re
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cluster.conftest import Clusters
from cluster.groups import configure_share_group, create_spread
from cluster.view import until, wait_until_replicas_agree, wait_until_whole
from ecosystem.programs import Programs, java, properties
from ecosystem.topics import messages, pairs
from probes.command import Command
from rig import Node, kafka_home
from security.certificates import Authority
from security.client import TOPIC_DENIED, Client
from security.setups import (
    SCRAM_MODULE,
    STANDARD_AUTHORIZER,
    jaas,
    launch,
    password_of,
    pem_stores,
    plain_users,
    secure_everywhere,
)

from .checking import findings

PARTITIONS = 3
ALL_CLIENTS = ("producer", "copier", "classic", "consumer", "share", "streams-streams")
SIGHT = re.compile(r"^([a-z-]+) (\d+) (\d+) (\d+)\n", re.MULTILINE)


class Production:
    """All nodes begin as Apache Kafka. The test itself looks through a listener without a login."""

    def __init__(
        self,
        clusters: Clusters,
        programs: Programs,
        nodes: int,
        clients: Sequence[str],
        release: str = "",
        **shape: Any,
    ) -> None:
        self.clients, self.folder, authority = clients, programs.folder, Authority(programs.folder)
        users = [f"--add-scram=SCRAM-SHA-512=[name={it},password={password_of(it)}]" for it in ("kafka", "app")]
        self.cluster = cluster = clusters.planned(["kafka"] * nodes, SETTINGS, format_args=users, **shape)
        for node in cluster.nodes:
            node.release = release
        bootstrap = secure_everywhere(cluster, "SASL_SSL", _security(authority))
        self.addresses = dict(zip(cluster.brokers, bootstrap.split(","), strict=True))
        self.tls = ssl.create_default_context(cafile=authority.pem)
        launch(cluster)
        wait_until_whole(cluster)

        self.klamm = Command(cluster.bootstrap)
        for topic in ("in", "copies", "counts"):
            create_spread(cluster, f"app.{topic}", PARTITIONS)
        for resource in ("--topic", "--group", "--transactional-id"):
            self.klamm.output(
                "acl", "add", "--principal", "User:app", resource, "app.", "--prefixed", "--operation", "all"
            )
        self.klamm.output("quota", "set", "--user", "app", "producer_byte_rate=1000000", "consumer_byte_rate=4000000")
        self.klamm.output("quota", "set", "--user", "guest", "request_percentage=0.01")
        if "share" in clients:
            configure_share_group(cluster, "app.share")
        login = {
            "bootstrap.servers": bootstrap,
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.jaas.config": jaas(SCRAM_MODULE, username="app", password=password_of("app")),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": authority.pem,
        }
        logging = f"-Dlog4j2.configurationFile={kafka_home() / 'log4j2.properties'}"
        source, file = Path(__file__).with_name("Workload.java"), properties(self.folder / "app.properties", login)
        self.program = programs.start("workload", java([kafka_home() / "libs" / "*"], logging, source, file, *clients))
        self.advance()

    def sights(self) -> dict[str, list[tuple[int, int, int]]]:
        found = collections.defaultdict(list)
        for client, partition, offset, value in SIGHT.findall(self.program.output()):
            found[client].append((int(partition), int(offset), int(value)))
        return found

    def advance(self) -> None:
        """Waits until every client has got through records that are yet to be written."""
        goal = len(self.sights()["producer"]) + 60

        def behind() -> list[str]:
            seen = self.sights()
            return [it for it in self.clients if len({sight[2] % 20 for sight in seen[it] if sight[2] > goal}) < 20]

        self.program.until("every client to get on", behind, lambda names: not names)

    def swap(self, node: Node, kills: bool = False) -> None:
        """To the other kind, as the guide has it. The node then leads its share, and enforces ACLs and quotas."""
        assert findings(node, *(["--back"] if node.kind == "klamm" else [])) == []
        (node.kill if kills else node.stop)()
        node.kind = "kafka" if node.kind == "klamm" else "klamm"
        self.cluster.start(node)
        wait_until_whole(self.cluster)
        until("the voters to be level", self._is_quorum_level)
        if node.is_broker:
            until("the preferred leaders", lambda: self.klamm.run("cluster", "elect").returncode == 0)
            guest = Client(self.addresses[node], self.tls).named("guest")
            ask = {"topics": [{"name": "app.in"}]}
            answer = until("a pause", lambda: guest.ask("Metadata", ask, 12), lambda it: it["throttle_time_ms"])
            assert answer["topics"][0]["error_code"] == TOPIC_DENIED
        self.advance()

    def finish(self) -> int:
        """Checks that nothing acknowledged is lost, duplicated or moved, and says how much that is."""
        (self.folder / "enough").touch()
        self.program.until("the producer to end", lambda: "the producer has ended" in self.program.output())
        stored = messages(self.cluster, "app.in")
        places = [(it.partition(), it.offset(), int(it.value())) for it in stored]
        assert sorted(self.sights()["producer"]) == places
        assert sorted(value for *_, value in places) == list(range(len(places)))
        for client in set(self.clients) & {"classic", "consumer", "share"}:
            self.program.until(client, lambda it=client: set(self.sights()[it]) ^ set(places), lambda odd: not odd)  # type: ignore[misc]

        def whole(topic: str) -> list[tuple[str, str]]:
            return self.program.until(topic, lambda: pairs(self.cluster, topic), lambda out: len(out) >= len(stored))

        assert whole("app.copies") == pairs(self.cluster, "app.in")
        totals = collections.Counter(it.key().decode() for it in stored)
        steps = [(key, str(step)) for key in sorted(totals) for step in range(1, totals[key] + 1)]
        assert sorted(whole("app.counts"), key=lambda pair: pair[0]) == steps
        wait_until_replicas_agree(self.cluster, "app.in")
        return len(stored)

    def _is_quorum_level(self) -> bool:
        is_led = self.klamm.run("cluster", "quorum").returncode == 0
        return is_led and all(lag is not None and lag < 10 for (lag,) in self.klamm.cells("lag", "cluster", "quorum"))


SETTINGS = {"share.coordinator.state.topic.num.partitions": 3, "default.replication.factor": 3}


def _security(authority: Authority) -> dict[str, object]:
    return {
        **STANDARD_AUTHORIZER,
        **pem_stores(authority.issue("node").store, authority.pem),
        **plain_users("kafka", listener="controller", own="kafka"),
        **plain_users("guest"),
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.secure.scram-sha-512.sasl.jaas.config": jaas(
            SCRAM_MODULE, username="kafka", password=password_of("kafka")
        ),
        "sasl.mechanism.inter.broker.protocol": "SCRAM-SHA-512",
        "sasl.mechanism.controller.protocol": "PLAIN",
        "super.users": "User:kafka;User:ANONYMOUS",
    }
