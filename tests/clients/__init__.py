"""Real Kafka clients and tools, unchanged, against the broker under test."""
