//! The decoded tail of the metadata log, which serves subscribers that keep up.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::quorum::RECENT_BYTES;
use klamm_protocol::Offset;
use klamm_storage::quorum::MetadataBatch;

#[derive(Default)]
pub(super) struct Recent {
    batches: VecDeque<Arc<MetadataBatch>>,
    bytes: usize,
}

impl Recent {
    pub fn push(&mut self, batch: MetadataBatch) {
        self.bytes += batch.size_bytes;
        self.batches.push_back(Arc::new(batch));
        while self.bytes > RECENT_BYTES {
            self.bytes -= self.batches.pop_front().map_or(0, |oldest| oldest.size_bytes);
        }
    }

    /// The batches from `from` on, unless the first of them is no longer held.
    pub fn read(&self, from: Offset) -> Option<impl Iterator<Item = &Arc<MetadataBatch>>> {
        let first = self.batches.binary_search_by_key(&from, |batch| batch.first_offset).ok()?;
        Some(self.batches.range(first..))
    }
}
