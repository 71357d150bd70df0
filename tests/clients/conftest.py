"""Builds and starts the drivers."""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from rig import Cluster, cache_dir, java_home, kafka_command, kafka_environment, kafka_home, run

from .driver import Driver

HERE = Path(__file__).parent
PYTHON_MODULES = {"confluent-kafka": "confluent", "kafka-python": "kafka_python", "aiokafka": "aio"}
Launch = tuple[list[object], dict[str, str]]


@pytest.fixture(scope="session")
def launch(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Launch]:
    """A client's command and environment. It is built when it is first asked for."""
    built = tmp_path_factory.mktemp("drivers")

    @functools.cache
    def find(client: str) -> Launch:
        if client in PYTHON_MODULES:
            module = f"clients.python.{PYTHON_MODULES[client]}"
            return [sys.executable, "-m", module], {**os.environ, "PYTHONPATH": str(HERE.parent)}
        if client == "kafkajs":
            modules = cache_dir() / "npm" / "node_modules"
            return ["node", HERE / "kafkajs" / "driver.js"], {**os.environ, "NODE_PATH": str(modules)}
        if client == "java":
            jars = kafka_home() / "libs" / "*"
            run(java_home() / "bin" / "javac", "-proc:none", "-cp", jars, "-d", built, HERE / "java" / "Driver.java")
            return [*kafka_command("run-class", "Driver")], {**kafka_environment(), "CLASSPATH": str(built)}
        run("go", "build", "-C", HERE / "go", "-buildvcs=false", "-o", built / "go", timeout=280)
        return [built / "go", client], dict(os.environ)

    return find


@pytest.fixture
def new_driver(launch: Callable[[str], Launch], klamm: Cluster) -> Iterator[Callable[[str], Driver]]:
    drivers: list[Driver] = []

    def start(client: str) -> Driver:
        command, env = launch(client)
        drivers.append(Driver([*command, klamm.bootstrap], env))
        return drivers[-1]

    yield start
    for driver in drivers:
        driver.kill()
