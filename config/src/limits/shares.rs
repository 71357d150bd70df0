//! Limits of share partitions, their sessions and dead letters.

use std::time::Duration;

/// Messages queued for one share partition. A group has at most 1,000 members, with two requests each.
pub const SHARE_PARTITION_MAILBOX: usize = 4_096;

/// Messages queued for the actor that starts and retires share partitions.
pub const SHARES_MAILBOX: usize = 16_384;

/// Partitions that one share session may name.
pub const MAX_SESSION_PARTITIONS: usize = 50_000;

/// The most bytes of one partition that one ShareFetch looks at.
pub const MAX_SHARE_READ_BYTES: usize = 4 << 20;

/// How long a call to a share coordinator is tried again. It outlasts the failover of a broker that was killed, and
/// ends before a client's own 30 s.
pub const STATE_CALL_PATIENCE: Duration = Duration::from_secs(25);

/// The same while a member's heartbeat waits. The next heartbeat tries again.
pub const INITIALIZING_PATIENCE: Duration = Duration::from_secs(3);

/// The pause before such a call, or a dead letter, is tried again. It doubles up to the next.
pub const FIRST_SHARE_BACKOFF: Duration = Duration::from_millis(20);
pub const MAX_SHARE_BACKOFF: Duration = Duration::from_secs(1);

/// Partitions of one request whose state is asked for at once, so that they cannot fill a courier's queue.
pub const STATES_ASKED_AT_ONCE: usize = 512;

/// Dead letters that one share partition writes at a time.
pub const MAX_DEAD_LETTERS_AT_ONCE: i64 = 500;
