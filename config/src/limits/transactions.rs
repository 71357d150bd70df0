//! Limits of transactional ids, and of the calls between their coordinators and partitions.

use std::time::Duration;

/// How long a request waits for the last transaction's markers, before it is told to retry. That usually
/// spares a producer its back-off.
pub const COMPLETION_PATIENCE_MS: i64 = 100;

/// The pause before a transactional id tries again what nobody asked of it, and its log refused.
pub const TRANSACTION_RETRY_MS: i64 = 500;

/// Markers are sent until they are written. The pause between two attempts doubles up to this.
pub const MAX_MARKER_BACKOFF: Duration = Duration::from_millis(500);

/// A marker that has failed this often, which takes about ten seconds, is worth a warning.
pub const QUIET_MARKER_ATTEMPTS: u64 = 25;

/// Connections to one broker for markers, and as many for verifications. A partition that waits for its
/// followers holds up only the markers that travel with its own.
pub const COURIER_CONNECTIONS: usize = 4;

/// Markers, or verifications, that wait for one broker. Any more are tried again later.
pub const MAX_WAITING_ERRANDS: usize = 65_536;

/// Partitions in one such request.
pub const MAX_ERRANDS_PER_CALL: usize = 4_096;

/// The records in one such request, unless a single errand has more.
pub const MAX_ERRAND_BYTES_PER_CALL: usize = 1 << 20;

/// Producers whose first write to a transaction one partition is verifying, or awaits again. Any more must retry.
pub const MAX_VERIFYING_PRODUCERS: usize = 16_384;

/// How often a commit of offsets is verified, if a marker of its producer keeps coming between.
pub const MAX_VERIFICATIONS: usize = 3;

/// The memory of a compiled regular expression from ListTransactions, and the length of its text.
pub const MAX_PATTERN_BYTES: usize = 1 << 20;
pub const MAX_PATTERN_TEXT_BYTES: usize = 4_096;
