"""Both controllers trust a broker after a clean restart, and not after a crash."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import single_node, wait_for

from .harness import CONTROLLER, Side, script
from .harness.runner import Runner
from .scripts._brokers import troupe

# Kafka lets a broker register again only once its session has run out.
SETTINGS = {"broker.session.timeout.ms": 10_000, "broker.heartbeat.interval.ms": 500}
SETTINGS |= {"offsets.topic.num.partitions": 1, "transaction.state.log.num.partitions": 1}


@script(on=CONTROLLER)
def brokers_start_again(node: Side) -> None:
    def restart(broker: int, previous_epoch: int) -> None:
        wait_for("its session to end", lambda: brokers.register(broker, previous_broker_epoch=previous_epoch), 60)
        brokers.look(f"the registration of {broker}")
        # The leader epoch shows whether it led in between, however long looking takes.
        brokers.beat(broker)
        brokers.fence(broker)
        brokers.look(f"a moment of {broker}")

    with troupe(node, {"min.insync.replicas": 3}) as brokers:
        brokers.fence(13, 12, 11)
        brokers.look("all have stopped")
        restart(11, -1)
        restart(13, brokers.epochs[13] - 1)
        restart(12, brokers.epochs[12])
        restart(12, -1)


@pytest.mark.slow
def test_both_controllers_elect_alike_after_restarts(kind):
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        klamm, kafka = threads.map(stack.enter_context, [single_node(kind, SETTINGS), single_node("kafka", SETTINGS)])
        assert Runner(klamm, kafka, []).faults(brokers_start_again) == []
