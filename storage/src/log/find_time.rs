//! Finds a record by its timestamp, for ListOffsets.

use std::ops::Range;

use klamm_config::limits::storage::MAX_TIME_LOOKUP_BATCH_BYTES;
use klamm_protocol::batch::{Batch, CorruptBatch};
use klamm_protocol::{LeaderEpoch, Offset};

use super::Log;
use crate::StorageError;
use crate::segment::{Segment, TimeEntry, vouch};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimeQuery {
    /// The first record whose timestamp is at least this.
    AtOrAfter(i64),
    /// The first record with the largest timestamp.
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TimedOffset {
    pub offset: Offset,
    pub timestamp_ms: i64,
    /// The epoch in which the record was written.
    pub epoch: Option<LeaderEpoch>,
}

#[derive(Debug)]
pub struct TimeJob {
    query: TimeQuery,
    offsets: Range<Offset>,
    /// Those that may hold the answer.
    segments: Vec<Segment>,
}

impl Log {
    /// Searches the written records before `below`.
    pub fn find_time(&self, query: TimeQuery, below: Offset) -> TimeJob {
        let offsets = self.start..below.min(self.written_end);
        let in_range =
            || self.segments_from(offsets.start).take_while(|segment| segment.base() < offsets.end);
        let least_ms = match query {
            TimeQuery::AtOrAfter(time_ms) => time_ms,
            TimeQuery::Max => {
                let whole = in_range().filter(|segment| segment.end <= offsets.end);
                whole.map(|segment| segment.max_time.timestamp_ms).max().unwrap_or(0)
            }
        };
        let segments =
            in_range().filter(|segment| segment.max_time.timestamp_ms >= least_ms).cloned().collect();
        TimeJob { query, offsets, segments }
    }
}

impl TimeJob {
    /// Blocks.
    pub fn run(self) -> Result<Option<TimedOffset>, StorageError> {
        vouch(&self.segments, self.find())
    }

    fn find(&self) -> Result<Option<TimedOffset>, StorageError> {
        let time_ms = match self.query {
            TimeQuery::AtOrAfter(time_ms) => time_ms,
            TimeQuery::Max => self
                .segments
                .iter()
                .try_fold(0, |max_ms, segment| self.max_time_ms(segment).map(|ms| ms.max(max_ms)))?,
        };
        let mut candidates = self.segments.iter().filter(|segment| segment.max_time.timestamp_ms >= time_ms);
        candidates.find_map(|segment| self.search(segment, time_ms).transpose()).transpose()
    }

    /// The largest timestamp in the part of `segment` that may be searched.
    fn max_time_ms(&self, segment: &Segment) -> Result<i64, StorageError> {
        let is_below = |entry: TimeEntry| segment.absolute(entry.relative_offset) < self.offsets.end;
        if is_below(segment.max_time) {
            return Ok(segment.max_time.timestamp_ms);
        }
        let mut max_ms =
            segment.times.lookup(&segment.file).last_where(is_below)?.unwrap_or(TimeEntry::NONE).timestamp_ms;
        let mut cursor = segment.cursor()?;
        segment.skip_ahead(&mut cursor, &segment.offset_lookup(), self.offsets.end, u64::MAX)?;
        while let Some(header) = cursor.header()?.filter(|header| header.next_offset() <= self.offsets.end) {
            max_ms = max_ms.max(header.max_timestamp_ms());
            cursor.skip(&header);
        }
        Ok(max_ms)
    }

    fn search(&self, segment: &Segment, time_ms: i64) -> Result<Option<TimedOffset>, StorageError> {
        let (mut cursor, lookup) = (segment.cursor()?, segment.offset_lookup());
        let precedes = |entry: TimeEntry| {
            entry.timestamp_ms <= time_ms && segment.absolute(entry.relative_offset) < self.offsets.end
        };
        if let Some(entry) = segment.times.lookup(&segment.file).last_where(precedes)? {
            let indexed = segment.seek(&mut cursor, &lookup, segment.absolute(entry.relative_offset))?;
            if indexed.is_none_or(|header| header.max_timestamp_ms() != entry.timestamp_ms) {
                cursor.rewind();
            }
        }
        segment.seek(&mut cursor, &lookup, self.offsets.start)?;
        while let Some(header) = cursor.header()?.filter(|header| header.base_offset() < self.offsets.end) {
            if header.max_timestamp_ms() >= time_ms {
                let batch = cursor.load(&header)?;
                if let Some(found) = TimedOffset::first_in(&batch, time_ms, &self.offsets)
                    .map_err(|what| cursor.corrupt(what))?
                {
                    return Ok(Some(found));
                }
            }
            cursor.skip(&header);
        }
        Ok(None)
    }
}

impl TimedOffset {
    /// The batch's first record among `offsets` that has reached `time_ms`. It may have to decompress.
    pub fn first_in(
        batch: &Batch,
        time_ms: i64,
        offsets: &Range<Offset>,
    ) -> Result<Option<Self>, CorruptBatch> {
        let found = match batch.records(MAX_TIME_LOOKUP_BATCH_BYTES) {
            Err(CorruptBatch::TooLarge { .. }) => {
                Some((batch.base_offset().max(offsets.start), batch.max_timestamp_ms()))
            }
            records => records?
                .map(|record| (record.offset, record.timestamp_ms))
                .find(|(offset, timestamp_ms)| *timestamp_ms >= time_ms && offsets.contains(offset)),
        };
        let epoch = LeaderEpoch::known(batch.leader_epoch().0);
        Ok(found.map(|(offset, timestamp_ms)| TimedOffset { offset, timestamp_ms, epoch }))
    }
}
