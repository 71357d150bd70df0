"""Klamm answers as Apache Kafka does, at every version of every API that it advertises."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rig import java_home, kafka_home, run, single_node

from .harness.runner import Runner, advertised
from .harness.script import BOTH
from .intended import INTENDED
from .scripts import SCRIPTS
from .scripts._beating import MAX_GROUP_SIZE
from .scripts._logs import INTERNAL_PARTITIONS
from .scripts._sharing import MAX_SHARE_SESSIONS
from .scripts.telemetry import MAX_PUSH_BYTES

PLUGIN = "org.apache.kafka.server.streams.InMemoryTopologyDescriptionPlugin"

SETTINGS = {
    "offsets.topic.num.partitions": INTERNAL_PARTITIONS,
    "transaction.state.log.num.partitions": INTERNAL_PARTITIONS,
    "num.partitions": 2,
    # Scripts change metadata a thousand times, wait for a session to expire, and invent silent brokers.
    "controller.quorum.append.linger.ms": 0,
    "group.min.session.timeout.ms": 100,
    "broker.session.timeout.ms": 600_000,
    # They also wait for a transaction to time out, and for the cleaner.
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 100,
    "log.cleaner.backoff.ms": 100,
    # A heartbeat brings its assignment at once, groups fill up, and sessions and locks may be short.
    **{
        f"group.{kind}.{key}": value
        for kind in ("consumer", "streams", "share")
        for key, value in {
            "assignment.interval.ms": 0,
            "assignor.offload.enable": "false",
            "max.size": MAX_GROUP_SIZE,
            "min.heartbeat.interval.ms": 100,
            "min.session.timeout.ms": 200,
        }.items()
    },
    "group.streams.initial.rebalance.delay.ms": 0,
    "group.streams.topology.description.plugin.class": PLUGIN,
    "group.share.min.record.lock.duration.ms": 1000,
    "group.share.max.share.sessions": MAX_SHARE_SESSIONS,
    "share.coordinator.state.topic.num.partitions": INTERNAL_PARTITIONS,
    "metric.reporters": "TelemetrySink",
    "klamm.client.telemetry": "true",
    "telemetry.max.bytes": MAX_PUSH_BYTES,
}


@pytest.fixture(scope="module")
def runner(kind, tmp_path_factory):
    """Two nodes of its own, because scripts change what is node-wide."""
    classes, source = tmp_path_factory.mktemp("classes"), Path(__file__).with_name("TelemetrySink.java")
    run(java_home() / "bin" / "javac", "-proc:none", "-cp", kafka_home() / "libs" / "*", "-d", classes, source)
    clusters = [single_node(it, SETTINGS) for it in (kind, "kafka")]
    for cluster in clusters:
        cluster.nodes[0].java_variables = {"CLASSPATH": str(classes)}
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        yield Runner(*threads.map(stack.enter_context, clusters), INTENDED)


@pytest.mark.parametrize("listener", BOTH)
def test_the_advertised_apis_and_versions_are_kafkas_with_and_without_telemetry(runner, klamm, kafka, listener):
    assert runner.ranges[listener] == advertised(runner.kafka, listener)
    assert advertised(klamm, listener) == advertised(kafka, listener)
    assert ("PushTelemetry" in runner.ranges["broker"], "PushTelemetry" in advertised(klamm, "broker")) == (True, False)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_both_nodes_answer_alike(runner, script):
    if faults := runner.faults(script):
        log = runner.klamm.nodes[0].output()[-1500:]
        pytest.fail("\n".join([*faults, f"The end of Klamm's log:\n{log}"]), pytrace=False)


@pytest.mark.klamm_only
def test_every_advertised_version_has_a_script(runner):
    for script in SCRIPTS:
        runner.faults(script)
    offered = {(at, api, version) for at in BOTH for api, span in runner.ranges[at].items() for version in span}
    assert sorted(offered - runner.exercised) == []


@pytest.mark.klamm_only
def test_every_intended_difference_still_shows(runner):
    for script in SCRIPTS:
        runner.faults(script)
    assert [intended.where for intended in INTENDED if intended.where not in runner.differences_seen] == []
