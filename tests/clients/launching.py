"""Builds and starts the drivers."""

import functools
import os
import sys
from pathlib import Path

import pytest

from rig import Cluster, cache_dir, java_home, kafka_command, kafka_environment, kafka_home, run

from .driver import Driver

HERE = Path(__file__).parent
PYTHON_MODULES = {"confluent-kafka": "confluent", "kafka-python": "kafka_python", "aiokafka": "aio"}


class Drivers:
    """Those of one test. `close` kills them."""

    def __init__(self, folders: pytest.TempPathFactory) -> None:
        self.built = folders.getbasetemp() / "drivers"
        self.built.mkdir(exist_ok=True)
        self.started: list[Driver] = []

    def start(self, client: str, cluster: Cluster) -> Driver:
        command, env = _launch(client, self.built)
        self.started.append(Driver([*command, cluster.bootstrap], env, self.built))
        return self.started[-1]

    def close(self) -> None:
        for driver in self.started:
            driver.kill()


@functools.cache
def _launch(client: str, built: Path) -> tuple[list[object], dict[str, str]]:
    """A client's command and environment. It is built when it is first asked for."""
    if client in PYTHON_MODULES:
        module = f"clients.python.{PYTHON_MODULES[client]}"
        return [sys.executable, "-m", module], {**os.environ, "PYTHONPATH": str(HERE.parent)}
    if client == "kafkajs":
        modules = cache_dir() / "npm" / "node_modules"
        return ["node", HERE / "kafkajs" / "driver.js"], {**os.environ, "NODE_PATH": str(modules)}
    if client == "java":
        jars = kafka_home() / "libs" / "*"
        run(java_home() / "bin" / "javac", "-proc:none", "-cp", jars, "-d", built, *HERE.glob("java/*.java"))
        return [*kafka_command("run-class", "Driver")], {**kafka_environment(), "CLASSPATH": str(built)}
    run("go", "build", "-C", HERE / "go", "-buildvcs=false", "-o", built / "go", timeout=280)
    return [built / "go", client], dict(os.environ)
