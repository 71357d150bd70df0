//! What a replica does to keep its log small: retention, DeleteRecords and its part in compaction. And bookmarks.

use std::sync::Arc;

use klamm_protocol::{KafkaError, LeaderEpoch, Offset};
use klamm_storage::remote::Catalog;
use klamm_storage::{Cleaned, Cleaning, CleaningLimits, Log, Swap};

use super::actor::Ctx;
use super::files::{self, Operation};
use super::open::OpenReplica;
use super::{Message, ReplicaHandle};
use crate::runtime::{Answer, Fault, Reply, now_ms};

pub(crate) enum Tidying {
    Retain,
    Bookmark { min_age_ms: i64 },
    ExpireProducers { expiration_ms: i64 },
    DeleteBefore(Option<Offset>, LeaderEpoch, Reply<Result<Offset, KafkaError>>),
    Survey(Reply<Option<f64>>),
    Plan(CleaningLimits, Reply<Option<Box<Cleaning>>>),
    Cleaned(Box<Cleaned>),
    Copies(Arc<Catalog>, Option<LeaderEpoch>, Reply<(u64, u64)>),
}

impl ReplicaHandle {
    /// Moves the start to `offset`, or else to the high watermark, and says where that was.
    pub(crate) async fn delete_before(
        &self,
        offset: Option<Offset>,
        epoch: LeaderEpoch,
    ) -> Result<Offset, KafkaError> {
        let asked = self.mailbox.ask(|reply| Message::Tidy(Tidying::DeleteBefore(offset, epoch, reply)));
        asked.await.unwrap_or_else(|_| Err(self.absence()))
    }

    /// Applies local retention, and the total one too if it leads in `epoch`, for which `catalog` must be current.
    ///
    /// Gives the count and the size of the closed segments that have no copy yet.
    pub(crate) async fn note_copies(
        &self,
        catalog: Arc<Catalog>,
        epoch: Option<LeaderEpoch>,
    ) -> Result<(u64, u64), KafkaError> {
        self.mailbox
            .ask(|reply| Message::Tidy(Tidying::Copies(catalog, epoch, reply)))
            .await
            .map_err(|_| self.absence())
    }

    /// The share of the log that is dirty, if it is due for cleaning.
    pub(crate) fn survey(&self) -> Answer<Option<f64>> {
        self.mailbox.ask(|reply| Message::Tidy(Tidying::Survey(reply)))
    }

    pub(crate) fn plan_cleaning(&self, limits: CleaningLimits) -> Answer<Option<Box<Cleaning>>> {
        self.mailbox.ask(|reply| Message::Tidy(Tidying::Plan(limits, reply)))
    }

    /// Says whether the log has taken the segment.
    pub(crate) async fn swap(&self, swap: Swap) -> bool {
        self.mailbox.ask(|reply| Message::Operate(Operation::Swap(Box::new((swap, reply))))).await == Ok(true)
    }

    pub(crate) fn reindex(&self, segment: Offset) {
        tracing::warn!(log = %self.name, segment = segment.0, "an index does not agree with its segment");
        self.mailbox.send(Message::Operate(Operation::Reindex(segment)));
    }

    pub(crate) fn tidy(&self, tidying: Tidying) {
        self.mailbox.send(Message::Tidy(tidying));
    }
}

impl OpenReplica {
    pub(super) fn tidy(&mut self, tidying: Tidying, ctx: &mut Ctx) -> Result<(), Fault> {
        let (now_ms, stable_end) = (now_ms(), self.replica.cell.stable_end());
        match tidying {
            Tidying::Retain if self.replica.cell.is_being_cleaned() => {}
            Tidying::Retain => self.retain(now_ms, ctx),
            Tidying::Bookmark { .. } if self.disk_is_full => {}
            Tidying::Bookmark { min_age_ms } => self.log.bookmark(now_ms.saturating_sub(min_age_ms)),
            Tidying::ExpireProducers { expiration_ms } => {
                self.log.expire_producers(now_ms, expiration_ms);
                self.waiters.newcomers.forget_idle(self.node.replicas.now_ms().saturating_sub(expiration_ms));
            }
            Tidying::DeleteBefore(_, epoch, reply) if !self.leads_now_in(epoch, ctx)? => {
                reply.send(Err(KafkaError::NotLeaderOrFollower));
            }
            Tidying::DeleteBefore(offset, _, reply) => match offset.unwrap_or(self.high_watermark) {
                start if (Offset::ZERO..=self.high_watermark).contains(&start) => {
                    self.shorten(|open| open.log.hide_before(start), ctx);
                    reply.send(Ok(start));
                }
                _ => reply.send(Err(KafkaError::OffsetOutOfRange)),
            },
            Tidying::Survey(reply) => {
                if self.log.is_overdue_for_a_roll(now_ms) {
                    self.log.close_segment();
                }
                reply.send(self.log.dirtiness(stable_end, now_ms));
            }
            Tidying::Plan(limits, reply) => {
                reply.send(self.log.plan_cleaning(stable_end, limits, now_ms).map(Box::new))
            }
            Tidying::Copies(catalog, epoch, reply) => {
                self.log.note_copies(&catalog);
                if epoch.is_some() && epoch == self.leads_in {
                    self.shorten(|open| open.log.expire_whole(&catalog, open.high_watermark, now_ms), ctx);
                }
                if self.replica.peek_terms().tier.is_some() {
                    self.retain(now_ms, ctx);
                }
                reply.send(self.log.copy_lag());
            }
            Tidying::Cleaned(cleaned) => {
                self.log.note_cleaned(*cleaned);
                self.disk.note_changed();
                // A busy log is hardly ever between two passes when its turn comes.
                self.retain(now_ms, ctx);
            }
        }
        Ok(())
    }

    /// Removes the segments before the log's start. One job runs at a time, so that the oldest always goes first.
    pub(super) fn trim(&mut self, ctx: &mut Ctx) {
        if !self.is_trimming
            && let Some(mut job) = self.log.take_trim()
        {
            (self.is_trimming, self.jobs_outstanding) = (true, self.jobs_outstanding + 1);
            let (size_bytes, replica) = (job.size_bytes(), self.replica.clone());
            let spared = files::removal_delay(&self.node, &replica).map(|delay| (delay, job.spare()));
            let trimmed = files::exclusively(self.replica.clone(), move |_| job.run().map(|()| size_bytes));
            ctx.spawn(async {
                let outcome = trimmed.await;
                if let Some((delay, spared)) = spared {
                    tokio::spawn(files::remove_later(replica, delay, spared));
                }
                Message::Trimmed(outcome)
            });
        }
    }

    fn retain(&mut self, now_ms: i64, ctx: &mut Ctx) {
        self.shorten(|open| open.log.expire_segments(open.high_watermark, now_ms), ctx);
    }

    fn shorten(&mut self, change: impl FnOnce(&mut Self), ctx: &mut Ctx) {
        let starts = |log: &Log| (log.start_offset(), log.local_start_offset());
        let before = starts(&self.log);
        change(self);
        self.trim(ctx);
        if starts(&self.log) != before {
            tracing::debug!(log = %self.replica.name, start = self.log.start_offset().0, "the start of a log has moved");
            self.advance(ctx);
        }
    }
}
