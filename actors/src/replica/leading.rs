//! What a replica does as the leader: it takes writes, and hears from its followers.

use klamm_machines::replication::{Brokers, Leader};
use klamm_protocol::batch::{Marker, ValidBatch};
use klamm_protocol::{ApiError, BrokerEpoch, KafkaError, LeaderEpoch, NodeId, Offset};
use klamm_storage::AppendError;

use super::actor::Ctx;
use super::open::{OpenReplica, full_disk};
use super::waiters::Acknowledgement;
use super::{Acks, Found, Lookup, Message, Reader, Terms};
use crate::Node;
use crate::runtime::{Fault, now_ms};
use crate::transactions::Enlistment;

pub(crate) struct Append {
    pub content: Content,
    pub epoch: LeaderEpoch,
    pub acks: Acks,
    pub reply: Acknowledgement,
}

pub(crate) enum Content {
    /// With what it takes to ask its coordinator, if it is part of a transaction that must be vouched for.
    Client(ValidBatch, Option<Enlistment>),
    /// A coordinator's records.
    Own(ValidBatch),
    Marker(Marker),
}

impl Append {
    pub(super) fn refuse(self, error: ApiError) -> Option<Self> {
        self.reply.send(Err(error));
        None
    }
}

impl OpenReplica {
    pub(super) fn lead_if_told(&mut self, terms: &Terms) {
        let (epoch, now_ms) =
            (terms.leads.then_some(terms.partition.leader_epoch), self.node.replicas.now_ms());
        let mut leader = self.replica.cell.leader();
        let before = std::mem::replace(&mut self.leads_in, epoch);
        if before != epoch {
            tracing::debug!(log = %self.replica.name, epoch = epoch.map(|epoch| epoch.0), "leadership has changed");
            let error = KafkaError::NotLeaderOrFollower.into();
            // A leader that stays one cuts nothing from its log, so what it has taken can still be committed.
            match before.and(epoch) {
                Some(_) => self.waiters.refuse_newcomers(&error),
                None => self.waiters.refuse_all(&error),
            }
            let begin =
                || Leader::new(self.node.id, &terms.partition, terms.limits, self.log.end_offset(), now_ms);
            *leader = terms.leads.then(|| Box::new(begin()));
        }
        if let Some(leader) = &mut *leader {
            leader.follow(&terms.partition, terms.limits, now_ms);
            self.log.begin_epoch(leader.epoch());
        }
    }

    pub(super) fn append(&mut self, append: Append, ctx: &mut Ctx) -> Result<(), Fault> {
        let Some(append) = self.waiters.newcomers.keep_order(append) else { return Ok(()) };
        if !self.behind_history.is_empty() {
            self.behind_history.push_back(append);
        } else if !self.leads_now_in(append.epoch, ctx)? {
            self.refuse_for_now(append, KafkaError::NotLeaderOrFollower.into());
        } else if self.disk_is_full {
            self.refuse_for_now(append, full_disk());
        } else if append.acks != Acks::Leader && !self.has_enough_replicas() {
            self.refuse_for_now(append, KafkaError::NotEnoughReplicas.into());
        } else if let Some(append) = self.admit(append, ctx) {
            self.store(append, ctx);
        }
        Ok(())
    }

    pub(super) fn read(
        &mut self,
        lookup: Lookup,
        reader: Reader,
        ctx: &mut Ctx,
    ) -> Result<Result<Found, KafkaError>, Fault> {
        let (high_watermark, stable_end) = (self.high_watermark, self.replica.cell.stable_end());
        let (leader_epoch, progress) = match reader {
            Reader::Follower { leader_epoch, progress } => (leader_epoch, progress),
            Reader::Uncommitted => {
                return Ok(lookup.in_log(&self.log, high_watermark, stable_end, high_watermark));
            }
            Reader::Committed => {
                let found = lookup.in_log(&self.log, high_watermark, stable_end, stable_end);
                return Ok(found.map(|found| found.with_aborted(&self.log, lookup.from)));
            }
        };
        if !self.leads_now_in(leader_epoch, ctx)? {
            return Ok(Err(KafkaError::NotLeaderOrFollower));
        }
        let mut found =
            lookup.in_log(&self.log, self.high_watermark, stable_end, self.log.written_end_offset());
        if lookup.from < self.log.local_start_offset() && matches!(found, Ok(Found { diverging: None, .. })) {
            return Ok(Err(KafkaError::OffsetMovedToTieredStorage));
        }
        if let (Ok(found @ Found { diverging: None, .. }), Some(progress)) = (&mut found, progress) {
            let now_ms = self.node.replicas.now_ms();
            self.propose_if(|leader| leader.note_fetch(progress, self.high_watermark, &*self.node, now_ms));
            self.advance(ctx);
            found.high_watermark = self.high_watermark;
        }
        Ok(found)
    }

    /// Moves the high watermark, and says when the followers must be looked at again.
    pub(super) fn advance_as_leader(&mut self, safe_end: Offset, now_ms: i64) -> Option<i64> {
        let mut leader = self.replica.cell.leader();
        let leader = leader.as_mut()?;
        leader.note_end(self.log.written_end_offset(), now_ms);
        if let Some(committed_end) = leader.committed_end(safe_end, &*self.node, now_ms) {
            self.high_watermark = self.high_watermark.max(committed_end);
        }
        leader.next_check_ms(now_ms)
    }

    pub(super) fn check_lag(&self, now_ms: i64) {
        self.propose_if(|leader| leader.check_lag(now_ms));
    }

    fn refuse_for_now(&self, append: Append, error: ApiError) {
        if let Content::Client(batch, _) = &append.content {
            self.replica.first_batches.expect(batch, self.node.replicas.now_ms());
        }
        append.reply.send(Err(error));
    }

    fn store(&mut self, Append { content, epoch, acks, reply }: Append, ctx: &mut Ctx) {
        let (outcome, settled) = match content {
            Content::Own(batch) => (self.log.append_own(batch, epoch, now_ms()), None),
            Content::Marker(marker) => {
                (self.log.append_marker(marker, epoch, now_ms()), Some(marker.producer))
            }
            Content::Client(batch, enlistment) => {
                if batch.producer_id().is_some()
                    && let Err(error) =
                        self.replica.first_batches.admit(&batch, &self.log, self.node.replicas.now_ms())
                {
                    return reply.send(Err(error));
                }
                let enlisted = enlistment.as_ref().and(batch.producer_id());
                match self.log.append(batch, epoch, now_ms()) {
                    Ok(appended) => (Ok(appended), enlisted),
                    Err(AppendError::Refused(error)) => (Err(error), None),
                    Err(AppendError::NeedsHistory(job, batch)) => {
                        let content = Content::Client(batch, enlistment);
                        self.behind_history.push_back(Append { content, epoch, acks, reply });
                        self.jobs_outstanding += 1;
                        let history = self.disk.readers.run_for(&self.replica.tenant(), || job.run());
                        return ctx.spawn(async { Message::History(history.await) });
                    }
                }
            }
        };
        match outcome {
            Ok(appended) => {
                settled.into_iter().for_each(|producer| self.waiters.newcomers.settle(producer));
                self.waiters.add(appended, acks, reply);
                if appended.duplicate {
                    self.advance(ctx);
                }
            }
            Err(error) => reply.send(Err(error)),
        }
    }

    /// The request may have seen new terms before the news of them has come.
    pub(super) fn leads_now_in(&mut self, epoch: LeaderEpoch, ctx: &mut Ctx) -> Result<bool, Fault> {
        if self.leads_in != Some(epoch) {
            self.follow_terms()?;
            self.advance(ctx);
        }
        Ok(self.leads_in == Some(epoch))
    }

    fn has_enough_replicas(&self) -> bool {
        self.replica.cell.leader().as_ref().is_some_and(|leader| leader.has_enough_replicas())
    }

    fn propose_if(&self, decide: impl FnOnce(&mut Leader) -> bool) {
        let proposes = self.replica.cell.leader().as_deref_mut().is_some_and(decide);
        if proposes {
            self.node.replicas.proposing.add(self.replica.id);
        }
    }
}

impl Brokers for Node {
    fn active_epoch(&self, broker: NodeId) -> Option<BrokerEpoch> {
        self.image().broker(broker).filter(|broker| broker.is_active()).map(|broker| broker.epoch)
    }
}
