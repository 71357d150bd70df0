//! The calls about logs that neither read nor write their records.

mod alter_replica_log_dirs;
mod delete_records;
mod describe_log_dirs;
mod list_offsets;
mod offset_for_leader_epoch;

use std::sync::Arc;

use klamm_protocol::{KafkaError, LeaderEpoch};

pub use alter_replica_log_dirs::AlterReplicaLogDirs;
pub use delete_records::DeleteRecords;
pub use describe_log_dirs::DescribeLogDirs;
pub use list_offsets::ListOffsets;
pub use offset_for_leader_epoch::OffsetForLeaderEpoch;

use super::Call;
use crate::replica::ReplicaHandle;

/// This node's replica, if it leads in the epoch that the client names.
pub(super) fn leader_of(
    call: &Call,
    topic: &str,
    index: i32,
    epoch: LeaderEpoch,
) -> Result<Arc<ReplicaHandle>, KafkaError> {
    let replica = replica_of(call, topic, index)?;
    replica.peek_terms().check_leads(epoch).map_err(|error| replica.explain(error))?;
    Ok(replica)
}

pub(super) fn replica_of(call: &Call, topic: &str, index: i32) -> Result<Arc<ReplicaHandle>, KafkaError> {
    call.node
        .replicas
        .of_topic(call.node.image().topic(topic).ok_or(KafkaError::UnknownTopicOrPartition)?, index)
}
