"""Klamm's admin listener."""

import contextlib
import json
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from rig import ADMIN_TOKEN, Node, wait_for

Actor = dict[str, Any]


class Telemetry:
    def __init__(self, node: Node) -> None:
        self.host, self.port = node.host, node.admin_port

    def call(self, method: str, target: str, token: str | None = None) -> tuple[int, str]:
        """The status and the body."""
        with contextlib.closing(HTTPConnection(self.host, self.port, timeout=20)) as connection:
            connection.request(method, target, headers={"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def get(self, target: str) -> str:
        status, body = self.call("GET", target)
        assert status == 200, f"{target} answered {status}: {body}"
        return body

    def samples(self) -> dict[str, float]:
        """Each series of `/metrics`, by its name and labels."""
        lines = (line.rpartition(" ") for line in self.get("/metrics").splitlines() if line and line[0] != "#")
        return {series: float(value) for series, _, value in lines}

    def total(self, *words: str) -> float:
        """The sum of the series whose name and labels hold all the words."""
        found = [value for series, value in self.samples().items() if all(word in series for word in words)]
        assert found, f"no series holds {words}"
        return sum(found)

    def actors(self, kind: str | None = None) -> list[Actor]:
        listed: list[Actor] = json.loads(self.get(f"/actors?kind={kind}" if kind else "/actors"))
        return listed

    def paths(self, kind: str, word: str = "") -> list[str]:
        return [actor["path"] for actor in self.actors(kind) if word in actor["path"]]

    def actor(self, path: str) -> Actor | None:
        """None while it is not listed, or the listener itself is restarting."""
        try:
            return next((actor for actor in self.actors() if actor["path"] == path), None)
        except ConnectionError:
            return None

    def wait_until_running(self, path: str) -> Actor:
        def probe() -> Actor | None:
            now = self.actor(path)
            return now if now and now["state"] == "running" else None

        return wait_for(f"{path} to run", probe, every=0.02)

    def request_restart(self, path: str, token: str | None = ADMIN_TOKEN) -> int:
        return self.call("POST", f"/actors/restart?{urlencode({'path': path})}", token)[0]

    def restart(self, path: str) -> Actor:
        """Kills an actor, and waits until it runs again or is quarantined."""
        before = self.wait_until_running(path)
        assert 200 <= self.request_restart(path) < 300

        def after() -> Actor | None:
            now = self.actor(path)
            back = now and now["state"] == "running" and now["restarts"] > before["restarts"]
            return now if back or (now and now["state"] == "quarantined") else None

        return wait_for(f"{path} to restart", after, every=0.02)
