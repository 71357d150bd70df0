//! This node's replica of the metadata log.
//!
//! Owns: the Raft machine, the log, the appends that await their commit and the subscribers that await news.
//! Bounded by: its mailbox, one poll for each subscriber, and `RECENT_BYTES` of the log's tail.
//! A restart loses: the leadership, and with it the outcome of waiting appends. Subscribers keep their place.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::quorum::{FULL_DISK_RETRY_DELAY, RESERVE_REFILL_INTERVAL};
use klamm_machines::raft::{Effect, Effects, Endpoint, Raft, ReplicaKey, Timing, Voter, VoterSet};
use klamm_protocol::batch::ValidBatch;
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{LeaderEpoch, Offset};
use klamm_storage::quorum::{MetadataBatch, QuorumFiles, Reserve, control_batch};
use klamm_storage::{Flushed, Log, StorageError};

use super::feed::Cursor;
use super::recovery::{self, Found};
use super::subscribers::{Answer, Poll, Subscribers};
use super::writer::Change;
use super::{AppendError, Progress, Status};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Reply, now_ms};

pub fn raft_child(node: &Arc<Node>) -> Child {
    let (node, mailbox) = (node.clone(), &node.quorum.raft.mailbox);
    Child::new("raft", mailbox, move || RaftActor { node: node.clone(), replica: None })
}

pub(super) enum Message {
    Append(Append, Reply<Result<Offset, AppendError>>),
    Resign(LeaderEpoch),
    Poll(Cursor, Answer),
    Describe(Reply<Progress>),
    Write(Change),
    Written(Change, Result<(), StorageError>),
    Synced(Result<Flushed, StorageError>),
    /// The disk has dealt with a poll, which comes back if it is still unanswered.
    Read(Option<Poll>),
    RefillReserve,
    ReserveRefilled(Result<(), StorageError>),
    DiskGone,
}

pub(super) struct Append {
    pub epoch: LeaderEpoch,
    pub expected_end: Offset,
    pub records: Vec<VersionedRecord>,
    pub batch: ValidBatch,
}

struct RaftActor {
    node: Arc<Node>,
    /// Present once recovery is done.
    replica: Option<Replica>,
}

struct Replica {
    node: Arc<Node>,
    raft: Raft,
    log: Log,
    files: QuorumFiles,
    reserve: Reserve,
    /// Each with the offset that the high watermark must reach.
    uncommitted: VecDeque<(Offset, Reply<Result<Offset, AppendError>>)>,
    subscribers: Subscribers,
    waits_for_space: bool,
}

type Ctx = Context<RaftActor>;

impl Actor for RaftActor {
    type Message = Message;
    const KIND: &'static str = "raft";

    async fn start(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        let (node, dir) = (self.node.clone(), self.node.disks.metadata_dir().clone());
        let recover = {
            let (dir, settings) = (dir.clone(), node.settings());
            move || recovery::recover(&dir, &settings)
        };
        let Found { log, recovered, bootstrap } =
            node.disks.on_metadata_lane(recover).await?.map_err(fault)?;

        let local = local_voter(&node);
        require_only_voter(&recovered.membership.voters, local.key).map_err(Fault::fatal)?;
        let mut effects = Effects::new();
        let raft = Raft::start(local, recovered, Timing::default(), fastrand::u64(..), &mut effects);
        let (leadership, membership) = (raft.leadership(), raft.membership().clone());
        node.quorum.status.send_replace(Status { leadership, membership, bootstrap });

        let mut accepted = node.quorum.raft.features_accepted.subscribe();
        ctx.spawn(async move {
            let _ = accepted.wait_for(|accepted| *accepted).await;
            Message::RefillReserve
        });
        let files = QuorumFiles::new(dir.disk().clone(), dir.path());
        let replica = Replica {
            node,
            raft,
            log,
            subscribers: Subscribers::new(files.clone()),
            files,
            reserve: Reserve::new(dir.disk().clone(), dir.path()),
            uncommitted: VecDeque::new(),
            waits_for_space: false,
        };
        self.replica.insert(replica).perform(effects, ctx);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        let replica = self.replica.as_mut().expect("messages wait until the start is done");
        let mut effects = Effects::new();
        replica.take(message, &mut effects, ctx)?;
        replica.perform(effects, ctx);
        Ok(())
    }
}

impl Replica {
    fn take(&mut self, message: Message, effects: &mut Effects, ctx: &mut Ctx) -> Result<(), Fault> {
        match message {
            Message::Append(Append { epoch, expected_end, records, batch }, reply) => {
                match self.raft.append(epoch, expected_end, records.len()) {
                    Ok(end) => {
                        self.store(batch, epoch, records, Vec::new());
                        self.uncommitted.push_back((end, reply));
                    }
                    Err(refused) => reply.send(Err(refused.into())),
                }
            }
            Message::Resign(epoch) => self.raft.resign(epoch, effects),
            Message::Poll(cursor, answer) => self.subscribers.park(Poll { cursor, answer }),
            Message::Read(poll) => poll.into_iter().for_each(|poll| self.subscribers.park(poll)),
            Message::Describe(reply) => reply.send(Progress {
                leadership: self.raft.leadership(),
                voters: self.raft.membership().voters.clone(),
                high_watermark: self.raft.high_watermark(),
                synced_end: self.log.synced_end_offset(),
            }),

            Message::Write(change) => self.write(change, ctx),
            Message::Written(change, Err(error)) if error.is_disk_full() => {
                if !std::mem::replace(&mut self.waits_for_space, true) {
                    tracing::error!(%error, "metadata cannot change until there is free space on its disk");
                }
                ctx.send_after(FULL_DISK_RETRY_DELAY, Message::Write(change));
            }
            Message::Written(change, outcome) => {
                outcome.map_err(fault)?;
                self.waits_for_space = false;
                match change {
                    Change::Election(election, _) => self.raft.election_persisted(election, effects),
                    Change::Log(write) => self.log.complete(write),
                }
            }
            Message::Synced(flushed) => {
                self.log.flushed(flushed.map_err(fault)?);
                self.raft.log_synced(self.log.synced_end_offset(), effects);
            }

            Message::RefillReserve => {
                let reserve = self.reserve.clone();
                self.on_disk(ctx, move || Message::ReserveRefilled(reserve.refill()));
            }
            Message::ReserveRefilled(outcome) => {
                if let Err(error) = outcome {
                    tracing::debug!(%error, "the reserve of disk space is not full");
                }
                ctx.send_after(RESERVE_REFILL_INTERVAL, Message::RefillReserve);
            }
            Message::DiskGone => return Err(Fault::new("the metadata directory's disk actor went away")),
        }
        Ok(())
    }

    /// Carries out the machine's decisions, and starts whatever work has become possible.
    fn perform(&mut self, effects: Effects, ctx: &mut Ctx) {
        for effect in effects {
            match effect {
                Effect::PersistElection(election) => {
                    let state = recovery::state_of(election, self.raft.membership());
                    self.write(Change::Election(election, state), ctx);
                }
                Effect::AppendControl { epoch, records } => {
                    self.store(control_batch(&records, now_ms()).build(), epoch, Vec::new(), records);
                }
                Effect::Commit { high_watermark } => {
                    let committed = self.uncommitted.partition_point(|(end, _)| *end <= high_watermark);
                    self.uncommitted.drain(..committed).for_each(|(end, reply)| reply.send(Ok(end)));
                }
                Effect::Announce(leadership) => {
                    self.uncommitted
                        .drain(..)
                        .for_each(|(_, reply)| reply.send(Err(AppendError::Interrupted)));
                    let membership = self.raft.membership().clone();
                    self.node.quorum.status.send_modify(|status| {
                        (status.leadership, status.membership) = (leadership, membership);
                    });
                    if let Some(leader) = leadership.leader {
                        tracing::info!(
                            leader = leader.0,
                            epoch = leadership.epoch.0,
                            "the quorum has a leader"
                        );
                    }
                }
            }
        }

        if let Some(write) = self.log.take_write() {
            self.write(Change::Log(write), ctx);
        }
        // Only a leader has use for a sync, and its first one covers whatever recovery found unsynced.
        if self.raft.leadership().leader.is_some()
            && let Some(flush) = self.log.take_flush()
        {
            self.on_disk(ctx, move || Message::Synced(flush.run()));
        }
        for read in self.subscribers.serve(&self.raft, &self.log) {
            self.on_disk(ctx, move || Message::Read(read()));
        }
    }

    fn store(
        &mut self,
        batch: ValidBatch,
        epoch: LeaderEpoch,
        records: Vec<VersionedRecord>,
        control: Vec<ControlRecord>,
    ) {
        let (size_bytes, timestamp_ms) = (batch.size_bytes(), batch.max_timestamp_ms());
        let appended = self.log.append(batch, epoch, timestamp_ms);
        let first_offset = appended.expect("a batch without a producer fits any segment").first_offset;
        let end_offset = self.log.end_offset();
        assert_eq!(end_offset, self.raft.log_end(), "the machine and the log disagree on the log's end");
        let batch =
            MetadataBatch { first_offset, end_offset, epoch, timestamp_ms, size_bytes, records, control };
        self.subscribers.remember(batch);
    }

    fn write(&self, mut change: Change, ctx: &mut Ctx) {
        let (files, reserve) = (self.files.clone(), self.reserve.clone());
        self.on_disk(ctx, move || {
            let outcome = change.run(&files, &reserve);
            Message::Written(change, outcome)
        });
    }

    fn on_disk(&self, ctx: &mut Ctx, job: impl FnOnce() -> Message + Send + 'static) {
        let done = self.node.disks.on_metadata_lane(job);
        ctx.spawn(async move { done.await.unwrap_or(Message::DiskGone) });
    }
}

/// A restart mends neither corruption nor a failed fsync, and the node cannot run without its metadata.
pub(super) fn fault(error: StorageError) -> Fault {
    let message = format!("the metadata log is unusable: {error}");
    if error.is_corruption() || error.is_failed_sync() { Fault::fatal(message) } else { Fault::new(message) }
}

fn local_voter(node: &Node) -> Voter {
    let settings = node.settings();
    let listeners = settings.advertised_listeners().iter().filter(|own| own.is_controller);
    let endpoints =
        listeners.map(|own| Endpoint { listener: own.name.clone(), host: own.host.clone(), port: own.port });
    Voter::new(ReplicaKey::new(node.id, node.disks.metadata_dir().meta().directory_id), endpoints.collect())
}

fn require_only_voter(voters: &VoterSet, local: ReplicaKey) -> Result<(), String> {
    let other = voters.iter().find(|voter| voter.key.id != local.id);
    match (other, voters.get(local.id)) {
        _ if voters.is_only(local) => Ok(()),
        (Some(other), _) => Err(format!(
            "the metadata log names node {} as a voter, but Klamm runs only as a quorum of one",
            other.key.id
        )),
        (None, Some(own)) => Err(format!(
            "the voter is node {} with directory id {}, but this metadata directory has id {}. \
             Start from the directory that holds the voter's log",
            local.id,
            own.key.directory_id_or_zero(),
            local.directory_id_or_zero()
        )),
        (None, None) => Err("nothing names a voter, and Klamm cannot join a quorum that others began. Set \
             controller.quorum.voters to this node, or format its directories with --standalone"
            .to_owned()),
    }
}
