"""Both coordinators give a producer a new id when its epochs are spent."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import single_node

from .harness import Side, script
from .harness.runner import Runner
from .scripts._logs import INTERNAL_PARTITIONS, read_back
from .scripts._producers import Producer, noting_records

LAST_EPOCH = 2**15 - 2
IN_FLIGHT = 200
SETTINGS = {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": INTERNAL_PARTITIONS}


def spent(node: Side, suffix: str) -> Producer:
    producer = Producer(node, suffix).start()
    request = {"transactional_id": producer.name, "transaction_timeout_ms": 600_000}
    while left := LAST_EPOCH - producer.epoch:
        sent = [node.send("InitProducerId", request) for _ in range(min(left, IN_FLIGHT))]
        producer.epoch = max(node.read(pending)["producer_epoch"] for pending in sent)
    return producer


@script()
def epochs_run_out(node: Side) -> None:
    topic = node.topic()
    ending, resuming, fenced = (spent(node, suffix) for suffix in ("-ending", "-resuming", "-fenced"))
    with noting_records(node):
        ending.send(topic)
        before = ending.but()
        ending.commit()
        before.but().end("the commit again", commits=True)
        before.but().end("the commit reversed", commits=False)
        before.write("a late write", topic)
        ending.send(topic)
        before.but().end("the commit again, within the next", commits=True)
        ending.abort()

        before = resuming.but()
        resuming.init("resuming", resuming=True)
        before.but().init("resuming again", resuming=True)
        resuming.describe("resumed")

        fenced.send(topic)
        successor = fenced.but()
        successor.init("a successor")
        successor.await_state("CompleteAbort")
        successor.describe("fenced")
        fenced.but().end("the zombie commits", commits=True)
        successor.init("the successor again")
        fenced.init("the zombie resumes", resuming=True)
    read_back(node, topic)


@pytest.mark.slow
def test_both_coordinators_rotate_producer_ids_alike(kind):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        klamm, kafka = threads.map(stack.enter_context, [single_node(kind, SETTINGS), single_node("kafka", SETTINGS)])
        assert Runner(klamm, kafka, []).faults(epochs_run_out) == []
