//! What a share partition reads: its stored state, and the batches from which members acquire records.

use crate::tiering::find_time;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::shares::{MAX_SHARE_READ_BYTES, STATE_CALL_PATIENCE};
use klamm_config::{broker, duration_ms, group};
use klamm_machines::share::{BatchSpan, Rules, SharePartition, UNKNOWN_START};
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::messages::ReadShareGroupStateRequest;
use klamm_protocol::messages::share_state::Read;
use klamm_protocol::{ApiError, KafkaError, Offset};
use klamm_storage::{Aborted, Region, TimeQuery};

use super::handle::{Acquired, Acquiring, PartitionHandle};
use super::{settings_of, state_calls};
use crate::Node;
use crate::replica::{Lookup, Reader, ReplicaHandle};
use crate::runtime::now_ms;

pub(super) struct Loaded {
    pub machine: SharePartition,
    pub state_epoch: i32,
}

/// What the log has from an offset on.
pub(super) struct Reading {
    from: Offset,
    region: Region,
    /// The first of the region's batches.
    headers: Vec<BatchHeader>,
    aborted: Vec<Aborted>,
    /// Whether waiting could make the region longer.
    reaches_the_end: bool,
}

pub(super) async fn load(node: Arc<Node>, handle: Arc<PartitionHandle>) -> Result<Loaded, ApiError> {
    let stored = state_calls::call::<ReadShareGroupStateRequest>(
        &node,
        &handle.key,
        read_of(&handle),
        STATE_CALL_PATIENCE,
    )
    .await?;
    let is_stored = stored.start_offset != UNKNOWN_START;
    let start = if is_stored { stored.start_offset } else { first_start(&node, &handle).await?.0 };
    Ok(Loaded {
        machine: SharePartition::load(start, is_stored, &stored.state_batches),
        state_epoch: stored.state_epoch,
    })
}

/// Fails unless the coordinator still has this state epoch and start.
pub(super) async fn check_stored(
    node: Arc<Node>,
    handle: Arc<PartitionHandle>,
    state_epoch: i32,
    start: Option<i64>,
) -> Result<(), ApiError> {
    let stored = state_calls::call::<ReadShareGroupStateRequest>(
        &node,
        &handle.key,
        read_of(&handle),
        STATE_CALL_PATIENCE,
    )
    .await?;
    if (stored.state_epoch, stored.start_offset) != (state_epoch, start.unwrap_or(UNKNOWN_START)) {
        return Err(ApiError::new(KafkaError::FencedStateEpoch, "The group has been reset or deleted."));
    }
    Ok(())
}

fn read_of(handle: &PartitionHandle) -> Read {
    Read { partition: handle.key.partition.index, leader_epoch: handle.epoch.0 }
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

pub(crate) fn visible_end(replica: &ReplicaHandle, reads_committed: bool) -> Offset {
    if reads_committed { replica.cell.stable_end() } else { replica.cell.high_watermark() }
}

/// Finds the batches that hold `reach` offsets from `from` on. `None` if the log has changed, and must be asked again.
pub(super) async fn read(
    node: Arc<Node>,
    replica: Arc<ReplicaHandle>,
    from: Offset,
    reach: i64,
    max_bytes: usize,
    reads_committed: bool,
) -> Result<Option<Reading>, KafkaError> {
    let lookup = Lookup { from, max_bytes: Some(max_bytes.min(MAX_SHARE_READ_BYTES)), last_epoch: None };
    let reader = if reads_committed { Reader::Committed } else { Reader::Uncommitted };
    let (found, region, aborted) = match replica.read_either_tier(&node, lookup, reader).await {
        Ok((found, Some((region, aborted)))) => (found, region, aborted),
        Ok((_, None)) | Err(KafkaError::OffsetOutOfRange) => return Ok(None),
        Err(error) => return Err(error),
    };
    let headers = match region.cached_headers(from, reach) {
        Some(headers) => headers,
        None => {
            let own = region.clone();
            replica.on_disk(move || own.headers(from, reach)).await?
        }
    };
    Ok(Some(Reading {
        from,
        reaches_the_end: region.next_offset() >= found.visible_end,
        region,
        headers,
        aborted,
    }))
}

impl Reading {
    pub fn acquire(
        self,
        machine: &mut SharePartition,
        acquiring: &Acquiring,
        now_ms: i64,
        rules: &Rules,
    ) -> Acquired {
        if self.reaches_the_end && self.region.len() < acquiring.min_bytes {
            return Acquired::Nothing(self.region.len());
        }
        let spans = self.headers.iter().map(|header| BatchSpan {
            offsets: header.base_offset().0..header.next_offset().0,
            is_deliverable: !header.is_control() && header.record_count() > 0 && !self.is_aborted(header),
        });
        let runs =
            machine.acquire(self.from.0, &spans.collect::<Vec<_>>(), &acquiring.appetite, now_ms, rules);
        let Some((first, last)) = runs.first().zip(runs.last()) else { return Acquired::Nothing(0) };
        let before = self.headers.partition_point(|header| header.last_offset().0 < first.first_offset);
        let end = self.headers.partition_point(|header| header.base_offset().0 <= last.last_offset);
        Acquired::Records(self.region.narrowed(&self.headers[..before], &self.headers[before..end]), runs)
    }

    fn is_aborted(&self, header: &BatchHeader) -> bool {
        let has_it = |it: &Aborted| {
            Some(it.producer) == header.producer_id() && (it.first..it.marker).contains(&header.base_offset())
        };
        header.is_transactional() && self.aborted.iter().any(has_it)
    }
}
