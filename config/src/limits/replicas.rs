//! Limits of partition replicas and of the threads that serve their disks.

use std::time::Duration;

/// Requests that may wait for one replica. Their bytes are bounded by the budgets that they draw on.
pub const REPLICA_MAILBOX: usize = 65_536;

/// Each replica has one write and one flush outstanding at most, so this is two for each of them.
pub const DISK_MAILBOX: usize = 1 << 21;

/// Write lanes of one directory at most. Below that there is one for every two processors.
pub const MAX_WRITE_LANES: usize = 4;

/// Threads of one directory that fsync. A file system joins the syncs that are under way together.
pub const SYNC_THREADS: usize = 4;

/// Threads of one directory for cold reads, recovery and removal.
pub const READ_THREADS: usize = 4;

/// A disk thread with nothing to do for this long ends, so that an idle node holds no stacks.
pub const IDLE_THREAD_TIMEOUT: Duration = Duration::from_secs(30);

/// How often a write is tried again while the disk is full.
pub const FULL_DISK_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A file that nobody has used between two sweeps is closed, and an idle log gives back its buffers.
pub const IDLE_SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// The shortest pause between checkpoints, whatever the settings say.
pub const MIN_CHECKPOINT_INTERVAL: Duration = Duration::from_millis(100);

/// How long a request waits for the replicas of a new image, before it is answered from what there is.
pub const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);
