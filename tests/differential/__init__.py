"""Sends the same scripted requests to Klamm and to Apache Kafka, and compares the answers."""
