"""Requests that commit and fetch a group's offsets."""

from ..harness import Side, Struct, Topic


def offset(partition: int, value: int, metadata: str | None = "", epoch: int = -1) -> Struct:
    return {
        "partition_index": partition,
        "committed_offset": value,
        "committed_metadata": metadata,
        "committed_leader_epoch": epoch,
    }


def commit(node: Side, step: str, topics: dict[Topic, list[Struct]], **fields: object) -> None:
    entries = [{"name": topic.name, "topic_id": topic.id, "partitions": each} for topic, each in topics.items()]
    node.ask(step, "OffsetCommit", {"group_id": node.name, "topics": entries, **fields})


def committed(
    node: Side, step: str, topics: dict[Topic, list[int]] | None, group: str | None = None, *, stable: bool = True
) -> None:
    """Fills in both the old form, for one group, and the new."""
    group = node.name if group is None else group
    old = new = None
    if topics is not None:
        old = [{"name": topic.name, "partition_indexes": indexes} for topic, indexes in topics.items()]
        new = [{**entry, "topic_id": topic.id} for entry, topic in zip(old, topics, strict=True)]
    request = {
        "group_id": group,
        "topics": old,
        "groups": [{"group_id": group, "topics": new}],
        "require_stable": stable,
    }
    node.ask(step, "OffsetFetch", request)
