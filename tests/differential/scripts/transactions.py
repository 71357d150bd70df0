"""A transaction's coordinator: epochs, partitions and ends."""

from ..harness import Side, script
from ._logs import OFFSETS, TRANSACTIONS, missing_topic, read_back
from ._producers import STRANGER, Producer, noting_records, raises, transaction_version

MAX_TIMEOUT_MS = 900_000
OUTCOMES = {"commit": True, "abort": False}


@script("InitProducerId")
def a_transactional_id_keeps_its_producer_id_and_raises_its_epoch(node: Side) -> None:
    producer = Producer(node)
    with noting_records(node):
        for timeout_ms in (0, -1, MAX_TIMEOUT_MS + 1):
            producer.init(f"a time-out of {timeout_ms}", timeout_ms)
        producer.describe("nothing was created")
        producer.init("first", MAX_TIMEOUT_MS)
        producer.init("second", 1)
        producer.init("above the cap, when it exists", MAX_TIMEOUT_MS + 1)
        producer.describe("afterwards")
        Producer(node, "-" + "é" * 300).init("a long id")
    producer.but(name="").init("an empty id")
    producer.but(name="").init("an empty id and no time", 0)


@script("InitProducerId", since=3)
def a_producer_that_names_its_epoch_may_retry_once(node: Side) -> None:
    producer = Producer(node).start()
    with noting_records(node):
        for step in ("a stale epoch", "a future epoch", "another producer id"):
            producer.impostors()[step].init(step, resuming=True)
        producer.but(epoch=-1).init("no epoch", resuming=True)
        producer.but(id=-1).init("no producer id", resuming=True)
        before = producer.but()
        producer.init("resuming", resuming=True)
        before.but().init("a retry", resuming=True)
        before.but().init("another retry", resuming=True)
        producer.but().init("a successor")
        before.but().init("a retry after the successor", resuming=True)
        producer.init("resuming after the successor", resuming=True)
    Producer(node, "-new").but(id=STRANGER, epoch=7).init("an id that has expired", resuming=True)


@script("InitProducerId", "EndTxn")
def a_successor_aborts_what_is_open_and_fences_its_producer(node: Side) -> None:
    topic, zombie = node.topic(), Producer(node, raising=raises(node, "EndTxn")).start()
    successor = zombie.but()
    with noting_records(node):
        zombie.send(topic)
        successor.init("while it is open")
        successor.await_state("CompleteAbort")
        successor.describe("aborted")
        zombie.write("the zombie writes", topic)
        zombie.but().end("the zombie commits", commits=True)
        zombie.but().end("the zombie aborts", commits=False)
        successor.init("once it is aborted")
        for outcome, commits in OUTCOMES.items():
            zombie.end(f"the zombie's late {outcome}", commits=commits)
        successor.send(topic)
        successor.commit()
    read_back(node, topic)


@script("InitProducerId", since=3)
def a_producer_resumes_after_it_has_aborted_its_own_transaction(node: Side) -> None:
    topic = node.topic()
    for raising in (False, True):
        producer = Producer(node, f"-{raising}", raising=raising).start()
        producer.send(topic)
        producer.init("while it is open", resuming=True)
        producer.await_state("CompleteAbort")
        producer.init("once it is aborted", resuming=True)
        producer.describe("resumed")
        producer.send(topic)
        before = producer.but()
        producer.commit()
        before.init("in the epoch of its commit", resuming=True)
        before.describe("in the end")


@script()
def a_fenced_producer_resumes_while_its_successor_is_at_work(node: Side) -> None:
    successor = Producer(node).start()
    successor.send(node.topic())
    successor.but(epoch=0).init("resuming", resuming=True)
    successor.await_state("Ongoing", "CompleteAbort")
    successor.ask("the successor commits", "EndTxn", {**successor.identity(), "committed": True})


@script("AddPartitionsToTxn")
def partitions_are_added_all_or_none(node: Side) -> None:
    name, other, missing = node.topic(partitions=3).name, node.topic("-other").name, missing_topic(node).name
    producer = Producer(node, raising=raises(node, "AddPartitionsToTxn")).start()
    with noting_records(node):
        for step, impostor in producer.impostors().items():
            impostor.add(step, {name: [0, 1]})
        producer.add("missing ones", {name: [0, 3, -1], missing: [0], "": [0]})
        producer.but(epoch=0).add("a missing one, and a stale epoch", {name: [0, 3]})
        producer.describe("nothing was added")
        producer.add("two topics", {name: [0, 1, 1], other: [0]}, must=True)
        producer.add("again", {name: [0]}, must=True)
        producer.add("one more", {name: [1, 2], other: []}, must=True)
        producer.add("internal topics", {OFFSETS: [0], TRANSACTIONS: [0], name: [0]})
        producer.describe("in the end")
    idle = Producer(node, "-idle", raising=producer.raising).start()
    idle.add("nothing", {})
    idle.describe("after adding nothing")
    idle.abort()
    idle.describe("after aborting nothing")


@script("AddPartitionsToTxn", since=4)
def a_broker_verifies_and_adds_for_several_producers_at_once(node: Side) -> None:
    def verify(step: str, producer: Producer, *partitions: int) -> None:
        request = {"transactions": [producer.entry({name: list(partitions)}, verify_only=True)]}
        node.ask(step, "AddPartitionsToTxn", request)

    name = node.topic(partitions=2).name
    a, b, c = (Producer(node, f"-{letter}", raising=False).start() for letter in "abc")
    verify("before it has begun", a, 0)
    a.describe("verifying begins nothing")
    a.add("adding", {name: [0]}, must=True)
    verify("one of two", a, 0, 1)
    verify("a missing partition", a, 0, 2)
    verify("no partitions", a)
    for step, impostor in a.impostors().items():
        verify(step, impostor, 0)
    several = [a.entry({name: [0]}, verify_only=True), b.entry({name: [1]}), c.entry({name: [0, 7]})]
    node.ask("several", "AddPartitionsToTxn", {"transactions": several})
    node.ask("afterwards", "DescribeTransactions", {"transactional_ids": [a.name, b.name, c.name]})
    a.commit()
    verify("after its end", a, 0)


@script("EndTxn")
def an_end_may_be_repeated_but_not_reversed(node: Side) -> None:
    topic = node.topic()
    for outcome, commits in OUTCOMES.items():
        producer = Producer(node, f"-{outcome}", raising=raises(node, "EndTxn")).start()
        with noting_records(node):
            producer.send(topic)
            retry = producer.but()
            producer.end(outcome, commits=commits, must=True)
            producer.describe(f"after the {outcome}")
            retry.but().end(f"{outcome} again", commits=commits, must=True)
            retry.but().end(f"{outcome} reversed", commits=not commits)
            producer.end(f"a commit of nothing after the {outcome}", commits=True)
            producer.end(f"an abort of nothing after the {outcome}", commits=False)
            producer.describe(f"nothing after the {outcome}")
            producer.send(topic)
            retry.end(f"a late copy of the {outcome}", commits=commits)
            producer.describe(f"after the late {outcome}")
    read_back(node, topic)


@script("EndTxn")
def only_its_producer_ends_a_transaction(node: Side) -> None:
    def impostors_try(state: str) -> None:
        for outcome, commits in OUTCOMES.items():
            for step, impostor in producer.impostors().items():
                impostor.end(f"{state}, {step}, {outcome}", commits=commits)
        producer.describe(state)

    topic, producer = node.topic(), Producer(node, raising=raises(node, "EndTxn")).start()
    impostors_try("empty")
    producer.end("a commit of nothing", commits=True)
    producer.end("an abort of nothing", commits=False)
    producer.send(topic)
    impostors_try("open")
    producer.commit()
    impostors_try("committed")
    read_back(node, topic)


@script()
def a_producer_may_change_its_protocol_within_a_transaction(node: Side) -> None:
    topic = node.topic()
    with noting_records(node):
        producer = Producer(node).start()
        for raising in (False, True, False):
            producer.raising = raising
            producer.send(topic)
            producer.raising = not raising
            producer.commit()
    read_back(node, topic)


def time_out(node: Side, *, raising: bool) -> None:
    topic, producer = node.topic(f"-{raising}"), Producer(node, f"-{raising}", raising=raising).start(timeout_ms=1)
    with noting_records(node):
        producer.add("beginning", {topic.name: [0]}, must=True)
        producer.await_state("CompleteAbort")
        producer.describe("timed out")
        producer.write("a late write", topic)
        producer.add("a late partition", {topic.name: [0]})
        producer.but().end("a late commit", commits=True)
        producer.but().end("a late abort", commits=False)
        producer.init("resuming", resuming=True)
    read_back(node, topic)


@script()
def an_overdue_transaction_is_aborted(node: Side) -> None:
    time_out(node, raising=False)
    time_out(node, raising=True)


@script()
def lower_levels_of_transaction_version_fence_in_the_older_way(node: Side) -> None:
    topic = node.topic()
    for level in (1, 0):
        with transaction_version(node, level), noting_records(node):
            producer = Producer(node, f"-{level}", raising=False).start()
            producer.send(topic)
            producer.commit()
            producer.send(topic)
            producer.but().init("a successor")
            producer.await_state("CompleteAbort")
            producer.end("the zombie aborts", commits=False)
            producer.init("the zombie resumes", resuming=True)
            producer.init("the successor again")
    with transaction_version(node, 0):
        time_out(node, raising=False)
    read_back(node, topic)
