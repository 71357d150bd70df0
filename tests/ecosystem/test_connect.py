"""Distributed Kafka Connect, with the connectors in `java/Lines.java`."""

import itertools
from pathlib import Path

import pytest

from cluster.groups import committed
from rig import kafka_home

from .connect import EXACTLY_ONCE, Worker
from .programs import compiled
from .topics import count_hidden, messages, values


@pytest.fixture
def plugin(tmp_path):
    folder = compiled("Lines", kafka_home() / "libs", tmp_path / "lines")
    services = folder / "META-INF" / "services"
    services.mkdir(parents=True)
    for kind in ("Source", "Sink"):
        (services / f"org.apache.kafka.connect.{kind.lower()}.{kind}Connector").write_text(f"Lines${kind}\n")
    return folder


def lines(file: Path) -> list[str]:
    return file.read_text().splitlines() if file.exists() else []


@pytest.mark.slow
def test_a_source_writes_each_line_once_though_its_worker_is_killed_in_a_transaction(
    cluster, programs, plugin, tmp_path, name
):
    source, early, late = (tmp_path / file for file in ("source", "early", "late"))
    numbers = itertools.count()

    def append(count: int) -> None:
        with source.open("a") as file:
            file.writelines(f"line-{next(numbers)}\n" for _ in range(count))

    def create_sink(worker: Worker, file: Path) -> None:
        settings = {"connector.class": "Lines$Sink", "topics": name, "file": file}
        worker.create(f"{name}-{file.name}", settings)

    def has_open_transaction() -> bool:
        append(50)
        return count_hidden(cluster, name) > 0

    append(500)
    first, second = (Worker(cluster, programs, f"{name}-workers", plugin) for _ in range(2))
    second.ask("GET", "/health")
    reading = {"connector.class": "Lines$Source", "topic": name, "file": source}
    first.create(name, reading | EXACTLY_ONCE)
    create_sink(first, early)
    first.program.until("the first lines", lambda: lines(early), lambda found: found == lines(source))

    victim, survivor = (first, second) if first.runner(name) == first.address else (second, first)
    victim.program.kill_when("an open transaction", has_open_transaction)
    append(500)
    expected = lines(source)
    out = survivor.program.until("the last line", lambda: values(cluster, name), lambda out: expected[-1] in out)
    assert out == expected
    assert count_hidden(cluster, name) > 0
    assert survivor.runner(name) == survivor.address
    (stored,) = survivor.ask("GET", f"/connectors/{name}/offsets")["offsets"]
    assert stored["offset"] == {"lines": len(expected)}

    # A sink that loses its worker may repeat lines. One that begins now must pass over the aborted ones.
    create_sink(survivor, late)
    survivor.program.until("both sinks", lambda: all(expected[-1] in lines(file) for file in (early, late)))
    assert list(dict.fromkeys(lines(early))) == expected
    assert lines(late) == expected
    last = messages(cluster, name)[-1].offset()
    group = f"connect-{name}-late"
    survivor.program.until("the sink's commit", lambda: committed(cluster, group, name).get(0, 0) > last)
