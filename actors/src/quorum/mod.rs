//! The metadata log: its Raft replica, and the publisher that turns it into images.

mod calls;
mod feed;
mod following;
mod inbox;
mod meters;
mod outbox;
mod publisher;
mod raft;
mod reading;
mod recent;
mod recovery;
mod replay;
mod replica;
mod status;
mod store;
mod subscribers;
mod support;
mod upkeep;
mod voters;
mod writer;

use klamm_config::Address;
use klamm_config::limits::quorum::{MAX_BATCH_BYTES, RAFT_MAILBOX};
use klamm_machines::raft::{AppendRefused, Leadership, ReplicaProgress, Voter, VoterSet};
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};
use klamm_storage::quorum::record_batch;
use tokio::sync::watch;

pub use feed::{FeedError, RaftEvent, Subscription};
pub(crate) use inbox::{Appetite, Inbound, Served};
pub use publisher::publisher_child;
pub use raft::raft_child;
use raft::{Append, Message};
pub(crate) use replay::{Replay, Unreplayable};
use status::Status;
pub(crate) use store::snapshot_at;
pub(crate) use voters::add_voter;

use crate::runtime::{Handle, Unanswered, now_ms};

/// What the rest of the node knows of the quorum. It outlives the actors.
pub struct Quorum {
    pub raft: RaftHandle,
    status: watch::Sender<Status>,
}

pub struct RaftHandle {
    mailbox: Handle<Message>,
    local: NodeId,
    /// True once the publisher has found that Klamm implements the cluster's feature levels.
    features_accepted: watch::Sender<bool>,
}

/// How far the metadata log has come, as this replica sees it.
#[derive(Debug, Clone)]
pub struct Progress {
    pub leadership: Leadership,
    pub voters: VoterSet,
    pub high_watermark: Option<Offset>,
    pub synced_end: Offset,
    /// Only the leader knows of others than itself. The times are the wall clock's.
    pub of_voters: Vec<ReplicaProgress>,
    pub of_observers: Vec<ReplicaProgress>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum AppendError {
    #[error("the records need more than the {MAX_BATCH_BYTES} bytes that one metadata batch may have")]
    TooLarge,
    #[error(transparent)]
    Refused(#[from] AppendRefused),
    #[error("the leader stepped down or restarted, so the records may or may not be committed")]
    Interrupted,
}

impl Quorum {
    pub fn new(local: NodeId) -> Self {
        let features_accepted = watch::Sender::new(false);
        Self {
            raft: RaftHandle { mailbox: Handle::new(RAFT_MAILBOX), local, features_accepted },
            status: watch::Sender::default(),
        }
    }

    pub fn leader(&self) -> Leadership {
        self.status.borrow().leadership
    }

    /// With the leader's endpoints, if they are known.
    pub fn located_leader(&self) -> (Leadership, Option<Voter>) {
        let status = self.status.borrow();
        (status.leadership, status.leader.clone())
    }

    pub fn kraft_version(&self) -> i16 {
        self.status.borrow().membership.kraft_version
    }

    pub fn voters(&self) -> VoterSet {
        self.status.borrow().membership.voters.clone()
    }

    /// What `format` left for the first leader to append. Known from a subscription's first event on.
    pub fn bootstrap_records(&self) -> Vec<VersionedRecord> {
        self.status.borrow().bootstrap.clone()
    }

    pub async fn wait_for_leader(&self) -> Voter {
        self.wait_for_leader_that(|_| true).await
    }

    /// Waits until a leader is known that is another node than `former`, or is somewhere else.
    pub async fn wait_for_successor(&self, former: &Voter, listener: &str) -> Voter {
        let is_other =
            |it: &Voter| (it.key.id, it.endpoint(listener)) != (former.key.id, former.endpoint(listener));
        self.wait_for_leader_that(is_other).await
    }

    async fn wait_for_leader_that(&self, is_wanted: impl Fn(&Voter) -> bool) -> Voter {
        let mut status = self.status.subscribe();
        let known = status.wait_for(|status| status.leader.as_ref().is_some_and(&is_wanted)).await;
        known
            .ok()
            .and_then(|status| status.leader.clone())
            .expect("the sender is borrowed, and has named a leader")
    }
}

impl RaftHandle {
    /// Follows the log from its latest snapshot on.
    ///
    /// Nothing is delivered until the publisher has accepted the cluster's feature levels, so no
    /// subscriber acts on metadata that Klamm would misread.
    pub fn subscribe(&self) -> Subscription {
        Subscription::new(self.mailbox.clone(), self.local, Some(self.features_accepted.subscribe()))
    }

    /// Appends one atomic batch to a log that ends at `expected_end`.
    ///
    /// It is sent at once, so calls keep their order. The future gives the new end when that is committed.
    ///
    /// # Panics
    /// If there are no records.
    pub fn append(
        &self,
        epoch: LeaderEpoch,
        expected_end: Offset,
        records: Vec<VersionedRecord>,
    ) -> impl Future<Output = Result<Offset, AppendError>> + Send + use<> {
        let batch = record_batch(&records, MAX_BATCH_BYTES, now_ms());
        let asked = (batch.size_bytes() <= MAX_BATCH_BYTES).then(|| {
            let append = Append { epoch, expected_end, records, batch: batch.build() };
            self.mailbox.ask(|reply| Message::Append(append, reply))
        });
        async move { asked.ok_or(AppendError::TooLarge)?.await.unwrap_or(Err(AppendError::Interrupted)) }
    }

    /// Gives up leading `epoch`, if this node still does.
    pub fn resign(&self, epoch: LeaderEpoch) {
        self.mailbox.send(Message::Resign(epoch));
    }

    /// Has the machine answer another replica. The answer comes once what it promises is on disk.
    pub(crate) async fn serve(&self, inbound: Inbound) -> Result<Served, Unanswered> {
        self.mailbox.ask(|reply| Message::Serve(inbound, reply)).await
    }

    pub async fn progress(&self) -> Result<Progress, Unanswered> {
        self.mailbox.ask(Message::Describe).await
    }
}

/// Where a voter is reached through a listener.
pub(crate) fn voter_address(voter: &Voter, listener: &str) -> Option<Address> {
    voter.endpoint(listener).map(|endpoint| Address { host: endpoint.host.clone(), port: endpoint.port })
}
