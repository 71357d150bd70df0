"""Incremental fetch sessions."""

from ..harness import Side, Struct, batch, script
from ._logs import at, fetch, fill, missing_topic, of


class Session:
    def __init__(self, node: Side, *topics: Struct, **fields: object) -> None:
        self.node, self.epoch = node, 0
        self.id = node.ask("opening", "Fetch", fetch(*topics, session_epoch=0, **fields))["session_id"]
        assert self.id

    def next(self, step: str, *topics: Struct, **fields: object) -> None:
        self.epoch += 1
        self.node.ask(step, "Fetch", fetch(*topics, session_id=self.id, session_epoch=self.epoch, **fields))


@script("Fetch", since=7)
def a_session_reports_only_what_has_changed(node: Side) -> None:
    topic, added = node.topic(partitions=2), node.topic("-added")
    session = Session(node, of(topic, at(0), at(0, 1)))
    session.next("nothing new")
    fill(node, topic, batch(2), partition=1)
    session.next("a write")
    session.next("the same, since the offset has not moved")
    session.next("the offset moves", of(topic, at(2, 1)))
    session.next("a new partition", of(added, at(0)))
    fill(node, topic, batch())
    session.next("a forgotten partition", forgotten_topics_data=[of(topic, 0)])
    session.next("an error", of(added, at(9)))
    session.next("the error again")
    session.next("the error mended", of(added, at(0)))
    session.next("all forgotten", forgotten_topics_data=[of(topic, 1), of(added, 0)])
    session.next("the session went with them")


@script("Fetch", since=7)
def a_session_checks_its_id_and_epoch(node: Side) -> None:
    partitions = of(node.topic(), at(0))
    session = Session(node, partitions)
    for step, session_id, epoch in [
        ("an epoch ahead", session.id, 2),
        ("the right epoch", session.id, 1),
        ("the same epoch again", session.id, 1),
        ("an unknown id", session.id ^ 0x5555, 1),
        ("no id", 0, 1),
        ("closing", session.id, -1),
        ("after closing", session.id, 2),
    ]:
        node.ask(step, "Fetch", fetch(partitions, session_id=session_id, session_epoch=epoch))
    replaced = Session(node, partitions)
    node.succeed("starting over", "Fetch", fetch(partitions, session_id=replaced.id, session_epoch=0))
    replaced.next("the session that was replaced")
    node.succeed("a session of nothing", "Fetch", fetch(session_epoch=0))


@script("Fetch", since=7)
def partitions_take_turns_under_a_tight_limit(node: Side) -> None:
    topic = node.topic(partitions=3)
    session = Session(node, of(topic, *(at(0, index) for index in range(3))))
    for partition in range(3):
        fill(node, topic, batch(), partition=partition)
    for turn in range(4):
        session.next(f"turn {turn}", max_bytes=1)


@script("Fetch", since=7)
def a_session_keeps_reporting_a_missing_topic(node: Side) -> None:
    session = Session(node, of(node.topic(), at(0)), of(missing_topic(node), at(0)))
    session.next("again")
    session.next("forgotten", forgotten_topics_data=[of(missing_topic(node), 0)])


@script()
def a_session_keeps_to_names_or_to_ids(node: Side) -> None:
    partitions = of(node.topic(), at(0))
    for first, second in [(12, 13), (13, 12)]:
        opened = node.succeed("opening", "Fetch", fetch(partitions, session_epoch=0), version=first)
        request = fetch(partitions, session_id=opened["session_id"], session_epoch=1)
        node.ask(f"opened in v{first}", "Fetch", request, version=second)
