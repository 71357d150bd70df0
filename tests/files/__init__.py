"""Klamm's files are Kafka's."""
