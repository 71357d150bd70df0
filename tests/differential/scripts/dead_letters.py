"""What a share group writes about the records that it gives up."""

from ..harness import Side, Struct, Topic, batch, record, script
from ..harness.batches import parse
from ._beating import GROUP
from ._logs import at, fetch, of
from ._sharing import ACCEPT, REJECT, RELEASE, Session, ack, queue

ENABLED = {"errors.deadletterqueue.group.enable": "true"}
NAME = "errors.deadletterqueue.topic.name"


def letter_box(node: Side, settings: Struct) -> Topic:
    configs = [{"name": key, "value": value} for key, value in settings.items()]
    wanted = {"name": f"dlq.{node.name}", "num_partitions": 1, "replication_factor": 1, "configs": configs}
    created = node.prepare("CreateTopics", {"topics": [wanted]})["topics"][0]
    node.await_partitions(created["name"], 1)
    return Topic(created["name"], created["topic_id"])


def note_letters(node: Side, step: str, box: Topic, count: int) -> None:
    def letters() -> list[Struct]:
        stored = node.prepare("Fetch", fetch(of(box, at(0))))["responses"][0]["partitions"][0]["records"]
        return [entry | {"delta": 0} for each in parse(stored) for entry in each["entries"]]

    node.until(f"{count} letters", lambda: len(letters()) >= count)
    node.note(step, {"entries": letters()})


def give_up(node: Side, *, copies: bool) -> None:
    box = letter_box(node, ENABLED)
    records = [record(0, headers=[(b"own", b"header")]), record(1, key=None, value=None), record(2), record(3)]
    settings = {NAME: box.name, "errors.deadletterqueue.copy.record.enable": copies, "share.delivery.count.limit": 2}
    a = Session(node, "a", queue(node, batch(records, codec="lz4"), settings=settings)).open()
    a.fetch("fetching")
    a.acknowledge("rejecting", ack(0, 1, REJECT))
    note_letters(node, "rejected", box, 2)
    a.await_records("again", ack(2, 3, ACCEPT, RELEASE))
    a.acknowledge("releasing for the last time", ack(3, 3, RELEASE))
    note_letters(node, "exhausted", box, 3)
    a.poll("nothing is left")


@script()
def a_letter_says_which_record_was_given_up_and_why(node: Side) -> None:
    give_up(node, copies=False)


@script()
def a_letter_carries_the_record_when_asked(node: Side) -> None:
    give_up(node, copies=True)


@script()
def a_record_is_given_up_even_if_its_letter_is_ruled_out(node: Side) -> None:
    def finished() -> bool:
        answer = node.prepare("DescribeShareGroupOffsets", {"groups": [{"group_id": node.name}]})
        return bool(answer["groups"][0]["topics"][0]["partitions"][0]["lag"] == 0)

    box = letter_box(node, {})
    for name in ("__internal", "a b", "no-prefix"):
        resource = {"resource_type": GROUP, "resource_name": node.name, "configs": [{"name": NAME, "value": name}]}
        node.ask(f"naming {name}", "IncrementalAlterConfigs", {"resources": [resource]})
    a = Session(node, "a", queue(node, batch(1), settings={NAME: box.name})).open()
    a.fetch("fetching")
    a.acknowledge("rejecting", ack(0, 0, REJECT))
    node.until("the record to be given up", finished)
    note_letters(node, "no letters", box, 0)
