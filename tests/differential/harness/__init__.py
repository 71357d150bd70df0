"""Speaks Kafka's protocol from the schemas in its jars, runs scripts, and compares what they were told."""

from .batches import BASE_MS, CODECS, batch, record
from .codec import Struct
from .script import BOTH, CONTROLLER, script
from .side import UNKNOWN_ID, ZERO_ID, Side, Topic

__all__ = [
    "BASE_MS",
    "BOTH",
    "CODECS",
    "CONTROLLER",
    "UNKNOWN_ID",
    "ZERO_ID",
    "Side",
    "Struct",
    "Topic",
    "batch",
    "record",
    "script",
]
