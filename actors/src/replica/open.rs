//! A replica whose log is open: its writes, its flushes and its timer, whichever role it has.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::replicas::FULL_DISK_RETRY_DELAY;
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset};
use klamm_storage::{FlushDue, Log, LogConfig, StorageError, Write};

use super::actor::Ctx;
use super::files::{self, Operation};
use super::following::Following;
use super::leading::Append;
use super::waiters::Waiters;
use super::{Message, ReplicaHandle};
use crate::Node;
use crate::disk::{Disk, Done, Job, Ticket};
use crate::runtime::{Fault, now_ms};

/// Batches go to the disk when the mailbox runs dry, or after this many messages if it never does.
const MAX_GATHERED_MESSAGES: u32 = 64;

pub(super) struct OpenReplica {
    pub node: Arc<Node>,
    pub replica: Arc<ReplicaHandle>,
    pub log: Log,
    pub high_watermark: Offset,
    /// The epoch in which this node leads. The rest of a leader's state is in the cell.
    pub leads_in: Option<LeaderEpoch>,
    pub following: Option<Following>,
    pub waiters: Waiters,
    /// While a producer's earlier batches are being read from the disk, appends wait here in order.
    pub behind_history: VecDeque<Append>,
    pub jobs_outstanding: usize,
    pub disk_is_full: bool,
    pub is_trimming: bool,
    pub disk: Arc<Disk>,
    lane: usize,
    /// A log that is opened again may not know which of its markers are still unreplicated. So until the high
    /// watermark has reached the first offset, the last stable offset stays at the second.
    stable_hold: Option<(Offset, Offset)>,
    /// The write that found the disk full, between two attempts.
    stalled: Option<Box<Write>>,
    timer_ms: Option<i64>,
    gathered_messages: u32,
}

impl OpenReplica {
    pub fn new(node: Arc<Node>, replica: Arc<ReplicaHandle>, log: Log, waiters: Waiters) -> Self {
        let (disk, cell) = (replica.disk(), &replica.cell);
        let remembered = if cell.is_known() {
            Some(cell.high_watermark())
        } else {
            disk.dir.high_watermark(&replica.name)
        };
        cell.set_stalled(false);
        let mut leader = cell.leader();
        leader.iter_mut().for_each(|leader| leader.reopened(log.end_offset()));
        let leads_in = leader.as_ref().map(|leader| leader.epoch());
        drop(leader);
        Self {
            high_watermark: remembered
                .unwrap_or(Offset::ZERO)
                .clamp(log.local_start_offset(), log.end_offset()),
            stable_hold: cell.is_known().then(|| (log.end_offset(), cell.stable_end())),
            lane: disk.lane_of(&replica.name),
            node,
            replica,
            disk,
            log,
            leads_in,
            following: None,
            waiters,
            behind_history: VecDeque::new(),
            jobs_outstanding: 0,
            disk_is_full: false,
            is_trimming: false,
            stalled: None,
            timer_ms: None,
            gathered_messages: 0,
        }
    }

    /// Gives the operation that the message calls for, if any.
    pub fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<Option<Operation>, Fault> {
        match message {
            Message::Append(append) => self.append(append, ctx)?,
            Message::Read(lookup, reader, reply) => reply.send(self.read(lookup, reader, ctx)?),
            Message::Inspect(look) => look(&self.log, self.high_watermark),
            Message::Deliver(delivery, delivered) => return Ok(self.deliver(delivery, delivered, ctx)),
            Message::Operate(Operation::Swap(_) | Operation::Reindex(_)) if self.disk_is_full => {}
            Message::Operate(operation) => return Ok(Some(operation)),
            Message::Done(done) => self.done(done, ctx).map_err(|error| self.fail(&error))?,
            Message::History(history) => {
                self.jobs_outstanding -= 1;
                match history? {
                    Ok(history) => self.log.absorb_history(history),
                    Err(error) if error.is_superseded() => {}
                    Err(error) => return Err(self.fail(&error)),
                }
                std::mem::take(&mut self.behind_history)
                    .into_iter()
                    .try_for_each(|it| self.append(it, ctx))?;
            }
            Message::Trimmed(outcome) => {
                (self.is_trimming, self.jobs_outstanding) = (false, self.jobs_outstanding - 1);
                self.node.replicas.meters.removed_bytes.increment(outcome?);
                self.trim(ctx);
            }
            Message::Verdict(verdict) => self.take_verdict(*verdict, ctx)?,
            Message::RetryWrite => {
                if let Some(write) = self.stalled.take() {
                    self.submit(Job::Write(*write), ctx);
                }
            }
            Message::Timer(set_for_ms) => {
                self.timer_ms.take_if(|timer_ms| *timer_ms == set_for_ms);
                self.check_deadlines();
                self.advance(ctx);
            }
            Message::TermsChanged | Message::IsrChanged => {
                self.follow_terms()?;
                self.advance(ctx);
            }
            Message::Tidy(tidying) => self.tidy(tidying, ctx)?,
            Message::GoIdle => {
                self.log.go_idle();
                self.waiters.shrink();
            }
            Message::Fail(_) | Message::Operated(_) => unreachable!("the actor itself deals with these"),
        }
        Ok(None)
    }

    /// Gives the disk what has been gathered, if no more is about to come or `at_once`.
    pub fn hand_over(&mut self, at_once: bool, ctx: &Ctx) {
        self.gathered_messages += 1;
        if at_once || ctx.mailbox_is_empty() || self.gathered_messages >= MAX_GATHERED_MESSAGES {
            self.gathered_messages = 0;
            if let Some(write) = self.log.take_write() {
                self.submit(Job::Write(write), ctx);
            }
        }
    }

    pub fn is_idle(&self) -> bool {
        self.jobs_outstanding == 0
    }

    pub fn follow_terms(&mut self) -> Result<(), Fault> {
        let terms = self.replica.terms();
        if self.replica.cell.is_mending() && terms.follows_in_sync() {
            tracing::info!(log = %self.replica.name, "a log that had lost records has caught up");
            self.replica.cell.set_mending(false);
            self.node.replicas.unassigned.add(self.replica.id);
        }
        if self.replica.cell.is_mending() && terms.leads {
            return Err(Fault::lasting("it was made leader before it had copied the records that it lost"));
        }
        self.log.set_config(LogConfig::of(&terms.settings));
        self.lead_if_told(&terms);
        self.follow_if_told(&terms);
        Ok(())
    }

    /// Starts a flush if one is due, moves the high watermark, and answers whoever waited for either.
    pub fn advance(&mut self, ctx: &mut Ctx) {
        let (wall_ms, now_ms) = (now_ms(), self.node.replicas.now_ms());
        let due = self.log.flush_due(wall_ms);
        match due {
            FlushDue::Now { .. } => {
                if let Some(flush) = self.log.take_flush() {
                    self.submit(Job::Flush(flush), ctx);
                }
            }
            FlushDue::At(time_ms) => self.wake_at(now_ms.saturating_add(time_ms - wall_ms), now_ms, ctx),
            FlushDue::No => {}
        }
        let safe_end = match due {
            FlushDue::Now { blocks_acks: true } => self.log.synced_end_offset(),
            _ => self.log.written_end_offset(),
        };
        let check_ms = self.advance_as_leader(safe_end, now_ms);
        if let Some(following) = &self.following {
            self.high_watermark = self.high_watermark.max(following.committed_end.min(safe_end));
            self.log.hide_before(following.leader_start.min(self.high_watermark));
        }
        self.trim(ctx);
        let stable_end = self.stable_end();
        if self.replica.cell.publish(&self.log, self.high_watermark, stable_end) {
            self.disk.note_changed();
        }
        self.offer_position(safe_end);
        let timeout_ms = self.waiters.release(safe_end, self.high_watermark, now_ms);
        if let Some(time_ms) = check_ms.into_iter().chain(timeout_ms).min() {
            self.wake_at(time_ms, now_ms, ctx);
        }
    }

    fn stable_end(&mut self) -> Offset {
        self.stable_hold.take_if(|(until, _)| *until <= self.high_watermark);
        let own = self.log.stable_end(self.high_watermark);
        self.stable_hold.map_or(own, |(_, held)| own.min(held.max(self.log.start_offset())))
    }

    fn check_deadlines(&mut self) {
        let now_ms = self.node.replicas.now_ms();
        self.waiters.expire(now_ms);
        self.check_lag(now_ms);
    }

    /// One timer serves all deadlines. It may ring for one that has gone, and is then set for the next.
    fn wake_at(&mut self, time_ms: i64, now_ms: i64, ctx: &mut Ctx) {
        let time_ms = time_ms.max(now_ms + 1);
        // Two clocks that are read a moment apart must not make one deadline look like an earlier one.
        if self.timer_ms.is_none_or(|set_ms| time_ms + 1 < set_ms) {
            self.timer_ms = Some(time_ms);
            ctx.send_after(Duration::from_millis((time_ms - now_ms) as u64), Message::Timer(time_ms));
        }
    }

    fn done(&mut self, done: Done, ctx: &mut Ctx) -> Result<(), StorageError> {
        self.jobs_outstanding -= 1;
        match done {
            Done::Write(write, Ok(())) => {
                self.log.complete(write);
                if std::mem::take(&mut self.disk_is_full) {
                    tracing::info!(log = %self.replica.name, "the disk has space again");
                    self.note_stalled(false);
                }
            }
            Done::Write(mut write, Err(error)) if error.is_disk_full() => {
                if !std::mem::replace(&mut self.disk_is_full, true) {
                    tracing::error!(%error, "the disk is full, so a partition refuses writes until there is space");
                } else {
                    self.note_stalled(true);
                }
                write.detach();
                self.log.detach_queued();
                self.waiters.refuse_unwritten(&full_disk());
                self.stalled = Some(Box::new(write));
                ctx.send_after(FULL_DISK_RETRY_DELAY, Message::RetryWrite);
            }
            Done::Write(_, Err(error)) => return Err(error),
            Done::Flush(flushed) => self.log.flushed(flushed?),
        }
        self.advance(ctx);
        Ok(())
    }

    fn note_stalled(&self, stalled: bool) {
        if self.replica.cell.set_stalled(stalled) {
            self.node.replicas.unassigned.add(self.replica.id);
        }
    }

    fn submit(&mut self, job: Job, ctx: &Ctx) {
        self.jobs_outstanding += 1;
        self.disk.submit(self.lane, self.replica.tenant(), job, Ticket::new(ctx.address()));
    }

    fn fail(&mut self, error: &StorageError) -> Fault {
        self.waiters.refuse_all(&KafkaError::KafkaStorageError.into());
        files::fault(&self.replica, error)
    }
}

pub(super) fn full_disk() -> ApiError {
    ApiError::new(KafkaError::KafkaStorageError, "The disk that holds this partition is full.")
}
