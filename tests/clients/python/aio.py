"""Drives aiokafka."""

import asyncio
import sys
import threading
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, ConsumerRebalanceListener
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.coordinator.assignors.range import RangePartitionAssignor

from .serving import History, Json, received, send_arguments, serve


class Listener(ConsumerRebalanceListener):
    def __init__(self, changes: History) -> None:
        self.changes = changes

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self.changes.gain(assigned)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        self.changes.lose(revoked)


class Aio:
    async def connect(self, bootstrap: str) -> None:
        self.bootstrap = bootstrap
        self.changes = History()
        self.admin = AIOKafkaAdminClient(bootstrap_servers=bootstrap)
        await self.admin.start()

    async def produce(self, topic: str, codec: str, records: list[Json]) -> list[int]:
        compression = None if codec == "none" else codec
        async with AIOKafkaProducer(
            bootstrap_servers=self.bootstrap, enable_idempotence=True, compression_type=compression
        ) as producer:
            sent = [await producer.send(topic, **send_arguments(record)) for record in records]
            return [(await one).offset for one in sent]

    async def consume(self, topic: str, group: str, count: int) -> list[Json]:
        async with self._consumer(group) as consumer:
            consumer.subscribe([topic])
            records = [received(await consumer.getone()) for _ in range(count)]
            await consumer.commit()
            return records

    async def join(self, topic: str, group: str, strategy: str, instance: str | None) -> None:
        assignor = {"eager": RangePartitionAssignor}[strategy]
        self.member = self._consumer(group, partition_assignment_strategy=[assignor], group_instance_id=instance)
        await self.member.start()
        self.member.subscribe([topic], listener=Listener(self.changes))

    async def history(self) -> History:
        return self.changes

    async def leave(self) -> None:
        await self.member.stop()

    async def create_topic(self, topic: str, count: int, key: str, value: str) -> None:
        await self.admin.create_topics([NewTopic(topic, count, 1, topic_configs={key: value})])

    async def grow_topic(self, topic: str, count: int) -> None:
        await self.admin.create_partitions({topic: NewPartitions(count)})

    async def set_setting(self, topic: str, key: str, value: str) -> None:
        await self.admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {key: value})])

    async def describe_topic(self, topic: str, key: str) -> list[object]:
        (answer,) = await self.admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic, {key: None})])
        (setting,) = answer.to_object()["resources"][0]["config_entries"]
        (described,) = await self.admin.describe_topics([topic])
        return [len(described["partitions"]), setting["config_value"]]

    async def delete_topic(self, topic: str) -> None:
        await self.admin.delete_topics([topic])

    async def list_topics(self) -> list[str]:
        return list(await self.admin.list_topics())

    async def list_groups(self) -> list[str]:
        return [group[0] for group in await self.admin.list_consumer_groups()]

    async def committed(self, topic: str, group: str) -> int:
        offsets = await self.admin.list_consumer_group_offsets(group)
        return sum(one.offset for partition, one in offsets.items() if partition.topic == topic)

    def _consumer(self, group: str, **settings: object) -> AIOKafkaConsumer:
        return AIOKafkaConsumer(
            bootstrap_servers=self.bootstrap,
            group_id=group,
            auto_offset_reset="earliest",
            enable_auto_commit=False,
            session_timeout_ms=45000,
            heartbeat_interval_ms=200,
            fetch_max_wait_ms=100,
            **settings,
        )


def call(command: str, arguments: Json) -> object:
    return asyncio.run_coroutine_threadsafe(getattr(client, command)(**arguments), loop).result()


client, loop = Aio(), asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
call("connect", {"bootstrap": sys.argv[1]})
serve(call)
