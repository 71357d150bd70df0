//! The Raft machine at work: its inputs, and what is done about its decisions.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use futures_util::future::join_all;
use klamm_config::limits::quorum::{
    FULL_DISK_RETRY_DELAY, RESERVE_REFILL_INTERVAL, RETENTION_CHECK_INTERVAL,
};
use klamm_machines::raft::{Effect, Effects, Leadership, Raft, ReplicaProgress, Request};
use klamm_protocol::batch::ValidBatch;
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::metadata::VersionedRecord;
use klamm_protocol::{LeaderEpoch, Offset};
use klamm_storage::quorum::{MetadataBatch, Reserve, control_batch};
use tokio::time::timeout;

use super::inbox::{Inbound, Inbox, Served};
use super::meters::QuorumMeters;
use super::outbox::Outbox;
use super::raft::{Append, Committed, Ctx, Message, fault};
use super::store::{Reshape, Store};
use super::subscribers::{Poll, Subscribers};
use super::writer::Change;
use super::{AppendError, Progress, recovery};
use crate::Node;
use crate::runtime::{Alarm, Fault, Gather, Reply, now_ms};

pub(super) struct Replica {
    pub node: Arc<Node>,
    pub raft: Raft,
    pub store: Store,
    pub outbox: Outbox,
    pub subscribers: Subscribers,
    pub meters: QuorumMeters,
    /// The part of a snapshot that has been fetched so far.
    pub download: Vec<u8>,
    /// The machine's time, as of the message in hand.
    pub clock_ms: i64,
    alarm: Alarm,
    inbox: Inbox,
    reserve: Reserve,
    /// Each with the offset that the high watermark must reach.
    uncommitted: VecDeque<(Offset, Reply<Committed>)>,
    waits_for_space: bool,
    has_abstained: bool,
}

impl Replica {
    pub fn new(node: Arc<Node>, raft: Raft, store: Store) -> Self {
        let dir = node.disks.metadata_dir();
        Self {
            raft,
            outbox: Outbox::new(node.clone()),
            subscribers: Subscribers::default(),
            store,
            meters: QuorumMeters::new(&node.meters),
            download: Vec::new(),
            clock_ms: 0,
            alarm: Alarm::new(),
            inbox: Inbox::default(),
            reserve: Reserve::new(dir.disk().clone(), dir.path()),
            uncommitted: VecDeque::new(),
            waits_for_space: false,
            has_abstained: false,
            node,
        }
    }

    /// If it calls for a reshaping, nothing else may happen until that is done.
    pub fn take(&mut self, message: Message, ctx: &mut Ctx) -> Result<Option<Reshape>, Fault> {
        let mut effects = Effects::new();
        self.clock_ms = self.alarm.now_ms();
        self.raft.tick(self.clock_ms, &mut effects);
        self.perform(mem::take(&mut effects), ctx);

        let mut reshape = None;
        match message {
            Message::Called(finished) => reshape = self.take_answer(*finished, &mut effects, ctx),
            Message::Staged(snapshot, staged) => reshape = self.take_snapshot(snapshot, staged, ctx),
            message => self.dispatch(message, &mut effects, ctx)?,
        }
        self.perform(effects, ctx);
        match reshape {
            None => self.go_on(ctx),
            Some(_) if self.store.log.is_at_rest() => {}
            Some(_) => return Err(Fault::new("the metadata log had to be cut while it was being written")),
        }
        Ok(reshape)
    }

    /// Carries out the machine's decisions.
    pub fn perform(&mut self, effects: Effects, ctx: &mut Ctx) {
        for effect in effects {
            match effect {
                Effect::PersistElection(election) => {
                    let state = recovery::state_of(election, self.raft.membership());
                    self.write(Change::Election(election, state), ctx);
                }
                Effect::AppendControl { epoch, records } => {
                    self.append(control_batch(&records, now_ms()).build(), epoch, Vec::new(), records);
                }
                Effect::Commit { high_watermark } => {
                    let committed = self.uncommitted.partition_point(|(end, _)| *end <= high_watermark);
                    self.uncommitted.drain(..committed).for_each(|(end, reply)| reply.send(Ok(end)));
                }
                Effect::Announce(_) => {
                    self.uncommitted
                        .drain(..)
                        .for_each(|(_, reply)| reply.send(Err(AppendError::Interrupted)));
                }
            }
        }
    }

    /// Tells the node where things stand, and starts whatever work has become possible.
    pub fn go_on(&mut self, ctx: &mut Ctx) {
        self.publish_status();
        if let Some(write) = self.store.log.take_write() {
            self.write(Change::Log(write), ctx);
        }
        if let Some(flush) = self.store.log.take_flush() {
            self.on_disk(ctx, move || Message::Synced(flush.run()));
        }
        for read in self.subscribers.serve(&self.raft, &self.store) {
            self.on_disk(ctx, move || Message::Read(read()));
        }
        self.inbox.release(&self.raft, &self.store, self.outbox.leader(&self.raft), self.clock_ms);
        // The answer to a fetch may cut the log, which must then have no job under way.
        for call in self.outbox.dial(&self.raft, self.store.log.is_at_rest(), self.clock_ms) {
            ctx.spawn(async { Message::Called(Box::new(call.await)) });
        }
        self.set_timer(ctx);
    }

    /// A leader that stops tells the others, so that they need not wait to miss it.
    pub async fn hand_over(&mut self) {
        let Leadership { epoch, leader } = self.raft.leadership();
        if leader != Some(self.node.id) || self.raft.membership().voters.is_only(self.raft.local().key) {
            return;
        }
        self.raft.resign(epoch, &mut Effects::new());
        self.publish_status();
        self.inbox.release(&self.raft, &self.store, None, self.clock_ms);
        self.outbox.reset();
        let calls = join_all(self.outbox.dial(&self.raft, false, self.clock_ms));
        let _unheard = timeout(self.outbox.call_timeout(), calls).await;
    }

    pub fn on_disk(&self, ctx: &mut Ctx, job: impl FnOnce() -> Message + Send + 'static) {
        let done = self.node.disks.on_metadata_lane(job);
        ctx.spawn(async move { done.await.unwrap_or(Message::DiskGone) });
    }

    fn dispatch(&mut self, message: Message, effects: &mut Effects, ctx: &mut Ctx) -> Result<(), Fault> {
        match message {
            Message::Append(Append { epoch, expected_end, records, batch }, reply) => {
                match self.raft.append(epoch, expected_end, records.len()) {
                    Ok(end) => {
                        self.append(batch, epoch, records, Vec::new());
                        self.uncommitted.push_back((end, reply));
                    }
                    Err(refused) => reply.send(Err(refused.into())),
                }
            }
            Message::Resign(epoch) => self.raft.resign(epoch, effects),
            Message::Poll(cursor, answer) => self.subscribers.park(Poll { cursor, answer }),
            Message::Read(poll) => poll.into_iter().for_each(|poll| self.subscribers.park(poll)),
            Message::Describe(reply) => reply.send(self.progress()),
            Message::Serve(inbound, reply) => self.serve(inbound, reply, effects),
            Message::CheckChange(change, reply) => reply.send(self.raft.check_change(&change)),
            Message::ChangeVoters(change, reply) => {
                let end = self.raft.change_voters(&change, effects);
                reply.send(end.map(|end| {
                    let (end, (reply, committed)) = (end?, Gather::one());
                    self.uncommitted.push_back((end, reply));
                    Some(committed)
                }));
            }
            Message::Timer(due_ms) => self.alarm.rang(due_ms),

            // A later state may be on disk by now, and must stay.
            Message::Write(Change::Election(election, _)) if election != self.raft.election() => {}
            Message::Write(change) => self.write(change, ctx),
            Message::Written(change, Err(error)) if error.is_disk_full() => {
                if !mem::replace(&mut self.waits_for_space, true) {
                    tracing::error!(%error, "metadata cannot change until there is free space on its disk");
                }
                ctx.send_after(FULL_DISK_RETRY_DELAY, Message::Write(change));
            }
            Message::Written(change, outcome) => {
                outcome.map_err(fault)?;
                self.waits_for_space = false;
                match change {
                    Change::Election(election, _) => self.raft.election_persisted(election, effects),
                    Change::Log(write) => self.store.log.complete(write),
                }
            }
            Message::Synced(flushed) => {
                self.store.log.flushed(flushed.map_err(fault)?);
                self.raft.log_synced(self.store.log.synced_end_offset(), effects);
            }

            Message::Tidy { repeats } => {
                let files = self.store.files.clone();
                self.on_disk(ctx, move || Message::Surveyed(files.survey_snapshots()));
                if repeats {
                    ctx.send_after(RETENTION_CHECK_INTERVAL, Message::Tidy { repeats });
                }
            }
            Message::Surveyed(Ok(stored)) => {
                if let Some(remove) = self.store.retain(&stored, &self.node.settings(), now_ms()) {
                    self.on_disk(ctx, move || Message::Tidied(remove()));
                }
            }
            Message::Surveyed(Err(error)) | Message::Tidied(Err(error)) => {
                tracing::warn!(%error, "cannot remove old metadata");
            }
            Message::Tidied(Ok(())) => {}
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
            Message::Called(_) | Message::Staged(..) | Message::Reshaped(_) | Message::DiskGone => {
                unreachable!("it is taken before")
            }
        }
        Ok(())
    }

    fn serve(&mut self, inbound: Inbound, reply: Reply<Served>, effects: &mut Effects) {
        let answer = self.raft.answer(&inbound.request, &self.store, effects);
        self.inbox.hold(&inbound, answer, reply, self.clock_ms);
        match inbound.request {
            Request::BeginEpoch { leader, epoch, .. } | Request::EndEpoch { leader, epoch, .. } => {
                let leadership = Leadership { epoch, leader: Some(leader) };
                self.outbox.take_hint(&self.raft, leadership, inbound.leader_endpoints);
            }
            Request::Vote(vote)
                if !self.raft.may_back(vote.log_end) && !mem::replace(&mut self.has_abstained, true) =>
            {
                tracing::warn!(
                    "this voter began on a blank disk, so it elects nobody until it has caught up with a leader, \
                     or all other voters are running"
                );
            }
            _ => {}
        }
    }

    fn append(
        &mut self,
        mut batch: ValidBatch,
        epoch: LeaderEpoch,
        records: Vec<VersionedRecord>,
        control: Vec<ControlRecord>,
    ) {
        let (size_bytes, timestamp_ms) = (batch.size_bytes(), batch.max_timestamp_ms());
        let first_offset = self.store.log.end_offset();
        batch.stamp(first_offset, epoch);
        self.store.log.append_replicated(batch, timestamp_ms).expect("the batch continues the log");
        let end_offset = self.store.log.end_offset();
        assert_eq!(end_offset, self.raft.log_end(), "the machine and the log disagree on the log's end");
        let batch =
            MetadataBatch { first_offset, end_offset, epoch, timestamp_ms, size_bytes, records, control };
        self.subscribers.remember(batch);
    }

    fn write(&self, mut change: Change, ctx: &mut Ctx) {
        let (files, reserve) = (self.store.files.clone(), self.reserve.clone());
        self.on_disk(ctx, move || {
            let outcome = change.run(&files, &reserve);
            Message::Written(change, outcome)
        });
    }

    fn set_timer(&mut self, ctx: &mut Ctx) {
        let held_ms = self.inbox.deadline_ms().filter(|due_ms| *due_ms > self.clock_ms);
        let others = [held_ms, self.outbox.deadline_ms(self.clock_ms)];
        let due_ms = others.into_iter().flatten().fold(self.raft.deadline_ms(), i64::min);
        self.alarm.set((due_ms < i64::MAX).then_some(due_ms), Message::Timer, ctx);
    }

    fn progress(&self) -> Progress {
        let started_ms = now_ms() - self.clock_ms;
        let dated = |replica: ReplicaProgress| ReplicaProgress {
            fetched_ms: replica.fetched_ms.map(|since_ms| started_ms + since_ms),
            caught_up_ms: replica.caught_up_ms.map(|since_ms| started_ms + since_ms),
            ..replica
        };
        let leadership = self.raft.leadership();
        let leads = leadership.leader == Some(self.node.id);
        Progress {
            leadership,
            voters: self.raft.membership().voters.clone(),
            high_watermark: if leads {
                self.raft.epoch_high_watermark()
            } else {
                self.raft.quorum_high_watermark()
            },
            synced_end: self.store.log.synced_end_offset(),
            of_voters: self.raft.voter_progress().into_iter().map(dated).collect(),
            of_observers: self.raft.observer_progress().into_iter().map(dated).collect(),
        }
    }
}
