"""Drives kafka-python."""

import sys
from collections.abc import Iterable
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.coordinator.assignors.range import RangePartitionAssignor

from .serving import History, Json, Poller, received, send_arguments, serve


class Listener(ConsumerRebalanceListener):
    def __init__(self, changes: History) -> None:
        self.changes = changes

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.changes.gain(assigned)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.changes.lose(revoked)


class KafkaPython:
    def __init__(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.admin = KafkaAdminClient(bootstrap_servers=bootstrap)
        self.changes = History()

    def produce(self, topic: str, codec: str, records: list[Json]) -> list[int]:
        compression = None if codec == "none" else codec
        producer = KafkaProducer(
            bootstrap_servers=self.bootstrap, enable_idempotence=True, compression_type=compression
        )
        sent = [producer.send(topic, **send_arguments(record)) for record in records]
        offsets = [one.get().offset for one in sent]
        producer.close()
        return offsets

    def consume(self, topic: str, group: str, count: int) -> list[Json]:
        consumer = self._consumer(group)
        consumer.subscribe([topic])
        records = [received(next(consumer)) for _ in range(count)]
        consumer.commit()
        consumer.close()
        return records

    def join(self, topic: str, group: str, strategy: str, instance: str | None) -> None:
        assignor = CooperativeStickyAssignor if strategy == "cooperative" else RangePartitionAssignor
        consumer = self._consumer(group, partition_assignment_strategy=[assignor], group_instance_id=instance)
        consumer.subscribe([topic], listener=Listener(self.changes))
        self.member = Poller(lambda: consumer.poll(500), consumer.close)

    def history(self) -> History:
        return self.changes

    def leave(self) -> None:
        self.member.leave()

    def create_topic(self, topic: str, count: int, key: str, value: str) -> None:
        self.admin.create_topics({topic: {"num_partitions": count, "replication_factor": 1, "configs": {key: value}}})

    def grow_topic(self, topic: str, count: int) -> None:
        self.admin.create_partitions({topic: count})

    def set_setting(self, topic: str, key: str, value: str) -> None:
        answer = self.admin.alter_configs([ConfigResource("TOPIC", topic, {key: value})])
        assert answer == {"topic": {topic: "OK"}}, answer

    def describe_topic(self, topic: str, key: str) -> list[object]:
        settings = self.admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
        return [len(self.admin.describe_topics([topic])[0]["partitions"]), settings[key]["value"]]

    def delete_topic(self, topic: str) -> None:
        self.admin.delete_topics([topic])

    def list_topics(self) -> list[str]:
        return list(self.admin.list_topics())

    def list_groups(self) -> list[str]:
        return [group["group_id"] for group in self.admin.list_groups()]

    def committed(self, topic: str, group: str) -> int:
        offsets = self.admin.list_group_offsets({group: None})[group]
        return sum(one.offset for partition, one in offsets.items() if partition.topic == topic)

    def delete_group(self, group: str) -> None:
        answer = self.admin.delete_groups([group])
        assert answer == {group: "OK"}, answer

    def _consumer(self, group: str, **settings: object) -> KafkaConsumer:
        return KafkaConsumer(
            bootstrap_servers=self.bootstrap,
            group_id=group,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            heartbeat_interval_ms=200,
            fetch_max_wait_ms=100,
            **settings,
        )


client = KafkaPython(sys.argv[1])
serve(lambda command, arguments: getattr(client, command)(**arguments))
