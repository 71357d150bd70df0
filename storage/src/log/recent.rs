//! Where the latest batches lie, so that readers near the end of a log need no IO to find them.

use std::collections::VecDeque;

use klamm_config::limits::storage::{LOG_BYTES_PER_RECENT_BATCH, MAX_RECENT_BATCHES, MIN_RECENT_BATCHES};
use klamm_protocol::Offset;
use klamm_protocol::batch::BatchHeader;

/// An unbroken run of batches that ends with the log's last. It may span segments.
#[derive(Debug, Default)]
pub(super) struct RecentBatches {
    places: VecDeque<Place>,
    /// The base offset of the first.
    start: i64,
    covered_bytes: u64,
}

/// Some whole batches in one segment.
pub(super) struct Run {
    pub position: u64,
    pub len: usize,
    pub first_batch_bytes: usize,
    pub next_offset: Offset,
}

#[derive(Debug, Clone, Copy)]
struct Place {
    next_offset: Offset,
    position: u32,
    size_bytes: u32,
}

impl RecentBatches {
    pub fn push(&mut self, header: &BatchHeader, position: u64) {
        if self.places.is_empty() {
            self.start = header.base_offset().0;
        }
        let earned = (self.covered_bytes / LOG_BYTES_PER_RECENT_BATCH) as usize;
        while self.places.len() >= earned.saturating_add(1).clamp(MIN_RECENT_BATCHES, MAX_RECENT_BATCHES)
            && let Some(oldest) = self.places.pop_front()
        {
            self.start = oldest.next_offset.0;
            self.covered_bytes -= u64::from(oldest.size_bytes);
        }
        let size_bytes = header.size_bytes() as u32;
        self.places.push_back(Place {
            next_offset: header.next_offset(),
            position: position as u32,
            size_bytes,
        });
        self.covered_bytes += u64::from(size_bytes);
    }

    pub fn holds(&self, offset: Offset) -> bool {
        !self.places.is_empty() && offset.0 >= self.start
    }

    /// The batches from the one that holds `from`, as far as `below`, which must not lie beyond that one's segment.
    pub fn run(&self, from: Offset, below: Offset, max_bytes: usize) -> Option<Run> {
        let skipped = self.places.partition_point(|place| place.next_offset <= from);
        let first = *self.places.get(skipped).filter(|first| first.next_offset <= below)?;
        let span = |last: &Place| (last.position + last.size_bytes - first.position) as usize;
        let taken = self.places.partition_point(|place| {
            place.next_offset <= first.next_offset || place.next_offset <= below && span(place) <= max_bytes
        });
        let last = &self.places[taken - 1];
        Some(Run {
            position: first.position.into(),
            len: span(last),
            first_batch_bytes: first.size_bytes as usize,
            next_offset: last.next_offset,
        })
    }
}
