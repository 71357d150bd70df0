//! One epoch of leading a partition: the ISR and the high watermark.
//!
//! Only the controller changes the ISR. Until it has answered a proposal, the leader must assume either outcome,
//! and waits for the members of both.

use klamm_config::limits::replicas::{JOIN_RECHECK_MS, REFUSED_PROPOSAL_PAUSE_MS};
use klamm_protocol::{BrokerEpoch, LeaderEpoch, NodeId, Offset, PartitionEpoch};

use super::follower::{Follower, Progress};
use crate::image::PartitionImage;

#[derive(Debug)]
pub struct Leader {
    local: NodeId,
    epoch: LeaderEpoch,
    epoch_start: Offset,
    /// The end of what followers can fetch.
    end: Offset,
    limits: Limits,
    partition_epoch: PartitionEpoch,
    isr: Vec<NodeId>,
    followers: Vec<Follower>,
    proposal: Option<Proposal>,
    paused_until_ms: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// `min.insync.replicas`, but no more than there are replicas.
    pub min_isr: usize,
    /// `replica.lag.time.max.ms`
    pub max_lag_ms: i64,
}

/// An ISR to ask the controller for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Each with the broker epoch in which it fetched, so that a broker which has since lost its disk is refused.
    pub isr: Vec<(NodeId, BrokerEpoch)>,
}

/// The answers that settle a proposal. After any other it stands, until the metadata moves on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Accepted { partition_epoch: PartitionEpoch, isr: Vec<NodeId> },
    Ineligible,
}

/// What the metadata says of the brokers.
pub trait Brokers {
    /// `None` if it is fenced, shutting down or unknown.
    fn active_epoch(&self, broker: NodeId) -> Option<BrokerEpoch>;
}

impl Leader {
    pub fn new(local: NodeId, partition: &PartitionImage, limits: Limits, end: Offset, now_ms: i64) -> Self {
        let mut leader = Self {
            local,
            epoch: partition.leader_epoch,
            epoch_start: end,
            end,
            limits,
            partition_epoch: PartitionEpoch::NONE,
            isr: Vec::new(),
            followers: Vec::new(),
            proposal: None,
            paused_until_ms: i64::MIN,
        };
        leader.follow(partition, limits, now_ms);
        leader
    }

    /// Takes in the metadata of the same leader epoch, which may be older than the controller's last answer.
    pub fn follow(&mut self, partition: &PartitionImage, limits: Limits, now_ms: i64) {
        self.limits = limits;
        if partition.partition_epoch < self.partition_epoch {
            return;
        }
        self.followers.retain(|follower| partition.replicas.contains(&follower.id));
        for &id in partition.replicas.iter().filter(|&&id| id != self.local) {
            if self.follower(id).is_none() {
                self.followers.push(Follower::new(id));
            }
        }
        self.adopt(partition.partition_epoch, &partition.isr, now_ms);
    }

    /// The log was opened again, without the batches that had not been written.
    pub fn reopened(&mut self, end: Offset) {
        self.epoch_start = self.epoch_start.min(end);
    }

    /// A follower that had everything was caught up until this moment, however long ago it fetched.
    pub fn note_end(&mut self, end: Offset, now_ms: i64) {
        let earlier = std::mem::replace(&mut self.end, end);
        for follower in &mut self.followers {
            if earlier < end && follower.end() == Some(earlier) && self.isr.contains(&follower.id) {
                follower.caught_up_ms = Some(now_ms);
            }
        }
    }

    /// Says whether there is a new proposal.
    pub fn note_fetch(
        &mut self,
        progress: Progress,
        high_watermark: Offset,
        brokers: &impl Brokers,
        now_ms: i64,
    ) -> bool {
        let Some(follower) = self.followers.iter_mut().find(|it| it.id == progress.follower) else {
            return false;
        };
        follower.note_fetch(progress, self.end, now_ms);
        // A new leader's high watermark may be behind what was committed, but the start of its epoch is not.
        let joins = !self.isr.contains(&progress.follower)
            && self.may_propose(now_ms)
            && progress.end >= high_watermark.max(self.epoch_start)
            && is_eligible(&progress, brokers);
        if joins {
            self.propose(self.isr.iter().copied().chain([progress.follower]).collect());
        }
        joins
    }

    /// Proposes an ISR without those who have lagged for too long, and says whether it did.
    pub fn check_lag(&mut self, now_ms: i64) -> bool {
        let keeps_up = |&id: &NodeId| {
            self.follower(id).is_none_or(|it| it.keeps_up(self.end, self.limits.max_lag_ms, now_ms))
        };
        let shrinks = self.may_propose(now_ms) && !self.isr.iter().all(keeps_up);
        if shrinks {
            self.propose(self.isr.iter().copied().filter(keeps_up).collect());
        }
        shrinks
    }

    pub fn answered(&mut self, proposal: &Proposal, answer: Answer, now_ms: i64) {
        if self.proposal.as_ref() != Some(proposal) {
            return;
        }
        match answer {
            Answer::Accepted { partition_epoch, isr } => self.adopt(partition_epoch, &isr, now_ms),
            Answer::Ineligible => {
                (self.proposal, self.paused_until_ms) = (None, now_ms + REFUSED_PROPOSAL_PAUSE_MS)
            }
        }
    }

    /// The lowest end among those who count, given how far the leader's own log is safe.
    ///
    /// There is none below the minimum ISR: that is what lets an eligible leader replica be elected without losing
    /// committed records.
    pub fn committed_end(&self, own_end: Offset, brokers: &impl Brokers, now_ms: i64) -> Option<Offset> {
        if !self.has_enough_replicas() {
            return None;
        }
        let counts = |it: &&Follower| {
            self.may_be_in_isr(it.id)
                || self.is_about_to_join(it, now_ms)
                    && it.progress.is_some_and(|it| is_eligible(&it, brokers))
        };
        self.followers.iter().filter(counts).try_fold(own_end, |lowest, it| Some(lowest.min(it.end()?)))
    }

    /// When time alone could change something. A partition whose followers have everything needs no timer.
    pub fn next_check_ms(&self, now_ms: i64) -> Option<i64> {
        let check_ms = |follower: &Follower| {
            let deadline_ms = follower.lag_deadline_ms(self.end, self.limits.max_lag_ms)?;
            if self.isr.contains(&follower.id) {
                self.proposal.is_none().then_some(deadline_ms.max(self.paused_until_ms))
            } else {
                self.is_about_to_join(follower, now_ms).then_some(deadline_ms.min(now_ms + JOIN_RECHECK_MS))
            }
        };
        self.followers.iter().filter_map(check_ms).min()
    }

    pub fn epoch(&self) -> LeaderEpoch {
        self.epoch
    }

    pub fn epoch_start(&self) -> Offset {
        self.epoch_start
    }

    pub fn isr(&self) -> &[NodeId] {
        &self.isr
    }

    pub fn has_enough_replicas(&self) -> bool {
        self.isr.len() >= self.limits.min_isr
    }

    pub fn proposal(&self) -> Option<&Proposal> {
        self.proposal.as_ref()
    }

    /// Whether a fetch that says this brings no news, and could change nothing.
    pub fn has_noted(&self, progress: &Progress) -> bool {
        self.isr.contains(&progress.follower)
            && self.follower(progress.follower).is_some_and(|it| it.progress == Some(*progress))
    }

    /// Whether the high watermark may be waiting for this follower to join the ISR.
    pub fn awaits(&self, id: NodeId, now_ms: i64) -> bool {
        self.follower(id).is_some_and(|follower| self.is_about_to_join(follower, now_ms))
    }

    /// The in-sync followers that could serve a consumer at `offset`.
    pub fn followers_holding(&self, offset: Offset) -> impl Iterator<Item = Progress> {
        let known = self.followers.iter().filter_map(|follower| follower.progress);
        known.filter(move |it| self.isr.contains(&it.follower) && (it.log_start..=it.end).contains(&offset))
    }

    /// The earliest start among the logs of the followers that `counts`. -1 stands for one that has not fetched.
    pub fn lowest_follower_start(&self, counts: impl Fn(NodeId) -> bool) -> Option<Offset> {
        let counted = self.followers.iter().filter(|follower| counts(follower.id));
        counted.map(|follower| follower.progress.map_or(Offset::NONE, |progress| progress.log_start)).min()
    }

    fn adopt(&mut self, partition_epoch: PartitionEpoch, isr: &[NodeId], now_ms: i64) {
        if partition_epoch <= self.partition_epoch {
            return;
        }
        for follower in &mut self.followers {
            match (self.isr.contains(&follower.id), isr.contains(&follower.id)) {
                (false, true) => follower.caught_up_ms = Some(now_ms),
                (true, false) => *follower = Follower::new(follower.id),
                _ => {}
            }
        }
        (self.partition_epoch, self.isr, self.proposal) = (partition_epoch, isr.to_vec(), None);
    }

    fn may_propose(&self, now_ms: i64) -> bool {
        self.proposal.is_none() && now_ms >= self.paused_until_ms
    }

    fn propose(&mut self, isr: Vec<NodeId>) {
        let epoch_of =
            |id| self.follower(id).and_then(|it| it.progress).map_or(BrokerEpoch::NONE, |it| it.broker_epoch);
        let isr = isr.into_iter().map(|id| (id, epoch_of(id))).collect();
        self.proposal =
            Some(Proposal { leader_epoch: self.epoch, partition_epoch: self.partition_epoch, isr });
    }

    fn may_be_in_isr(&self, id: NodeId) -> bool {
        self.isr.contains(&id) || self.proposal.iter().flat_map(|it| &it.isr).any(|&(member, _)| member == id)
    }

    /// The high watermark waits for such a follower, which under steady writes would otherwise never reach it.
    fn is_about_to_join(&self, follower: &Follower, now_ms: i64) -> bool {
        follower.progress.is_some() && follower.keeps_up(self.end, self.limits.max_lag_ms, now_ms)
    }

    fn follower(&self, id: NodeId) -> Option<&Follower> {
        self.followers.iter().find(|follower| follower.id == id)
    }
}

fn is_eligible(progress: &Progress, brokers: &impl Brokers) -> bool {
    brokers
        .active_epoch(progress.follower)
        .is_some_and(|epoch| [epoch, BrokerEpoch::NONE].contains(&progress.broker_epoch))
}
