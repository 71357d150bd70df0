"""Clients that send, poll and run transactions, and write down what they see. No reader checks a CRC."""

import contextlib
import functools
import itertools
import random
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from confluent_kafka import KafkaException, Producer, ShareConsumer

from probes.records import new_consumer, new_producer, read_messages
from rig import Cluster

from .history import History, Outcome, Send, Sight

TOPIC, PARTITIONS = "chaos", 4
VALUE_BYTES = 2000
PATIENCE_S = 30
QUIET = {"log_level": 0, "socket.timeout.ms": 5000, "socket.connection.setup.timeout.ms": 2000}
SENDING = {
    **QUIET,
    "message.timeout.ms": 15_000,
    "topic.metadata.refresh.interval.ms": 2000,
    "request.timeout.ms": 3000,
}
READING = {**QUIET, "check.crcs": False, "isolation.level": "read_committed", "auto.offset.reset": "earliest"}
PROTOCOLS: dict[str, dict[str, object]] = {
    "classic": {"session.timeout.ms": 6000},
    "consumer": {"group.protocol": "consumer", "heartbeat.interval.ms": None},
}


def encode(value: int) -> bytes:
    return (b"%d " % value * VALUE_BYTES)[:VALUE_BYTES]


def sight_of(message: Any) -> Sight:
    """Bytes that nobody sent count as the value -1."""
    head = message.value().partition(b" ")[0]
    is_sound = head.isdigit() and encode(int(head)) == message.value()
    return Sight(message.partition(), message.offset(), int(head) if is_sound else -1)


class Workload:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster, self.history = cluster, History()
        self._numbers, self._stopping = itertools.count(), threading.Event()
        roles: list[Callable[[str, random.Random], None]] = [self._send, self._send, self._transact, self._transact]
        roles += [functools.partial(self._poll, protocol) for protocol in PROTOCOLS for _ in range(2)]
        self._threads = ThreadPoolExecutor(len(roles) + 1)
        self._clients: list[Future[None]] = [
            self._threads.submit(self._keep_up, role, f"client{number}", random.Random(f"{seed} {number}"))
            for number, role in enumerate([*roles, self._share])
        ]

    def stop(self) -> None:
        self._stopping.set()
        self._threads.shutdown()
        for client in self._clients:
            client.result()

    def read_everything(self) -> None:
        # Whatever a transactional id left open is aborted when it starts again.
        for name in {send.producer.partition("#")[0] for send in self.history.sends if send.transaction is not None}:
            new_producer(self.cluster, {**QUIET, "transactional.id": name}).init_transactions(2 * PATIENCE_S)
        for index in range(PARTITIONS):
            self.history.final += map(sight_of, read_messages(self.cluster, TOPIC, index, settings=READING))

    def _keep_up(self, role: Callable[[str, random.Random], None], name: str, chance: random.Random) -> None:
        """A client that fails is replaced, as a process would be."""
        while not self._stopping.wait(0.1):
            with contextlib.suppress(KafkaException):
                role(f"{name}#{next(self._numbers)}", chance)

    def _produce(self, producer: Producer, name: str, chance: random.Random, transaction: int | None = None) -> Send:
        send = Send(name, chance.randrange(PARTITIONS), next(self._numbers), transaction)

        def note(error: Any, message: Any) -> None:
            if not error:
                # librdkafka gives no offset if the broker only said that it has the batch already.
                send.offset = message.offset() if (message.offset() or 0) >= 0 else None
                send.outcome = "done" if transaction is None else send.outcome

        producer.produce(TOPIC, encode(send.value), partition=send.partition, on_delivery=note)
        self.history.sends.append(send)
        return send

    def _send(self, name: str, chance: random.Random) -> None:
        producer = new_producer(self.cluster, SENDING)
        while not self._stopping.wait(0.1):
            for _ in range(chance.randint(1, 4)):
                self._produce(producer, name, chance)
            producer.poll(0)
        producer.flush(PATIENCE_S)

    def _transact(self, name: str, chance: random.Random) -> None:
        identity = {"transactional.id": name.partition("#")[0], "transaction.timeout.ms": 20_000}
        producer = new_producer(self.cluster, SENDING | identity)
        producer.init_transactions(PATIENCE_S)
        while not self._stopping.wait(0.1):
            producer.begin_transaction()
            number, sends = next(self._numbers), []
            outcome: Outcome = "aborted"
            try:
                for _ in range(chance.randint(1, 4)):
                    sends.append(self._produce(producer, name, chance, number))
                producer.flush(PATIENCE_S)
                if chance.random() < 0.25:
                    producer.abort_transaction(PATIENCE_S)
                else:
                    outcome = "unknown"
                    producer.commit_transaction(PATIENCE_S)
                    outcome = "done"
            finally:
                for send in sends:
                    send.outcome = outcome

    def _poll(self, protocol: str, name: str, _: random.Random) -> None:
        following = {"enable.auto.commit": True, "auto.commit.interval.ms": 500, "fetch.wait.max.ms": 200}
        consumer = new_consumer(self.cluster, protocol, {**READING, **following, **PROTOCOLS[protocol]})
        spells: dict[int, list[Sight]] = {}

        def begin_spells(_: Any, partitions: list[Any]) -> None:
            for it in partitions:
                spells[it.partition] = self.history.polls[f"{name}/{next(self._numbers)}"] = []

        with contextlib.closing(consumer):
            consumer.subscribe([TOPIC], on_assign=begin_spells)
            while not self._stopping.is_set():
                message: Any = consumer.poll(0.2)
                if message is not None and not message.error():
                    spells[message.partition()].append(sight_of(message))
                elif message is not None and message.error().fatal():
                    return

    def _share(self, name: str, _: random.Random) -> None:
        """It may get a record again, and aborted ones, so it only keeps the actors of share groups at work."""
        settings = {**QUIET, "bootstrap.servers": self.cluster.bootstrap, "group.id": "sharers", "client.id": name}
        consumer = ShareConsumer(settings)
        with contextlib.closing(consumer):
            consumer.subscribe([TOPIC])
            while not self._stopping.wait(0.2):
                consumer.poll(0.2)
