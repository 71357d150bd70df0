//! The controller.
//!
//! Owns: the controller machine, and the replies that wait for a commit.
//! Bounded by: `MAILBOX_OPERATIONS`, and `MAX_WAITING_REPLIES` for what it holds back.
//! A restart loses: brokers' sessions, which start afresh, and waiting callers, who get NOT_CONTROLLER.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::Settings;
use klamm_config::limits::controller::MAX_WAITING_REPLIES;
use klamm_machines::controller::{Append, Controller, Decision, Identity, Mark, NotController, Notice};
use klamm_machines::raft::AppendRefused;
use klamm_protocol::{LeaderEpoch, Offset};
use tokio::time::Instant;

use super::meters::ControllerMeters;
use super::pace::Pace;
use super::sentry;
use crate::Node;
use crate::quorum::{AppendError, FeedError, RaftEvent, Subscription};
use crate::runtime::{Actor, Alarm, Child, Context, Fault};

pub fn controller_child(node: &Arc<Node>) -> Child {
    let owned = node.clone();
    Child::new("controller", &node.controller.mailbox, move || ControllerActor::new(owned.clone()))
}

pub(super) enum Message {
    Perform(Job),
    Replay(Subscription, Result<RaftEvent, FeedError>),
    Appended(LeaderEpoch, Result<Offset, AppendError>),
    /// The timer that was set for this time has run out.
    Tick(i64),
}

/// One operation, given the settings and the time. Dropping it tells its caller NOT_CONTROLLER.
pub(super) type Job =
    Box<dyn FnOnce(&mut Controller, &Settings, i64) -> Result<Decision<Release>, NotController> + Send>;

/// Sends a reply. Dropping it tells the caller NOT_CONTROLLER instead.
pub(super) type Release = Box<dyn FnOnce() + Send>;

struct ControllerActor {
    node: Arc<Node>,
    machine: Controller,
    /// Operations that came after this node was elected, and before it had replayed the whole log.
    early: Vec<Job>,
    /// In the order of their marks.
    waiting: VecDeque<Waiting>,
    alarm: Alarm,
    meters: ControllerMeters,
    pace: Pace,
}

struct Waiting {
    after: Mark,
    reply: Option<Release>,
    notices: Vec<Notice>,
}

impl Actor for ControllerActor {
    type Message = Message;
    const KIND: &'static str = "controller";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        follow(self.node.quorum.raft.subscribe(), ctx);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (event, began) = (message.name(), Instant::now());
        self.machine.set_wall_clock(self.alarm.now_ms(), crate::runtime::now_ms());
        match message {
            Message::Perform(job) => self.perform(job),
            Message::Replay(feed, event) => {
                self.replay(event.map_err(Fault::new)?)?;
                self.meters.follow(&self.machine);
                follow(feed, ctx);
            }
            // Raft has written records of its own there. The machine offers the batch again behind them.
            Message::Appended(
                _,
                Err(AppendError::Refused(AppendRefused::WrongOffset { expected, actual })),
            ) if actual > expected => {}
            Message::Appended(epoch, Err(error)) if self.machine.active_epoch() == Some(epoch) => {
                if !self.node.is_stopping() {
                    tracing::warn!("the controller steps down, because it could not append: {error}");
                }
                self.step_down(epoch);
            }
            Message::Appended(..) => {}
            Message::Tick(set_ms) if self.alarm.is_set_for(set_ms) => {
                self.alarm.rang(set_ms);
                if let Ok(decision) = self.machine.tick(&self.node.settings(), self.alarm.now_ms()) {
                    self.hold(decision, |()| None);
                }
            }
            Message::Tick(_) => {}
        }
        if let Some(Append { epoch, first_offset, records }) = self.machine.next_append() {
            let appended = self.node.quorum.raft.append(epoch, first_offset, records);
            ctx.spawn(async move { Message::Appended(epoch, appended.await) });
        }
        self.release_committed();
        self.alarm.set(self.machine.next_tick_ms(), Message::Tick, ctx);
        self.pace.note(event, began);
        Ok(())
    }
}

impl Message {
    fn name(&self) -> &'static str {
        match self {
            Self::Perform(_) => "operation",
            Self::Replay(..) => "replay",
            Self::Appended(..) => "append",
            Self::Tick(_) => "timer",
        }
    }
}

impl ControllerActor {
    fn new(node: Arc<Node>) -> Self {
        let identity =
            Identity { cluster: node.cluster_id.clone(), node: node.id, incarnation: node.incarnation_id };
        let machine = Controller::new(identity, uuid::Uuid::new_v4().as_u64_pair().1);
        let (early, waiting) = Default::default();
        let (meters, pace) = (ControllerMeters::new(&node.meters), Pace::new(&node.settings()));
        Self { node, machine, early, waiting, alarm: Alarm::new(), meters, pace }
    }

    fn perform(&mut self, job: Job) {
        if self.early.len() + self.waiting.len() >= MAX_WAITING_REPLIES {
            return;
        }
        let now_ms = self.alarm.now_ms();
        if self.machine.active_epoch().is_none() && self.is_elected() {
            self.early.push(job);
        } else if let Ok(decision) = job(&mut self.machine, &self.node.settings(), now_ms) {
            self.hold(decision, Some);
        }
    }

    fn replay(&mut self, event: RaftEvent) -> Result<(), Fault> {
        let active_in = self.machine.active_epoch();
        match event {
            RaftEvent::Snapshot(snapshot) => {
                self.machine.restore(snapshot.end_offset, &snapshot.records).map_err(Fault::new)?;
            }
            RaftEvent::Committed { batches, .. } => {
                for batch in batches {
                    let offsets = batch.first_offset..batch.end_offset;
                    self.machine.commit(batch.epoch, offsets, &batch.records).map_err(Fault::new)?;
                }
            }
            RaftEvent::Following(_) => {
                self.machine.deactivate();
                if !self.is_elected() {
                    self.early.clear();
                }
            }
            RaftEvent::Leading { epoch, end_offset } => return self.activate(epoch, end_offset),
        }
        if let (Some(epoch), None) = (active_in, self.machine.active_epoch()) {
            self.step_down(epoch);
        }
        Ok(())
    }

    fn activate(&mut self, epoch: LeaderEpoch, end: Offset) -> Result<(), Fault> {
        self.waiting.clear();
        let (bootstrap, now_ms) = (self.node.quorum.bootstrap_records(), self.alarm.now_ms());
        let decision = self.machine.activate((epoch, end), &bootstrap, &self.node.settings(), now_ms);
        self.hold(decision.map_err(Fault::fatal)?, |()| None);
        self.machine.set_wall_clock(now_ms, crate::runtime::now_ms());
        self.meters.activations.increment(1);
        // Its predecessor may have died with a broker.
        self.node.controller.sentry.send(sentry::Message::Suspect(None));
        for job in std::mem::take(&mut self.early) {
            self.perform(job);
        }
        Ok(())
    }

    /// Raft elects a leader again, and whoever wins starts from what is committed.
    fn step_down(&mut self, epoch: LeaderEpoch) {
        self.machine.deactivate();
        self.waiting.clear();
        self.meters.follow(&self.machine);
        self.node.quorum.raft.resign(epoch);
    }

    fn hold<R>(&mut self, decision: Decision<R>, release: fn(R) -> Option<Release>) {
        self.waiting.push_back(Waiting {
            after: decision.after,
            reply: release(decision.reply),
            notices: decision.notices,
        });
    }

    fn release_committed(&mut self) {
        while let Some(Waiting { reply, notices, .. }) =
            self.waiting.pop_front_if(|next| self.machine.has_committed(next.after))
        {
            for notice in notices {
                match notice {
                    Notice::Info(line) => tracing::info!("{line}"),
                    Notice::Warning(line) => tracing::warn!("{line}"),
                    Notice::Elected { unclean, eligible } => {
                        self.meters.unclean_elections.increment(unclean);
                        self.meters.eligible_elections.increment(eligible);
                    }
                }
            }
            reply.into_iter().for_each(|send| send());
        }
    }

    fn is_elected(&self) -> bool {
        self.node.quorum.leader().leader == Some(self.node.id)
    }
}

fn follow(mut feed: Subscription, ctx: &mut Context<ControllerActor>) {
    ctx.spawn(async move {
        let event = feed.next().await;
        Message::Replay(feed, event)
    });
}
