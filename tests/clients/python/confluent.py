"""Drives confluent-kafka, which is librdkafka."""

import contextlib
import sys
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaException,
    Producer,
    ShareConsumer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
    ResourceType,
)

from .serving import History, Json, Poller, serve, to_text


class Confluent:
    def __init__(self, bootstrap: str) -> None:
        self.base: Json = {"bootstrap.servers": bootstrap}
        self.admin = AdminClient(self.base)
        self.changes = History()
        self.members: list[Poller] = []
        self.values: list[str | None] = []
        self.delivered: list[tuple[str | None, bool]] = []

    def produce(self, topic: str, codec: str, records: list[Json]) -> list[int]:
        producer = Producer({**self.base, "enable.idempotence": True, "compression.type": codec})
        producer.list_topics(topic)
        reports: list[Any] = []
        for record in records:
            record["headers"] = [tuple(header) for header in record["headers"]]
            producer.produce(topic, on_delivery=lambda _, message: reports.append(message), **record)
        producer.flush()
        return [checked(message).offset() for message in reports]

    def consume(self, topic: str, group: str, count: int) -> list[Json]:
        consumer = self._consumer(group, {"check.crcs": True, "heartbeat.interval.ms": 200})
        consumer.subscribe([topic])
        messages = [checked(message) for message in consumer.consume(count)]
        consumer.commit(asynchronous=False)
        consumer.close()
        return [
            {
                "partition": message.partition(),
                "offset": message.offset(),
                "timestamp": message.timestamp()[1],
                "key": to_text(message.key()),
                "value": to_text(message.value()),
                "headers": [(name, value.decode()) for name, value in message.headers() or []],
            }
            for message in messages
        ]

    def join(self, topic: str, group: str, strategy: str, instance: str | None) -> None:
        assignor = "cooperative-sticky" if strategy == "cooperative" else "range"
        static = {"group.instance.id": instance} if instance else {}
        classic = {"partition.assignment.strategy": assignor, "heartbeat.interval.ms": 200}
        protocol: Json = {"group.protocol": "consumer"} if strategy == "consumer" else classic
        consumer = self._consumer(group, {**protocol, **static})
        consumer.subscribe(
            [topic],
            on_assign=lambda _, partitions: self.changes.gain(partitions),
            on_revoke=lambda _, partitions: self.changes.lose(partitions),
        )

        def poll() -> None:
            if values := [to_text(one.value()) for one in consumer.consume(500, 0.05) if not one.error()]:
                self.values += values
                with contextlib.suppress(KafkaException):
                    consumer.commit(asynchronous=False)

        self.members.append(Poller(poll, consumer.close))

    def received(self) -> list[str | None]:
        return list(self.values)

    def share(self, topic: str, group: str) -> None:
        consumer = ShareConsumer({**self.base, "group.id": group})
        consumer.subscribe([topic])

        def poll() -> None:
            if messages := [one for one in consumer.poll(0.05) if not one.error()]:
                confirmed = {one.partition for one, error in consumer.commit_sync(10).items() if not error}
                self.delivered += [(to_text(one.value()), one.partition() in confirmed) for one in messages]

        self.members.append(Poller(poll, consumer.close))

    def deliveries(self) -> list[tuple[str | None, bool]]:
        return list(self.delivered)

    def history(self) -> History:
        return self.changes

    def leave(self) -> None:
        for member in self.members:
            member.leave()

    def create_topic(self, topic: str, count: int, key: str, value: str) -> None:
        self.admin.create_topics([NewTopic(topic, count, 1, config={key: value})])[topic].result()

    def grow_topic(self, topic: str, count: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, count)])[topic].result()

    def set_setting(self, topic: str, key: str, value: str) -> None:
        change = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[change])
        self.admin.incremental_alter_configs([resource])[resource].result()

    def describe_topic(self, topic: str, key: str) -> list[object]:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        settings = self.admin.describe_configs([resource])[resource].result()
        return [len(self.admin.list_topics().topics[topic].partitions), settings[key].value]

    def delete_topic(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result()

    def list_topics(self) -> list[str]:
        return list(self.admin.list_topics().topics)

    def list_groups(self) -> list[str]:
        return [group.group_id for group in self.admin.list_consumer_groups().result().valid]

    def committed(self, topic: str, group: str) -> int:
        listed = self.admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
        return sum(one.offset for one in listed.topic_partitions if one.topic == topic)

    def delete_group(self, group: str) -> None:
        self.admin.delete_consumer_groups([group])[group].result()

    def transact(self, topic: str, group: str, count: int, value: str, ends: str) -> None:
        producer, consumer = Producer({**self.base, "transactional.id": topic}), self._consumer(group, {})
        producer.init_transactions()
        producer.begin_transaction()
        producer.list_topics(f"{topic}.out")
        producer.produce(f"{topic}.out", value)
        producer.flush()
        producer.send_offsets_to_transaction([TopicPartition(topic, 0, count)], consumer.consumer_group_metadata())
        {"commit": producer.commit_transaction, "abort": producer.abort_transaction}[ends]()
        consumer.close()

    def _consumer(self, group: str, settings: Json) -> Consumer:
        quick = {"fetch.wait.max.ms": 100}
        reading = {"group.id": group, "auto.offset.reset": "earliest", "enable.auto.commit": False}
        return Consumer({**self.base, **quick, **reading, **settings})


def checked(message: Any) -> Any:
    if message.error():
        raise KafkaException(message.error())
    return message


client = Confluent(sys.argv[1])
serve(lambda command, arguments: getattr(client, command)(**arguments))
