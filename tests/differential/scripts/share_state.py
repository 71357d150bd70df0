"""The calls that brokers make to a share coordinator."""

from ..harness import Side, Struct, Topic, script
from ._beating import known_topic
from ._logs import missing_topic

INITIALIZE, READ, WRITE, DELETE = (f"{verb}ShareGroupState" for verb in ("Initialize", "Read", "Write", "Delete"))
SUMMARY = "ReadShareGroupStateSummary"
AVAILABLE, ACKNOWLEDGED, ARCHIVED = 0, 2, 4


def call(node: Side, step: str, api: str, topic: Topic, partition: int = 0, **fields: object) -> None:
    topics = [{"topic_id": topic.id, "partitions": [{"partition": partition, **fields}]}]
    node.ask(step, api, {"group_id": node.name, "topics": topics})


def look(node: Side, step: str, topic: Topic, leader_epoch: int = 0) -> None:
    call(node, f"{step}, read", READ, topic, leader_epoch=leader_epoch)
    call(node, f"{step}, in summary", SUMMARY, topic, leader_epoch=leader_epoch)


def span(first: int, last: int, state: int, count: int = 1) -> Struct:
    return {"first_offset": first, "last_offset": last, "delivery_state": state, "delivery_count": count}


@script(WRITE, SUMMARY, INITIALIZE, READ, DELETE)
def writes_are_merged_into_the_state(node: Side) -> None:
    def write(step: str, start: int, *spans: Struct) -> None:
        call(
            node, step, WRITE, topic, state_epoch=1, start_offset=start, delivery_complete_count=2, state_batches=spans
        )
        look(node, step, topic)

    topic = known_topic(node)
    write("before there is state", 0)
    call(node, "initializing without a start", INITIALIZE, topic, state_epoch=1, start_offset=-1)
    look(node, "without a start", topic)
    call(node, "initializing", INITIALIZE, topic, state_epoch=1, start_offset=5)
    look(node, "at first", topic)
    write("some", 5, span(5, 9, AVAILABLE), span(12, 14, ACKNOWLEDGED))
    write("overlapping", -1, span(7, 7, ARCHIVED), span(9, 11, AVAILABLE, 2), span(15, 16, ACKNOWLEDGED))
    write("an older count", -1, span(9, 10, AVAILABLE))
    write("a later start", 8, span(8, 8, AVAILABLE, 2))
    write("an earlier start", 6, span(6, 6, AVAILABLE, 2))
    call(node, "deleting", DELETE, topic)
    look(node, "deleted", topic)
    call(node, "deleting again", DELETE, topic)


@script()
def an_older_epoch_is_fenced(node: Side) -> None:
    topic = known_topic(node)
    call(node, "initializing", INITIALIZE, topic, state_epoch=5, start_offset=0)
    call(node, "initializing in an older epoch", INITIALIZE, topic, state_epoch=4, start_offset=1)
    look(node, "a new leader", topic, 3)
    look(node, "an old leader", topic, 2)
    call(node, "an old leader writes", WRITE, topic, state_epoch=5, leader_epoch=2, start_offset=2)
    call(node, "an old state writes", WRITE, topic, state_epoch=4, leader_epoch=3, start_offset=3)
    look(node, "unchanged", topic, 3)
    call(node, "initializing anew", INITIALIZE, topic, state_epoch=6, start_offset=4)
    look(node, "anew", topic, 3)


@script()
def a_call_must_name_a_partition_that_exists(node: Side) -> None:
    topic = known_topic(node)
    for api in (INITIALIZE, READ, WRITE, SUMMARY, DELETE):
        call(node, f"{api}, a missing topic", api, missing_topic(node))
        call(node, f"{api}, a missing partition", api, topic, 9)
        call(node, f"{api}, a negative partition", api, topic, -1)
        node.ask(f"{api}, no topics", api, {"group_id": node.name})
        node.ask(f"{api}, no partitions", api, {"group_id": node.name, "topics": [{"topic_id": topic.id}]})
        node.ask(f"{api}, no group", api, {"topics": [{"topic_id": topic.id, "partitions": [{}]}]})


@script("FindCoordinator", since=4)
def a_share_partition_has_a_coordinator(node: Side) -> None:
    keys = [f"{node.name}:AAAAAAAAAAAAAAAAAAABlA:0", f"{node.name}:with:colons:AAAAAAAAAAAAAAAAAAABlA:0", "a:b:c"]
    node.ask("finding", "FindCoordinator", {"key_type": 2, "coordinator_keys": keys})
