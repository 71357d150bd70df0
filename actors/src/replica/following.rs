//! What a replica does as a follower: it says where its log ends, and takes what its fetcher brings.

use bytes::Bytes;
use klamm_protocol::batch::batches;
use klamm_protocol::{LeaderEpoch, NodeId, Offset};
use klamm_storage::UnfitBatch;
use klamm_storage::remote::Seed;

use super::Terms;
use super::actor::Ctx;
use super::files::Operation;
use super::open::OpenReplica;
use crate::runtime::{Reply, now_ms};

/// Where the next fetch begins. It tells the leader that this node has all before it, so there is one only while
/// the whole log is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub leader: NodeId,
    pub leader_epoch: LeaderEpoch,
    pub log_start: Offset,
    pub end: Offset,
    pub last_epoch: Option<LeaderEpoch>,
    pub is_in_isr: bool,
    /// It has all that the leader last called committed. The leader may be holding up writes for it to join.
    pub is_level: bool,
    pub is_throttled: bool,
}

/// The leader's answer to a fetch from `position`.
pub(crate) struct Delivery {
    pub position: Position,
    pub news: News,
}

pub(crate) enum News {
    Records {
        batches: Bytes,
        high_watermark: Offset,
        log_start: Offset,
    },
    /// The leader has the records at the position only in the remote tier.
    Tiered(Box<Seed>),
    /// In the leader's log, this epoch ends here.
    Diverged(LeaderEpoch, Offset),
    /// The leader's log lies between these offsets, and the position does not.
    OutOfRange {
        log_start: Offset,
        end: Offset,
    },
}

/// Answered when there is a new position, or with why the delivery was of no use.
pub(crate) type Delivered = Reply<Result<(), String>>;

pub(super) struct Following {
    position: Position,
    /// As far as this log is known to agree with what the leader has committed.
    pub committed_end: Offset,
    pub leader_start: Offset,
    delivered: Option<Delivered>,
}

impl OpenReplica {
    pub(super) fn follow_if_told(&mut self, terms: &Terms) {
        let (earlier, leader_epoch) = (self.following.take(), terms.partition.leader_epoch);
        let Some(leader) = terms.follows else { return };
        let earlier = earlier.filter(|earlier| earlier.position.leader_epoch == leader_epoch);
        let is_level = earlier.as_ref().is_some_and(|earlier| earlier.position.is_level);
        let (committed_end, leader_start, delivered) = earlier
            .map_or((Offset::NONE, Offset::NONE, None), |it| {
                (it.committed_end, it.leader_start, it.delivered)
            });
        let position = Position {
            leader,
            leader_epoch,
            log_start: self.log.start_offset(),
            end: self.log.end_offset(),
            last_epoch: self.log.last_record_epoch(),
            is_in_isr: terms.is_in_isr,
            is_level,
            is_throttled: terms.is_throttled_as_follower,
        };
        self.following = Some(Following { position, committed_end, leader_start, delivered });
    }

    pub(super) fn offer_position(&mut self, safe_end: Offset) {
        let log = &self.log;
        let ready = self.following.as_mut().filter(|_| safe_end == log.end_offset());
        let Some(Following { position, delivered, .. }) = ready else {
            return self.replica.cell.set_position(None);
        };
        (position.log_start, position.end, position.last_epoch) =
            (log.start_offset(), safe_end, log.last_record_epoch());
        self.replica.cell.set_position(Some(*position));
        delivered.take().into_iter().for_each(|delivered| delivered.send(Ok(())));
    }

    pub(super) fn deliver(
        &mut self,
        Delivery { position, news }: Delivery,
        delivered: Delivered,
        ctx: &mut Ctx,
    ) -> Option<Operation> {
        let is_awaited = |following: &Following| following.position.leader_epoch == position.leader_epoch;
        if !self.following.as_ref().is_some_and(is_awaited) || position.end != self.log.end_offset() {
            return None;
        }
        let outcome = match news {
            _ if self.disk_is_full => Err("this broker's disk is full".to_owned()),
            News::Records { batches, high_watermark, log_start } => {
                let outcome = self.copy(batches.clone(), position.leader_epoch);
                // The leader would refuse a fetch from before its start, so these same batches must follow.
                if let Ok(Some(Operation::RestartAt(end))) = outcome {
                    let news = News::Records { batches, high_watermark, log_start };
                    self.replica
                        .deliver(Delivery { position: Position { end, ..position }, news }, delivered);
                    return Some(self.pause_for(Operation::RestartAt(end)));
                }
                let following = self.following.as_mut().expect("it has just been seen");
                following.committed_end = high_watermark.min(self.log.end_offset());
                following.position.is_level = following.committed_end == high_watermark;
                following.leader_start = log_start;
                outcome
            }
            News::Tiered(seed) => Ok(Some(Operation::RestartAfter(seed))),
            News::Diverged(epoch, end) => {
                let own_end = self.log.end_offset_for_epoch(epoch).map_or(end, |(_, own_end)| own_end);
                self.cut_to(own_end.min(end)).map(Some)
            }
            News::OutOfRange { log_start, .. } if log_start > position.end => {
                Ok(Some(Operation::RestartAt(log_start)))
            }
            News::OutOfRange { end, .. } => self.cut_to(end).map(Some),
        };
        match outcome {
            Ok(None) => self.following.as_mut().expect("it has just been seen").delivered = Some(delivered),
            Ok(Some(operation)) => return Some(self.pause_for(operation)),
            Err(cause) => delivered.send(Err(cause)),
        }
        self.advance(ctx);
        None
    }

    fn pause_for(&mut self, operation: Operation) -> Operation {
        self.following = None;
        self.replica.cell.set_position(None);
        operation
    }

    fn copy(&mut self, bytes: Bytes, leader_epoch: LeaderEpoch) -> Result<Option<Operation>, String> {
        let now_ms = now_ms();
        for batch in batches(bytes) {
            let batch = batch.and_then(|batch| batch.verified()).map_err(|corrupt| corrupt.to_string())?;
            // A broker that has lost the lead, and cut its log, may send what it has since copied from another.
            if batch.leader_epoch() > leader_epoch {
                return Err(format!(
                    "the leader of epoch {leader_epoch} sent a batch of epoch {}",
                    batch.leader_epoch()
                ));
            }
            match self.log.append_replicated(batch, now_ms) {
                // The leader's log may start in the middle of a batch.
                Err(UnfitBatch::Misplaced { first, last, end })
                    if end == self.log.start_offset()
                        && first >= Offset::ZERO
                        && (first.next()..=last).contains(&end) =>
                {
                    return Ok(Some(Operation::RestartAt(first)));
                }
                outcome => outcome.map_err(|unfit| unfit.to_string())?,
            }
        }
        Ok(None)
    }

    fn cut_to(&self, end: Offset) -> Result<Operation, String> {
        let (log, own_end) = (&self.replica.name, self.log.end_offset());
        if !(Offset::ZERO..own_end).contains(&end) {
            return Err(format!("the leader would have a log that ends at {own_end} cut to {end}"));
        }
        if end < self.high_watermark {
            let committed = self.high_watermark.0;
            tracing::warn!(%log, end = end.0, committed, "dropping committed records that an unclean leader lacks");
        } else {
            tracing::info!(%log, end = end.0, was = own_end.0, "dropping uncommitted records that the leader lacks");
        }
        Ok(Operation::Truncate(end))
    }
}
