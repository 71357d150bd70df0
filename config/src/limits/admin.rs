//! Limits of the admin listener.

use std::time::Duration;

/// Connections served at once. Scrapers, probes and an operator or two need a handful.
pub const MAX_CONNECTIONS: usize = 64;

/// A request's line and headers together: room for a long token and a proxy's additions.
pub const MAX_HEADER_BYTES: usize = 16 * 1024;

/// How long a client may take to send its headers, so that a silent one frees its place.
pub const HEADER_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a connection may last, so that a client that never reads its answer frees its place.
pub const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// The pause after a failed accept, which usually means that the process is out of descriptors.
pub const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Histograms keep every sample until an upkeep or a scrape folds it into buckets.
pub const METRICS_UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Partitions that `/restartz` names before it only counts: enough to see a pattern.
pub const MAX_LISTED_PARTITIONS: usize = 20;

/// How long `/restartz` waits for each round of its questions to other nodes. There are three.
pub const RESTART_PROBE_TIMEOUT: Duration = Duration::from_secs(1);
