//! A share partition's state as its coordinator keeps it: loading, checking and writing it.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::shares::STATE_CALL_PATIENCE;
use klamm_config::{broker, duration_ms, group};
use klamm_machines::share::{Progress, SharePartition, UNKNOWN_START};
use klamm_protocol::messages::share_state::{Read, Stored, Write};
use klamm_protocol::messages::{ReadShareGroupStateRequest, WriteShareGroupStateRequest};
use klamm_protocol::{ApiError, KafkaError, Offset};
use klamm_storage::TimeQuery;

use super::handle::PartitionHandle;
use super::{settings_of, state_calls};
use crate::Node;
use crate::runtime::now_ms;
use crate::tiering::find_time;

pub(super) struct Loaded {
    pub machine: SharePartition,
    pub state_epoch: i32,
}

pub(super) async fn load(node: Arc<Node>, handle: Arc<PartitionHandle>) -> Result<Loaded, ApiError> {
    let stored = read(&node, &handle).await?;
    let is_stored = stored.start_offset != UNKNOWN_START;
    let start = if is_stored { stored.start_offset } else { first_start(&node, &handle).await?.0 };
    Ok(Loaded {
        machine: SharePartition::load(start, is_stored, &stored.state_batches),
        state_epoch: stored.state_epoch,
    })
}

/// Fails unless the coordinator still has this state epoch and start.
pub(super) async fn check(
    node: Arc<Node>,
    handle: Arc<PartitionHandle>,
    state_epoch: i32,
    start: Option<i64>,
) -> Result<(), ApiError> {
    let stored = read(&node, &handle).await?;
    if (stored.state_epoch, stored.start_offset) != (state_epoch, start.unwrap_or(UNKNOWN_START)) {
        return Err(ApiError::new(KafkaError::FencedStateEpoch, "The group has been reset or deleted."));
    }
    Ok(())
}

pub(super) async fn write(
    node: Arc<Node>,
    handle: Arc<PartitionHandle>,
    state_epoch: i32,
    progress: Progress,
) -> Result<(), ApiError> {
    let write = Write {
        partition: handle.key.partition.index,
        state_epoch,
        leader_epoch: handle.epoch.0,
        start_offset: progress.start,
        delivery_complete_count: progress.completed,
        state_batches: progress.batches,
    };
    state_calls::call::<WriteShareGroupStateRequest>(&node, &handle.key, write, STATE_CALL_PATIENCE)
        .await
        .map(drop)
}

async fn read(node: &Node, handle: &PartitionHandle) -> Result<Stored, ApiError> {
    let read = Read { partition: handle.key.partition.index, leader_epoch: handle.epoch.0 };
    state_calls::call::<ReadShareGroupStateRequest>(node, &handle.key, read, STATE_CALL_PATIENCE).await
}

async fn first_start(node: &Arc<Node>, handle: &PartitionHandle) -> Result<Offset, KafkaError> {
    let (replica, reset) =
        (&handle.replica, settings_of(node, &handle.key.group).get(&group::SHARE_AUTO_OFFSET_RESET));
    let Some(age_ms) = reset.strip_prefix("by_duration:").and_then(duration_ms) else {
        return replica
            .inspect(move |log, end| if reset == "earliest" { log.start_offset() } else { end })
            .await;
    };
    let query = TimeQuery::AtOrAfter(now_ms().saturating_sub(age_ms).max(0));
    let patience =
        Duration::from_millis(node.settings().get(&broker::REMOTE_LIST_OFFSETS_REQUEST_TIMEOUT_MS) as u64);
    let (found, end) = find_time(node, replica, (query, patience), |_, end| end).await?;
    Ok(found.map_or(end, |found| found.offset))
}
