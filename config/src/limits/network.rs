//! Limits of connections, and the budgets of their requests.

use std::time::Duration;

/// What Produce requests may hold for each thread that runs actors. More only lengthens the queue for the disk.
pub const PRODUCE_BUDGET_BYTES_PER_WORKER: u64 = 8 << 20;

/// The budget of all other requests from clients, so that waiting writes cannot starve them.
pub const CONTROL_BUDGET_BYTES: u64 = 16 << 20;

/// The budget of those among them that have arrived whole in the inbox, such as heartbeats.
pub const BRIEF_BUDGET_BYTES: u64 = 8 << 20;

/// How long a frame that is still arriving may keep a reservation for its whole size.
pub const RESERVATION_GRACE: Duration = Duration::from_millis(100);

/// After that it draws on this budget, and only for the bytes that have come.
pub const SLOW_BUDGET_BYTES: u64 = 64 << 20;

/// The budget of requests on controller listeners.
pub const PEER_BUDGET_BYTES: u64 = 16 << 20;

/// Frames above this have a budget of their own, so that a few slow ones cannot hold up the usual ones.
pub const LARGE_FRAME_BYTES: usize = 4 << 20;

/// It is as large as that for Produce, and at least this. Such frames often touch the same partitions, and those that
/// are there together share their writes.
pub const MIN_LARGE_BUDGET_BYTES: u64 = 16 << 20;

/// Up to this size, such a frame passes its buffer on to the next, and so many may wait for that on a node.
pub const MAX_REUSED_FRAME_BYTES: usize = 8 << 20;
pub const MAX_SPARE_FRAMES: usize = 3;

/// A frame that exceeds the budget for large ones takes all of it, and may be one part in this many of the node's memory.
pub const LARGEST_FRAME_DIVISOR: u64 = 4;

/// No budget is more than one part in this many of the node's memory.
pub const LARGEST_BUDGET_DIVISOR: u64 = 8;

/// The largest request other than Produce. Decoding multiplies its size, and no client sends more.
pub const MAX_CONTROL_FRAME_BYTES: usize = 16 << 20;

/// Requests that wait, such as long polls, may hold this much. Past it they are answered at once.
pub const PARKED_BUDGET_BYTES: u64 = 64 << 20;

/// What a waiting request is charged besides its frame.
pub const PARKED_OVERHEAD_BYTES: usize = 1 << 10;

/// The buffer into which a connection reads. Smaller requests share it, and cost one system call together.
pub const INBOX_BYTES: usize = 16 << 10;

/// A frame's buffer starts no larger than this, and doubles as its bytes really arrive, unless it is one to be reused.
pub const FIRST_FRAME_BUFFER_BYTES: usize = 2 << 20;

/// A connection reads no further request while its unanswered ones hold this much, or are this many.
pub const MAX_IN_FLIGHT_BYTES: usize = 2 << 20;
pub const MAX_IN_FLIGHT_REQUESTS: usize = 64;

/// Nor while they have this many batches. The messages and the answer of each take about a kilobyte, however small it is.
pub const MAX_IN_FLIGHT_BATCHES: usize = 256;

/// A client whose handshake took no longer than this gets a send buffer of that size, which is ample for 800 MB/s.
/// The kernel would let it grow to megabytes, which it then sends on timers and long after they have left the cache.
pub const NEAR_ROUND_TRIP: Duration = Duration::from_micros(500);
pub const NEAR_SEND_BUFFER_BYTES: usize = 256 << 10;

/// Once a response has sent this much from files, other tasks have their turn before its next `sendfile`.
/// A disk thread sends no more at a time.
pub const SEND_TURN_BYTES: usize = 256 << 10;

/// Old records from this size on are sent by a disk thread. For fewer, the hand-over would cost more than the sending.
pub const MIN_BACKLOG_REGION_BYTES: usize = 128 << 10;

/// Records up to this size are copied into the response, which costs less than a `sendfile` of their own.
pub const MAX_COPIED_REGION_BYTES: usize = 8 << 10;

/// The most record bytes that are copied for one response. The rest is sent from files, however small.
pub const MAX_COPIED_RESPONSE_BYTES: usize = 256 << 10;

/// A request with more compressed bytes than this is checked off the threads that run actors.
pub const MAX_INLINE_CODEC_BYTES: usize = 128 << 10;

/// Of lz4 and snappy it may have this many times as much. For less, two changes of thread cost more than the check.
pub const QUICK_CODEC_FACTOR: usize = 8;

/// A batch that grows past this is checked off those threads too, however small it came.
pub const MAX_INLINE_DECOMPRESSED_BYTES: usize = 2 << 20;

/// The pause after a failed accept, which usually means that the process is out of descriptors.
pub const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// All fetch sessions together, at about 120 bytes a partition. Past it, fetches go without a session.
pub const MAX_SESSION_BYTES: usize = 64 << 20;

/// A fetch session that has not been used for this long gives way to a new one, as on Kafka.
pub const SESSION_EVICTION_AGE: Duration = Duration::from_secs(120);

/// Of a connection's Produce and Fetch requests, one in so many has its stages timed. It is odd, so that both are
/// where they alternate.
pub const TIMED_DATA_REQUEST_INTERVAL: u32 = 7;
