"""Producer ids, epochs and sequences."""

from ..harness import Side, Topic, batch, script
from ._logs import missing_topic, produce, read_back

PRODUCER = 10**9


def write(node: Side, topic: Topic, step: str, epoch: int, sequence: int, count: int = 1) -> None:
    node.ask(step, "Produce", produce(topic, batch(count, producer=(PRODUCER, epoch, sequence))))


@script("InitProducerId")
def each_call_gives_a_new_producer_id(node: Side) -> None:
    first = node.succeed("first", "InitProducerId", {})["producer_id"]
    again = {"producer_id": first, "producer_epoch": 0, "transaction_timeout_ms": -5}
    second = node.succeed("with its old id", "InitProducerId", again)["producer_id"]
    node.note("the step between them", second - first)
    node.ask("an id without an epoch", "InitProducerId", {"producer_id": first})
    node.ask("an epoch without an id", "InitProducerId", {"producer_epoch": 0})


@script("Produce")
def a_retry_of_the_last_five_batches_is_stored_once(node: Side) -> None:
    topic = node.topic()
    for sequence in range(0, 12, 2):
        write(node, topic, f"first {sequence}", 0, sequence, 2)
    for sequence in (10, 2, 0):
        write(node, topic, f"again {sequence}", 0, sequence, 2)
    write(node, topic, "the same start, a different length", 0, 10, 1)
    write(node, topic, "overlapping the end", 0, 11, 2)
    write(node, topic, "a gap", 0, 13)
    write(node, topic, "the next", 0, 12)
    read_back(node, topic)


@script("Produce")
def a_new_epoch_starts_at_zero_and_fences_the_old(node: Side) -> None:
    topic = node.topic()
    write(node, topic, "an unknown producer starts anywhere", 4, 7)
    write(node, topic, "an older epoch", 3, 8)
    write(node, topic, "a newer epoch, not at zero", 5, 8)
    write(node, topic, "a newer epoch", 5, 0)
    write(node, topic, "a retry from the old epoch", 4, 7)
    write(node, topic, "the next", 5, 1)
    read_back(node, topic)


@script()
def a_sequence_wraps_around(node: Side) -> None:
    topic = node.topic()
    node.succeed("a plain write first", "Produce", produce(topic, batch()))
    write(node, topic, "near the top", 0, 2**31 - 3)
    write(node, topic, "across it", 0, 2**31 - 2, 4)
    write(node, topic, "across it again", 0, 2**31 - 2, 4)
    write(node, topic, "not at zero", 0, 0)
    write(node, topic, "beyond it", 0, 2)
    read_back(node, topic)


@script("DescribeProducers")
def producers_are_described_by_their_last_write(node: Side) -> None:
    topic = node.topic(partitions=2)
    for records in (batch(3, producer=(PRODUCER, 2, 0)), batch(producer=(PRODUCER + 1, 0, 0)), batch()):
        node.succeed("a write", "Produce", produce(topic, records))
    names = {topic.name: [0, 1, 2, -1], missing_topic(node).name: [0], "not a name": [0]}
    topics = [{"name": name, "partition_indexes": indexes} for name, indexes in names.items()]
    node.ask("mixed", "DescribeProducers", {"topics": topics})
    node.succeed("nothing", "DescribeProducers", {})
