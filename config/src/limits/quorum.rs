//! Limits of the metadata log, and of a node's calls to the controller.

use std::time::Duration;

/// One batch of the metadata log or of a snapshot. Kafka's replicas fetch no larger one.
pub const MAX_BATCH_BYTES: usize = 8 * 1024 * 1024;

/// A snapshot's batch is closed at this size, which leaves room for any one record below the maximum.
pub const SNAPSHOT_BATCH_BYTES: usize = 1024 * 1024;

/// What a subscriber is given at a time, unless one batch is larger. Replaying it holds a worker for
/// a few milliseconds.
pub const READ_BYTES: usize = 256 * 1024;

/// The tail of the log that is kept decoded, so that a subscriber that keeps up never waits for the disk.
pub const RECENT_BYTES: usize = 256 * 1024;

/// A snapshot that is fetched. It is held in memory until it is whole, and Kafka serves none that is larger.
pub const MAX_SNAPSHOT_BYTES: u64 = i32::MAX as u64;

/// How soon a leader's snapshot is fetched again, if it was unsound or could not be stored.
pub const SNAPSHOT_REFETCH_DELAY: Duration = Duration::from_secs(1);

/// How often old snapshots and the log behind them are held against `metadata.max.retention.*`.
pub const RETENTION_CHECK_INTERVAL: Duration = Duration::from_secs(60);

/// The longest that a leader holds a fetch, which is what Kafka's replicas ask for.
pub const MAX_FETCH_WAIT_MS: i64 = 500;

/// The fetches that a leader holds until it has news. Any more are answered at once.
pub const MAX_PARKED_FETCHES: usize = 4096;

/// The answers to other replicas that wait for a vote to reach the disk. Any more requests are refused.
pub const MAX_HELD_ANSWERS: usize = 2 * MAX_PARKED_FETCHES;

/// The observers that a leader keeps track of. Any more are served, but not listed.
pub const MAX_OBSERVERS: usize = 4096;

/// How long an observer stays listed after its last fetch, as in Kafka.
pub const OBSERVER_EXPIRY_MS: i64 = 5 * 60_000;

/// How soon a controller asks its leader again to update it, or to let it join the voters.
pub const VOTER_UPKEEP_INTERVAL: Duration = Duration::from_millis(500);

/// The listeners of one voter. Every voter's are in each record of the voters.
pub const MAX_VOTER_ENDPOINTS: usize = 16;

/// The longest that a change of the voters waits for its commit, whatever the request allows.
pub const VOTER_CHANGE_TIMEOUT: Duration = Duration::from_secs(30);

/// How soon a snapshot that could not be written is tried again. Its absence only slows the next start.
pub const SNAPSHOT_RETRY_DELAY: Duration = Duration::from_secs(30);

/// Raft's mailbox. Subscribers have one read each, so it holds mostly the controller's appends.
pub const RAFT_MAILBOX: usize = 16_384;

/// The publisher takes no messages from others.
pub const PUBLISHER_MAILBOX: usize = 1;

/// The file that is given up when the metadata disk fills. A start writes a few kilobytes, and about
/// 40 bytes more for each partition whose leader changes.
pub const RESERVE_BYTES: u64 = 8 * 1024 * 1024;

/// The reserve is freed this much at a time, because partitions on the same disk take what Raft leaves.
pub const RESERVE_STEP_BYTES: u64 = 64 * 1024;

/// How often a reserve that was drawn on is refilled, if there is room again.
pub const RESERVE_REFILL_INTERVAL: Duration = Duration::from_secs(10);

/// How often Raft tries its write again while the disk is full and the reserve is spent.
pub const FULL_DISK_RETRY_DELAY: Duration = Duration::from_millis(500);

/// The wait after a first failed call or connection, which then doubles. A controller in the same
/// process is ready within a few of these.
pub const FIRST_RETRY_DELAY: Duration = Duration::from_millis(2);

/// The longest wait between attempts to connect.
pub const MAX_RECONNECT_DELAY: Duration = Duration::from_millis(250);

/// Raft logs why its calls to a peer fail from this many in a row on. An election or a restart costs a few.
pub const QUIET_FAILURES: u32 = 5;

/// A peer that refuses this many calls in a row is connected to again. Its name may have led to another node.
pub const REFUSALS_PER_CONNECTION: u32 = 3;

/// Epochs rise by one an election, so none above this is believed unless it is close to a replica's own. A false
/// one near 2³¹ would otherwise leave no room for another election.
pub const MAX_PLAUSIBLE_EPOCH: i32 = 1 << 30;
pub const MAX_EPOCH_LEAP: i32 = 1 << 10;

/// Calls that may wait for one outgoing connection. Each stands for a client's request, which has
/// already paid for its memory.
pub const MAX_WAITING_CALLS: usize = 4096;

/// A peer's response. The largest is a forwarded answer that describes every topic it created.
pub const MAX_RESPONSE_BYTES: usize = 100 * 1024 * 1024;

/// How often a stopping broker asks whether it may go, when it has no news to prompt the question.
pub const SHUTDOWN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(50);

/// How long a stopping broker waits for the controller. Container runtimes kill after 10 s by default,
/// and the logs must still be closed.
pub const CONTROLLED_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The next block of producer ids is asked for when fewer than this many are left, of a block of 1,000.
pub const PRODUCER_ID_PREFETCH_BELOW: i64 = 100;

/// Producers that may wait for a block of ids. Any more are told to retry.
pub const MAX_PRODUCER_ID_WAITERS: usize = 4096;

/// How long producers wait for a block of ids before they are told to retry.
pub const PRODUCER_ID_TIMEOUT: Duration = Duration::from_secs(5);
