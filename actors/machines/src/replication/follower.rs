//! What a leader knows of one follower.

use klamm_protocol::{BrokerEpoch, NodeId, Offset};

/// What a follower's fetch says of its log, once that is known not to have diverged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub follower: NodeId,
    /// -1 from a broker that does not say.
    pub broker_epoch: BrokerEpoch,
    pub log_start: Offset,
    pub end: Offset,
}

#[derive(Debug)]
pub(super) struct Follower {
    pub id: NodeId,
    /// `None` until it has fetched in this epoch.
    pub progress: Option<Progress>,
    /// The last time at which it is known to have had all that the leader had.
    pub caught_up_ms: Option<i64>,
    /// The time of its last fetch, and where the leader's log ended then.
    last_fetch: Option<(i64, Offset)>,
}

impl Follower {
    pub fn new(id: NodeId) -> Self {
        Self { id, progress: None, caught_up_ms: None, last_fetch: None }
    }

    pub fn end(&self) -> Option<Offset> {
        self.progress.map(|progress| progress.end)
    }

    /// Under steady writes a follower is never at the very end, so reaching the previous fetch's end counts too.
    pub fn note_fetch(&mut self, progress: Progress, leader_end: Offset, now_ms: i64) {
        let reached = [Some((now_ms, leader_end)), self.last_fetch].into_iter().flatten();
        let reached_ms = reached.filter(|&(_, end)| progress.end >= end).map(|(time_ms, _)| time_ms).max();
        self.caught_up_ms = self.caught_up_ms.max(reached_ms);
        (self.progress, self.last_fetch) = (Some(progress), Some((now_ms, leader_end)));
    }

    /// When it will have lagged for too long, unless it is not behind.
    pub fn lag_deadline_ms(&self, leader_end: Offset, max_lag_ms: i64) -> Option<i64> {
        let deadline_ms = self.caught_up_ms.map_or(i64::MIN, |since_ms| since_ms.saturating_add(max_lag_ms));
        (self.end() != Some(leader_end)).then_some(deadline_ms)
    }

    pub fn keeps_up(&self, leader_end: Offset, max_lag_ms: i64, now_ms: i64) -> bool {
        self.lag_deadline_ms(leader_end, max_lag_ms).is_none_or(|deadline_ms| now_ms < deadline_ms)
    }
}
