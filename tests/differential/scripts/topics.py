"""CreateTopics, CreatePartitions and DeleteTopics."""

from ..harness import BOTH, UNKNOWN_ID, Side, Struct, batch, script
from ._logs import fill, read_back


def new(name: str, partitions: int = 1, replicas: int = 1, **fields: object) -> Struct:
    return {"name": name, "num_partitions": partitions, "replication_factor": replicas, **fields}


def placed(name: str, brokers: dict[int, list[int]], partitions: int = -1, replicas: int = -1) -> Struct:
    assignments = [{"partition_index": index, "broker_ids": ids} for index, ids in brokers.items()]
    return new(name, partitions, replicas, assignments=assignments)


def configured(name: str, key: str, value: str | None) -> Struct:
    return new(name, configs=[{"name": key, "value": value}])


def show(node: Side, *names: str) -> None:
    node.settle()
    request = {"topics": [{"name": name} for name in names], "allow_auto_topic_creation": False}
    node.ask("afterwards", "Metadata", request, listener="broker")


@script("CreateTopics", on=BOTH)
def topics_are_created_as_asked(node: Side) -> None:
    topics = [
        new(f"{node.name}-plain", 3),
        new(f"{node.name}-defaults", -1, -1),
        placed(f"{node.name}-placed", {1: [1], 0: [1]}),
        configured(f"{node.name}-configured", "cleanup.policy", "compact,delete"),
        new(node.name.ljust(249, "x")),
    ]
    names = [topic["name"] for topic in topics]
    node.succeed("a trial", "CreateTopics", {"topics": topics[:1], "validate_only": True})
    show(node, names[0])
    node.succeed("in earnest", "CreateTopics", {"topics": topics})
    node.ask("again", "CreateTopics", {"topics": topics[:2]})
    node.ask("a trial again", "CreateTopics", {"topics": topics[:1], "validate_only": True})
    node.succeed("nothing", "CreateTopics", {})
    show(node, *names)


@script("CreateTopics", on=BOTH)
def a_bad_topic_is_refused_alone(node: Side) -> None:
    run = node.name
    node.topic("-a.b")
    topics = [
        *(new(name) for name in ("", ".", "..", "a b", "a/b", "é", "x" * 250, "__cluster_metadata", f"{run}-a_b")),
        *(new(f"{run}-twice") for _ in range(2)),
        *(new(f"{run}-partitions{count}", count) for count in (0, -2)),
        *(new(f"{run}-replicas{count}", 1, count) for count in (0, -2, 9)),
        placed(f"{run}-placed-and-counted", {0: [1]}, partitions=1),
        placed(f"{run}-placed-and-factored", {0: [1]}, replicas=1),
        placed(f"{run}-placed-with-a-gap", {0: [1], 2: [1]}),
        placed(f"{run}-placed-nowhere", {0: []}),
        placed(f"{run}-placed-twice", {0: [1, 1]}),
        placed(f"{run}-placed-on-a-stranger", {0: [7]}),
        configured(f"{run}-unknown-key", "retention.msec", "1"),
        configured(f"{run}-bad-value", "retention.ms", "soon"),
        configured(f"{run}-null-value", "retention.ms", None),
        configured(f"{run}-out-of-range", "segment.bytes", "10"),
        new(f"{run}-sound"),
    ]
    node.ask("mixed", "CreateTopics", {"topics": topics})
    node.ask("too many partitions", "CreateTopics", {"topics": [new(f"{run}-huge", 2**31 - 1), new(f"{run}-beside")]})
    show(node, *(f"{run}-{suffix}" for suffix in ("twice", "bad-value", "sound", "huge", "beside")))


@script("CreatePartitions", on=BOTH)
def a_topic_can_only_grow(node: Side) -> None:
    def grow(step: str, count: int, brokers: list[list[int]] | None = None, *, trial: bool = False) -> None:
        assignments = None if brokers is None else [{"broker_ids": ids} for ids in brokers]
        topics = [{"name": name, "count": count, "assignments": assignments}]
        node.ask(step, "CreatePartitions", {"topics": topics, "timeout_ms": 10_000, "validate_only": trial})

    name = node.topic(partitions=2).name
    grow("a trial", 9, trial=True)
    grow("by one", 3)
    grow("placed", 5, [[1], [1]])
    for count in (5, 4, 0, -1):
        grow(f"to {count}", count)
    misplaced: list[list[list[int]]] = [[], [[1], [1]], [[]], [[7]], [[1, 1]]]
    for brokers in misplaced:
        grow(f"placed on {brokers}", 6, brokers)
    topics = [{"name": each, "count": 7} for each in (name, name, f"{name}-missing", "not a name")]
    node.ask("twice, and missing", "CreatePartitions", {"topics": topics, "timeout_ms": 10_000})
    node.await_partitions(name, 5)
    show(node, name)


@script("DeleteTopics", on=BOTH)
def a_deleted_topic_leaves_nothing_behind(node: Side) -> None:
    def delete(step: str, *names: str) -> None:
        request = {"topic_names": names, "topics": [{"name": name} for name in names], "timeout_ms": 10_000}
        node.ask(step, "DeleteTopics", request)

    topic, kept = node.topic(settings={"compression.type": "gzip"}), node.topic("-kept")
    fill(node, topic, batch())
    delete("mixed", topic.name, kept.name, kept.name, f"{node.name}-missing", "not a name", "")
    delete("again", topic.name)
    delete("nothing")
    show(node, topic.name, kept.name)
    if node.listener == "broker":
        reborn = node.topic()
        fill(node, reborn, batch(2))
        read_back(node, reborn)


@script("DeleteTopics", on=BOTH, since=6)
def a_topic_is_deleted_by_its_name_or_its_id_but_not_both(node: Side) -> None:
    topic = node.topic()
    by_id, by_name = {"topic_id": topic.id}, {"name": topic.name}
    for step, topics in {
        "neither": [{}],
        "both at once": [{**by_id, **by_name}],
        "one and the other": [by_id, by_name],
        "the id twice": [by_id, by_id],
        "an unknown id": [{"topic_id": UNKNOWN_ID}],
        "the id": [by_id],
    }.items():
        node.ask(step, "DeleteTopics", {"topics": topics, "timeout_ms": 10_000})
    show(node, topic.name)
