//! Tells a consumer which batches of a fetch it may show.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::{Batch, CorruptBatch, Marker};
use crate::messages::fetch_response::AbortedTransaction;

pub struct AbortFilter {
    /// The latest first.
    coming: Vec<AbortedTransaction>,
    aborting: HashSet<i64>,
}

impl AbortFilter {
    /// For one partition of one response.
    pub fn new(aborted: Option<Vec<AbortedTransaction>>) -> Self {
        let mut coming = aborted.unwrap_or_default();
        coming.sort_unstable_by_key(|it| Reverse(it.first_offset));
        Self { coming, aborting: HashSet::new() }
    }

    /// False for a marker, and for a batch that was aborted. It must see every batch, in order.
    pub fn passes(&mut self, batch: &Batch) -> Result<bool, CorruptBatch> {
        while let Some(begun) = self.coming.pop_if(|it| it.first_offset <= batch.last_offset().0) {
            self.aborting.insert(begun.producer_id.0);
        }
        if let Some(marker) = Marker::of(batch)?.filter(|it| !it.commits) {
            self.aborting.remove(&marker.producer.0);
        }
        let is_aborted =
            batch.is_transactional() && batch.producer_id().is_some_and(|id| self.aborting.contains(&id.0));
        Ok(!batch.is_control() && !is_aborted)
    }
}
