//! Raft's work on the disk, as jobs for the metadata lane.

use klamm_machines::raft::ElectionState;
use klamm_storage::quorum::{QuorumFiles, QuorumState, Reserve};
use klamm_storage::{StorageError, Write};

/// A change that Raft cannot do without, so it draws on the reserve and waits out a full disk.
pub(super) enum Change {
    Election(ElectionState, QuorumState),
    Log(Write),
}

impl Change {
    /// Blocks. It may be run again if the disk was full.
    pub fn run(&mut self, files: &QuorumFiles, reserve: &Reserve) -> Result<(), StorageError> {
        reserve.cover(|| match self {
            Self::Election(election, state) => files.write_election(state, election.is_newcomer),
            Self::Log(write) => write.run(),
        })
    }
}
