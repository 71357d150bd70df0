"""Describing, listing and altering settings."""

from collections.abc import Sequence

from ..harness import BOTH, CONTROLLER, Side, Struct, batch, record, script
from ._logs import produce

TOPIC, BROKER, LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32
SET, DELETE, APPEND, SUBTRACT = range(4)
Change = tuple[str, int, str | None]


def describe(node: Side, step: str, kind: int, name: str, keys: Sequence[str] | None = None, **flags: bool) -> None:
    resource = {"resource_type": kind, "resource_name": name, "configuration_keys": keys}
    request = {"resources": [resource], "include_synonyms": True, **flags}
    node.ask(step, "DescribeConfigs", request, listener="broker")


def changes(kind: int, name: str, *wanted: Change) -> Struct:
    configs = [{"name": key, "config_operation": operation, "value": value} for key, operation, value in wanted]
    return {"resource_type": kind, "resource_name": name, "configs": configs}


def alter(node: Side, step: str, kind: int, name: str, *wanted: Change, trial: bool = False) -> None:
    node.ask(step, "IncrementalAlterConfigs", {"resources": [changes(kind, name, *wanted)], "validate_only": trial})


def replace(node: Side, step: str, kind: int, name: str, *pairs: tuple[str, str | None], trial: bool = False) -> None:
    configs = [{"name": key, "value": value} for key, value in pairs]
    resource = {"resource_type": kind, "resource_name": name, "configs": configs}
    node.ask(step, "AlterConfigs", {"resources": [resource], "validate_only": trial})


@script("DescribeConfigs")
def a_topic_shows_every_setting_with_its_source(node: Side) -> None:
    name = node.topic(settings={"retention.ms": 86_400_000, "cleanup.policy": "compact, delete"}).name
    describe(node, "all", TOPIC, name)
    describe(node, "an empty list of keys", TOPIC, name, [], include_synonyms=False)
    describe(node, "some", TOPIC, name, ["segment.ms", "no.such.key"], include_documentation=True)
    describe(node, "internal", TOPIC, "__consumer_offsets", ["cleanup.policy", "segment.bytes", "compression.type"])


@script("DescribeConfigs")
def a_broker_shows_its_settings_under_kafkas_names(node: Side) -> None:
    keys = (
        *("num.partitions", "default.replication.factor", "auto.create.topics.enable", "delete.topic.enable"),
        *("node.id", "broker.id", "broker.rack", "process.roles", "listeners", "advertised.listeners", "log.dirs"),
        *("log.retention.ms", "log.retention.hours", "log.segment.bytes", "log.roll.ms", "message.max.bytes"),
        *("min.insync.replicas", "compression.type", "offsets.topic.num.partitions", "ssl.keystore.password"),
    )
    describe(node, "some", BROKER, "1", keys)
    describe(node, "the cluster's defaults", BROKER, "")


@script()
def a_broker_has_every_setting_that_kafka_has(node: Side) -> None:
    def kafkas(answer: Struct) -> list[Struct]:
        return [config for config in answer["results"][0]["configs"] if not config["name"].startswith("klamm.")]

    request = {"resources": [{"resource_type": BROKER, "resource_name": "1"}], "include_synonyms": True}
    node.succeed("all", "DescribeConfigs", request, view=kafkas)


@script("DescribeConfigs", "IncrementalAlterConfigs", on=CONTROLLER)
def a_controller_describes_settings_and_sets_its_own_log_levels(node: Side) -> None:
    wanted = [(TOPIC, node.topic(settings={"segment.ms": 5000}).name), (BROKER, ""), (BROKER, "1")]
    keys = ["segment.ms", "min.insync.replicas", "process.roles"]
    resources = [{"resource_type": k, "resource_name": n, "configuration_keys": keys} for k, n in wanted]
    node.settle()
    node.succeed("settings", "DescribeConfigs", {"resources": resources})
    alter(node, "a level", LOGGER, "1", ("root", SET, "WARN"), trial=True)
    alter(node, "no level", LOGGER, "1", ("root", SET, "LOUD"))
    alter(node, "another node's level", LOGGER, "2", ("root", SET, "WARN"))
    alter(node, "cordoning without the broker", BROKER, "1", ("cordoned.log.dirs", SET, "*"))


@script("DescribeConfigs", on=BOTH)
def a_resource_that_cannot_be_described_fails_alone(node: Side) -> None:
    name = node.topic().name
    wanted = [(TOPIC, name), (TOPIC, f"{name}-missing"), (TOPIC, "not a name"), (TOPIC, ""), (BROKER, "2")]
    wanted += [(BROKER, "one"), (LOGGER, ""), (LOGGER, "2"), (CLIENT_METRICS, ""), (GROUP, "")]
    resources = [{"resource_type": k, "resource_name": n, "configuration_keys": ["segment.ms"]} for k, n in wanted]
    node.ask("mixed", "DescribeConfigs", {"resources": resources})
    describe(node, "an unknown type", 99, name)
    node.succeed("nothing", "DescribeConfigs", {})


@script("IncrementalAlterConfigs", on=BOTH)
def a_topics_settings_change_one_by_one(node: Side) -> None:
    name = node.topic(settings={"segment.ms": 5_000_000}).name
    steps: dict[str, list[Change]] = {
        "set": [("retention.ms", SET, "86400000"), ("compression.type", SET, "lz4")],
        "delete": [("segment.ms", DELETE, None), ("flush.ms", DELETE, None)],
        "append to a default": [("cleanup.policy", APPEND, "compact")],
        "append what is there": [("cleanup.policy", APPEND, "compact,delete")],
        "subtract": [("cleanup.policy", SUBTRACT, "delete")],
        "subtract the last": [("cleanup.policy", SUBTRACT, "compact")],
        "one good and one bad": [("retention.ms", SET, "99999999"), ("segment.ms", SET, "0")],
    }
    alter(node, "a trial", TOPIC, name, ("flush.ms", SET, "5"), trial=True)
    for step, wanted in steps.items():
        alter(node, step, TOPIC, name, *wanted)
        node.settle()
        keys = ["retention.ms", "compression.type", "segment.ms", "flush.ms", "cleanup.policy"]
        describe(node, f"after {step}", TOPIC, name, keys)


@script("IncrementalAlterConfigs", on=BOTH)
def a_change_that_makes_no_sense_is_refused(node: Side) -> None:
    name, sound = node.topic().name, ("retention.ms", SET, "86400000")
    alter(node, "a key twice", TOPIC, name, sound, sound)
    alter(node, "null", TOPIC, name, ("retention.ms", SET, None))
    # Kafka's controller resigns when it is sent one.
    if node.listener == "broker":
        alter(node, "an unknown operation", TOPIC, name, ("retention.ms", 9, "1"))
    alter(node, "appending to a number", TOPIC, name, ("retention.ms", APPEND, "1"))
    alter(node, "an unknown key", TOPIC, name, ("retention.msec", SET, "1"))
    alter(node, "deleting an unknown key", TOPIC, name, ("retention.msec", DELETE, None))
    alter(node, "no changes", TOPIC, name)
    for kind, target in [(TOPIC, f"{name}-missing"), (TOPIC, ""), (TOPIC, "not a name"), (99, name)]:
        alter(node, f"resource {kind} {target.replace(name, '@')!r}", kind, target, sound)
    for target in ("2", "one", "-1"):
        alter(node, f"broker {target}", BROKER, target, ("log.retention.ms", SET, "86400000"), trial=True)
    node.ask("a resource twice", "IncrementalAlterConfigs", {"resources": [changes(TOPIC, name, sound)] * 2})


@script()
def each_value_is_checked_by_its_type_and_range(node: Side) -> None:
    name = node.topic().name
    for key, values in {
        "retention.ms": ["-1", "-2", "", "1.5", "+5", " 5 ", "0x10", "9223372036854775808"],
        "segment.bytes": ["1048575", "1048576", "2147483648"],
        "min.insync.replicas": ["0", " 2"],
        "min.cleanable.dirty.ratio": ["1", "1.1", "1e-1", "half"],
        "preallocate": ["TRUE", "yes"],
        "compression.type": ["none", "producer", "GZIP"],
        "compression.gzip.level": ["-1", "0", "9", "10"],
        "compression.zstd.level": ["22", "23"],
        "cleanup.policy": ["", "compact,compact", "compact,", "shred"],
        "message.timestamp.type": ["LogAppendTime", "createtime"],
        "leader.replication.throttled.replicas": ["*", "0:1,1:1", "0"],
        "max.compaction.lag.ms": ["0"],
        "remote.storage.enable": ["true"],
    }.items():
        for value in values:
            alter(node, f"{key}={value!r}", TOPIC, name, (key, SET, value), trial=True)
    lags = [("min.compaction.lag.ms", SET, "10"), ("max.compaction.lag.ms", SET, "5")]
    alter(node, "lags the wrong way round", TOPIC, name, *lags, trial=True)
    for key, value in [
        ("log.retention.ms", "soon"),
        ("message.max.bytes", "-1"),
        ("log.dirs", "/elsewhere"),
        ("auto.create.topics.enable", "false"),
        ("ssl.keystore.type", "JKS"),
        ("no.such.key", "1"),
    ]:
        for broker in ("", "1"):
            alter(node, f"{key}={value!r} on broker {broker!r}", BROKER, broker, (key, SET, value), trial=True)


@script("IncrementalAlterConfigs")
def settings_take_effect_live_and_in_layers(node: Side) -> None:
    def after(step: str, kind: int, name: str, change: Change) -> None:
        alter(node, step, kind, name, change)
        node.settle()
        describe(node, f"the topic after {step}", TOPIC, topic.name, ["max.message.bytes"])
        for broker in ("", "1"):
            describe(node, f"broker {broker!r} after {step}", BROKER, broker, ["message.max.bytes"])
        for size in (1500, 2500, 3500):
            node.ask(f"{size} bytes after {step}", "Produce", produce(topic, batch([record(value=bytes(size))])))

    topic = node.topic()
    after("the cluster's default", BROKER, "", ("message.max.bytes", SET, "1000"))
    after("the broker's own", BROKER, "1", ("message.max.bytes", SET, "3000"))
    after("the topic's own", TOPIC, topic.name, ("max.message.bytes", SET, "2000"))
    after("deleting the topic's", TOPIC, topic.name, ("max.message.bytes", DELETE, None))
    after("deleting the broker's", BROKER, "1", ("message.max.bytes", DELETE, None))
    after("deleting the cluster's", BROKER, "", ("message.max.bytes", DELETE, None))


@script("AlterConfigs", on=BOTH)
def the_older_call_replaces_all_that_was_set(node: Side) -> None:
    name, sound = node.topic(settings={"segment.ms": 5_000_000}).name, ("retention.ms", "86400000")
    replace(node, "a trial", TOPIC, name, ("flush.ms", "5"), trial=True)
    replace(node, "in earnest", TOPIC, name, sound)
    replace(node, "a bad value", TOPIC, name, ("retention.ms", "soon"))
    replace(node, "an unknown key", TOPIC, name, ("retention.msec", "1"))
    replace(node, "null", TOPIC, name, ("retention.ms", None), trial=True)
    replace(node, "a key twice", TOPIC, name, sound, sound)
    replace(node, "a missing topic", TOPIC, f"{name}-missing", sound)
    replace(node, "an unknown type", 99, name, sound)
    replace(node, "a logger", LOGGER, "1", ("root", "INFO"))
    replace(node, "the cluster's default", BROKER, "", ("log.roll.ms", "600000000"))
    node.settle()
    describe(node, "afterwards", TOPIC, name, ["retention.ms", "segment.ms", "flush.ms"])
    replace(node, "clearing the cluster's default", BROKER, "")
    node.settle()
    describe(node, "cleared", BROKER, "")


@script("ListConfigResources")
def resources_are_listed_by_type(node: Side) -> None:
    def own(answer: Struct) -> Struct:
        listed = answer["config_resources"]
        first_broker = [resource for resource in listed if resource["resource_name"] == "1"]
        return {**answer, "config_resources": node.own(listed, "resource_name") + first_broker}

    node.topic()
    for kinds in ([], [TOPIC], [BROKER, LOGGER], [TOPIC, TOPIC], [CLIENT_METRICS, GROUP], [TOPIC, 99]):
        node.ask(f"types {kinds}", "ListConfigResources", {"resource_types": kinds}, view=own)
