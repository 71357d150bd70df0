//! Limits of authorizing, of quotas, of delegation tokens and of the audit trail.

use std::time::Duration;

/// How long a request on an early listener waits for the ACLs, unless it is a super user's.
pub const ACL_LOADING_PATIENCE: Duration = Duration::from_secs(5);

/// How long Open Policy Agent may take, as with `opa-kafka-plugin`.
pub const OPA_TIMEOUT: Duration = Duration::from_secs(5);

/// Questions that are put to it at once.
pub const MAX_OPA_CALLS: usize = 32;

/// After it has failed it is left alone for so long, or a request about many topics would wait for each.
pub const OPA_PAUSE: Duration = Duration::from_secs(1);

/// Audit lines that wait for the disk. Past this, events are dropped and counted, so a slow disk stops no client.
pub const MAX_AUDIT_BACKLOG_BYTES: usize = 8 << 20;

/// The pause after the audit file could not be written.
pub const AUDIT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// A client's text in a log or an audit line is cut to this.
pub const MAX_RECORDED_TEXT_BYTES: usize = 1024;

/// Users, client ids and addresses whose use is measured. Past it, newcomers share one measure for each kind.
pub const MAX_QUOTA_METERS: usize = 100_000;

/// How often the measures of those who have gone are dropped.
pub const QUOTA_SWEEP_INTERVAL_MS: i64 = 10_000;

/// Expired delegation tokens that the controller removes at once.
pub const MAX_TOKENS_SWEPT: usize = 1000;
