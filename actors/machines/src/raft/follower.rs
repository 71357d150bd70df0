//! A replica that copies the leader's log. One that is no voter does nothing else.

use klamm_protocol::{LeaderEpoch, NodeId, Offset};

use super::messages::{Epochs, Fetched, LogEnd, Outcome};
use super::{Effects, ElectionState, Raft, Role, Timing};

#[derive(Debug, Default)]
pub(super) struct Follower {
    /// When the leader last answered a fetch.
    heard_ms: Option<i64>,
    /// A fetch has failed since, so it asks the others who leads.
    pub is_in_doubt: bool,
    /// An answer that was on its way by then must not put the election off.
    leader_has_resigned: bool,
}

/// What the caller must do to the log after an answer, before it does anything else.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub enum Follow {
    Nothing,
    /// Durably.
    TruncateTo(Offset),
    /// The batches that came with the answer. After their fsync, call [`Raft::log_synced`].
    Append,
    /// After the last, call [`Raft::snapshot_fetched`] or [`Raft::abandon_snapshot`].
    KeepPiece {
        snapshot: LogEnd,
        position: u64,
        is_last: bool,
    },
}

impl Follower {
    /// Whether it keeps others from standing. It stops a little before its own patience ends, since the
    /// followers of a silent leader run out of it at nearly the same time.
    pub(super) fn vouches_for_leader(&self, now_ms: i64, timing: Timing) -> bool {
        let is_recent = |heard_ms| now_ms - heard_ms < timing.fetch_timeout_ms * 3 / 4;
        !self.is_in_doubt && !self.leader_has_resigned && self.heard_ms.is_some_and(is_recent)
    }
}

impl Raft {
    pub(super) fn become_follower(&mut self, leader: NodeId, epoch: LeaderEpoch, effects: &mut Effects) {
        let voted_for = self.election.voted_for.filter(|_| epoch == self.election.epoch);
        self.wait_for_leader();
        let election = ElectionState { epoch, leader: Some(leader), voted_for, ..self.election };
        self.enter(Role::Follower(Follower::default()), election, effects);
    }

    /// The leader has resigned, or is gone. Its successors stand one after another, so that they seldom split the vote.
    pub(super) fn prepare_to_succeed(&mut self, successors: &[NodeId]) {
        let Role::Follower(follower) = &mut self.role else { return };
        follower.leader_has_resigned = true;
        let delay_ms = match successors.iter().position(|&id| id == self.local.key.id) {
            Some(0) => 0,
            Some(place) => self.timing.election_backoff_max_ms >> (successors.len() - place).min(63),
            None => self.timing.election_backoff_max_ms,
        };
        self.deadline_ms = self.deadline_ms.min(self.now_ms + delay_ms);
    }

    pub(super) fn doubt_leader(&mut self) {
        if let Role::Follower(follower) = &mut self.role {
            follower.is_in_doubt = true;
        }
    }

    /// An answer that no sound leader would give changes nothing, and does not count as a sign of life.
    pub(super) fn follow(
        &mut self,
        outcome: Outcome,
        fetched: Option<Fetched>,
        log: &impl Epochs,
        effects: &mut Effects,
    ) -> Option<Follow> {
        let committed = self.high_watermark.unwrap_or(Offset::ZERO);
        let committed = log.latest_snapshot().map_or(committed, |snapshot| snapshot.offset.max(committed));
        let action = match outcome {
            Outcome::Diverging(leaders) => {
                let offset = log.end_of(leaders.epoch).offset.min(leaders.offset);
                if !(committed..self.log_end.offset).contains(&offset) {
                    return None;
                }
                (self.log_end, self.synced_end) = (log.cut_at(offset), offset);
                self.history.truncate(offset);
                Follow::TruncateTo(offset)
            }
            Outcome::Records { high_watermark } => self.take_records(fetched, high_watermark, effects)?,
            Outcome::Snapshot(snapshot) if snapshot.offset > committed => self.begin_download(snapshot)?,
            Outcome::Piece { piece_bytes, size_bytes } => self.take_piece(piece_bytes, size_bytes)?,
            Outcome::Snapshot(_) | Outcome::Vote { .. } | Outcome::Noted => return None,
        };
        if let Role::Follower(follower @ Follower { leader_has_resigned: false, .. }) = &mut self.role {
            (follower.heard_ms, follower.is_in_doubt) = (Some(self.now_ms), false);
            self.wait_for_leader();
        }
        Some(action)
    }

    fn take_records(
        &mut self,
        fetched: Option<Fetched>,
        high_watermark: Option<Offset>,
        effects: &mut Effects,
    ) -> Option<Follow> {
        if let Some(Fetched { end, control }) = &fetched {
            let is_in_order = (self.log_end.epoch..=self.election.epoch).contains(&end.epoch);
            if end.offset <= self.log_end.offset || !is_in_order {
                return None;
            }
            self.log_end = *end;
            control.iter().for_each(|(offset, record)| self.history.apply(*offset, record));
        }
        if let Some(committed) = high_watermark {
            self.leaders_high_watermark = self.leaders_high_watermark.max(high_watermark);
            self.commit(committed.min(self.log_end.offset), effects);
            self.note_target(committed);
            self.settle_in(effects);
        }
        Some(if fetched.is_some() { Follow::Append } else { Follow::Nothing })
    }

    /// Followers that hear from the leader together would otherwise stand together, and split the vote.
    fn wait_for_leader(&mut self) {
        let jitter_ms = self.random.i64(0..=self.timing.election_timeout_ms / 4);
        self.deadline_ms = self.now_ms + self.timing.fetch_timeout_ms + jitter_ms;
    }
}
