//! The headers of requests and responses, for every API of Kafka 4.4.

use bytes::Bytes;

use super::{DecodeError, decode};
use crate::messages::RequestHeader;

/// Takes the header off the front of a request, leaving its body.
///
/// The key and the version need not be known ones: the caller decides what to do about those.
pub fn decode_request_header(frame: &mut Bytes) -> Result<RequestHeader, DecodeError> {
    let version = match frame[..] {
        [a, b, c, d, ..] => request_header_version(i16::from_be_bytes([a, b]), i16::from_be_bytes([c, d])),
        _ => 1,
    };
    decode(frame, version)
}

pub fn request_header_version(key: i16, version: i16) -> i16 {
    if is_flexible(key, version) { 2 } else { 1 }
}

pub fn response_header_version(key: i16, version: i16) -> i16 {
    // A client must be able to read the answer to ApiVersions before it knows what the node speaks.
    i16::from(key != API_VERSIONS && is_flexible(key, version))
}

/// The name that Kafka gives an API in its logs and metrics, such as `OffsetCommit`.
pub fn api_name(key: i16) -> Option<&'static str> {
    api(key).map(|(name, _)| name)
}

fn is_flexible(key: i16, version: i16) -> bool {
    api(key).and_then(|(_, first)| first).is_some_and(|first| version >= first)
}

fn api(key: i16) -> Option<(&'static str, Option<i16>)> {
    APIS.get(usize::try_from(key).ok()?).copied()
}

const API_VERSIONS: i16 = 18;

/// By key: the name, and the first flexible version.
const APIS: [(&str, Option<i16>); 95] = [
    ("Produce", Some(9)),
    ("Fetch", Some(12)),
    ("ListOffsets", Some(6)),
    ("Metadata", Some(9)),
    ("LeaderAndIsr", None),
    ("StopReplica", None),
    ("UpdateMetadata", None),
    ("ControlledShutdown", None),
    ("OffsetCommit", Some(8)),
    ("OffsetFetch", Some(6)),
    ("FindCoordinator", Some(3)),
    ("JoinGroup", Some(6)),
    ("Heartbeat", Some(4)),
    ("LeaveGroup", Some(4)),
    ("SyncGroup", Some(4)),
    ("DescribeGroups", Some(5)),
    ("ListGroups", Some(3)),
    ("SaslHandshake", None),
    ("ApiVersions", Some(3)),
    ("CreateTopics", Some(5)),
    ("DeleteTopics", Some(4)),
    ("DeleteRecords", Some(2)),
    ("InitProducerId", Some(2)),
    ("OffsetForLeaderEpoch", Some(4)),
    ("AddPartitionsToTxn", Some(3)),
    ("AddOffsetsToTxn", Some(3)),
    ("EndTxn", Some(3)),
    ("WriteTxnMarkers", Some(1)),
    ("TxnOffsetCommit", Some(3)),
    ("DescribeAcls", Some(2)),
    ("CreateAcls", Some(2)),
    ("DeleteAcls", Some(2)),
    ("DescribeConfigs", Some(4)),
    ("AlterConfigs", Some(2)),
    ("AlterReplicaLogDirs", Some(2)),
    ("DescribeLogDirs", Some(2)),
    ("SaslAuthenticate", Some(2)),
    ("CreatePartitions", Some(2)),
    ("CreateDelegationToken", Some(2)),
    ("RenewDelegationToken", Some(2)),
    ("ExpireDelegationToken", Some(2)),
    ("DescribeDelegationToken", Some(2)),
    ("DeleteGroups", Some(2)),
    ("ElectLeaders", Some(2)),
    ("IncrementalAlterConfigs", Some(1)),
    ("AlterPartitionReassignments", Some(0)),
    ("ListPartitionReassignments", Some(0)),
    ("OffsetDelete", None),
    ("DescribeClientQuotas", Some(1)),
    ("AlterClientQuotas", Some(1)),
    ("DescribeUserScramCredentials", Some(0)),
    ("AlterUserScramCredentials", Some(0)),
    ("Vote", Some(0)),
    ("BeginQuorumEpoch", Some(1)),
    ("EndQuorumEpoch", Some(1)),
    ("DescribeQuorum", Some(0)),
    ("AlterPartition", Some(0)),
    ("UpdateFeatures", Some(0)),
    ("Envelope", Some(0)),
    ("FetchSnapshot", Some(0)),
    ("DescribeCluster", Some(0)),
    ("DescribeProducers", Some(0)),
    ("BrokerRegistration", Some(0)),
    ("BrokerHeartbeat", Some(0)),
    ("UnregisterBroker", Some(0)),
    ("DescribeTransactions", Some(0)),
    ("ListTransactions", Some(0)),
    ("AllocateProducerIds", Some(0)),
    ("ConsumerGroupHeartbeat", Some(0)),
    ("ConsumerGroupDescribe", Some(0)),
    ("ControllerRegistration", Some(0)),
    ("GetTelemetrySubscriptions", Some(0)),
    ("PushTelemetry", Some(0)),
    ("AssignReplicasToDirs", Some(0)),
    ("ListConfigResources", Some(0)),
    ("DescribeTopicPartitions", Some(0)),
    ("ShareGroupHeartbeat", Some(0)),
    ("ShareGroupDescribe", Some(0)),
    ("ShareFetch", Some(0)),
    ("ShareAcknowledge", Some(0)),
    ("AddRaftVoter", Some(0)),
    ("RemoveRaftVoter", Some(0)),
    ("UpdateRaftVoter", Some(0)),
    ("InitializeShareGroupState", Some(0)),
    ("ReadShareGroupState", Some(0)),
    ("WriteShareGroupState", Some(0)),
    ("DeleteShareGroupState", Some(0)),
    ("ReadShareGroupStateSummary", Some(0)),
    ("StreamsGroupHeartbeat", Some(0)),
    ("StreamsGroupDescribe", Some(0)),
    ("DescribeShareGroupOffsets", Some(0)),
    ("AlterShareGroupOffsets", Some(0)),
    ("DeleteShareGroupOffsets", Some(0)),
    ("StreamsGroupTopologyDescriptionUpdate", Some(0)),
    ("UnregisterController", Some(0)),
];
