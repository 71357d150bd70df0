"""Topics, settings and groups, through librdkafka's admin client."""

from collections.abc import Mapping
from typing import Any

from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    OffsetSpec,
    ResourceType,
)

from rig import Cluster, wait_for

TIMEOUT_S = 30


class Admin:
    """A change returns once the broker shows it."""

    def __init__(self, cluster: Cluster) -> None:
        quick = {"reconnect.backoff.ms": 20, "reconnect.backoff.max.ms": 200}
        self.client = AdminClient({"bootstrap.servers": cluster.bootstrap, "log_level": 0, **quick})

    def create_topic(
        self, topic: str, partitions: int = 1, settings: Mapping[str, object] | None = None, replicas: int = 1
    ) -> str:
        config = {key: str(value) for key, value in (settings or {}).items()}
        self.client.create_topics([NewTopic(topic, partitions, replicas, config=config)])[topic].result(TIMEOUT_S)
        self.wait_for_topic(topic, partitions)
        return topic

    def delete_records(self, topic: str, before: int) -> int:
        """Of partition 0. Gives the start that every replica has reached."""
        (answer,) = self.client.delete_records([TopicPartition(topic, 0, before)]).values()
        return int(answer.result(TIMEOUT_S).low_watermark)

    def delete_topic(self, topic: str) -> None:
        self.client.delete_topics([topic])[topic].result(TIMEOUT_S)
        wait_for(f"{topic} to go", lambda: topic not in self.topics())

    def topics(self) -> dict[str, int]:
        """How many partitions each has."""
        return {
            name: len(topic.partitions) for name, topic in self.client.list_topics(timeout=TIMEOUT_S).topics.items()
        }

    def wait_for_topic(self, topic: str, partitions: int) -> list[int]:
        """Waits until each partition has a leader that answers, and returns their end offsets."""

        def probe() -> list[int] | None:
            try:
                return self.end_offsets(topic, partitions) if self.topics().get(topic) == partitions else None
            except KafkaException:
                return None

        return wait_for(f"the partitions of {topic} to be served", probe, every=0.02)

    def end_offsets(self, topic: str, partitions: int) -> list[int]:
        return [self.offset(topic, index, OffsetSpec.latest()) for index in range(partitions)]

    def offset(self, topic: str, partition: int, spec: Any) -> int:
        (answer,) = self.client.list_offsets({TopicPartition(topic, partition): spec}).values()
        return int(answer.result(TIMEOUT_S).offset)

    def setting(self, kind: str, name: str, key: str) -> str | None:
        """`kind` is `topic` or `broker`."""
        resource = ConfigResource(ResourceType[kind.upper()], name)
        value: str | None = self.client.describe_configs([resource])[resource].result(TIMEOUT_S)[key].value
        return value

    def set(self, kind: str, name: str, key: str, value: object) -> None:
        self._alter(kind, name, ConfigEntry(key, str(value), incremental_operation=AlterConfigOpType.SET))
        wait_for(f"{key} to change", lambda: self.setting(kind, name, key) == str(value), every=0.02)

    def unset(self, kind: str, name: str, key: str) -> None:
        before = self.setting(kind, name, key)
        self._alter(kind, name, ConfigEntry(key, None, incremental_operation=AlterConfigOpType.DELETE))
        wait_for(f"{key} to change", lambda: self.setting(kind, name, key) != before, every=0.02)

    def group(self, group: str) -> Any:
        return self.client.describe_consumer_groups([group])[group].result(TIMEOUT_S)

    def committed(self, group: str, topic: str) -> dict[int, tuple[int, str]]:
        """Each partition's offset and metadata, once the coordinator has loaded them."""

        def probe() -> Any:
            try:
                return self.client.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])[group].result()
            except KafkaException as error:
                if "COORDINATOR" not in error.args[0].name():
                    raise
                return None

        listed = wait_for(f"the coordinator of {group}", probe).topic_partitions
        return {one.partition: (one.offset, one.metadata or "") for one in listed if one.topic == topic}

    def _alter(self, kind: str, name: str, change: ConfigEntry) -> None:
        resource = ConfigResource(ResourceType[kind.upper()], name, incremental_configs=[change])
        self.client.incremental_alter_configs([resource])[resource].result(TIMEOUT_S)
