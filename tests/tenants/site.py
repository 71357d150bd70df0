"""A cluster whose tenants are declared live."""

from differential.harness import Struct, batch, record
from probes.telemetry import Telemetry
from rig import Cluster, Settings, wait_for
from security.client import Client
from security.setups import launch, plain_users, secure

USERS = ("ann", "al", "bob", "cy", "di", "ed", "flo", "guy", "hal", "root")


class Site:
    """Users log in at `address`. Whoever does not is what the nodes are to each other, and so an operator."""

    def __init__(self, cluster: Cluster, settings: Settings | None = None) -> None:
        self.cluster, self.node = cluster, cluster.brokers[0]
        quick = {"connection.failed.authentication.delay.ms": 0, "klamm.operators": "User:root"}
        self.address = secure(cluster, "SASL_PLAINTEXT", {**plain_users(*USERS), **quick, **(settings or {})})
        launch(cluster)
        self.operator, self.telemetry = Client(self.node.port), Telemetry(self.node)

    def client(self, user: str) -> Client:
        return Client(self.address).named(user)

    def try_to_declare(self, tenant: str, **values: object) -> Struct:
        """A `_` in a key is a `.`, and `None` deletes."""
        configs = [
            {
                "name": f"klamm.tenant.{tenant}.{key.replace('_', '.')}",
                "config_operation": int(value is None),
                "value": str(value),
            }
            for key, value in values.items()
        ]
        answer = self.operator.ask(
            "IncrementalAlterConfigs", {"resources": [{"resource_type": 4, "resource_name": "", "configs": configs}]}
        )
        return dict(answer["responses"][0])

    def declare(self, tenant: str, **values: object) -> None:
        answer = self.try_to_declare(tenant, **values)
        assert answer["error_code"] == 0, answer

    def used(self, tenant: str, budget: str) -> float:
        return self.telemetry.total("klamm_tenant_used", f'tenant="{tenant}"', f'budget="{budget}"')


def produce(client: Client, topic: str, size: int = 1, producer: tuple[int, int, int] = (-1, -1, -1)) -> Struct:
    """The partition's answer, with the pause."""
    data = [{"name": topic, "partition_data": [{"records": batch([record(value=bytes(size))], producer=producer)}]}]
    answer = client.ask("Produce", {"acks": -1, "timeout_ms": 10_000, "topic_data": data}, version=9)
    return answer and {**answer["responses"][0]["partition_responses"][0], "pause_ms": answer["throttle_time_ms"]}


def new_topic(client: Client, name: str) -> None:
    assert client.create(name, 1)["topics"][0]["error_code"] == 0
    wait_for("the topic", lambda: produce(client, name)["error_code"] == 0, every=0.02)


def topics(client: Client) -> list[str]:
    return sorted(it["name"] for it in client.ask("Metadata", {"topics": None})["topics"])
