"""Takes out of an answer what must differ between two nodes: ids, ports, paths, clocks and orders."""

import re
import time
import uuid
from typing import Any

from . import batches
from .codec import Struct

# A list of structs becomes a dict keyed by these, unless its order means something.
IDENTITY = (
    *("api_key", "resource_type", "resource_name", "name", "topic", "topic_name", "topic_id", "key", "group_id"),
    *("member_id", "group_instance_id", "partition_index", "partition", "index", "batch_index", "producer_id"),
    *("node_id", "broker_id", "replica_id", "transactional_id", "subtopology_id", "status_code"),
)
ORDERED = {"records", "entries", "synonyms", "aborted_transactions", "acquired_records", "state_batches"}
# Lists of numbers or names that Kafka takes from a hash table.
UNORDERED = {"partitions", "partition_ids", "unknown_state_filters", "subscribed_topic_names", "source_topics"}
PRODUCER_IDS = {"producer_id", "previous_producer_id", "next_producer_id"}

# Fields of which only the sign is compared: whether there is a value at all.
AMOUNTS = {
    *("session_id", "total_bytes", "usable_bytes", "finalized_features_epoch", "broker_epoch"),
    *("producer_id_start", "log_end_offset"),
}
SENTENCES = {
    "error_message",
    "batch_index_error_message",
    "acknowledge_error_message",
    "status_detail",
    "documentation",
}
JAVA_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
CLOCK_SLACK_MS = 600_000


class Normaliser:
    """`aliases` maps one node's own values, such as its port, to words that the other node's values also get."""

    def __init__(self, aliases: dict[str, str]) -> None:
        self.aliases = aliases
        self.topics: dict[uuid.UUID, str] = {}
        self.producers: dict[int, str] = {}

    def learn_producer_id(self, granted: int) -> None:
        """A node counts them from its own start, so they are numbered in the order that this run got them."""
        if granted >= 0:
            self.producers.setdefault(granted, f"<producer {len(self.producers) + 1}>")

    def learn_topic_ids(self, value: Any) -> None:
        if isinstance(value, dict):
            if value.get("name") and _is_random(value.get("topic_id")):
                self.topics[value["topic_id"]] = value["name"]
            value = list(value.values())
        if isinstance(value, list):
            for item in value:
                self.learn_topic_ids(item)

    def __call__(self, value: Any, field: str = "") -> Any:
        match value:
            case dict():
                return {name: self(inner, name) for name, inner in value.items()}
            case bytes() if field == "records":
                return self(batches.parse(value), field)
            case [*items] if field in UNORDERED and items and not isinstance(items[0], dict):
                return sorted(items)
            case list():
                items = [self(item) for item in value]
                return _keyed(items) if field not in ORDERED and all(isinstance(i, dict) for i in items) else items
            case str() | None if field in SENTENCES:
                return "<sentence>" if value else None
            case str():
                for own, word in self.aliases.items():
                    value = value.replace(own, word)
                return JAVA_UUID.sub("<uuid>", value)
            case uuid.UUID() if _is_random(value):
                return f"<id of {self.topics.get(value, 'something')}>"
            case int() if field in PRODUCER_IDS:
                return self.producers.get(value, value)
            case int() if field == "port":
                return self.aliases.get(str(value), value)
            case int() if field in AMOUNTS and value > 0:
                return "<positive>"
            case int() if abs(value - time.time() * 1000) < CLOCK_SLACK_MS:
                return "<now>"
        return value


def _is_random(value: object) -> bool:
    """Scripts make up small ids, and nodes draw large ones."""
    return isinstance(value, uuid.UUID) and value.int >= 2**32


def _keyed(items: list[Struct]) -> dict[str, Struct]:
    keyed: dict[str, Struct] = {}
    for item in sorted(items, key=lambda item: item.get("error_code", 0)):
        identity = [item[name] for name in IDENTITY if item.get(name) not in (None, "")]
        words = [str(part) for part in identity if not isinstance(part, uuid.UUID)]
        key = " ".join([word for word in words if not word.startswith("<id")] or words or map(str, identity))
        while key in keyed:
            key += " again"
        keyed[key] = item
    return keyed
