"""Metadata, DescribeCluster and DescribeTopicPartitions."""

from ..harness import BOTH, UNKNOWN_ID, Side, Struct, script


def named(*names: str, create: bool = False, **fields: object) -> Struct:
    return {"topics": [{"name": name} for name in names], "allow_auto_topic_creation": create, **fields}


@script("Metadata")
def metadata_describes_the_topics_that_are_asked_for(node: Side) -> None:
    def own(answer: Struct) -> Struct:
        return {**answer, "topics": node.own(answer["topics"], "name")}

    one, other = node.topic("-one", 3).name, node.topic("-other").name
    node.succeed("by name", "Metadata", named(one, other, one, "__consumer_offsets"))
    node.succeed("an empty list", "Metadata", named(), view=own)
    node.ask("null", "Metadata", {"topics": None}, view=own)
    rights = {"include_cluster_authorized_operations": True, "include_topic_authorized_operations": True}
    node.succeed("with operations", "Metadata", named(one, **rights))


@script("Metadata", since=4)
def metadata_creates_nothing_unless_it_may(node: Side) -> None:
    request = named(node.name, "not a name", "", "..", "x" * 250, include_topic_authorized_operations=True)
    node.ask("missing", "Metadata", request)
    node.settle()
    node.ask("still missing", "Metadata", named(node.name))


@script("Metadata")
def metadata_creates_a_topic_with_the_brokers_defaults(node: Side) -> None:
    node.ask("first", "Metadata", named(node.name, "not a name", "", create=True))
    node.await_partitions(node.name, 2)
    node.succeed("then", "Metadata", named(node.name, create=True))


@script("Metadata", since=10)
def metadata_finds_a_topic_by_its_id(node: Side) -> None:
    topic, other = node.topic(), node.topic("-other")
    for step, topics in {
        "known": [{"topic_id": topic.id}],
        "unknown": [{"topic_id": UNKNOWN_ID}],
        "with an empty name": [{"topic_id": topic.id, "name": ""}],
        "beside a name": [{"topic_id": topic.id}, {"name": other.name}],
        "neither": [{}],
    }.items():
        node.ask(step, "Metadata", {"topics": topics, "allow_auto_topic_creation": False})


@script("DescribeCluster", on=BOTH)
def a_listener_describes_its_own_kind_of_node(node: Side) -> None:
    for kind in range(4):
        node.ask(f"kind {kind}", "DescribeCluster", {"endpoint_type": kind})
    kind = 1 if node.listener == "broker" else 2
    node.ask(
        "with operations", "DescribeCluster", {"endpoint_type": kind, "include_cluster_authorized_operations": True}
    )

    def first_node(answer: Struct) -> Struct:
        return {**answer, "brokers": [broker for broker in answer["brokers"] if broker["broker_id"] == 1]}

    node.ask(
        "with the fenced", "DescribeCluster", {"endpoint_type": kind, "include_fenced_brokers": True}, view=first_node
    )


@script("DescribeTopicPartitions")
def partitions_are_described_a_page_at_a_time(node: Side) -> None:
    def in_order(answer: Struct) -> Struct:
        return {**answer, "order": [topic["name"] for topic in answer["topics"]]}

    def page(step: str, names: list[str], limit: int = 2000, cursor: tuple[str, int] | None = None) -> None:
        start = cursor and {"topic_name": cursor[0], "partition_index": cursor[1]}
        request = {"topics": [{"name": name} for name in names], "response_partition_limit": limit, "cursor": start}
        node.ask(step, "DescribeTopicPartitions", request, view=in_order)

    a, b, c = (node.topic(suffix, count).name for suffix, count in [("-a", 3), ("-b", 2), ("-c", 1)])
    page("whole", [c, a, b, a, "__consumer_offsets"])
    page("missing", [a, f"{node.name}-b-missing", "not a name", c])
    for limit in (-1, 0, 1, 3, 4, 6):
        page(f"limit {limit}", [a, b, c], limit)
    for step, cursor in {"within": (a, 2), "at a start": (b, 0), "past an end": (b, 9), "negative": (b, -1)}.items():
        page(f"cursor {step}", [a, b, c], 2, cursor)
    page("cursor not among the topics", [a, c], 2, (b, 0))
    page("all topics from a cursor", [], 3, (a, 1))
    page("all topics from a cursor between two", [], 1, (f"{node.name}-aa", 0))
