"""The commands that call a cluster, on Klamm and on Apache Kafka."""
