//! Requests and responses, at the versions of Kafka 4.4.
//!
//! Each has one definition: kafka-protocol's where that is current (see `library`), and otherwise
//! one of the files here. Paths and names follow kafka-protocol either way. The newer group protocols are declared
//! here whole, a family to a file, since their messages and records share their parts.

pub mod add_raft_voter_request;
pub mod add_raft_voter_response;
pub mod api_versions_request;
pub mod api_versions_response;
pub mod broker_heartbeat_request;
pub mod broker_heartbeat_response;
pub mod consumer_groups;
pub mod delete_groups_request;
pub mod delete_groups_response;
pub mod describe_log_dirs_request;
pub mod describe_log_dirs_response;
mod library;
pub mod list_offsets_request;
pub mod list_offsets_response;
pub mod offset_commit_request;
pub mod offset_fetch_request;
pub mod share_fetch;
pub mod share_groups;
pub mod share_state;
pub mod streams_groups;
pub mod txn_offset_commit_request;
pub mod txn_offset_commit_response;
pub mod unregister_controller_request;
pub mod unregister_controller_response;
pub mod write_txn_markers_request;
pub mod write_txn_markers_response;

pub use add_raft_voter_request::AddRaftVoterRequest;
pub use add_raft_voter_response::AddRaftVoterResponse;
pub use api_versions_request::ApiVersionsRequest;
pub use api_versions_response::ApiVersionsResponse;
pub use broker_heartbeat_request::BrokerHeartbeatRequest;
pub use broker_heartbeat_response::BrokerHeartbeatResponse;
pub use consumer_groups::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
};
pub use delete_groups_request::DeleteGroupsRequest;
pub use delete_groups_response::DeleteGroupsResponse;
pub use describe_log_dirs_request::DescribeLogDirsRequest;
pub use describe_log_dirs_response::DescribeLogDirsResponse;
pub use kafka_protocol::messages::{BrokerId, GroupId, TopicName, TransactionalId};
pub use library::*;
pub use list_offsets_request::ListOffsetsRequest;
pub use list_offsets_response::ListOffsetsResponse;
pub use offset_commit_request::OffsetCommitRequest;
pub use offset_fetch_request::OffsetFetchRequest;
pub use share_fetch::{
    ShareAcknowledgeRequest, ShareAcknowledgeResponse, ShareFetchRequest, ShareFetchResponse,
};
pub use share_groups::{
    AlterShareGroupOffsetsRequest, AlterShareGroupOffsetsResponse, DeleteShareGroupOffsetsRequest,
    DeleteShareGroupOffsetsResponse, DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse,
    ShareGroupDescribeRequest, ShareGroupDescribeResponse, ShareGroupHeartbeatRequest,
    ShareGroupHeartbeatResponse,
};
pub use share_state::{
    DeleteShareGroupStateRequest, DeleteShareGroupStateResponse, InitializeShareGroupStateRequest,
    InitializeShareGroupStateResponse, ReadShareGroupStateRequest, ReadShareGroupStateResponse,
    ReadShareGroupStateSummaryRequest, ReadShareGroupStateSummaryResponse, WriteShareGroupStateRequest,
    WriteShareGroupStateResponse,
};
pub use streams_groups::{
    StreamsGroupDescribeRequest, StreamsGroupDescribeResponse, StreamsGroupHeartbeatRequest,
    StreamsGroupHeartbeatResponse, StreamsGroupTopologyDescriptionUpdateRequest,
    StreamsGroupTopologyDescriptionUpdateResponse,
};
pub use txn_offset_commit_request::TxnOffsetCommitRequest;
pub use txn_offset_commit_response::TxnOffsetCommitResponse;
pub use unregister_controller_request::UnregisterControllerRequest;
pub use unregister_controller_response::UnregisterControllerResponse;
pub use write_txn_markers_request::WriteTxnMarkersRequest;
pub use write_txn_markers_response::WriteTxnMarkersResponse;

use crate::wire::Decodable;
use crate::wire::layout::Layout;

/// The layout of every message, for checking against Kafka's schemas.
pub fn layouts() -> Vec<&'static Layout> {
    let declared = [
        AddRaftVoterRequest::LAYOUT,
        AddRaftVoterResponse::LAYOUT,
        UnregisterControllerRequest::LAYOUT,
        UnregisterControllerResponse::LAYOUT,
        ApiVersionsRequest::LAYOUT,
        ApiVersionsResponse::LAYOUT,
        BrokerHeartbeatRequest::LAYOUT,
        BrokerHeartbeatResponse::LAYOUT,
        DeleteGroupsRequest::LAYOUT,
        DeleteGroupsResponse::LAYOUT,
        DescribeLogDirsRequest::LAYOUT,
        DescribeLogDirsResponse::LAYOUT,
        ListOffsetsRequest::LAYOUT,
        ListOffsetsResponse::LAYOUT,
        OffsetCommitRequest::LAYOUT,
        OffsetFetchRequest::LAYOUT,
        WriteTxnMarkersResponse::LAYOUT,
        WriteTxnMarkersRequest::LAYOUT,
        TxnOffsetCommitResponse::LAYOUT,
        TxnOffsetCommitRequest::LAYOUT,
        ConsumerGroupHeartbeatRequest::LAYOUT,
        ConsumerGroupHeartbeatResponse::LAYOUT,
        ConsumerGroupDescribeRequest::LAYOUT,
        ConsumerGroupDescribeResponse::LAYOUT,
        ShareGroupHeartbeatRequest::LAYOUT,
        ShareGroupHeartbeatResponse::LAYOUT,
        ShareGroupDescribeRequest::LAYOUT,
        ShareGroupDescribeResponse::LAYOUT,
        DescribeShareGroupOffsetsRequest::LAYOUT,
        DescribeShareGroupOffsetsResponse::LAYOUT,
        AlterShareGroupOffsetsRequest::LAYOUT,
        AlterShareGroupOffsetsResponse::LAYOUT,
        DeleteShareGroupOffsetsRequest::LAYOUT,
        DeleteShareGroupOffsetsResponse::LAYOUT,
        ShareFetchRequest::LAYOUT,
        ShareFetchResponse::LAYOUT,
        ShareAcknowledgeRequest::LAYOUT,
        ShareAcknowledgeResponse::LAYOUT,
        InitializeShareGroupStateRequest::LAYOUT,
        InitializeShareGroupStateResponse::LAYOUT,
        ReadShareGroupStateRequest::LAYOUT,
        ReadShareGroupStateResponse::LAYOUT,
        WriteShareGroupStateRequest::LAYOUT,
        WriteShareGroupStateResponse::LAYOUT,
        DeleteShareGroupStateRequest::LAYOUT,
        DeleteShareGroupStateResponse::LAYOUT,
        ReadShareGroupStateSummaryRequest::LAYOUT,
        ReadShareGroupStateSummaryResponse::LAYOUT,
        StreamsGroupHeartbeatRequest::LAYOUT,
        StreamsGroupHeartbeatResponse::LAYOUT,
        StreamsGroupDescribeRequest::LAYOUT,
        StreamsGroupDescribeResponse::LAYOUT,
        StreamsGroupTopologyDescriptionUpdateRequest::LAYOUT,
        StreamsGroupTopologyDescriptionUpdateResponse::LAYOUT,
    ];
    declared.into_iter().chain(library::adopted()).collect()
}

/// Calls a macro with the name of each API, for the tests and the fuzzer.
#[doc(hidden)]
#[macro_export]
macro_rules! with_every_api {
    ($callback:ident) => {
        $callback! {
            ApiVersions Produce Fetch ListOffsets OffsetForLeaderEpoch InitProducerId DescribeProducers
            DescribeLogDirs Metadata DescribeCluster DescribeTopicPartitions CreateTopics CreatePartitions
            DeleteTopics DescribeConfigs AlterConfigs IncrementalAlterConfigs ListConfigResources DescribeAcls
            CreateAcls DeleteAcls FindCoordinator JoinGroup SyncGroup Heartbeat LeaveGroup DescribeGroups
            ListGroups DeleteGroups OffsetCommit OffsetFetch OffsetDelete DeleteRecords AddPartitionsToTxn
            AddOffsetsToTxn TxnOffsetCommit EndTxn WriteTxnMarkers DescribeTransactions ListTransactions
            BrokerRegistration BrokerHeartbeat ControllerRegistration AddRaftVoter AlterPartitionReassignments
            AlterPartition AlterReplicaLogDirs AssignReplicasToDirs BeginQuorumEpoch ElectLeaders
            EndQuorumEpoch FetchSnapshot ListPartitionReassignments RemoveRaftVoter UnregisterBroker
            UnregisterController UpdateFeatures UpdateRaftVoter Vote AllocateProducerIds Envelope
            DescribeQuorum ConsumerGroupHeartbeat ConsumerGroupDescribe StreamsGroupHeartbeat
            StreamsGroupDescribe StreamsGroupTopologyDescriptionUpdate ShareGroupHeartbeat ShareGroupDescribe
            DescribeShareGroupOffsets AlterShareGroupOffsets DeleteShareGroupOffsets ShareFetch
            ShareAcknowledge InitializeShareGroupState ReadShareGroupState WriteShareGroupState
            DeleteShareGroupState ReadShareGroupStateSummary SaslHandshake SaslAuthenticate
            DescribeUserScramCredentials AlterUserScramCredentials DescribeClientQuotas AlterClientQuotas
            CreateDelegationToken RenewDelegationToken ExpireDelegationToken DescribeDelegationToken
            GetTelemetrySubscriptions PushTelemetry
        }
    };
}
