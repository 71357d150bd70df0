//! What a replica must remember about elections, across any crash.

use klamm_protocol::{DirectoryId, LeaderEpoch, NodeId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ElectionState {
    pub epoch: LeaderEpoch,
    pub leader: Option<NodeId>,
    pub voted_for: Option<ReplicaKey>,
    /// It began as a voter on a blank disk, and has yet to catch up with a leader.
    pub is_newcomer: bool,
}

impl ElectionState {
    pub(super) fn unattached(epoch: LeaderEpoch) -> Self {
        Self { epoch, leader: None, voted_for: None, is_newcomer: false }
    }
}

/// A node together with the disk that holds its log, so that a wiped disk is another replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ReplicaKey {
    pub id: NodeId,
    /// Static voters are named without one.
    pub directory_id: Option<DirectoryId>,
}

impl ReplicaKey {
    /// Takes a key as files and records hold it, where the zero id means no directory.
    pub fn new(id: NodeId, directory_id: DirectoryId) -> Self {
        Self { id, directory_id: (directory_id != DirectoryId::ZERO).then_some(directory_id) }
    }

    pub fn directory_id_or_zero(self) -> DirectoryId {
        self.directory_id.unwrap_or(DirectoryId::ZERO)
    }

    /// Whether this entry of a voter set means `replica`.
    pub(super) fn names(self, replica: Self) -> bool {
        self.id == replica.id && (self.directory_id.is_none() || self.directory_id == replica.directory_id)
    }
}
