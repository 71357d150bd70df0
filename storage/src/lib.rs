//! Kafka's files on disk: segments, indexes, producer state and checkpoints.
