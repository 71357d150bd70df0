//! The pause before a leader or the controller is asked again.

use std::time::Duration;

use klamm_config::limits::replicas::FIRST_REPLICATION_BACKOFF;

/// It doubles with each attempt that has failed.
pub(crate) fn backoff(failures: u32, longest: Duration) -> Duration {
    FIRST_REPLICATION_BACKOFF
        .saturating_mul(2u32.saturating_pow(failures))
        .min(longest.max(FIRST_REPLICATION_BACKOFF))
}
