//! What this broker has read of the remote metadata. It reads when someone needs to know, and follows nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use bytes::Bytes;
use klamm_protocol::PartitionId;
use klamm_protocol::records::remote::RemoteRecord;
use klamm_storage::remote::Catalog;
use parking_lot::Mutex;

use super::TierError;
use super::journal::{Home, Journal};
use crate::Node;

#[derive(Default)]
pub(super) struct Catalogs {
    pub journal: Journal,
    by_partition: Mutex<BTreeMap<PartitionId, Arc<Catalog>>>,
    readers: Mutex<BTreeMap<Home, Arc<Reader>>>,
}

#[derive(Default)]
struct Reader {
    requests: AtomicU64,
    progress: tokio::sync::Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    next: i64,
    /// The requests that had been made when the last complete reading began.
    served: u64,
}

impl Catalogs {
    /// It may lack the latest records, or all.
    pub fn known(&self, partition: PartitionId) -> Arc<Catalog> {
        self.by_partition.lock().get(&partition).cloned().unwrap_or_default()
    }

    /// With every record that was acknowledged before this call.
    pub async fn current(&self, node: &Arc<Node>, partition: PartitionId) -> Result<Arc<Catalog>, TierError> {
        self.catch_up(node, Journal::home_of(node, partition)?).await?;
        Ok(self.known(partition))
    }

    /// The records are about one partition. After an error, any of them may still be written.
    pub async fn publish(&self, node: &Arc<Node>, records: Vec<RemoteRecord>) -> Result<(), TierError> {
        let Some(first) = records.first() else { return Ok(()) };
        let home = Journal::home_of(node, first.partition())?;
        self.journal.append(node, home, records.iter().map(RemoteRecord::encode).collect()).await?;
        self.catch_up(node, home).await
    }

    /// The partitions that still have segments, though the image lacks their topic.
    pub fn orphans(&self, node: &Node) -> Vec<PartitionId> {
        let (image, mut all) = (node.image(), self.by_partition.lock());
        let is_orphan = |id: &PartitionId| image.topic_by_id(id.topic).is_none();
        all.retain(|id, catalog| !catalog.is_empty() || !is_orphan(id));
        all.iter()
            .filter(|(id, catalog)| is_orphan(id) && catalog.own().next().is_some())
            .map(|(&id, _)| id)
            .collect()
    }

    /// Whether this broker's own replica of the home has records that have not been read.
    pub fn may_be_behind(&self, node: &Node, home: Home) -> bool {
        let Home::Topic(id) = home else { return true };
        let next = self.reader(home).progress.try_lock().map(|progress| progress.next);
        node.replicas.get(id).is_some_and(|own| next.is_ok_and(|next| next < own.cell.written_end().0))
    }

    pub async fn catch_up(&self, node: &Arc<Node>, home: Home) -> Result<(), TierError> {
        let reader = self.reader(home);
        let request = reader.requests.fetch_add(1, SeqCst);
        let mut progress = reader.progress.lock().await;
        if progress.served > request {
            return Ok(());
        }
        let (requests, end) = (reader.requests.load(SeqCst), self.journal.end(node, home).await?);
        while progress.next < end
            && let Some((values, next)) = self.journal.read(node, home, progress.next).await?
        {
            self.apply(values);
            progress.next = next;
        }
        progress.served = requests;
        Ok(())
    }

    fn reader(&self, home: Home) -> Arc<Reader> {
        self.readers.lock().entry(home).or_default().clone()
    }

    fn apply(&self, values: Vec<Bytes>) {
        let mut all = self.by_partition.lock();
        for value in values {
            match RemoteRecord::decode(value) {
                Ok(record) => Arc::make_mut(all.entry(record.partition()).or_default()).apply(&record),
                Err(error) => tracing::warn!(%error, "passing over a record that is no remote metadata"),
            }
        }
    }
}
