//! The partitions that some actor should have a look at.

use std::collections::BTreeSet;
use std::time::Duration;

use klamm_protocol::PartitionId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::timeout;

/// Each is in it once, so it is bounded by the node's replicas.
#[derive(Default)]
pub(super) struct Backlog {
    partitions: Mutex<BTreeSet<PartitionId>>,
    added: Notify,
}

impl Backlog {
    pub fn add(&self, partition: PartitionId) {
        self.partitions.lock().insert(partition);
        self.added.notify_one();
    }

    /// Waits for some, though for no longer than `patience`, and takes them all.
    pub async fn take(&self, patience: Option<Duration>) -> BTreeSet<PartitionId> {
        match patience {
            Some(patience) => drop(timeout(patience, self.added.notified()).await),
            None => self.added.notified().await,
        }
        std::mem::take(&mut self.partitions.lock())
    }
}
