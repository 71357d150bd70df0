"""What `/metrics` says of lag, of the stages of requests, of partitions and of clients."""

import itertools
import re

import pytest

from cluster.actions import create
from cluster.conftest import clusters
from cluster.groups import BRISK, configure_share_group
from cluster.sharing import Sharer
from cluster.view import coordinator, until
from probes.command import Command
from probes.records import new_producer, write
from probes.telemetry import Telemetry
from rig import run

__all__ = ["clusters"]
pytestmark = pytest.mark.klamm_only


@pytest.fixture
def cluster(clusters):
    return clusters.shared(3, {**BRISK, "klamm.client.telemetry": "true", "min.insync.replicas": 1})


def series(cluster, metric, word=""):
    """Over all nodes that run, by their labels."""
    samples = (it for node in cluster.nodes if node.running() for it in Telemetry(node).samples().items())
    return sorted(
        (key.removeprefix(metric), value) for key, value in samples if key.startswith(metric + "{") and word in key
    )


def await_values(cluster, metric, word, expected):
    until(
        f"{metric} to be {expected}",
        lambda: [value for _, value in series(cluster, metric, word)],
        lambda it: it == expected,
    )


@pytest.mark.slow
def test_a_sleeping_groups_lag_is_told_once_follows_the_logs_and_goes_with_the_group(cluster, name):
    klamm, group = Command(cluster.bootstrap), f'{name}"}} 1\nforged{{a="\\\x1b'
    create(cluster, name, [1], [2], [3])
    for index in range(3):
        write(cluster, name, [b"x"] * 10, index)
    klamm.output("group", "reset", group, "--to", 4, "-t", name, "--yes")
    await_values(cluster, "klamm_group_lag_records", name, [18])
    keeper = Telemetry(coordinator(cluster, group))
    until("the group to sleep", lambda: not keeper.paths("group", name))
    write(cluster, name, [b"x"] * 2, 1)
    await_values(cluster, "klamm_group_lag_records", name, [20])
    assert not keeper.paths("group", name)
    assert (
        run("promtool", "check", "metrics", stdin=keeper.get("/metrics")),
        "\nforged" in keeper.get("/metrics"),
    ) == ("", False)

    other = next(node for node in cluster.nodes[1:] if node.admin_port != keeper.port)
    other.stop()
    await_values(cluster, "klamm_group_lag_records", name, [])
    assert keeper.total("klamm_group_lags_omitted") == 1, "a sum without one partition would look like progress"
    cluster.start(other)
    await_values(cluster, "klamm_group_lag_records", name, [20])
    klamm.output("group", "delete", group, "--yes")
    await_values(cluster, "klamm_group_lag_records", name, [])


def test_a_share_groups_lag_leaves_out_what_is_finished(cluster, name):
    create(cluster, name, [2, 3])
    configure_share_group(cluster, name)
    write(cluster, name, [b"x"] * 5)
    with Sharer(cluster, name) as sharer:
        sharer.take(5)
    write(cluster, name, [b"x"] * 3)
    await_values(cluster, "klamm_group_lag_records", f'"{name}",type="share"', [3])


def test_series_by_partition_are_opt_in_and_the_greatest_lags_are_kept(cluster, name):
    klamm = Command(cluster.bootstrap)
    create(cluster, name, [1, 2])
    write(cluster, name, [b"x"] * 1000)
    for offset in range(9):
        klamm.output("group", "reset", f"{name}-{offset}", "--to", offset, "-t", name, "--yes")
    assert not any(series(cluster, f"klamm_{it}") for it in ("partition_log_end_offset", "group_partition_lag_records"))

    keys = {"klamm.metrics.partitions": "true", "klamm.metrics.max.lag.series": 1}
    klamm.output("config", "set", "--all-brokers", *(f"{key}={value}" for key, value in keys.items()))
    await_values(cluster, "klamm_partition_log_end_offset", name, [1000, 1000])
    await_values(cluster, "klamm_partition_in_sync_replicas", name, [2])
    greatest = {coordinator(cluster, f"{name}-{offset}").id: 1000 - offset for offset in reversed(range(9))}
    await_values(cluster, "klamm_group_partition_lag_records", name, sorted(greatest.values(), reverse=True))
    assert run("promtool", "check", "metrics", stdin=Telemetry(cluster.node(1)).get("/metrics")) == ""
    klamm.output("config", "unset", "--all-brokers", *keys)
    await_values(cluster, "klamm_partition_log_end_offset", name, [])


def test_the_wait_of_a_long_poll_is_a_stage_apart_from_its_handling(cluster, name):
    create(cluster, name, [1, 2])
    write(cluster, name, [b"x"])

    def stages(api):
        found = series(cluster, "klamm_request_stage_seconds_count", f'api="{api}"')
        return {re.search(r'stage="(\w+)"', labels)[1] for labels, _ in found}

    assert (stages("Produce"), stages("Metadata")) == ({"handle", "wait", "send"}, {"queue", "handle", "send"})
    until("a follower's fetch to wait", lambda: stages("Fetch") == {"queue", "handle", "wait", "send"})


def test_the_metrics_that_clients_push_are_shown_as_far_as_they_were_asked_for(cluster, name):
    klamm, prefix = Command(cluster.bootstrap), "org.apache.kafka.producer."
    create(cluster, name, [1])
    wanted = f"metrics={prefix}topic.record.send.total,{prefix}connection.creation.total"
    klamm.output("config", "set", "--client-metrics", name, wanted, "interval.ms=100", f"match=client_id={name}.*")
    runs = itertools.count()

    def sent():
        """A client that ends before its push, or that asked before the subscription had spread, reports nothing."""
        flags = f"--topic {name} --num-records 30 --record-size 1 --throughput 20".split()
        cluster.tool("producer-perf-test", *flags, "--command-property", f"client.id={name}-java{next(runs)}")
        return [it for _, it in series(cluster, "klamm_client_metric", f'tag_topic="{name}"')]

    until("all records", sent, lambda it: 30 in it)

    producers = [new_producer(cluster, {"client.id": it}) for it in (f'{name}"\\', "unmatched")]

    def pushed():
        for producer in producers:
            producer.produce(name, b"x")
            producer.flush()
        return [
            labels for labels, value in series(cluster, "klamm_client_metric") if "-java" not in labels and value > 0
        ]

    assert all(
        f'name="{prefix}connection.creation.total",tenant="default",client_id="{name}\\"\\\\"' in it
        for it in until("a push", pushed)
    )
    for node in cluster.nodes:
        assert run("promtool", "check", "metrics", stdin=Telemetry(node).get("/metrics")) == ""
