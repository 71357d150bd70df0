//! Numbers that stand for a choice in the requests that write and read records.

/// Produce: wait for every replica that is in sync.
pub const ALL_ACKS: i16 = -1;

/// In place of a time, in ListOffsets.
pub const LATEST: i64 = -1;
pub const EARLIEST: i64 = -2;

/// The isolation levels.
pub const READ_UNCOMMITTED: i8 = 0;
pub const READ_COMMITTED: i8 = 1;

/// A reader with this replica id may ask a follower.
pub const DEBUGGING_REPLICA_ID: i32 = -2;
