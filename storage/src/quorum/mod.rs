//! What Raft keeps beside the segments of the metadata log: its election state, snapshots, and a reserve
//! of disk space.

mod batch;
mod files;
mod reserve;
mod shelf;
mod snapshot;
mod state;
#[cfg(test)]
mod tests;

pub use batch::{MetadataBatch, UnreadableBatch, control_batch, record_batch};
pub use files::{QuorumFiles, StagedSnapshot};
pub use reserve::Reserve;
pub use shelf::{Piece, StoredSnapshot};
pub use snapshot::{Snapshot, SnapshotId};
pub use state::{QuorumState, StateLayout};
