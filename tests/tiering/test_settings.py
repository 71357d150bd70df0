"""Turning the tier on and off, delaying it and limiting it."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewPartitions

from cluster.actions import ALL_BROKERS, BROKER_RESOURCE, TOPIC, alter_setting, configure, create, creation
from cluster.view import until
from probes.records import read, write
from probes.telemetry import Telemetry
from probes.wire import ask

from .topics import (
    BRISK,
    EARLIEST,
    EARLIEST_LOCAL,
    LATEST_TIERED,
    SMALL_BATCHES,
    VALUES,
    await_remote,
    filled,
    offset_of,
    tiered,
)

pytestmark = pytest.mark.klamm_only
INVALID_CONFIG = 40


def test_settings_that_contradict_each_other_are_refused_with_their_names(lone, name):
    for settings, cause in [
        ({"cleanup.policy": "compact,delete"}, "compacted"),
        ({"retention.ms": 1000, "local.retention.ms": 1001}, "local.retention.ms is 1001"),
        ({"retention.bytes": 1000, "local.retention.bytes": -1}, "local.retention.bytes is -1"),
        ({"local.retention.ms": 10, "remote.copy.lag.ms": 11}, "remote.copy.lag.ms is 11"),
        ({"local.retention.ms": 10, "remote.log.copy.disable": "true"}, "must be -2"),
    ]:
        (answer,) = ask(
            lone.node(1), creation(name, [1], settings={"remote.storage.enable": "true", **settings})
        ).topics
        assert answer.error_code == INVALID_CONFIG
        assert cause in answer.error_message
    tiered(lone, name)
    assert "compacted" in alter_setting(lone, TOPIC, name, "cleanup.policy", "compact").error_message
    for off in ("false", None):
        assert "delete.on.disable" in alter_setting(lone, TOPIC, name, "remote.storage.enable", off).error_message


def test_a_topic_is_tiered_later_stops_copying_is_turned_off_and_is_turned_on_again(lone, folder, name):
    write(lone, create(lone, name, [1], settings={"segment.bytes": 1 << 20}), VALUES, settings=SMALL_BATCHES)
    configure(lone, TOPIC, name, "remote.storage.enable", "true")
    configure(lone, TOPIC, name, "local.retention.bytes", 1)
    await_remote(lone, name, 380)

    configure(lone, TOPIC, name, "local.retention.bytes", -2)
    configure(lone, TOPIC, name, "remote.log.copy.disable", "true")
    kept, local = folder.objects(name), offset_of(lone, name, EARLIEST_LOCAL)
    write(lone, name, VALUES, settings=SMALL_BATCHES)
    assert read(lone, name) == VALUES * 2
    assert folder.objects(name) == kept

    configure(lone, TOPIC, name, "remote.log.delete.on.disable", "true")
    configure(lone, TOPIC, name, "remote.storage.enable", "false")
    until("the objects to go", lambda: not folder.objects(name))
    assert offset_of(lone, name, EARLIEST) == local

    for key, value in {
        "remote.log.copy.disable": None,
        "local.retention.bytes": 1,
        "remote.storage.enable": "true",
    }.items():
        configure(lone, TOPIC, name, key, value)
    await_remote(lone, name, 780)
    assert read(lone, name, start=local) == (VALUES * 2)[local:]


def test_retention_by_time_takes_remote_and_local_segments_alike(lone, folder, name):
    configure(lone, TOPIC, filled(lone, name), "retention.ms", 1)
    until("everything to expire", lambda: offset_of(lone, name, EARLIEST) == len(VALUES) and not folder.objects(name))


def test_a_segment_is_copied_only_when_it_is_as_old_or_as_far_behind_as_the_lag_says(lone, name):
    lags = {"local.retention.bytes": -2, "remote.copy.lag.ms": 3_600_000, "remote.copy.lag.bytes": 2_000_000}
    write(lone, tiered(lone, name, settings=lags), VALUES, settings=SMALL_BATCHES)
    until("the oldest to be copied", lambda: offset_of(lone, name, LATEST_TIERED) >= 145)
    time.sleep(0.5)
    assert offset_of(lone, name, LATEST_TIERED) < 250
    configure(lone, TOPIC, name, "remote.copy.lag.ms", 1)
    until("the others to be copied", lambda: offset_of(lone, name, LATEST_TIERED) >= 345)
    assert offset_of(lone, name, EARLIEST_LOCAL) == 0


def test_quotas_hold_back_copies_and_reads_until_they_are_raised(lone, name):
    metrics, keys = (
        Telemetry(lone.node(1)),
        [f"remote.log.manager.{it}.max.bytes.per.second" for it in ("copy", "fetch")],
    )
    for key in keys:
        configure(lone, BROKER_RESOURCE, ALL_BROKERS, key, 1000)
    write(lone, tiered(lone, name), VALUES, settings=SMALL_BATCHES)
    until("the lag to show", lambda: metrics.total("klamm_remote_copy_lag_segments") >= 4)
    time.sleep(1)
    assert metrics.total("klamm_remote_copied_bytes_total") < 1_100_000
    configure(lone, BROKER_RESOURCE, ALL_BROKERS, keys[0], None)
    await_remote(lone, name, 380)

    reader = ThreadPoolExecutor().submit(read, lone, name)
    until("the first chunk", lambda: metrics.total("klamm_remote_fetched_bytes_total") > 500_000)
    time.sleep(1)
    assert metrics.total("klamm_remote_fetched_bytes_total") < 1_100_000
    configure(lone, BROKER_RESOURCE, ALL_BROKERS, keys[1], None)
    assert reader.result() == VALUES


def test_a_broker_does_not_serve_with_its_switch_off_while_a_topic_is_tiered(lone, name):
    node, _ = lone.node(1), filled(lone, name)
    node.stop()
    node.settings["remote.log.storage.system.enable"] = "false"
    node.start()
    assert node.process.wait(30) != 0
    assert f'the topic "{name}" uses the remote tier' in node.output()
    node.settings["remote.log.storage.system.enable"] = "true"
    lone.start(node)
    assert read(lone, name) == VALUES


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"klamm.remote.url": None}, "needs klamm.remote.url"),
        ({"klamm.remote.url": "ftp://host/path"}, "does not begin with s3://"),
        ({"klamm.remote.option.secret_key": "hunter2"}, '"klamm.remote.option.secret_key" is no option'),
    ],
)
def test_a_store_that_cannot_work_stops_the_start(settings, cause, new_cluster, folder):
    chosen = {key: value for key, value in (BRISK | folder.settings() | settings).items() if value is not None}
    cluster = new_cluster(chosen, start=False)
    cluster.format()
    (node := cluster.node(1)).start()
    assert node.process.wait(30) != 0
    assert cause in node.output()
    assert "hunter2" not in node.output()


def test_changes_elsewhere_that_would_cost_a_tiered_topic_its_records_are_refused(lone, name):
    admin, metadata, _ = AdminClient({"bootstrap.servers": lone.bootstrap}), "__remote_log_metadata", filled(lone, name)
    for changes in (admin.delete_topics([metadata]), admin.create_partitions([NewPartitions(metadata, 9)])):
        with pytest.raises(KafkaException, match="POLICY_VIOLATION"):
            changes[metadata].result()
    refusal = alter_setting(lone, BROKER_RESOURCE, ALL_BROKERS, "log.cleanup.policy", "compact")
    assert "would compact a tiered topic" in refusal.error_message


def test_remote_bytes_are_counted_for_the_tenant_that_owns_the_topic(new_cluster, folder):
    acme = {"principals": "User:acme", "namespace": "acme.", "namespace.visible": "true"}
    cluster = new_cluster(BRISK | folder.settings() | {f"klamm.tenant.acme.{key}": it for key, it in acme.items()})
    await_remote(cluster, filled(cluster, "acme.events"), 380)
    stored = sum(len(folder.get(key)) for key in folder.objects("acme.events") if key.endswith(".log"))
    metrics = Telemetry(cluster.node(1))
    until("the gauge", lambda: metrics.total("klamm_tenant_remote_bytes", "acme") == stored)
    assert metrics.total("klamm_tenant_remote_bytes", "default") == 0
