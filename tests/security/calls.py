"""One request for each API, with the ACLs that it needs. None changes what another one sees."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from differential.harness import Struct, Topic, batch

from .client import (
    ALTER,
    ALTER_CONFIGS,
    CLUSTER,
    CLUSTER_ACTION,
    CREATE,
    CREATE_TOKENS,
    DELETE,
    DESCRIBE,
    DESCRIBE_CONFIGS,
    GROUP,
    READ,
    TOPIC,
    TRANSACTIONAL_ID,
    USER,
    WRITE,
)

Need = tuple[int, int, str]
"""An operation, a type of resource and its name."""

KNOWN_GROUP, KNOWN_ID = "known-group", "known-id"
SOME_ID = uuid.UUID(int=7)


@dataclass(frozen=True)
class Call:
    request: Struct
    needs: Sequence[Need] = ()
    codes_only: bool = False
    """The rest of its answer differs from node to node, or is compared elsewhere."""


def on_cluster(operation: int, request: Struct | None = None, codes_only: bool = False) -> Call:
    return Call(request or {}, [(operation, CLUSTER, "kafka-cluster")], codes_only)


def calls(topic: Topic) -> dict[str, Call]:
    """By API. A name that begins with `controller` is for that listener alone, and one with more words is a variant."""
    name, named = topic.name, {"name": topic.name, "topic_id": topic.id}
    read, write, describe = ((operation, TOPIC, name) for operation in (READ, WRITE, DESCRIBE))
    join, see, remove = ((operation, GROUP, "g") for operation in (READ, DESCRIBE, DELETE))
    transact = (WRITE, TRANSACTIONAL_ID, "t")
    group, member = {"group_id": "g"}, {"group_id": "g", "member_id": "m"}
    producer = {"transactional_id": "t", "producer_id": 99, "producer_epoch": 0}
    first, indexes = [{"partition_index": 0}], {"partition_indexes": [0]}
    fetched = [{"topic": name, "topic_id": topic.id, "partitions": [{"partition": 0, "partition_max_bytes": 100}]}]
    settings = [
        {"resource_type": 2, "resource_name": name},
        {"resource_type": 32, "resource_name": "g"},
        {"resource_type": 4, "resource_name": ""},
    ]
    setting_needs = [(TOPIC, name), (GROUP, "g"), (CLUSTER, "kafka-cluster")]
    altered = Call({"resources": settings, "validate_only": True}, [(ALTER_CONFIGS, *it) for it in setting_needs])
    shared = [{"topic_id": topic.id, "partitions": first}]
    state = on_cluster(
        CLUSTER_ACTION, {**group, "topics": [{"topic_id": SOME_ID, "partitions": [{"partition": 0}]}]}, True
    )
    quorum = {"topics": [{"topic_name": "__cluster_metadata", "partitions": first}]}
    elsewhere = on_cluster(CLUSTER_ACTION, {"cluster_id": "another"}, True)
    acl_filter = {"resource_type_filter": 2, "resource_name_filter": "none", "operation": 1, "permission_type": 1}
    described = {"group_ids": ["g"], "include_authorized_operations": True}
    topology = {"subtopologies": [{"subtopology_id": "0", "source_topics": [name]}]}
    tasks: Struct = {"active_tasks": [], "standby_tasks": [], "warmup_tasks": [], "rebalance_timeout_ms": 1000}

    def produce(records: bytes) -> Struct:
        return {
            "acks": -1,
            "timeout_ms": 5000,
            "topic_data": [{**named, "partition_data": [{"index": 1, "records": records}]}],
        }

    return {
        "ApiVersions": Call({"client_software_name": "a", "client_software_version": "1"}, codes_only=True),
        "SaslAuthenticate": Call({}),
        "SaslHandshake": Call({"mechanism": "NONE"}, codes_only=True),
        # Records
        "Produce": Call(produce(batch()), [write]),
        "Produce in a transaction": Call(
            {**produce(batch(producer=(99, 0, 0), flags=0x10)), "transactional_id": "t"}, [transact, write], True
        ),
        "Fetch": Call({"topics": fetched}, [read]),
        "Fetch as a follower": on_cluster(
            CLUSTER_ACTION, {"replica_id": 9, "replica_state": {"replica_id": 9}, "topics": fetched}, True
        ),
        "ListOffsets": Call(
            {"replica_id": -1, "topics": [{"name": name, "partitions": [{"timestamp": -1}]}]}, [describe]
        ),
        "OffsetForLeaderEpoch": Call({"topics": [{"topic": name, "partitions": [{"partition": 0}]}]}, [describe]),
        "DeleteRecords": Call(
            {"topics": [{"name": name, "partitions": first}], "timeout_ms": 5000}, [(DELETE, TOPIC, name)]
        ),
        "DescribeProducers": Call({"topics": [{"name": name, **indexes}]}, [read]),
        # Topics and the cluster
        "Metadata": Call({"topics": [{"name": name}], "include_topic_authorized_operations": True}, [describe]),
        "Metadata of all": Call({"topics": None}, [describe]),
        "Metadata that would create": Call(
            {"topics": [{"name": "new"}, {"name": name}]}, [(DESCRIBE, TOPIC, "new"), describe]
        ),
        "DescribeTopicPartitions": Call({"topics": [{"name": name}]}, [describe]),
        "DescribeTopicPartitions of all": Call({}, [describe]),
        "DescribeCluster": on_cluster(DESCRIBE, {"include_cluster_authorized_operations": True}),
        "controller DescribeCluster": on_cluster(ALTER, {"endpoint_type": 2}, True),
        "CreateTopics": Call(
            {
                "topics": [{"name": "new", "num_partitions": 1, "replication_factor": 1}],
                "validate_only": True,
                "timeout_ms": 5000,
            },
            [(CREATE, TOPIC, "new")],
        ),
        "CreatePartitions": Call(
            {"topics": [{"name": name, "count": 3}], "validate_only": True, "timeout_ms": 5000}, [(ALTER, TOPIC, name)]
        ),
        "DeleteTopics": Call(
            {"topics": [{"name": "gone"}], "topic_names": ["gone"], "timeout_ms": 5000}, [(DELETE, TOPIC, "gone")]
        ),
        "DescribeConfigs": Call({"resources": settings}, [(DESCRIBE_CONFIGS, *it) for it in setting_needs], True),
        "AlterConfigs": altered,
        "IncrementalAlterConfigs": altered,
        "ListConfigResources": on_cluster(DESCRIBE_CONFIGS, codes_only=True),
        "DescribeLogDirs": on_cluster(DESCRIBE, codes_only=True),
        "AlterReplicaLogDirs": on_cluster(
            ALTER, {"dirs": [{"path": "/none", "topics": [{"name": name, "partitions": [0]}]}]}
        ),
        "ElectLeaders": on_cluster(ALTER, {"topic_partitions": [{"topic": name, "partitions": [0]}]}),
        "AlterPartitionReassignments": on_cluster(ALTER, {"topics": [{"name": name, "partitions": first}]}),
        "ListPartitionReassignments": on_cluster(DESCRIBE),
        "UpdateFeatures": on_cluster(ALTER, {"validate_only": True}),
        "UnregisterBroker": on_cluster(ALTER, {"broker_id": 9}),
        "UnregisterController": on_cluster(ALTER, {"controller_id": 9}),
        "DescribeQuorum": on_cluster(DESCRIBE, quorum, True),
        "AddRaftVoter": on_cluster(ALTER, {"cluster_id": "another"}),
        "RemoveRaftVoter": on_cluster(ALTER, {"cluster_id": "another"}),
        # Security
        "DescribeAcls": on_cluster(DESCRIBE, acl_filter),
        "CreateAcls": on_cluster(
            ALTER, {"creations": [{"resource_type": 2, "resource_name": "", "operation": 3, "permission_type": 3}]}
        ),
        "DeleteAcls": on_cluster(ALTER, {"filters": [acl_filter]}),
        "DescribeClientQuotas": on_cluster(DESCRIBE_CONFIGS),
        "AlterClientQuotas": on_cluster(
            ALTER_CONFIGS, {"entries": [{"entity": [{"entity_type": "user", "entity_name": "u"}]}]}
        ),
        "DescribeUserScramCredentials": on_cluster(DESCRIBE, {"users": [{"name": "u"}]}),
        "AlterUserScramCredentials": on_cluster(ALTER, {"deletions": [{"name": "u", "mechanism": 1}]}),
        "CreateDelegationToken": Call(
            {"owner_principal_type": "User", "owner_principal_name": "u"}, [(CREATE_TOKENS, USER, "User:u")], True
        ),
        "RenewDelegationToken": Call({"hmac": b"none"}),
        "ExpireDelegationToken": Call({"hmac": b"none"}),
        "DescribeDelegationToken": Call({"owners": []}),
        # Groups
        "FindCoordinator": Call({"key": "g", "coordinator_keys": ["g"]}, [see]),
        "FindCoordinator of a transaction": Call(
            {"key_type": 1, "key": "t", "coordinator_keys": ["t"]}, [(DESCRIBE, TRANSACTIONAL_ID, "t")], True
        ),
        "JoinGroup": Call({**member, "session_timeout_ms": 1}, [join]),
        "SyncGroup": Call({**member, "protocol_type": "a", "protocol_name": "b"}, [join]),
        "Heartbeat": Call(member, [join]),
        "LeaveGroup": Call({**member, "members": [{"member_id": "m"}]}, [join]),
        "DescribeGroups": Call(
            {"groups": [KNOWN_GROUP], "include_authorized_operations": True}, [(DESCRIBE, GROUP, KNOWN_GROUP)]
        ),
        "ListGroups": Call({}, [(DESCRIBE, GROUP, KNOWN_GROUP)]),
        "DeleteGroups": Call({"groups_names": ["g"]}, [remove]),
        "OffsetCommit": Call(
            {**member, "generation_id_or_member_epoch": 5, "topics": [{**named, "partitions": first}]}, [join, read]
        ),
        "OffsetFetch": Call(
            {**group, "topics": [{"name": name, **indexes}], "groups": [{**group, "topics": [{**named, **indexes}]}]},
            [see, describe],
        ),
        "OffsetFetch of all": Call(
            {"group_id": KNOWN_GROUP, "groups": [{"group_id": KNOWN_GROUP}]}, [(DESCRIBE, GROUP, KNOWN_GROUP), describe]
        ),
        "OffsetDelete": Call(
            {"group_id": KNOWN_GROUP, "topics": [{"name": name, "partitions": [{"partition_index": 1}]}]},
            [(DELETE, GROUP, KNOWN_GROUP), read],
        ),
        "ConsumerGroupHeartbeat": Call(
            {**member, "member_epoch": 5, "subscribed_topic_names": [name]}, [join, describe]
        ),
        "ConsumerGroupDescribe": Call(described, [see]),
        "ShareGroupHeartbeat": Call({**member, "member_epoch": 5, "subscribed_topic_names": [name]}, [join, describe]),
        "ShareGroupDescribe": Call(described, [see]),
        "StreamsGroupHeartbeat": Call(
            {"group_id": KNOWN_GROUP, "member_id": "m", "topology": topology, **tasks},
            [(READ, GROUP, KNOWN_GROUP), describe],
            True,
        ),
        "StreamsGroupDescribe": Call(described, [see]),
        "StreamsGroupTopologyDescriptionUpdate": Call(member, [join]),
        "ShareFetch": Call({**member, "topics": shared}, [join, read], True),
        "ShareAcknowledge": Call({**group, "member_id": "other", "share_session_epoch": 1}, [join]),
        "DescribeShareGroupOffsets": Call(
            {"groups": [{**group, "topics": [{"topic_name": name, "partitions": [0]}]}]}, [see, describe], True
        ),
        "AlterShareGroupOffsets": Call(
            {"group_id": "s", "topics": [{"topic_name": "gone", "partitions": first}]},
            [(READ, GROUP, "s"), (READ, TOPIC, "gone")],
            True,
        ),
        "DeleteShareGroupOffsets": Call(
            {"group_id": "s", "topics": [{"topic_name": "gone"}]}, [(DELETE, GROUP, "s"), (READ, TOPIC, "gone")], True
        ),
        **{f"{verb}ShareGroupState": state for verb in ("Initialize", "Read", "Write", "Delete")},
        "ReadShareGroupStateSummary": state,
        # Transactions
        "InitProducerId": Call({}, [write], True),
        "InitProducerId with an id": Call({"transactional_id": "t", "transaction_timeout_ms": -1}, [transact]),
        "AddPartitionsToTxn": Call(
            {
                "v3_and_below_transactional_id": "t",
                "v3_and_below_topics": [{"name": name, "partitions": [0]}],
                "transactions": [{**producer, "topics": [{"name": name, "partitions": [0]}]}],
            },
            [transact, write, (CLUSTER_ACTION, CLUSTER, "kafka-cluster")],
        ),
        "AddOffsetsToTxn": Call({**producer, **group}, [transact, join]),
        "TxnOffsetCommit": Call(
            {**producer, **group, "topics": [{**named, "partitions": first}]}, [transact, join, read]
        ),
        "EndTxn": Call(producer, [transact]),
        "WriteTxnMarkers": on_cluster(CLUSTER_ACTION, {"markers": [{"topics": [{"name": "gone", **indexes}]}]}),
        "DescribeTransactions": Call({"transactional_ids": ["t"]}, [(DESCRIBE, TRANSACTIONAL_ID, "t")]),
        "ListTransactions": Call({}, [(DESCRIBE, TRANSACTIONAL_ID, KNOWN_ID)]),
        # Between nodes
        **dict.fromkeys(
            ["Vote", "BeginQuorumEpoch", "EndQuorumEpoch", "FetchSnapshot", "UpdateRaftVoter", "BrokerRegistration"],
            elsewhere,
        ),
        "controller Fetch": on_cluster(
            CLUSTER_ACTION, {"cluster_id": "another", "topics": [{"topic": "a", "partitions": [{}]}]}, True
        ),
        **{
            api: on_cluster(CLUSTER_ACTION, {"broker_id": 9}, True)
            for api in ("BrokerHeartbeat", "AllocateProducerIds", "AssignReplicasToDirs")
        },
        "AlterPartition": on_cluster(CLUSTER_ACTION, {"broker_id": 9, "topics": [{}]}),
        "ControllerRegistration": on_cluster(CLUSTER_ACTION, {"controller_id": 9}),
        "Envelope": on_cluster(CLUSTER_ACTION),
    }
