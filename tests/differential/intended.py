"""Where Klamm answers otherwise than Kafka on purpose. Any other difference fails the test."""

from .harness.compare import Intended

INTENDED: list[Intended] = []
