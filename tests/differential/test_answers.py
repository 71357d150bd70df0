"""Klamm answers as Apache Kafka does, at every version of every API that it advertises."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import single_node

from .harness.runner import Runner, advertised
from .harness.script import BOTH
from .intended import INTENDED
from .scripts import SCRIPTS
from .scripts._beating import MAX_GROUP_SIZE
from .scripts._logs import INTERNAL_PARTITIONS
from .scripts._sharing import MAX_SHARE_SESSIONS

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
}


@pytest.fixture(scope="module")
def runner(kind):
    """Two nodes of its own, because scripts change what is node-wide."""
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        klamm, kafka = threads.map(stack.enter_context, [single_node(kind, SETTINGS), single_node("kafka", SETTINGS)])
        yield Runner(klamm, kafka, INTENDED)


@pytest.mark.parametrize("listener", BOTH)
def test_each_advertised_range_is_kafkas(runner, listener):
    kafkas = advertised(runner.kafka, listener)
    assert runner.ranges[listener] == {api: kafkas.get(api) for api in runner.ranges[listener]}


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
