//! What replicas say to each other, apart from how it is encoded.

use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::{Leadership, ReplicaKey};

/// The end of a log. Of two logs, the one with the greater end is the more complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogEnd {
    /// That of the last record, or 0 if there is none.
    pub epoch: LeaderEpoch,
    pub offset: Offset,
}

impl LogEnd {
    pub const EMPTY: Self = Self { epoch: LeaderEpoch::ZERO, offset: Offset::ZERO };

    pub(super) fn is_possible(self) -> bool {
        self.epoch >= LeaderEpoch::ZERO && self.offset >= Offset::ZERO
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    Vote(Vote),
    /// `voter` is whom the leader takes the receiver for.
    BeginEpoch {
        leader: NodeId,
        voter: ReplicaKey,
        epoch: LeaderEpoch,
    },
    /// `successors` have the most complete logs first.
    EndEpoch {
        leader: NodeId,
        epoch: LeaderEpoch,
        successors: Vec<NodeId>,
    },
    Fetch(Fetch),
    FetchSnapshot(FetchSnapshot),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Vote {
    pub candidate: ReplicaKey,
    /// Whom the candidate takes the receiver for.
    pub voter: ReplicaKey,
    pub epoch: LeaderEpoch,
    pub log_end: LogEnd,
    /// It only asks whether it would win the next epoch, which binds nobody.
    pub is_pre_vote: bool,
}

/// It also tells the leader that the replica has synced its log up to `log_end`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fetch {
    pub replica: ReplicaKey,
    pub epoch: LeaderEpoch,
    pub log_end: LogEnd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FetchSnapshot {
    pub replica: ReplicaKey,
    pub epoch: LeaderEpoch,
    /// A snapshot is named for the end of the log that it covers.
    pub snapshot: LogEnd,
    pub position: u64,
}

/// What the machine needs to know of the batches that came with an answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Fetched {
    /// Where the log would end with them.
    pub end: LogEnd,
    pub control: Vec<(Offset, ControlRecord)>,
}

/// Every answer says who leads, which is how a replica that has fallen behind finds out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Answer {
    pub leadership: Leadership,
    pub outcome: Result<Outcome, KafkaError>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Vote {
        granted: bool,
    },
    Noted,
    /// The fetcher's log is no prefix of the leader's, where its last epoch, or the one before, ends here.
    Diverging(LogEnd),
    /// The batches from the fetcher's end go with this.
    Records {
        high_watermark: Option<Offset>,
    },
    /// The leader's log no longer reaches back to the fetcher's end, so this must replace the fetcher's.
    Snapshot(LogEnd),
    /// This much of a snapshot goes with the answer. The leader's machine knows no sizes, and says `Noted`.
    Piece {
        piece_bytes: u64,
        size_bytes: u64,
    },
}

/// What the machine needs to know of the log's past.
pub trait Epochs {
    /// The end of the snapshot that stands for all before the log's first record. Zero for both if none does.
    fn start(&self) -> LogEnd;
    fn latest_snapshot(&self) -> Option<LogEnd>;
    /// The latest epoch up to `epoch` that has records, and where they end. The start if there is none.
    fn end_of(&self, epoch: LeaderEpoch) -> LogEnd;
    /// The end that the log would have if it were cut at `offset`.
    fn cut_at(&self, offset: Offset) -> LogEnd;
}
