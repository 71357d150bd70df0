"""What people run on Kafka, unchanged, on three nodes."""
