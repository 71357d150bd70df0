"""ListOffsets, OffsetForLeaderEpoch and DescribeLogDirs."""

from ..harness import BASE_MS, Side, Struct, batch, record, script
from ._logs import fill, missing_topic, offsets, when

CODES = {"latest": -1, "earliest": -2, "greatest time": -3, "first local": -4, "last tiered": -5, "to upload": -6}


@script("ListOffsets")
def offsets_are_found_by_code_and_by_time(node: Side) -> None:
    topic = node.topic(partitions=2)
    for codec, deltas in [("none", [10, 30, 20]), ("gzip", [40, 90, 90]), ("none", [50])]:
        records = [record(index, time_delta=delta) for index, delta in enumerate(deltas)]
        fill(node, topic, batch(records, codec=codec, max_time_ms=BASE_MS + max(deltas)))
    times = {f"time {delta}": BASE_MS + delta for delta in (0, 10, 15, 30, 31, 45, 90, 91)}
    for step, timestamp in {**CODES, "no such code": -7, "the dawn of time": 0, **times}.items():
        node.ask(step, "ListOffsets", offsets(topic.name, when(timestamp), when(timestamp, 1)))
    node.succeed("committed only", "ListOffsets", offsets(topic.name, when(-1), isolation_level=1))
    node.succeed("a debugger", "ListOffsets", offsets(topic.name, when(-1), replica_id=-2))


@script()
def log_append_time_is_what_a_search_sees(node: Side) -> None:
    topic = node.topic(settings={"message.timestamp.type": "LogAppendTime"})
    fill(node, topic, batch(3))
    for step, timestamp in [("after the producer's time", BASE_MS + 1), ("greatest time", -3)]:
        node.succeed(step, "ListOffsets", offsets(topic.name, when(timestamp)))


@script("ListOffsets")
def a_search_fails_partition_by_partition(node: Side) -> None:
    name = node.topic(partitions=2).name
    node.ask("missing topic", "ListOffsets", offsets(missing_topic(node).name, when(-1)))
    node.ask("missing partitions", "ListOffsets", offsets(name, when(-1), when(-1, 2), when(-1, -1)))
    node.ask("a partition twice", "ListOffsets", offsets(name, when(-1), when(-2), when(-1, 1)))
    node.succeed("no partitions", "ListOffsets", offsets(name))
    for epoch in (0, 1, -2):
        node.ask(f"epoch {epoch}", "ListOffsets", offsets(name, when(-1, current_leader_epoch=epoch)))


@script("OffsetForLeaderEpoch")
def an_epoch_ends_where_the_log_does(node: Side) -> None:
    topic = node.topic(partitions=2)
    fill(node, topic, batch(3))
    for current, wanted in [(-1, 0), (0, 0), (1, 0), (-2, 0), (0, 5), (0, -1)]:
        partitions = [{"partition": i, "current_leader_epoch": current, "leader_epoch": wanted} for i in range(3)]
        topics = [{"topic": name, "partitions": partitions} for name in (topic.name, missing_topic(node).name)]
        node.ask(f"epoch {wanted} from {current}", "OffsetForLeaderEpoch", {"replica_id": -1, "topics": topics})


@script("DescribeLogDirs")
def a_log_directory_lists_its_replicas_and_their_sizes(node: Side) -> None:
    def own(answer: Struct) -> Struct:
        return {**answer, "results": [{**d, "topics": node.own(d["topics"], "name")} for d in answer["results"]]}

    topic = node.topic(partitions=3)
    fill(node, topic, batch(3), batch())
    node.succeed("all", "DescribeLogDirs", {"topics": None}, view=own)
    node.succeed("none", "DescribeLogDirs", {"topics": []})
    wanted = [{"topic": topic.name, "partitions": [0, 2, 7]}, {"topic": missing_topic(node).name, "partitions": [0]}]
    node.succeed("some", "DescribeLogDirs", {"topics": wanted})


@script("AlterReplicaLogDirs")
def a_replica_moves_only_to_a_directory_of_its_broker(node: Side) -> None:
    topic, own = node.topic(), str(node.cluster.nodes[0].data)
    for step, path in [("where it is", own), ("nowhere", "/nowhere"), ("a relative path", "data")]:
        request = {"dirs": [{"path": path, "topics": [{"name": topic.name, "partitions": [0]}]}]}
        node.ask(step, "AlterReplicaLogDirs", request)
