//! Limits of tenants.

use std::time::Duration;

/// Of a tenant's name, which is a label and a part of paths, and of its namespace, which lengthens every name in a request.
pub const MAX_TENANT_NAME_BYTES: usize = 64;

/// What logs take is added up again this often while a tenant with a budget for it writes.
pub const STORAGE_SURVEY_INTERVAL_MS: i64 = 1000;

/// A tenant whose producer ids are spent has the expired ones looked for this often.
pub const PRODUCER_SWEEP_INTERVAL_MS: i64 = 1000;

/// The pause for a client that is refused a producer id, so that its retries cost little.
pub const PRODUCER_REFUSAL_PAUSE_MS: i64 = 500;

/// A connection's recent bytes are those of the current window and of the one before it.
pub const RECENT_BYTES_WINDOW: Duration = Duration::from_secs(10);

/// A tenant's connections may run for this long on each worker, and then let whatever else is ready go first.
pub const WORKER_SLICE: Duration = Duration::from_micros(250);

/// Clients' changes that the controller has under way. The rest wait by tenant, and these still share a commit.
pub const CONTROLLER_TURNS: usize = 8;

/// What a write costs a disk lane besides its bytes: about the bytes that it could copy during one system call.
pub const WRITE_OVERHEAD_BYTES: u64 = 16 << 10;

/// The least time over which a tenant's byte rates are shown, so that one batch does not look like a flood.
pub const SHORTEST_RATE_WINDOW_MS: i64 = 1_000;
