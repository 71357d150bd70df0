"""Starts real clusters on loopback in which each node is Klamm or Apache Kafka."""

from .cluster import (
    ADMIN_TOKEN,
    BROKER,
    COMBINED,
    CONTROLLER,
    Cluster,
    Settings,
    exit_on_sigterm,
    feature_flags,
    kafka_uuid,
    single_node,
)
from .node import Node, free_port
from .programs import (
    PROJECT,
    cache_dir,
    frozen,
    java_home,
    kafka_command,
    kafka_environment,
    kafka_home,
    klamm_binary,
    properties_text,
    run,
    tool,
)
from .waiting import wait_for, wait_for_port

__all__ = [
    "ADMIN_TOKEN",
    "BROKER",
    "COMBINED",
    "CONTROLLER",
    "PROJECT",
    "Cluster",
    "Node",
    "Settings",
    "cache_dir",
    "exit_on_sigterm",
    "feature_flags",
    "free_port",
    "frozen",
    "java_home",
    "kafka_command",
    "kafka_environment",
    "kafka_home",
    "kafka_uuid",
    "klamm_binary",
    "properties_text",
    "run",
    "single_node",
    "tool",
    "wait_for",
    "wait_for_port",
]
