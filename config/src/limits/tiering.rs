//! Limits of the remote tier.

use std::time::Duration;

/// What one checksum covers, and one read asks of the store. It is a consumer's default for one partition.
/// Stored segments depend on it.
pub const CHUNK_BYTES: u64 = 1 << 20;

/// A segment's batches are stored as objects of this size, which every service takes in one request. A multipart
/// upload would cost as many requests, and a crash would leave parts that no listing shows.
/// Stored segments depend on it.
pub const PART_BYTES: u64 = 8 * CHUNK_BYTES;

/// The parts that a broker holds in memory for uploading, over all its partitions.
pub const PARTS_IN_FLIGHT: usize = 3;

/// Batches between two entries of a remote index. A finer one would save nothing, since whole chunks are read.
pub const REMOTE_INDEX_INTERVAL_BYTES: u64 = 64 << 10;

/// Chunks that a broker keeps, with those that it is loading. Only batches of several chunks can make them more.
pub const CACHED_CHUNKS: usize = 24;

/// How far a reader's next chunks are loaded ahead of it, while the cache has room.
pub const READ_AHEAD_CHUNKS: u32 = 8;

/// A chunk that nobody has asked for in this time is dropped.
pub const CHUNK_LIFE: Duration = Duration::from_secs(10);

/// A load that has failed answers for this long, so that readers who retry do not hammer the store.
pub const FAILED_LOAD_LIFE: Duration = Duration::from_millis(500);

/// The remote indexes that a broker keeps. Those of a segment of 1 GiB take about 300 KiB.
pub const MAX_INDEX_CACHE_BYTES: usize = 16 << 20;

/// Remote records are in memory until they are sent, so a response takes no further read once it has this much.
pub const MAX_REMOTE_RESPONSE_BYTES: usize = 8 << 20;

/// How long a fetch that has local records in hand still waits for remote ones. That is enough for the cache.
pub const REMOTE_GRACE: Duration = Duration::from_millis(5);

/// Readers ask one thing at a time.
pub const READER_MAILBOX: usize = 4096;

/// Segments whose deletion is recorded together.
pub const DISCARDS_AT_ONCE: usize = 100;

/// Calls that one removal has under way. Each removes one object, since not every store takes several.
pub const REMOVALS_AT_ONCE: usize = 8;

/// Partitions whose retention, or whose deletion, is attended to at one time.
pub const PARTITIONS_TENDED_AT_ONCE: usize = 16;

/// The most of a store's own words that an error repeats.
pub const MAX_STORE_MESSAGE_BYTES: usize = 600;

/// Between two warnings about one kind of failure. The metrics count them all.
pub const WARNING_INTERVAL: Duration = Duration::from_secs(5);

/// Reads that a broker has under way at the store. They are enough for one reader to fill a fast link.
pub const LOADS_AT_ONCE: usize = 10;

/// After this many removals have failed, a partition's others wait for the next round. One folder that cannot be
/// removed then holds up no other, and a store that is down is not asked about each.
pub const REMOVAL_FAILURES: usize = 3;

/// No new read begins while this many chunks wait for their readers. The rest of the cache is for finishing those.
pub const WANTED_CHUNKS: usize = 16;

/// How long a chunk waits for a reader that has timed out, or for which it was read ahead, before it may be pushed out.
pub const CHUNK_PATIENCE: Duration = Duration::from_secs(2);

/// How often a read that the cache has no room for asks again.
pub const ADMISSION_RETRY_DELAY: Duration = Duration::from_millis(20);

/// The most that one read takes, beyond its first batch.
pub const MAX_REMOTE_READ_BYTES: usize = 4 << 20;

/// Remote records are copied into a socket, which holds a worker. Others get a turn after this much.
pub const REMOTE_SEND_BYTES: usize = 256 << 10;

/// A smaller read is copied out of its chunks, so that a response which waits to be sent does not pin them.
pub const MIN_SHARED_READ_BYTES: usize = 256 << 10;
