"""A worker of distributed Kafka Connect, and its REST API."""

import json
from pathlib import Path
from typing import Any
from urllib.error import HTTPError

from rig import Cluster, Settings, free_port, kafka_home
from tiering.stores import call

from .conftest import SESSION_MS
from .programs import Programs, properties

NOT_YET = (404, 409, 500, 503)
# The source creates its topics, and each transaction stays open for long enough to be caught.
EXACTLY_ONCE = {
    "exactly.once.support": "required",
    "transaction.boundary": "interval",
    "transaction.boundary.interval.ms": 2000,
    "topic.creation.default.replication.factor": 3,
    "topic.creation.default.partitions": 1,
}


class Worker:
    """One of the Connect cluster `group`, with the jars or classes in the folder `plugin`."""

    def __init__(self, cluster: Cluster, programs: Programs, group: str, plugin: Path) -> None:
        self.programs, self.address = programs, f"127.0.0.1:{free_port()}"
        folder = programs.folder / self.address.replace(":", "-")
        (folder / "plugins").mkdir(parents=True)
        (folder / "plugins" / plugin.name).symlink_to(plugin)
        settings = {
            "bootstrap.servers": cluster.bootstrap,
            "group.id": group,
            "listeners": f"http://{self.address}",
            "plugin.path": folder / "plugins",
            "plugin.discovery": "service_load",
            "exactly.once.source.support": "enabled",
            **{f"{kind}.storage.topic": f"{group}.{kind}" for kind in ("config", "offset", "status")},
            **{f"{kind}.storage.partitions": 3 for kind in ("offset", "status")},
            **{f"{part}.converter": "org.apache.kafka.connect.storage.StringConverter" for part in ("key", "value")},
            **{f"{client}session.timeout.ms": SESSION_MS for client in ("", "consumer.")},
            **{f"{client}heartbeat.interval.ms": 500 for client in ("", "consumer.")},
            "consumer.isolation.level": "read_committed",
            "scheduled.rebalance.max.delay.ms": 0,
            "offset.flush.interval.ms": 1000,
        }
        self.file = properties(folder / "worker.properties", settings)
        self.start()

    def start(self) -> None:
        self.program = self.programs.start("worker", [kafka_home() / "bin" / "connect-distributed.sh", self.file])

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """Asks again while the worker starts or rebalances, and while it does not know the connector yet."""

        def attempt() -> bytes | OSError:
            content = None if body is None else json.dumps(body).encode()
            try:
                return call(method, f"http://{self.address}{path}", content, {"Content-Type": "application/json"})
            except HTTPError as error:
                if error.code not in NOT_YET:
                    raise RuntimeError(f"{method} {path}: {error.read().decode()}") from error
                return OSError(error.code, error.read())
            except OSError as error:
                return error

        answer = self.program.until(f"{method} {path}", attempt, lambda answer: isinstance(answer, bytes))
        assert isinstance(answer, bytes)
        return json.loads(answer or b"null")

    def create(self, connector: str, settings: Settings) -> None:
        self.ask("PUT", f"/connectors/{connector}/config", {key: str(value) for key, value in settings.items()})

    def runner(self, connector: str) -> str:
        """Waits until the connector's one task runs, and gives its worker's address."""

        def look() -> list[str]:
            status = self.ask("GET", f"/connectors/{connector}/status")
            assert "FAILED" not in [one["state"] for one in (status["connector"], *status["tasks"])], status
            return [task["worker_id"] for task in status["tasks"] if task["state"] == "RUNNING"]

        return self.program.until(f"{connector} to run", look)[0]
