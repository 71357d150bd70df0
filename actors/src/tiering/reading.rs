//! Answers a fetch from the remote part of a log.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::tiering::{MAX_REMOTE_READ_BYTES, READ_AHEAD_CHUNKS};
use klamm_protocol::{KafkaError, Offset};
use klamm_storage::remote::{Lineage, Stretch};
use klamm_storage::{Aborted, Log, Region};
use tokio::time::timeout;

use super::cache::Piece;
use super::meters::Work;
use super::walk::{Walk, indexes_of};
use super::{TierError, Tiering};
use crate::Node;
use crate::replica::{Lookup, Reader, Records, ReplicaHandle};

/// A read that a replica has found to lie before its first segment.
pub struct RemoteRead {
    pub lineage: Lineage,
    pub from: Offset,
    /// The end of what the reader may see.
    pub below: Offset,
    /// The first batch is included however large it is.
    pub max_bytes: usize,
    pub reads_committed: bool,
}

/// One replica's remote part.
pub(super) struct Remote<'a> {
    pub node: &'a Arc<Node>,
    pub tiering: &'a Tiering,
    pub replica: &'a ReplicaHandle,
    pub lineage: &'a Lineage,
}

impl RemoteRead {
    /// `None` if the store has given nothing within `remote.fetch.max.wait.ms`. What it is loading is then kept.
    pub(crate) async fn run(
        self,
        node: &Arc<Node>,
        replica: &ReplicaHandle,
    ) -> Result<Option<Records>, KafkaError> {
        let remote = Remote::of(node, replica, &self.lineage)?;
        let patience = Duration::from_millis(node.settings().get(&broker::REMOTE_FETCH_MAX_WAIT_MS) as u64);
        match timeout(patience, remote.read(&self)).await.unwrap_or(Ok(None)) {
            Err(_) if self.from < replica.cell.log_start() => Err(KafkaError::OffsetOutOfRange),
            outcome => outcome.map_err(|error| remote.report(error)),
        }
    }
}

impl<'a> Remote<'a> {
    pub fn of(
        node: &'a Arc<Node>,
        replica: &'a ReplicaHandle,
        lineage: &'a Lineage,
    ) -> Result<Self, KafkaError> {
        Ok(Self {
            node,
            tiering: node.tiering.as_ref().ok_or(KafkaError::KafkaStorageError)?,
            replica,
            lineage,
        })
    }

    /// Every client tries again after each of these.
    pub fn report(&self, error: TierError) -> KafkaError {
        match error {
            TierError::Replica(error) => error,
            TierError::Store(_) | TierError::Busy => KafkaError::KafkaStorageError,
            TierError::Metadata(_) => {
                self.tiering.meters.note_failure(Work::Metadata, &error);
                KafkaError::KafkaStorageError
            }
        }
    }

    /// A gap is an error, and is never passed over.
    pub async fn stretch_at(&self, offset: Offset) -> Result<Stretch, TierError> {
        let (catalogs, id) = (&self.tiering.catalogs, self.replica.id);
        if let Some(stretch) = self.lineage.stretch_at(&catalogs.known(id), offset) {
            return Ok(stretch);
        }
        self.lineage.stretch_at(&*catalogs.current(self.node, id).await?, offset).ok_or_else(|| {
            TierError::metadata(format!(
                "no remote segment that Klamm stored has offset {offset} of {}",
                self.replica.name
            ))
        })
    }

    async fn read(&self, read: &RemoteRead) -> Result<Option<Records>, TierError> {
        let (mut from, max_bytes) = (read.from, read.max_bytes.min(MAX_REMOTE_READ_BYTES));
        while from < self.lineage.local_start.min(read.below) {
            let stretch = self.stretch_at(from).await?;
            let mut walk = Walk::near(self.tiering, &stretch.segment, from).await?;
            if let Some(region) = walk.take(from..stretch.offsets.end.min(read.below), max_bytes).await? {
                self.read_ahead(walk, &stretch);
                let aborted =
                    if read.reads_committed { self.aborted(stretch, &region).await? } else { Vec::new() };
                return Ok(Some((region, aborted)));
            }
            if !walk.is_at_end() {
                return Ok(None);
            }
            // Compaction has taken the segment's last records, before the topic was tiered.
            from = stretch.offsets.end;
        }
        let lookup = Lookup { from, max_bytes: Some(max_bytes), last_epoch: None };
        let reader = if read.reads_committed { Reader::Committed } else { Reader::Uncommitted };
        Ok(self.replica.read_local(lookup, reader).await?.1)
    }

    fn read_ahead(&self, walk: Walk<'_>, stretch: &Stretch) {
        let (next, catalog) = (walk.next_chunk(), self.tiering.catalogs.known(self.replica.id));
        let after = |last: &Stretch| {
            Some(last.offsets.end)
                .filter(|&at| at < self.lineage.local_start)
                .and_then(|at| self.lineage.stretch_at(&catalog, at))
        };
        let pieces = std::iter::successors(Some(stretch.clone()), after).enumerate().flat_map(|(nth, it)| {
            let first = if nth == 0 { next } else { 0 };
            let chunks = (first..it.segment.chunk_count()).map(Piece::Chunk);
            (nth > 0)
                .then_some(Piece::Indexes)
                .into_iter()
                .chain(chunks)
                .map(move |piece| (it.segment.clone(), piece))
        });
        walk.finish(pieces.take(READ_AHEAD_CHUNKS as usize).collect());
    }

    /// A transaction's marker may lie in any later segment, remote or local.
    async fn aborted(&self, mut stretch: Stretch, region: &Region) -> Result<Vec<Aborted>, TierError> {
        let (mut found, below) = (Vec::new(), region.next_offset());
        loop {
            let (indexes, end) = (indexes_of(self.tiering, &stretch.segment).await?, stretch.offsets.end);
            found.extend(indexes.aborted(stretch.offsets.clone(), below));
            if stretch.is_whole() && indexes.settles(below) {
                return Ok(found);
            }
            let local = move |log: &Log, _| (end >= log.local_start_offset()).then(|| log.find_aborted(end));
            match self.replica.inspect(local).await? {
                Some(Some(job)) => {
                    found.extend(self.replica.on_disk(move || job.run(below)).await?);
                    return Ok(found);
                }
                Some(None) => return Ok(found),
                None => stretch = self.stretch_at(end).await?,
            }
        }
    }
}
