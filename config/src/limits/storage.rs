//! Limits of logs and log directories.

/// Segment files that one log directory keeps open. One that has not been used lately is closed first.
pub const MAX_OPEN_FILES_PER_DIRECTORY: usize = 8_192;

/// A directory also keeps to one in this many of the process's file descriptors, since sockets need them too.
pub const DESCRIPTOR_SHARE_DIVISOR: u64 = 4;

/// Threads that find a directory's logs at a start, each for at least so many. Every log takes a read from the disk.
pub const LISTING_THREADS: usize = 8;
pub const MIN_LOGS_PER_LISTING_THREAD: usize = 500;

/// A segment takes this much between two bookmarks. Verifying it takes about as long as a bookmark's syncs.
pub const BOOKMARK_DISTANCE_BYTES: u64 = 8 << 20;

/// And this much for each producer, so that the snapshots that go with bookmarks stay a small part of what is written.
pub const BOOKMARK_DISTANCE_BYTES_PER_PRODUCER: u64 = 1 << 10;

/// Index entries that wait in memory before they are written. Recovery rebuilds those that a crash loses.
pub const BUFFERED_INDEX_ENTRIES: usize = 128;

/// Batches whose place a log remembers however small they are, so that a reader at the tail needs no index.
pub const MIN_RECENT_BATCHES: usize = 128;

/// Batches whose place a log remembers at most, at 16 bytes each. It covers 256 MiB of 64 KiB batches.
pub const MAX_RECENT_BATCHES: usize = 4_096;

/// Between those two, each remembered batch must stand for this much of the log on average.
pub const LOG_BYTES_PER_RECENT_BATCH: u64 = 4 << 10;

/// Separate stretches of a segment that are remembered as verified. A forgotten one is verified again.
pub const MAX_VERIFIED_RANGES: usize = 16;

/// How far back a log looks for a producer's earlier batches. They were in flight together, so they lie close.
pub const MAX_PRODUCER_HISTORY_BYTES: u64 = 256 << 20;

/// The most that a look-up by time decompresses. For a larger batch it answers with the batch's first offset.
pub const MAX_TIME_LOOKUP_BATCH_BYTES: usize = 64 << 20;

/// A stretch of log this long without an index entry means that the index has lost its end.
pub const MAX_UNINDEXED_BYTES: u64 = 1 << 20;

/// The largest checkpoint, snapshot or properties file that is read: five million producers, or partitions.
pub const MAX_SMALL_FILE_BYTES: u64 = 256 << 20;

/// The cleaner knows the aborted transactions of this many offsets at a time.
pub const ABORTED_WINDOW_OFFSETS: i64 = 1 << 16;

/// The cleaner's table of keys, whatever `log.cleaner.dedupe.buffer.size` says. Its entries are 32-bit positions.
pub const MAX_KEY_TABLE_BYTES: usize = 1 << 31;
