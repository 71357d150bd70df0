//! What replicas say to each other, apart from how it is encoded.

use klamm_protocol::{KafkaError, LeaderEpoch, NodeId, Offset};

use super::{Leadership, ReplicaKey};

/// The end of a log. Of two logs, the one with the greater end is the more complete.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LogEnd {
    /// That of the last record, or 0 if there is none.
    pub epoch: LeaderEpoch,
    pub offset: Offset,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    Vote(Vote),
    BeginEpoch {
        leader: NodeId,
        epoch: LeaderEpoch,
    },
    /// `successors` have the most complete logs first.
    EndEpoch {
        leader: NodeId,
        epoch: LeaderEpoch,
        successors: Vec<NodeId>,
    },
    Fetch(Fetch),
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
}

/// What the machine needs to know of the log's past.
pub trait Epochs {
    /// The latest epoch up to `epoch` that has records, and where they end. Zero for both if there is none.
    fn end_of(&self, epoch: LeaderEpoch) -> LogEnd;
    /// The end that the log would have if it were cut at `offset`.
    fn cut_at(&self, offset: Offset) -> LogEnd;
}
