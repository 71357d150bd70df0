"""Flink's Kafka source and exactly-once sink: the job in `java/Tally.java`, in a cluster of one process."""

import collections

import pytest

from cluster.groups import committed, create_spread

from .programs import Program, compiled, installed, java
from .topics import UNCOMMITTED, count_hidden, pairs, send, values

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
LOOPBACK_ONLY = dict.fromkeys(
    [
        "rest.address",
        "jobmanager.rpc.address",
        "taskmanager.host",
        "rest.bind-address",
        "jobmanager.bind-host",
        "taskmanager.bind-host",
    ],
    "127.0.0.1",
)


@pytest.fixture(scope="module")
def class_path(tmp_path_factory):
    jars = installed("flink")
    return [jars / "*", compiled("Tally", jars, tmp_path_factory.mktemp("tally"))]


@pytest.mark.parametrize("naming", ["INCREMENTING", "POOLING"])
def test_a_restored_job_commits_what_its_checkpoint_holds_and_aborts_what_came_after(
    naming, cluster, programs, class_path, tmp_path, name
):
    out, sent = f"{name}.out", collections.Counter()

    def start(restored: dict[str, object]) -> Program:
        settings = {
            "parallelism.default": 2,
            "restart-strategy.type": "none",
            "execution.checkpointing.interval": "1s",
            "execution.checkpointing.dir": (tmp_path / "checkpoints").as_uri(),
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
            "heartbeat.timeout": "5min",
            "pekko.ask.timeout": "2min",
        }
        words = [f"{key}={value}" for key, value in (settings | LOOPBACK_ONLY | restored).items()]
        options = [f"-Djava.io.tmpdir={tmp_path}", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
        return programs.start("flink", java(class_path, *options, "Tally", cluster.bootstrap, name, naming, *words))

    def write(words: list[str]) -> None:
        send(cluster, name, ((word, word, 0) for word in words))
        sent.update(words)

    def check(job: Program) -> None:
        found = job.until("the counts", lambda: pairs(cluster, out), lambda found: len(found) >= sent.total())
        steps = [(word, f"{word} {step}") for word in sorted(sent) for step in range(1, sent[word] + 1)]
        assert sorted(found, key=lambda pair: pair[0]) == steps

    create_spread(cluster, name, 3)
    create_spread(cluster, out, 3)
    words = [f"word-{number % 20}" for number in range(1000)]
    write(words)
    job = start({})
    check(job)

    write(["hang"])
    job.until("the checkpoint", lambda: "hanging after a checkpoint" in job.output())
    # The other task goes on, in a transaction that no checkpoint will hold.
    write(words)
    job.until("words after the checkpoint", lambda: count_hidden(cluster, out) > 1)
    job.kill()
    assert "hang 1" not in values(cluster, out)

    write(words)
    (checkpoint,) = tmp_path.glob("checkpoints/*/chk-*/_metadata")
    job = start({"execution.state-recovery.path": checkpoint.parent.as_uri()})
    check(job)
    assert values(cluster, out, UNCOMMITTED).count("hang 1") == 1
    assert count_hidden(cluster, out) > 0
    job.until("the source's commit", lambda: sum(committed(cluster, name, name).values()) == sent.total())
