"""What a partition takes from transactional producers, and from their coordinators."""

import struct

from ..harness import Side, Struct, Topic, batch, record, script
from ..harness.batches import CONTROL, TRANSACTIONAL
from ._logs import at, fetch, missing_topic, of, produce, produce_many, read_back
from ._producers import STRANGER, Producer, describe_producers, raises

COMMIT_MARKER = record(key=struct.pack(">hh", 0, 1), value=bytes(6))


@script("Produce")
def a_transactional_write_outside_a_transaction_is_refused(node: Side) -> None:
    topic, producer = node.topic(partitions=2), Producer(node, raising=raises(node, "Produce")).start()
    records = batch(producer=(producer.id, producer.epoch, 0), flags=TRANSACTIONAL)
    node.ask("without a transactional id", "Produce", produce(topic, records))
    spare = node.topic("-spare", partitions=2)
    node.ask("beside a plain write", "Produce", produce_many([(spare, {0: records, 1: batch()})]))
    producer.but(id=-1, epoch=-1).write("no producer id", spare, sequence=-1)
    for step, impostor in producer.impostors().items():
        impostor.write(step, topic)
    read_back(node, topic, 2)
    # In the newer protocol, each of these writes adds its partition.
    producer.write("before it has begun", topic)
    producer.send(topic)
    producer.write("to a partition that it has not added", topic, 1)
    late = producer.but()
    producer.commit()
    late.write("after its end", topic)
    late.write("after its end, to the other partition", topic, 1)
    late.write("a retry after its end", topic, sequence=0)
    read_back(node, topic, 2)


@script("Produce")
def an_open_transaction_takes_only_the_next_batch_of_its_producer(node: Side) -> None:
    topic, producer = node.topic(), Producer(node, raising=raises(node, "Produce")).start()
    producer.send(topic)
    producer.write("a retry", topic, sequence=0)
    producer.write("a gap", topic, sequence=3)
    producer.write("a batch that is not transactional", topic, flags=0)
    producer.write("a marker of its own", topic, records=[COMMIT_MARKER], flags=TRANSACTIONAL | CONTROL)
    producer.write("a bare control batch", topic, records=[COMMIT_MARKER], flags=CONTROL)
    for step, impostor in producer.impostors().items():
        # After a write in a future epoch, Kafka refuses the true producer's next batch too.
        if impostor.epoch <= producer.epoch:
            impostor.write(step, topic)
    node.succeed("it is still open", "Fetch", fetch(of(topic, at(0)), isolation_level=1))
    producer.send(topic, codec="lz4")
    producer.commit()
    producer.send(topic)
    producer.abort()
    read_back(node, topic)


@script("Produce", since=11)
def the_first_batch_of_an_epoch_is_judged_by_its_sequence(node: Side) -> None:
    topic, producer = node.topic(partitions=2), Producer(node, raising=raises(node, "Produce")).start()
    producer.add("adding", {topic.name: [0, 1]}, must=True)
    producer.write("unknown here, and not at zero", topic, sequence=5)
    producer.write("then at zero", topic, sequence=0)
    producer.commit()
    producer.add("adding again", {topic.name: [0, 1]}, must=True)
    producer.write("known by a marker alone, and not at zero", topic, 1, sequence=5)
    producer.write("known by a batch, and with a gap", topic, sequence=50)
    producer.commit()
    producer.init("a new epoch")
    producer.add("adding in the new epoch", {topic.name: [0]}, must=True)
    producer.write("a new epoch, not at zero", topic, sequence=7)
    producer.write("a new epoch, at zero", topic, sequence=0)
    read_back(node, topic, 2)


@script("Produce", since=10)
def one_request_begins_a_transaction_in_several_partitions(node: Side) -> None:
    topic, producer = node.topic(partitions=3), Producer(node, raising=raises(node, "Produce")).start()
    producer.add("adding", {topic.name: [0]}, must=True)
    records = batch(producer=(producer.id, producer.epoch, 0), flags=TRANSACTIONAL)
    data: list[tuple[Topic, dict[int, bytes | None]]] = [(topic, {0: records, 1: records, 2: batch(), 3: records})]
    data.append((missing_topic(node), {0: records}))
    node.ask("mixed", "Produce", produce_many(data, transactional_id=producer.name))
    producer.describe("afterwards")
    producer.commit()
    read_back(node, topic, 3)


def marker(producer: Producer, topics: dict[str, list[int]], *, commits: bool = False, **fields: object) -> Struct:
    listed = [{"name": name, "partition_indexes": indexes} for name, indexes in topics.items()]
    who = {"producer_id": producer.id, "producer_epoch": producer.epoch}
    return {**who, "transaction_result": commits, "topics": listed, **fields}


@script("WriteTxnMarkers")
def a_marker_needs_the_latest_epochs_of_producer_and_coordinator(node: Side) -> None:
    def mark(step: str, epoch: int, **fields: int) -> None:
        request = {"markers": [marker(producer.but(epoch=epoch), {topic.name: [0]}, commits=False, **fields)]}
        node.ask(step, "WriteTxnMarkers", request)
        describe_producers(node, f"after {step}", topic)

    topic, producer = node.topic(), Producer(node).start()
    producer.send(topic)
    mark("a stale epoch", 0)
    mark("an operator's abort", 1, coordinator_epoch=5)
    mark("the same again", 1, coordinator_epoch=5)
    mark("an older coordinator", 1, coordinator_epoch=4)
    mark("no coordinator", 1, coordinator_epoch=-1)
    producer.send(topic)
    mark("a raising marker that does not raise", 1, coordinator_epoch=5, transaction_version=2)
    mark("a raising marker", 2, coordinator_epoch=6, transaction_version=2)
    mark("the raising marker again", 2, coordinator_epoch=6, transaction_version=2)
    node.succeed("what was stored", "Fetch", fetch(of(topic, at(0)), isolation_level=1))


@script("WriteTxnMarkers")
def each_marker_and_partition_has_its_own_fate(node: Side) -> None:
    def mark(step: str, *markers: Struct) -> None:
        node.ask(step, "WriteTxnMarkers", {"markers": markers})

    topic, a, b = node.topic(partitions=2), Producer(node, "-a").start(), Producer(node, "-b").start()
    a.send(topic)
    b.send(topic, 1)
    # Kafka never answers if a partition is named twice.
    mixed = marker(a, {topic.name: [0, 2, -1], missing_topic(node).name: [0]}, commits=True)
    mark("mixed", mixed, marker(b, {topic.name: [1]}))
    mark("one producer twice", marker(a, {topic.name: [0]}), marker(a, {topic.name: [1]}))
    mark("a producer that has written nothing", marker(a.but(id=STRANGER), {topic.name: [0]}))
    mark("no markers")
    mark("no partitions", marker(a, {}), marker(b, {topic.name: []}))
    node.succeed("what was stored", "Fetch", fetch(of(topic, at(0), at(0, 1)), isolation_level=1))
    mark("no producer id", marker(a.but(id=-1), {topic.name: [0]}))
    mark("no epoch", marker(a.but(id=STRANGER + 1, epoch=-1), {topic.name: [0]}))
