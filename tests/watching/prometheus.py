"""A real Prometheus on loopback, with the shipped settings and rules."""

import contextlib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from rig import Cluster, free_port
from rig.programs import PROJECT

SHIPPED = PROJECT / "examples" / "monitoring"


class Prometheus:
    def __init__(self) -> None:
        self.port = free_port()

    def get(self, route: str, **fields: str) -> Any:
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("GET", f"/api/v1/{route}?{urlencode(fields)}")
            response = connection.getresponse()
            body = response.read().decode()
        if response.status == 503:
            raise ConnectionError("Prometheus is starting")
        assert response.status == 200, f"{fields}: {body}"
        return json.loads(body)["data"]

    def query(self, expression: str) -> list[dict[str, str]]:
        """The labels of each series that has a number now."""
        return [one["metric"] for one in self.get("query", query=expression)["result"] if one["value"][1] != "NaN"]

    def rules(self) -> dict[str, Any]:
        return {rule["name"]: rule for group in self.get("rules")["groups"] for rule in group["rules"]}


@contextlib.contextmanager
def scraping(cluster: Cluster, folder: Path) -> Iterator[Prometheus]:
    """Only the targets and the intervals differ from the shipped settings."""
    targets = json.dumps([f"{node.host}:{node.admin_port}" for node in cluster.nodes])
    settings, replaced = re.subn(r"targets: \[.*\]", f"targets: {targets}", (SHIPPED / "prometheus.yml").read_text())
    assert replaced == 1
    (folder / "prometheus.yml").write_text(re.sub(r"_interval: \w+", "_interval: 1s", settings))
    shutil.copy(SHIPPED / "alerts.yml", folder)
    prometheus = Prometheus()
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
    with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{prometheus.port}"], cwd=folder) as process:
        try:
            yield prometheus
        finally:
            process.kill()
