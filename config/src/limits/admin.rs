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

/// Histograms keep every sample until an upkeep or a scrape folds it into buckets.
pub const METRICS_UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Partitions that `/restartz` names before it only counts: enough to see a pattern.
pub const MAX_LISTED_PARTITIONS: usize = 20;

/// How long `/restartz` waits for each round of its questions to other nodes. There are three.
pub const RESTART_PROBE_TIMEOUT: Duration = Duration::from_secs(1);

/// How long a scrape waits for fresh lags before it takes the last ones, so that it stays quick.
pub const LAG_SURVEY_PATIENCE: Duration = Duration::from_millis(40);

/// How long a survey of lags, or a page of the console, waits for each round of questions to other brokers.
pub const SURVEY_CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// A survey of lags is followed by a rest this many times as long as it worked, however often the node is scraped.
pub const LAG_SURVEY_REST_FACTOR: u32 = 9;

/// Older lags are not served: they would pass for current ones.
pub const MAX_LAG_AGE: Duration = Duration::from_secs(5 * 60);

/// Rows of one answer to the console, unless it asks for another number, and the most that it may ask for.
pub const CONSOLE_PAGE_ROWS: (usize, usize) = (100, 500);

/// How much is kept of why an actor failed.
pub const MAX_CAUSE_BYTES: usize = 1_000;

/// What the clients of one tenant may have a node keep of their telemetry: some 30,000 series.
pub const MAX_TELEMETRY_BYTES_PER_TENANT: usize = 8 << 20;

/// The part of that which one client may take, so that its tenant's others are heard too.
pub const MAX_TELEMETRY_BYTES_PER_CLIENT: usize = 512 << 10;

/// A client that has not pushed for this long, or for three of its intervals, is forgotten, as on Kafka.
pub const TELEMETRY_EXPIRY_MS: i64 = 60_000;
