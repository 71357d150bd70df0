//! Limits of actors and their supervisors.

use std::time::Duration;

/// One message in this many is timed. Reading the clock for each would cost as much as sending it.
pub const TIMED_MESSAGE_INTERVAL: u64 = 64;

/// Restarts within [`RESTART_WINDOW`] that a child may have. One more fault quarantines it.
pub const RESTART_BUDGET: usize = 10;
pub const RESTART_WINDOW: Duration = Duration::from_secs(60);

/// The pause before a second restart. The first is immediate, and each later one waits twice as long.
pub const FIRST_BACK_OFF: Duration = Duration::from_millis(5);

/// Short enough that a client's retries outlast it.
pub const MAX_BACK_OFF: Duration = Duration::from_secs(1);

/// A quarantined child is tried again after this, and then after twice as long each time.
pub const FIRST_QUARANTINE: Duration = Duration::from_secs(10);
pub const MAX_QUARANTINE: Duration = Duration::from_secs(60);

/// The watchdog looks this many times within `klamm.stall.timeout.ms`. It counts looks, so a pause of the process is no stall.
pub const LOOKS_PER_STALL: u32 = 10;
