"""An idempotent producer and a committing consumer group that keep account of what the node told them."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from rig import Cluster, Settings, wait_for

from .admin import Admin
from .records import new_consumer, new_producer, read

PARTITIONS = 3
# Enough that a fault always finds several requests under way.
MOST_UNACKNOWLEDGED = 200
BATCH_RECORDS = 10
Place = tuple[int, int]


class Load:
    """`with` runs it. If the body raises nothing, its end checks that nothing acknowledged was lost or duplicated.

    `pause_s` comes between two batches, and `clients` are settings of both clients.
    """

    def __init__(
        self, cluster: Cluster, topic: str, *, replicas: int = 1, pause_s: float = 0, clients: Settings | None = None
    ) -> None:
        self.cluster, self.topic, self.replicas = cluster, topic, replicas
        self.pause_s, self.clients = pause_s, dict(clients or {})
        self.sent = 0
        self.acknowledged: dict[bytes, tuple[int, int | None]] = {}
        self.consumed: dict[Place, bytes] = {}
        self.committed: dict[int, int] = {}
        self.problems: list[str] = []
        self.sent_enough, self.ended = threading.Event(), threading.Event()

    def __enter__(self) -> Load:
        Admin(self.cluster).create_topic(self.topic, PARTITIONS, {"segment.bytes": 1 << 20}, self.replicas)
        self.producing, self.consuming = self._spawn(self._produce), self._spawn(self._consume)
        self.advance()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                self._finish()
        finally:
            self.sent_enough.set()
            self.ended.set()
            self.producing.join(30)
            self.consuming.join(30)
        if failure is None:
            self._check()

    def advance(self) -> None:
        """Waits until records that have not yet been sent are written, read and committed."""
        goal = self.sent + MOST_UNACKNOWLEDGED
        self._wait(f"{goal} records to be committed", lambda: sum(self.committed.values()) >= goal)

    def _wait(self, what: str, reached: Callable[[], bool]) -> None:
        try:
            wait_for(what, lambda: bool(self.problems) or reached(), timeout=90, every=0.01)
        except TimeoutError as error:
            error.add_note(f"{len(self.acknowledged)} acknowledged, {len(self.consumed)} read, at {self.committed}")
            raise
        assert not self.problems, self.problems[:5]

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self.problems.append(repr(error))

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _produce(self) -> None:
        producer = new_producer(self.cluster, {"linger.ms": 1, "batch.num.messages": BATCH_RECORDS, **self.clients})
        for number in itertools.count():
            while len(producer) >= MOST_UNACKNOWLEDGED and not self.ended.is_set():
                producer.poll(0.01)
            if self.sent_enough.is_set():
                break
            value = f"{number:09}".encode().ljust(300, b".")
            producer.produce(self.topic, value, partition=number % PARTITIONS, on_delivery=self._delivered)
            self.sent += 1
            if self.pause_s and self.sent % BATCH_RECORDS == 0:
                time.sleep(self.pause_s)
                producer.poll(0)
        while producer.flush(0.1) and not self.ended.is_set():
            pass

    def _delivered(self, error: KafkaError | None, message: Any) -> None:
        if error:
            self.problems.append(f"a write failed: {error}")
        else:
            self.acknowledged[message.value()] = (message.partition(), message.offset())

    def _consume(self) -> None:
        # A short session bounds how long a commit blocks, and how long a member that lost its id lingers.
        settings = {"session.timeout.ms": 6000, **self.clients}
        consumer = new_consumer(self.cluster, self.topic, settings)
        # After a rebalance it goes on from what was committed then, though a later commit may overtake that.
        floor: dict[int, int] = {}
        consumer.subscribe([self.topic], on_assign=lambda *_: floor.update(self.committed))
        reached: dict[int, int] = {}
        while not self.ended.is_set():
            messages: list[Any] = consumer.consume(2000, 0.02)
            for message in messages:
                if message.error():
                    self.problems.append(f"a read failed: {message.error()}")
                    continue
                partition, offset = message.partition(), message.offset()
                if offset < floor.get(partition, 0):
                    self.problems.append(f"partition {partition} went back to {offset}, behind {floor}")
                if self.consumed.setdefault((partition, offset), message.value()) != message.value():
                    self.problems.append(f"the record at {offset} of partition {partition} changed")
                reached[partition] = max(offset + 1, reached.get(partition, 0))
            if reached != self.committed:
                self._commit(consumer, reached)
        consumer.close()

    def _commit(self, consumer: Any, reached: dict[int, int]) -> None:
        """Looks first at what the node holds, since a new commit would hide the loss of the last."""
        try:
            for held in consumer.committed([TopicPartition(self.topic, index) for index in reached], 2):
                if not held.error and held.offset < self.committed.get(held.partition, held.offset):
                    self.problems.append(f"the node has {held}, though it acknowledged {self.committed}")
            offsets = [TopicPartition(self.topic, index, offset) for index, offset in reached.items()]
            answers = consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException:
            return  # Not acknowledged, so not owed. The next turn tries again.
        self.committed = self.committed | {one.partition: one.offset for one in answers if not one.error}

    def _finish(self) -> None:
        self.advance()
        self.sent_enough.set()
        self._wait("the last acknowledgement", lambda: not self.producing.is_alive())
        self._wait("the last commit", lambda: sum(self.committed.values()) >= self.sent)

    def _check(self) -> None:
        assert not self.problems, self.problems[:5]
        assert len(self.acknowledged) == self.sent
        logs = [read(self.cluster, self.topic, partition) for partition in range(PARTITIONS)]
        stored = {(index, offset): value for index, log in enumerate(logs) for offset, value in enumerate(log)}
        assert len(stored) == self.sent, f"{self.sent} records were acknowledged, and {len(stored)} are stored"
        assert all(log == sorted(log) for log in logs), "records are out of order"
        places = {value: place for place, value in stored.items()}
        assert places.keys() == self.acknowledged.keys(), "other records are stored than were acknowledged"
        # librdkafka knows no offset for a batch whose answer was an error, if the next one's success vouches for it.
        moved = [
            (told, places[value])
            for value, told in self.acknowledged.items()
            if told not in (places[value], (places[value][0], None))
        ]
        assert not moved, f"records have moved: {moved[:5]}"
        assert self.consumed == stored, "the group did not read what is stored"
        held = Admin(self.cluster).committed(self.topic, self.topic)
        assert held == {index: (len(log), "") for index, log in enumerate(logs)}
