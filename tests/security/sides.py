"""A node on which every call of the table can be made, by users who log in."""

import re
import uuid
from collections.abc import Iterable, Iterator

from differential.harness import BOTH, Side, Struct, Topic
from differential.harness.connection import Connection
from differential.harness.schemas import api_names, schemas
from differential.harness.side import BARRIER_TOPIC
from rig import Cluster

from .calls import KNOWN_GROUP, KNOWN_ID, calls
from .client import Client
from .setups import plain_users

TABLE = calls(Topic("orders", uuid.UUID(int=0)))
DENIALS = {29, 30, 31, 53, 65}
OPERATOR = "setup"


def logins(users: Iterable[str]) -> dict[str, object]:
    """These can log in on both listeners, and the nodes are `OPERATOR`."""
    return {
        **plain_users(*users, listener="plaintext", own=OPERATOR),
        **plain_users(*users, listener="controller", own=OPERATOR),
        "listener.security.protocol.map": "PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "sasl.mechanism.controller.protocol": "PLAIN",
    }


def cases_of(listener: str, api: str) -> list[str]:
    own = [case for case in TABLE if case.split()[:2] == [listener, api]]
    return own or [case for case in TABLE if case.split()[0] == api]


def codes(answer: Struct) -> list[int]:
    """AddPartitionsToTxn has a name of its own for them."""
    return sorted({int(code) for code in re.findall(r"'(?:partition_)?error_code': (-?\d+)", str(answer))} - {0})


class LoggedIn(Side):
    """Each client logs in as `user`, or without that as the user of its own name."""

    def __init__(self, cluster: Cluster, user: str | None = None) -> None:
        super().__init__(cluster, "broker", {}, "@")
        self.name, self.user = "", user
        self.ranges: dict[str, dict[str, range]] = {}
        for at in BOTH:
            keys = self.read(self.send("ApiVersions", {}, version=0, client=OPERATOR, listener=at))["api_keys"]
            self.ranges[at] = {
                api_names()[it["api_key"]]: range(it["min_version"], it["max_version"] + 1) for it in keys
            }
        self.versions = {at: {api: span[-1] for api, span in spans.items()} for at, spans in self.ranges.items()}

    def connection(self, client: str, listener: str | None = None) -> Connection:
        key = (client, listener or self.listener)
        if key not in self._connections:
            made = Client(self._ports[key[1]], client_id=client)
            self._connections[key] = made if client == "stranger" else made.named(self.user or client)
        return self._connections[key]

    def ways_to_call(self, case: str) -> Iterator[tuple[str, str, int]]:
        """Each is the API, a listener and a version."""
        api = case.removeprefix("controller ").split()[0]
        for listener in (at for at in BOTH if api in self.ranges[at] and case in cases_of(at, api)):
            versions = [it for it in self.ranges[listener][api] if it in schemas()[f"{api}Request"].versions]
            # The first versions of some cannot say all that the table does.
            yield from ((api, listener, it) for it in sorted({versions[len(versions) // 2], versions[-1]}))

    def await_success(self, api: str, request: Struct) -> None:
        self.until(api, lambda: not codes(self.prepare(api, request)))

    def populate(self) -> None:
        """Makes what the table names, and waits until every coordinator has loaded."""
        self.topic(BARRIER_TOPIC)
        self.orders = self.topic("orders", partitions=2)
        self.await_success("InitProducerId", {})
        for key_type, key in enumerate(["any", "any", f"any:{'A' * 21}Q:0"][: 2 if self.user else 3]):
            self.await_success("FindCoordinator", {"key_type": key_type, "coordinator_keys": [key]})
        self.await_success("OffsetFetch", {"groups": [{"group_id": str(number)} for number in range(10)]})
        for each in [KNOWN_ID, *map(str, range(10))]:
            self.await_success("InitProducerId", {"transactional_id": each, "transaction_timeout_ms": 1000})
        for each in ["s", *(f"share {number}" for number in range(10))]:
            self.await_success(
                "AlterShareGroupOffsets", {"group_id": each, "topics": [{"topic_name": "orders", "partitions": [{}]}]}
            )
        self.await_success(
            "OffsetCommit", {"group_id": KNOWN_GROUP, "topics": [{"topic_id": self.orders.id, "partitions": [{}]}]}
        )
