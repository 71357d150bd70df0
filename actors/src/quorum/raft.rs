//! The actor of this node's replica of the metadata log.
//!
//! Owns: the Raft machine, the log, its connections, and the appends, fetches and subscribers that wait.
//! Bounded by: its mailbox, one call to each peer, one poll for each subscriber, and `RECENT_BYTES` of the log's tail.
//! A restart loses: the leadership, and with it the outcome of waiting appends. Subscribers keep their place.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::quorum::RAFT_MAILBOX;
use klamm_config::{Settings, broker};
use klamm_machines::raft::{Effects, Endpoint, LogEnd, Raft, ReplicaKey, Timing, Voter, VoterChange};
use klamm_protocol::batch::ValidBatch;
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{ApiError, LeaderEpoch, Offset};
use klamm_storage::quorum::{StagedSnapshot, StoredSnapshot};
use klamm_storage::{Flushed, StorageError};

use super::feed::Cursor;
use super::inbox::{Inbound, Served};
use super::outbox::Finished;
use super::recovery::{self, Found};
use super::replica::Replica;
use super::subscribers::{self, Poll};
use super::writer::Change;
use super::{AppendError, Progress, upkeep};
use crate::Node;
use crate::runtime::{Actor, Answer, Child, Context, Fault, Reply};

pub fn raft_child(node: &Arc<Node>) -> Child {
    let (node, mailbox) = (node.clone(), &node.quorum.raft.mailbox);
    Child::new("raft", mailbox, move || RaftActor {
        node: node.clone(),
        replica: None,
        put_off: VecDeque::new(),
    })
}

pub(super) enum Message {
    Append(Append, Reply<Committed>),
    Resign(LeaderEpoch),
    Poll(Cursor, subscribers::Answer),
    Describe(Reply<Progress>),
    Serve(Inbound, Reply<Served>),
    CheckChange(VoterChange, Reply<Result<(), ApiError>>),
    /// If the change needs a record, the reply holds the future of its commit.
    ChangeVoters(VoterChange, Reply<Result<Option<Answer<Committed>>, ApiError>>),
    /// Holds the snapshots against the limits of retention, and does so again later if it `repeats`.
    Tidy {
        repeats: bool,
    },

    /// The time for which it was set.
    Timer(i64),
    Called(Box<Finished>),
    Write(Change),
    Written(Change, Result<(), StorageError>),
    Synced(Result<Flushed, StorageError>),
    /// The disk has dealt with a poll, which comes back if it is still unanswered.
    Read(Option<Poll>),
    Staged(LogEnd, Result<(StagedSnapshot, Vec<ControlRecord>), StorageError>),
    Reshaped(Result<Box<Replica>, StorageError>),
    Surveyed(Result<Vec<StoredSnapshot>, StorageError>),
    Tidied(Result<(), StorageError>),
    RefillReserve,
    ReserveRefilled(Result<(), StorageError>),
    DiskGone,
}

pub(super) type Committed = Result<Offset, AppendError>;

pub(super) struct Append {
    pub epoch: LeaderEpoch,
    pub expected_end: Offset,
    pub records: Vec<VersionedRecord>,
    pub batch: ValidBatch,
}

pub(super) struct RaftActor {
    node: Arc<Node>,
    /// Absent until recovery is done, and while the disk has it to cut its log.
    replica: Option<Box<Replica>>,
    put_off: VecDeque<Message>,
}

pub(super) type Ctx = Context<RaftActor>;

impl Actor for RaftActor {
    type Message = Message;
    const KIND: &'static str = "raft";

    async fn start(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        let (node, settings) = (self.node.clone(), self.node.settings());
        let recover = {
            let (dir, settings) = (node.disks.metadata_dir().clone(), settings.clone());
            move || recovery::recover(&dir, &settings)
        };
        let Found { store, recovered, bootstrap, credentials } =
            node.disks.on_metadata_lane(recover).await?.map_err(fault)?;

        node.security.logins.credentials.begin_with(&credentials);

        let (local, mut effects) = (local_voter(&node), Effects::new());
        let raft = Raft::start(local.clone(), recovered, timing(&settings), fastrand::u64(..), &mut effects);
        require_own_disk(&raft).map_err(Fault::fatal)?;
        node.quorum.status.send_modify(|status| status.bootstrap = bootstrap);

        let mut accepted = node.quorum.raft.features_accepted.subscribe();
        ctx.spawn(async move {
            let _ = accepted.wait_for(|accepted| *accepted).await;
            Message::RefillReserve
        });
        if settings.is_controller() {
            let upkeep = upkeep::run(node.clone(), local);
            ctx.spawn(async { match upkeep.await {} });
        }
        let replica = self.replica.insert(Box::new(Replica::new(node, raft, store)));
        replica.perform(effects, ctx);
        replica.go_on(ctx);
        ctx.address().send(Message::Tidy { repeats: true });
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        match message {
            Message::Reshaped(replica) => self.replica.insert(replica.map_err(fault)?).resume(ctx)?,
            Message::DiskGone => return Err(Fault::new("the metadata directory's disk actor went away")),
            Message::Append(..)
            | Message::Describe(_)
            | Message::Serve(..)
            | Message::CheckChange(..)
            | Message::ChangeVoters(..)
                if self.put_off.len() >= RAFT_MAILBOX => {}
            message => self.put_off.push_back(message),
        }
        while let Some(replica) = &mut self.replica
            && let Some(message) = self.put_off.pop_front()
        {
            if let Some(reshape) = replica.take(message, ctx)? {
                let replica = self.replica.take().expect("it has just been used");
                let done = self.node.disks.on_metadata_lane(move || replica.reshape(reshape));
                ctx.spawn(async { done.await.map_or(Message::DiskGone, Message::Reshaped) });
            }
        }
        Ok(())
    }

    async fn stop(&mut self, _: &mut Ctx) {
        if let Some(replica) = &mut self.replica {
            replica.hand_over().await;
        }
    }
}

/// A restart mends neither corruption nor a failed fsync, and the node cannot run without its metadata.
pub(super) fn fault(error: StorageError) -> Fault {
    let message = format!("the metadata log is unusable: {error}");
    if error.is_corruption() || error.fails_directory() { Fault::fatal(message) } else { Fault::new(message) }
}

fn timing(settings: &Settings) -> Timing {
    let at_least_one = |setting| i64::from(settings.get::<i32>(setting)).max(1);
    Timing {
        election_timeout_ms: at_least_one(&broker::CONTROLLER_QUORUM_ELECTION_TIMEOUT_MS),
        fetch_timeout_ms: at_least_one(&broker::CONTROLLER_QUORUM_FETCH_TIMEOUT_MS),
        election_backoff_max_ms: at_least_one(&broker::CONTROLLER_QUORUM_ELECTION_BACKOFF_MAX_MS),
    }
}

fn local_voter(node: &Node) -> Voter {
    let settings = node.settings();
    let listeners = settings.advertised_listeners().iter().filter(|own| own.is_controller);
    let endpoints =
        listeners.map(|own| Endpoint { listener: own.name.clone(), host: own.host.clone(), port: own.port });
    Voter::new(ReplicaKey::new(node.id, node.disks.metadata_dir().meta().directory_id), endpoints.collect())
}

/// If the only voter is this node on another disk, there is nobody to wait for.
fn require_own_disk(raft: &Raft) -> Result<(), String> {
    let (voters, local) = (&raft.membership().voters, raft.local().key);
    match voters.get(local.id) {
        Some(own) if voters.is_only(own.key) && !voters.includes(local) => Err(format!(
            "the voter is node {} with directory id {}, but this metadata directory has id {}. \
             Start from the directory that holds the voter's log",
            local.id,
            own.key.directory_id_or_zero(),
            local.directory_id_or_zero()
        )),
        _ => Ok(()),
    }
}
