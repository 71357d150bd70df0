//! How a session reaches a share partition.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use klamm_config::limits::shares::SHARE_PARTITION_MAILBOX;
use klamm_machines::group::Text;
use klamm_machines::share::{Appetite, ShareKey};
use klamm_protocol::messages::share_fetch::{AcknowledgementBatch, AcquiredRecords};
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset};
use klamm_storage::Region;
use tokio::sync::watch;

use super::partition::Message;
use crate::replica::ReplicaHandle;
use crate::runtime::Handle;

/// It lasts for one leader epoch, and for as long as a session uses it.
pub(super) struct PartitionHandle {
    pub key: ShareKey,
    pub replica: Arc<ReplicaHandle>,
    pub epoch: LeaderEpoch,
    pub mailbox: Handle<Message>,
    supply: watch::Sender<Supply>,
    leases: AtomicUsize,
}

/// What a fetch could get. One that would get nothing costs the actor nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Supply {
    /// It is loading, or has too many records in flight.
    Nothing,
    /// Whatever the log has from here on.
    From(Offset),
    Failed(KafkaError),
    Retired,
}

/// One member's use of a share partition. Dropping it releases what the member holds.
pub(crate) struct Lease {
    handle: Arc<PartitionHandle>,
    member: Text,
}

pub(crate) struct Acquiring {
    pub appetite: Appetite,
    pub max_bytes: usize,
    /// With fewer to be had, nothing is acquired.
    pub min_bytes: usize,
    pub reads_committed: bool,
}

pub(crate) enum Acquired {
    /// The region is the batches that hold them.
    Records(Region, Vec<AcquiredRecords>),
    /// With the bytes that were too few.
    Nothing(usize),
}

impl PartitionHandle {
    pub fn new(key: ShareKey, replica: Arc<ReplicaHandle>, epoch: LeaderEpoch) -> Self {
        let (mailbox, supply) = (Handle::new(SHARE_PARTITION_MAILBOX), watch::Sender::new(Supply::Nothing));
        Self { key, replica, epoch, mailbox, supply, leases: AtomicUsize::new(0) }
    }

    pub fn lease(self: &Arc<Self>, member: Text) -> Lease {
        self.leases.fetch_add(1, SeqCst);
        Lease { handle: self.clone(), member }
    }

    pub fn is_leased(&self) -> bool {
        self.leases.load(SeqCst) > 0
    }

    /// One that is retired stays so.
    pub fn announce(&self, supply: Supply) {
        self.supply.send_if_modified(|known| {
            *known != Supply::Retired && std::mem::replace(known, supply) != supply
        });
    }
}

impl Lease {
    pub fn replica(&self) -> &Arc<ReplicaHandle> {
        &self.handle.replica
    }

    pub fn watch(&self) -> watch::Receiver<Supply> {
        self.handle.supply.subscribe()
    }

    pub fn is_current(&self) -> bool {
        *self.handle.supply.borrow() != Supply::Retired
            && self.replica().peek_terms().check_leads(self.handle.epoch).is_ok()
    }

    pub async fn acquire(&self, acquiring: Acquiring) -> Result<Acquired, KafkaError> {
        let asked = self.handle.mailbox.ask(|reply| Message::Acquire(acquiring, reply));
        asked.await.unwrap_or(Err(KafkaError::NotLeaderOrFollower))
    }

    /// They are sent at once, and answered when they are stored.
    pub fn acknowledge(
        &self,
        batches: Vec<AcknowledgementBatch>,
    ) -> impl Future<Output = Result<(), ApiError>> + use<> {
        let asked =
            self.handle.mailbox.ask(|reply| Message::Acknowledge(self.member.clone(), batches, reply));
        async { asked.await.unwrap_or(Err(KafkaError::NotLeaderOrFollower.into())) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.handle.leases.fetch_sub(1, SeqCst);
        self.handle.mailbox.insist(Message::Release(self.member.clone()));
    }
}
