//! One partition replica.
//!
//! Owns: the log's tail, producer state and waiting writes.
//! Bounded by: the byte permits that its requests carry.
//! A restart loses: waiting requests, which get NOT_LEADER_OR_FOLLOWER.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::replicas::FULL_DISK_RETRY_DELAY;
use klamm_protocol::batch::ValidBatch;
use klamm_protocol::{ApiError, KafkaError, LeaderEpoch, Offset};
use klamm_storage::{AppendError, Appended, FlushDue, History, Log, LogConfig, StorageError, Write};

use super::{Found, Lookup, ReplicaHandle, files};
use crate::disk::{Done, Job, Ticket};
use crate::runtime::{Actor, Child, Context, Fault, Reply, Unanswered, now_ms};

/// Batches go to the disk when the mailbox runs dry, or after this many messages if it never does.
const MAX_GATHERED_MESSAGES: u32 = 64;

pub(super) fn replica_child(replica: &Arc<ReplicaHandle>) -> Child {
    let own = replica.clone();
    Child::new(replica.name.to_string(), &replica.mailbox, move || ReplicaActor {
        replica: own.clone(),
        open: None,
    })
}

pub(crate) enum Message {
    Append(Append),
    Read(Lookup, Reply<Result<Found, KafkaError>>),
    Inspect(Inspection),
    Done(Done),
    History(Result<Result<History, StorageError>, Unanswered>),
    RetryWrite(Write),
    FlushTimer,
    TermsChanged,
    ExpireProducers { expiration_ms: i64 },
    GoIdle,
    Fail(Fault),
}

type Inspection = Box<dyn FnOnce(&Log, Offset) + Send>;

pub(crate) struct Append {
    pub batch: ValidBatch,
    pub epoch: LeaderEpoch,
    pub reply: Reply<Result<Appended, ApiError>>,
}

struct ReplicaActor {
    replica: Arc<ReplicaHandle>,
    open: Option<OpenReplica>,
}

struct OpenReplica {
    replica: Arc<ReplicaHandle>,
    log: Log,
    /// `None` while this node does not lead.
    epoch: Option<LeaderEpoch>,
    high_watermark: Offset,
    /// In order of their last offsets.
    unacknowledged: VecDeque<(Appended, Reply<Result<Appended, ApiError>>)>,
    /// While a producer's earlier batches are being read from the disk, appends wait here in order.
    behind_history: VecDeque<Append>,
    /// Writes and flushes that the disk has.
    jobs_outstanding: usize,
    disk_is_full: bool,
    flush_timer_ms: Option<i64>,
    gathered_messages: u32,
}

type Ctx = Context<ReplicaActor>;

impl Actor for ReplicaActor {
    type Message = Message;
    const KIND: &'static str = "replica";

    async fn start(&mut self, ctx: &mut Ctx) -> Result<(), Fault> {
        let log = files::open(&self.replica).await?;
        let open = self.open.insert(OpenReplica::new(self.replica.clone(), log));
        open.follow_terms();
        open.advance(ctx);
        self.replica.disk.note_changed();
        self.replica.cell.set_serving(true);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        let open = self.open.as_mut().expect("it has started");
        open.handle(message, ctx)?;
        open.gathered_messages += 1;
        if ctx.mailbox_is_empty() || open.gathered_messages >= MAX_GATHERED_MESSAGES {
            open.gathered_messages = 0;
            if let Some(write) = open.log.take_write() {
                open.submit(Job::Write(write), ctx);
            }
        }
        Ok(())
    }

    async fn stop(&mut self, _: &mut Ctx) {
        let Some(OpenReplica { log, jobs_outstanding, disk_is_full, .. }) = self.open.take() else { return };
        if self.replica.files.is_deleted() {
            return;
        }
        // The result of a job would come by the mailbox, which is no longer read.
        let log =
            if jobs_outstanding > 0 || disk_is_full { files::open(&self.replica).await } else { Ok(log) };
        if let Err(fault) = async { files::close(&self.replica, log?).await }.await {
            tracing::warn!(log = %self.replica.name, %fault, "cannot close a log");
        }
    }
}

impl Drop for ReplicaActor {
    fn drop(&mut self) {
        self.replica.cell.set_serving(false);
    }
}

impl OpenReplica {
    fn new(replica: Arc<ReplicaHandle>, log: Log) -> Self {
        Self {
            high_watermark: replica.cell.high_watermark().max(log.start_offset()),
            replica,
            log,
            epoch: None,
            unacknowledged: VecDeque::new(),
            behind_history: VecDeque::new(),
            jobs_outstanding: 0,
            disk_is_full: false,
            flush_timer_ms: None,
            gathered_messages: 0,
        }
    }

    fn handle(&mut self, message: Message, ctx: &mut Ctx) -> Result<(), Fault> {
        match message {
            Message::Append(append) => self.append(append, ctx),
            Message::Read(lookup, reply) => reply.send(lookup.in_log(&self.log, self.high_watermark)),
            Message::Inspect(look) => look(&self.log, self.high_watermark),
            Message::Done(done) => self.done(done, ctx).map_err(|error| self.fail(&error))?,
            Message::History(history) => {
                let history = history?.map_err(|error| self.fail(&error))?;
                self.log.absorb_history(history);
                std::mem::take(&mut self.behind_history)
                    .into_iter()
                    .for_each(|append| self.append(append, ctx));
            }
            Message::RetryWrite(write) => self.submit(Job::Write(write), ctx),
            Message::FlushTimer => {
                self.flush_timer_ms = None;
                self.advance(ctx);
            }
            Message::TermsChanged => {
                self.follow_terms();
                self.advance(ctx);
            }
            Message::ExpireProducers { expiration_ms } => self.log.expire_producers(now_ms(), expiration_ms),
            Message::GoIdle => {
                self.log.go_idle();
                self.unacknowledged.shrink_to_fit();
            }
            Message::Fail(fault) => return Err(fault),
        }
        Ok(())
    }

    fn append(&mut self, append: Append, ctx: &mut Ctx) {
        if !self.behind_history.is_empty() {
            return self.behind_history.push_back(append);
        }
        let Append { batch, epoch, reply } = append;
        // The request may have seen new terms before the news of them has come.
        if self.epoch != Some(epoch) {
            self.follow_terms();
        }
        if self.epoch != Some(epoch) {
            return reply.send(Err(KafkaError::NotLeaderOrFollower.into()));
        }
        if self.disk_is_full {
            return reply.send(Err(full_disk()));
        }
        match self.log.append(batch, epoch, now_ms()) {
            Ok(appended) if appended.last_offset < self.high_watermark => reply.send(Ok(appended)),
            Ok(appended) => {
                // Only a duplicate belongs anywhere but last.
                let place = self
                    .unacknowledged
                    .partition_point(|(other, _)| other.last_offset <= appended.last_offset);
                self.unacknowledged.insert(place, (appended, reply));
            }
            Err(AppendError::Refused(error)) => reply.send(Err(error)),
            Err(AppendError::NeedsHistory(job, batch)) => {
                self.behind_history.push_back(Append { batch, epoch, reply });
                let history = self.replica.disk.readers.run(|| job.run());
                ctx.spawn(async { Message::History(history.await) });
            }
        }
    }

    fn done(&mut self, done: Done, ctx: &mut Ctx) -> Result<(), StorageError> {
        self.jobs_outstanding -= 1;
        match done {
            Done::Write(write, Ok(())) => {
                self.log.complete(write);
                if std::mem::take(&mut self.disk_is_full) {
                    tracing::info!(log = %self.replica.name, "the disk has space again");
                }
            }
            Done::Write(mut write, Err(error)) if error.is_disk_full() => {
                if !std::mem::replace(&mut self.disk_is_full, true) {
                    tracing::error!(%error, "the disk is full, so a partition refuses writes until there is space");
                }
                write.detach();
                self.log.detach_queued();
                self.refuse_waiting(&full_disk());
                ctx.send_after(FULL_DISK_RETRY_DELAY, Message::RetryWrite(write));
            }
            Done::Write(_, Err(error)) => return Err(error),
            Done::Flush(flushed) => self.log.flushed(flushed?),
        }
        self.advance(ctx);
        Ok(())
    }

    /// Starts a flush if one is due, moves the high watermark, and acknowledges what it has passed.
    fn advance(&mut self, ctx: &mut Ctx) {
        let now_ms = now_ms();
        let due = self.log.flush_due(now_ms);
        match due {
            FlushDue::Now { .. } => {
                if let Some(flush) = self.log.take_flush() {
                    self.submit(Job::Flush(flush), ctx);
                }
            }
            FlushDue::At(time_ms) if self.flush_timer_ms.is_none_or(|set_ms| time_ms < set_ms) => {
                self.flush_timer_ms = Some(time_ms);
                ctx.send_after(Duration::from_millis((time_ms - now_ms) as u64), Message::FlushTimer);
            }
            FlushDue::At(_) | FlushDue::No => {}
        }

        let safe = match due {
            FlushDue::Now { blocks_acks: true } => self.log.synced_end_offset(),
            _ => self.log.written_end_offset(),
        };
        self.high_watermark = self.high_watermark.max(safe);
        self.replica.cell.publish(&self.log, self.high_watermark);
        let passed =
            self.unacknowledged.partition_point(|(appended, _)| appended.last_offset < self.high_watermark);
        self.unacknowledged.drain(..passed).for_each(|(appended, reply)| reply.send(Ok(appended)));
    }

    fn follow_terms(&mut self) {
        let terms = self.replica.terms();
        self.log.set_config(LogConfig::of(&terms.settings));
        let epoch = terms.leads.then_some(terms.partition.leader_epoch);
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            tracing::debug!(log = %self.replica.name, epoch = epoch.map(|epoch| epoch.0), "leadership has changed");
            self.refuse_waiting(&KafkaError::NotLeaderOrFollower.into());
            epoch.into_iter().for_each(|epoch| self.log.begin_epoch(epoch));
        }
    }

    fn submit(&mut self, job: Job, ctx: &Ctx) {
        self.jobs_outstanding += 1;
        self.replica.disk.submit(self.replica.lane, job, Ticket::new(ctx.address()));
    }

    fn fail(&mut self, error: &StorageError) -> Fault {
        self.refuse_waiting(&KafkaError::KafkaStorageError.into());
        files::fault(&self.replica, error)
    }

    fn refuse_waiting(&mut self, error: &ApiError) {
        self.unacknowledged.drain(..).for_each(|(_, reply)| reply.send(Err(error.clone())));
    }
}

fn full_disk() -> ApiError {
    ApiError::new(KafkaError::KafkaStorageError, "The disk that holds this partition is full.")
}
