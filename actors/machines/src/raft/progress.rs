//! What a leader knows of the replicas that fetch from it.

use std::collections::BTreeMap;

use klamm_config::limits::quorum::{MAX_OBSERVERS, OBSERVER_EXPIRY_MS};
use klamm_protocol::{NodeId, Offset};

use super::{Raft, ReplicaKey, Role, VoterSet};

/// Its times are those of the leader's [`Raft::tick`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ReplicaProgress {
    pub key: ReplicaKey,
    /// How much of the leader's log it has synced.
    pub end: Option<Offset>,
    pub fetched_ms: Option<i64>,
    /// The last time at which the leader had no more than this replica has now.
    pub caught_up_ms: Option<i64>,
}

#[derive(Debug, Default)]
pub(super) struct Fetchers(BTreeMap<ReplicaKey, Fetcher>);

#[derive(Debug)]
struct Fetcher {
    progress: ReplicaProgress,
    /// Where the leader's log ended when it last fetched.
    leader_end: Offset,
}

impl ReplicaProgress {
    fn unknown(key: ReplicaKey) -> Self {
        Self { key, end: None, fetched_ms: None, caught_up_ms: None }
    }
}

impl Fetchers {
    /// `end` is absent if the fetch does not show how much of the leader's log the replica has.
    pub(super) fn note(
        &mut self,
        replica: ReplicaKey,
        end: Option<Offset>,
        (leader_end, now_ms): (Offset, i64),
        voters: &VoterSet,
    ) {
        if !self.0.contains_key(&replica) {
            let is_voter = voters.includes(replica);
            // What a static voter's former disk held no longer counts.
            self.0.retain(|key, fetcher| match voters.includes(*key) {
                true => !is_voter || key.id != replica.id,
                false => is_recent(&fetcher.progress, now_ms),
            });
            if replica.id < NodeId::ZERO || !is_voter && self.0.len() >= MAX_OBSERVERS {
                return;
            }
        }
        let fresh = Fetcher { progress: ReplicaProgress::unknown(replica), leader_end };
        let Fetcher { progress, leader_end: earlier_end } = self.0.entry(replica).or_insert(fresh);
        if end >= Some(leader_end) {
            progress.caught_up_ms = Some(now_ms);
        } else if end >= Some(*earlier_end) {
            progress.caught_up_ms = progress.caught_up_ms.max(progress.fetched_ms);
        }
        (progress.end, progress.fetched_ms, *earlier_end) = (end, Some(now_ms), leader_end);
    }

    pub(super) fn of(&self, voter: ReplicaKey) -> ReplicaProgress {
        let of_node = self.0.range(ReplicaKey { directory_id: None, ..voter }..);
        let found = of_node.take_while(|(key, _)| key.id == voter.id).find(|(key, _)| voter.names(**key));
        ReplicaProgress { key: voter, ..found.map_or(ReplicaProgress::unknown(voter), |(_, it)| it.progress) }
    }
}

impl Raft {
    /// Every voter in order of id. Only the leader knows how far the others have come.
    pub fn voter_progress(&self) -> Vec<ReplicaProgress> {
        let of = |voter: ReplicaKey| match &self.role {
            _ if voter.names(self.local.key) => ReplicaProgress { key: voter, ..self.own_progress() },
            Role::Leader(leader) => leader.fetchers.of(voter),
            _ => ReplicaProgress::unknown(voter),
        };
        self.membership().voters.iter().map(|voter| of(voter.key)).collect()
    }

    /// The replicas that have lately fetched from this leader, and do not vote.
    pub fn observer_progress(&self) -> Vec<ReplicaProgress> {
        let Role::Leader(leader) = &self.role else { return Vec::new() };
        let all = leader.fetchers.0.values().map(|fetcher| fetcher.progress).chain([self.own_progress()]);
        all.filter(|it| !self.membership().voters.includes(it.key) && is_recent(it, self.now_ms)).collect()
    }

    fn own_progress(&self) -> ReplicaProgress {
        let now_ms = Some(self.now_ms);
        ReplicaProgress {
            key: self.local.key,
            end: Some(self.synced_end),
            fetched_ms: now_ms,
            caught_up_ms: now_ms,
        }
    }
}

fn is_recent(progress: &ReplicaProgress, now_ms: i64) -> bool {
    progress.fetched_ms.is_some_and(|fetched_ms| now_ms - fetched_ms < OBSERVER_EXPIRY_MS)
}
