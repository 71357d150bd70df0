//! Limits of the commands that call a cluster.

use std::time::Duration;

/// The largest response that is read: the metadata of a million partitions, or any batch that a broker takes.
pub const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// How long one address may take to accept a connection, so that a dead one leaves time for the next.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A call that can be repeated waits for this part of the time-out, which leaves time for a broker that hangs to be
/// fenced and for its successor to be asked.
pub const ATTEMPTS_PER_TIMEOUT: u32 = 4;

/// A broker that is given a time-out must be heard when it says that it has run out.
pub const ANSWER_MARGIN: Duration = Duration::from_secs(1);

/// The pause before a call that failed for a passing reason is made again.
pub const RETRY_DELAY: Duration = Duration::from_millis(100);

/// How often a reassignment, or a tree that is watched, is looked at.
pub const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// A batch that `produce` fills stays well below a topic's usual limit of 1 MiB.
pub const BATCH_BYTES: usize = 256 << 10;

/// The longest line that `produce` reads, which no broker takes by default.
pub const MAX_LINE_BYTES: usize = 64 << 20;

/// The most that a batch may decompress to when it is shown.
pub const MAX_DECOMPRESSED_BYTES: usize = 1 << 30;

/// How long a fetch waits for records. It is short, because one broker's wait holds up the next round with all.
pub const FETCH_WAIT_MS: i32 = 250;

/// How long a group waits for a `consume` that has fallen silent, as for the Java client.
pub const SESSION_TIMEOUT_MS: i32 = 45_000;

/// How long a rebalance waits for a `consume` whose reader is slow, as for the Java client.
pub const REBALANCE_TIMEOUT_MS: i32 = 300_000;

/// How often `consume` looks for partitions that were added.
pub const GROWTH_CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// How often `consume` tells its group that it lives, and learns of a rebalance.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);

/// Children of one actor that `klamm actors` shows before it only counts.
pub const MAX_SHOWN_CHILDREN: usize = 12;
