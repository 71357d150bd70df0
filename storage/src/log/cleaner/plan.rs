//! Whether a log needs cleaning, which of its segments may be touched, and which of those become one.

use std::ops::Range;

use klamm_protocol::Offset;

use crate::log::{Log, LogConfig};
use crate::segment::{Entry, MAX_RELATIVE_OFFSET, OffsetEntry, Segment, TimeEntry};

impl Log {
    /// The share of the cleanable bytes that have not been cleaned, if the log is due.
    pub fn dirtiness(&self, stable_end: Offset, now_ms: i64) -> Option<f64> {
        let (cleanable, from) = (self.cleanable(stable_end, now_ms), self.dirty_start());
        let (clean, dirty) = cleanable.split_at(cleanable.partition_point(|segment| segment.end <= from));
        let [clean_bytes, dirty_bytes] =
            [clean, dirty].map(|part| part.iter().map(|it| it.size_bytes).sum::<u64>());
        let ratio = dirty_bytes as f64 / (clean_bytes + dirty_bytes).max(1) as f64;
        let is_due = ratio > self.config.min_dirty_ratio
            || dirty.iter().any(|segment| self.is_overdue(segment, now_ms))
            || self.delete_horizon_ms.is_some_and(|horizon_ms| horizon_ms <= now_ms);
        (is_due && !cleanable.is_empty()).then_some(ratio)
    }

    /// Whether the last segment has a record that has waited for `max.compaction.lag.ms`. It must have done so here:
    /// records with old timestamps would otherwise have the log rewritten without a pause.
    pub fn is_overdue_for_a_roll(&self, now_ms: i64) -> bool {
        let is_fresh = |since_ms: i64| now_ms.saturating_sub(since_ms) <= self.config.max_compaction_lag_ms;
        self.config.compacted
            && !self.active_since_ms.is_some_and(is_fresh)
            && self.is_overdue(self.active(), now_ms)
    }

    /// The finished segments up to the first that is undecided or too young. They must be synced too, or a record
    /// that a crash then loses could have displaced one that it would not.
    pub(super) fn cleanable(&self, stable_end: Offset, now_ms: i64) -> &[Segment] {
        let (bound, from, lag_ms) =
            (stable_end.min(self.synced_end_offset()), self.dirty_start(), self.config.min_compaction_lag_ms);
        let is_young = |segment: &Segment| {
            lag_ms > 0
                && segment.end > from
                && segment.newest_ms().is_some_and(|ms| now_ms.saturating_sub(ms) < lag_ms)
        };
        let may_clean =
            |pair: &&[Segment]| pair[1].base() <= bound.min(self.created_base) && !is_young(&pair[0]);
        let is_ready = self.config.compacted && !self.durability.awaits_repairs;
        &self.segments[..self.segments.windows(2).take_while(|pair| is_ready && may_clean(pair)).count()]
    }

    pub(super) fn dirty_start(&self) -> Offset {
        let cleaned_end = Some(self.dir.cleaned_end(&self.name)).filter(|&end| end <= self.end_offset());
        cleaned_end.unwrap_or(Offset::ZERO).max(self.segments[0].base())
    }

    fn is_overdue(&self, segment: &Segment, now_ms: i64) -> bool {
        let first_ms = segment.first_timestamp_ms;
        first_ms >= 0 && now_ms.saturating_sub(first_ms) > self.config.max_compaction_lag_ms
    }
}

/// The segments from `first` on that fit into one, as far as those that begin before `below`.
pub(super) fn group(segments: &[Segment], first: usize, below: Offset, config: &LogConfig) -> Range<usize> {
    let (base, mut sums) = (segments[first].base(), [0; 3]);
    let limits =
        [config.max_segment_bytes(), config.segment_index_bytes as u64, config.segment_index_bytes as u64];
    let fitting = segments[first..].iter().take_while(|segment| {
        sums[0] += segment.size_bytes;
        sums[1] += (segment.offsets.len() * OffsetEntry::BYTES) as u64;
        sums[2] += (segment.times.len() * TimeEntry::BYTES) as u64;
        segment.base() < below
            && segment.end - base <= MAX_RELATIVE_OFFSET
            && sums.iter().zip(limits).all(|(&sum, limit)| sum <= limit)
    });
    first..first + fitting.count().max(1)
}
