//! The calls that ask about logs without reading their records.

mod describe_log_dirs;
mod list_offsets;
mod offset_for_leader_epoch;

use std::sync::Arc;

use klamm_protocol::{KafkaError, LeaderEpoch};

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
    let image = call.node.image();
    let replica =
        call.node.replicas.of_topic(image.topic(topic).ok_or(KafkaError::UnknownTopicOrPartition)?, index)?;
    replica.peek_terms().check_leads(epoch)?;
    Ok(replica)
}
