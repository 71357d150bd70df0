//! Requests and responses, at the versions of Kafka 4.4.
//!
//! Each has one definition: kafka-protocol's where that is current (see `library`), and otherwise
//! one of the files here. Paths and names follow kafka-protocol either way.

pub mod add_raft_voter_request;
pub mod add_raft_voter_response;
pub mod api_versions_request;
pub mod api_versions_response;
pub mod broker_heartbeat_request;
pub mod broker_heartbeat_response;
pub mod delete_groups_request;
pub mod delete_groups_response;
pub mod describe_log_dirs_request;
pub mod describe_log_dirs_response;
mod library;
pub mod list_offsets_request;
pub mod list_offsets_response;
pub mod offset_commit_request;
pub mod offset_fetch_request;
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
pub use delete_groups_request::DeleteGroupsRequest;
pub use delete_groups_response::DeleteGroupsResponse;
pub use describe_log_dirs_request::DescribeLogDirsRequest;
pub use describe_log_dirs_response::DescribeLogDirsResponse;
pub use kafka_protocol::messages::{ApiKey, BrokerId, GroupId, ProducerId, TopicName, TransactionalId};
pub use library::*;
pub use list_offsets_request::ListOffsetsRequest;
pub use list_offsets_response::ListOffsetsResponse;
pub use offset_commit_request::OffsetCommitRequest;
pub use offset_fetch_request::OffsetFetchRequest;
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
    ];
    declared.into_iter().chain(library::adopted()).collect()
}
