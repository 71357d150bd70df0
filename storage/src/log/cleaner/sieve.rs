//! Decides what compaction leaves of each batch. Batches must come in the log's order.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use klamm_config::limits::storage::ABORTED_WINDOW_OFFSETS;
use klamm_protocol::batch::{Batch, BatchHeader, CorruptBatch, Glimpse};
use klamm_protocol::{Offset, ProducerId};

use super::keys::Keys;
use crate::StorageError;
use crate::log::transactions::aborted_within;
use crate::producers::LastTrace;
use crate::segment::{Aborted, Segment};

pub struct Sieve {
    pub keys: Keys,
    /// `keys` knows every record before this. Those from here on stay as they are.
    pub mapped_end: Offset,
    /// The latest horizon among the batches that stay.
    pub latest_horizon_ms: Option<i64>,
    rules: Rules,
    last_traces: HashMap<ProducerId, LastTrace>,
    /// The producers of whose present transaction some batch stays. Its marker must then stay too.
    with_data: HashSet<ProducerId>,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub now_ms: i64,
    pub delete_retention_ms: i64,
    pub max_decompressed_bytes: usize,
}

pub struct Sifted {
    pub batch: Option<Batch>,
    /// For an abort marker, whether a reader can still meet what it aborted.
    pub is_indexed: bool,
}

/// The aborted transactions that overlap some stretch of the log.
#[derive(Default)]
pub struct Aborts {
    offsets: Option<Range<Offset>>,
    /// Each producer's in order.
    by_producer: HashMap<ProducerId, Vec<Aborted>>,
}

impl Aborts {
    /// The aborted transaction that a batch belongs to, or ends.
    pub fn of(
        &mut self,
        header: &BatchHeader,
        segments: &[Segment],
    ) -> Result<Option<Aborted>, StorageError> {
        let Some(producer) = header.producer_id().filter(|_| header.is_transactional()) else {
            return Ok(None);
        };
        let offset = header.base_offset();
        if self.offsets.as_ref().is_none_or(|offsets| !offsets.contains(&offset)) {
            self.by_producer.clear();
            for aborted in aborted_within(
                segments,
                self.offsets.insert(offset..offset + ABORTED_WINDOW_OFFSETS).clone(),
            )? {
                self.by_producer.entry(aborted.producer).or_default().push(aborted);
            }
        }
        let own = self.by_producer.get(&producer).map_or(&[][..], Vec::as_slice);
        Ok(own.get(own.partition_point(|it| it.marker < offset)).copied().filter(|it| it.first <= offset))
    }
}

impl Sieve {
    pub fn new(keys: Keys, from: Offset, last_traces: HashMap<ProducerId, LastTrace>, rules: Rules) -> Self {
        Self {
            keys,
            mapped_end: from,
            latest_horizon_ms: None,
            rules,
            last_traces,
            with_data: HashSet::default(),
        }
    }

    /// Takes note of the keys in the next batch that has not been cleaned. False once the table is full.
    pub fn map(&mut self, batch: &Batch, is_aborted: bool) -> Result<bool, CorruptBatch> {
        if !is_aborted && !batch.is_control() {
            for record in batch.records(self.rules.max_decompressed_bytes)?.glimpses() {
                if record.offset >= self.mapped_end
                    && record.key.is_some_and(|key| !self.keys.note(key, record.offset))
                {
                    self.mapped_end = record.offset;
                    return Ok(false);
                }
            }
        }
        self.mapped_end = batch.next_offset();
        Ok(true)
    }

    /// With `is_last` its header stays in any case, so that a reader can reach the end of the segment.
    pub fn sift(&mut self, batch: Batch, is_aborted: bool, is_last: bool) -> Result<Sifted, CorruptBatch> {
        if batch.base_offset() >= self.mapped_end {
            return Ok(Sifted { batch: Some(batch), is_indexed: true });
        }
        let header = *batch.header();
        let producer = header.producer_id().filter(|_| header.is_transactional());
        let is_indexed = header.is_control() && producer.is_some_and(|id| self.with_data.remove(&id));
        let kept = match (header.is_control(), is_aborted) {
            (true, _) if is_indexed => Some(batch),
            (false, true) => None,
            _ => self.thin(batch)?,
        };
        let batch = kept.or_else(|| (is_last || self.is_last_trace(&header)).then(|| header.emptied()));
        if batch.is_some() && !header.is_control() {
            self.with_data.extend(producer);
        }
        Ok(Sifted { batch, is_indexed })
    }

    /// A tombstone, or a marker with nothing left to end, first gets a horizon, and goes once that has passed.
    fn thin(&mut self, batch: Batch) -> Result<Option<Batch>, CorruptBatch> {
        let Rules { now_ms, delete_retention_ms, max_decompressed_bytes } = self.rules;
        let records = batch.records(max_decompressed_bytes)?;
        let is_expired = batch.delete_horizon_ms().is_some_and(|horizon_ms| horizon_ms <= now_ms);
        let is_fading = |record: &Glimpse<'_>| record.is_tombstone || batch.is_control();
        let is_latest = |record: &Glimpse<'_>| {
            batch.is_control() || record.key.is_some_and(|key| self.keys.latest(key) <= Some(record.offset))
        };
        let stays = |it: Glimpse<'_>| {
            it.offset >= self.mapped_end || is_latest(&it) && !(is_expired && is_fading(&it))
        };
        let kept: Vec<bool> = records.glimpses().map(stays).collect();
        if !kept.contains(&true) {
            return Ok(None);
        }
        let fades = records.glimpses().zip(&kept).any(|(record, &kept)| kept && is_fading(&record));
        let needs_horizon =
            fades && batch.delete_horizon_ms().is_none() && batch.next_offset() <= self.mapped_end;
        let horizon_ms = needs_horizon.then(|| now_ms.saturating_add(delete_retention_ms));
        if fades && !is_expired {
            self.latest_horizon_ms = self.latest_horizon_ms.max(horizon_ms.or(batch.delete_horizon_ms()));
        }
        Ok(Some(if needs_horizon || kept.contains(&false) {
            records.thinned(&kept, horizon_ms)
        } else {
            batch
        }))
    }

    fn is_last_trace(&self, header: &BatchHeader) -> bool {
        match header.producer_id().and_then(|id| self.last_traces.get(&id)) {
            Some(LastTrace::Data { last_offset }) => header.last_offset() == *last_offset,
            Some(LastTrace::Marker(epoch)) => header.is_control() && header.producer_epoch() == *epoch,
            None => false,
        }
    }
}
