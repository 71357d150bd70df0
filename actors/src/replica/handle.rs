//! How the rest of the node reaches a replica.

use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use bytes::Bytes;
use klamm_config::limits::replicas::REPLICA_MAILBOX;
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset, PartitionId, TopicPartition};
use klamm_storage::{Appended, Log, Read, StorageError};

use super::cell::Cell;
use super::files::{self, Files};
use super::first_batches::FirstBatches;
use super::following::Delivered;
use super::leading::Append;
use super::{Acks, Content, Delivery, Found, Lookup, Message, Reader, Terms};
use crate::Node;
use crate::disk::Disk;
use crate::runtime::{Gather, Handle, Reply, Unanswered};
use crate::tiering::RemoteRead;

/// It lasts as long as the partition is assigned to this node.
pub struct ReplicaHandle {
    pub id: PartitionId,
    pub name: TopicPartition,
    pub cell: Cell,
    pub(crate) first_batches: FirstBatches,
    pub(super) mailbox: Handle<Message>,
    pub(super) files: Files,
    terms: ArcSwap<Terms>,
    disk: ArcSwap<Disk>,
}

/// Whole batches, for a coordinator that rebuilds its state.
pub struct Loaded {
    pub batches: Bytes,
    pub next_offset: Offset,
    /// The end of the log, with what is not yet written.
    pub end_offset: Offset,
}

impl ReplicaHandle {
    pub(super) fn new(
        id: PartitionId,
        name: TopicPartition,
        disk: Arc<Disk>,
        files: Files,
        terms: Terms,
    ) -> Self {
        let (cell, mailbox) = (Cell::default(), Handle::new(REPLICA_MAILBOX));
        Self {
            id,
            name,
            cell,
            first_batches: FirstBatches::default(),
            mailbox,
            files,
            terms: ArcSwap::from_pointee(terms),
            disk: disk.into(),
        }
    }

    pub fn disk(&self) -> Arc<Disk> {
        self.disk.load_full()
    }

    pub(super) fn set_disk(&self, disk: Arc<Disk>) {
        self.disk.store(disk);
    }

    pub fn terms(&self) -> Arc<Terms> {
        self.terms.load_full()
    }

    pub fn tenant(&self) -> Arc<str> {
        self.peek_terms().tenant.clone()
    }

    /// Cheaper than [`Self::terms`], for a look that does not wait.
    pub fn peek_terms(&self) -> Guard<Arc<Terms>> {
        self.terms.load()
    }

    /// It is sent at once, and answered when the high watermark has passed the batch.
    ///
    /// After NOT_LEADER_OR_FOLLOWER, REQUEST_TIMED_OUT or KAFKA_STORAGE_ERROR the batch may or may not be in the log.
    pub(crate) fn append(
        self: &Arc<Self>,
        content: Content,
        epoch: LeaderEpoch,
        timeout_ms: i32,
    ) -> impl Future<Output = Result<Appended, ApiError>> + Send + use<> {
        let (own, (reply, answer)) = (self.clone(), Gather::one());
        self.send_append(content, epoch, Acks::Isr { timeout_ms }, reply);
        async move { answer.await.unwrap_or_else(|_| Err(own.absence().into())) }
    }

    /// Committed batches from `from`, or from the log's start if that is later.
    pub async fn load(&self, node: &Arc<Node>, from: Offset, max_bytes: usize) -> Result<Loaded, ApiError> {
        let look = move |log: &Log, high_watermark| {
            let from = from.max(log.start_offset());
            let remote = (from < log.local_start_offset()).then(|| RemoteRead {
                lineage: log.lineage(),
                from,
                below: high_watermark,
                max_bytes,
                reads_committed: false,
            });
            (log.read(from, high_watermark, max_bytes), remote, high_watermark, log.end_offset())
        };
        let (mut read, remote, high_watermark, end_offset) = self.inspect(look).await?;
        if let Some(remote) = remote {
            read = Read::Ready(Box::pin(remote.run(node, self)).await?.ok_or(KafkaError::RequestTimedOut)?.0);
        }
        let nothing = Loaded { batches: Bytes::new(), next_offset: from.max(high_watermark), end_offset };
        if matches!(read, Read::Empty) {
            return Ok(nothing);
        }
        let loaded = self.on_disk(move || {
            let Some(region) = read.run()? else { return Ok(nothing) };
            Ok(Loaded { batches: region.read_all()?, next_offset: region.next_offset(), end_offset })
        });
        Ok(loaded.await?)
    }

    /// Has the actor look at its log and high watermark. `look` must not block.
    pub async fn inspect<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Log, Offset) -> T + Send + 'static,
    ) -> Result<T, KafkaError> {
        let inspect = |reply: Reply<T>| {
            Message::Inspect(Box::new(move |log, high_watermark| reply.send(look(log, high_watermark))))
        };
        self.mailbox.ask(inspect).await.map_err(|_| self.absence())
    }

    /// Starts a read of the log's files on a disk thread. If it fails, so does the replica.
    pub fn on_disk<T: Send + 'static, F: FnOnce() -> Result<T, StorageError> + Send + 'static>(
        &self,
        job: F,
    ) -> impl Future<Output = Result<T, KafkaError>> + Send + use<'_, T, F> {
        let disk = self.disk();
        let done = disk.readers.run_for(&self.peek_terms().tenant, job);
        async move {
            match Box::pin(disk.pulse.unless_hung(done)).await.unwrap_or(Err(Unanswered)) {
                Ok(Ok(value)) => Ok(value),
                Ok(Err(error)) if error.is_superseded() || self.files.is_deleted() => {
                    Err(KafkaError::NotLeaderOrFollower)
                }
                Ok(Err(error)) => {
                    match error.misindexed_segment() {
                        Some(base) => self.reindex(base),
                        None => self.fail(&error),
                    }
                    Err(KafkaError::KafkaStorageError)
                }
                Err(_) => Err(KafkaError::KafkaStorageError),
            }
        }
    }

    pub(crate) fn fail(&self, error: &StorageError) {
        self.mailbox.insist(Message::Fail(files::fault(self, error)));
    }

    /// A replica that has lost the lead by failing says so, in place of the `error` that follows from that.
    pub fn explain(&self, error: KafkaError) -> KafkaError {
        Some(self.absence()).filter(|&absence| absence == KafkaError::KafkaStorageError).unwrap_or(error)
    }

    /// Why the actor has not answered. A client retries on either.
    pub fn absence(&self) -> KafkaError {
        if self.mailbox.is_out_of_service() || !self.disk().is_usable() {
            KafkaError::KafkaStorageError
        } else {
            KafkaError::NotLeaderOrFollower
        }
    }

    pub(crate) fn send_append(
        &self,
        content: Content,
        epoch: LeaderEpoch,
        acks: Acks,
        reply: Reply<Result<Appended, ApiError>>,
    ) {
        self.mailbox.send(Message::Append(Append { content, epoch, acks, reply }));
    }

    pub(crate) fn send_lookup(
        &self,
        lookup: Lookup,
        reader: Reader,
        reply: Reply<Result<Found, KafkaError>>,
    ) {
        self.mailbox.send(Message::Read(lookup, reader, reply));
    }

    pub(crate) fn deliver(&self, delivery: Delivery, delivered: Delivered) {
        self.mailbox.send(Message::Deliver(delivery, delivered));
    }

    pub(super) fn set_terms(&self, terms: Terms) {
        self.terms.store(terms.into());
        self.mailbox.insist(Message::TermsChanged);
        self.cell.wake_watchers();
    }
}
