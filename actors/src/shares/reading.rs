//! Finds the batches from which a share partition's members acquire records.

use std::sync::Arc;

use klamm_config::limits::shares::MAX_SHARE_READ_BYTES;
use klamm_machines::share::{BatchSpan, Rules, SharePartition};
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::{Aborted, Region};

use super::handle::{Acquired, Acquiring};
use crate::Node;
use crate::replica::{Lookup, Reader, ReplicaHandle};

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
