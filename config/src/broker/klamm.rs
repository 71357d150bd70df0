//! Klamm's own settings. DescribeConfigs lists them once they are set, as it does on Kafka.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Where metrics, health and the actors are served, as `HOST:PORT`; empty turns that off.
        KLAMM_ADMIN_LISTENER: String = "127.0.0.1:9404", form(forms::address_or_empty), unlisted();
        /// The bearer token of the admin calls that change anything, which are refused while it is unset.
        KLAMM_ADMIN_TOKEN: Option<Secret> = None, unlisted();
        /// Has the admin listener speak TLS, with the `ssl.` settings that a listener of this name has or would have.
        KLAMM_ADMIN_SSL_LISTENER: Option<String> = None, unlisted();
        /// Whether `/metrics` has series for each partition.
        KLAMM_METRICS_PARTITIONS: bool = false, live(), unlisted();
        /// The most series of groups' lag in `/metrics`, the greatest lags first; 0 has lag not looked for.
        KLAMM_METRICS_MAX_LAG_SERIES: i32 = 10_000, at_least(0), live(), unlisted();
        /// Whether clients may push their metrics, as subscriptions to client metrics ask, to be shown in `/metrics`.
        KLAMM_CLIENT_TELEMETRY: bool = false, unlisted();
        /// The least severe events that are logged.
        KLAMM_LOG_LEVEL: String = "info",
            one_of_any_case(&["off", "fatal", "error", "warn", "info", "debug", "trace"]), live(), unlisted();
        /// Whether the log is for people or for programs.
        KLAMM_LOG_FORMAT: String = "text", one_of_any_case(&["text", "json"]), unlisted();
        /// The memory that all budgets draw on; by default it follows the cgroup's limit.
        KLAMM_MAX_MEMORY_BYTES: Option<i64> = None, at_least(1), unlisted();
        /// The most that a compressed batch may grow to.
        KLAMM_MAX_DECOMPRESSED_BATCH_BYTES: i32 = 64 << 20, at_least(1), live(), unlisted();
        /// How long the rest of a request may take to arrive once it has begun.
        KLAMM_REQUEST_READ_TIMEOUT_MS: i64 = 30_000, at_least(1), unlisted();
        /// Bytes a second that this broker fetches for all its replicas that are outside their ISR.
        KLAMM_REPLICATION_CATCH_UP_BYTE_RATE: i64 = i64::MAX, at_least(1), live(), unlisted();
        /// Bytes a second that the scrubber reads, to find rot in cold segments; 0 turns it off.
        KLAMM_SCRUB_BYTE_RATE: i64 = 8 << 20, at_least(0), live(), unlisted();
        /// The pause between two rounds of the scrubber.
        KLAMM_SCRUB_INTERVAL_MS: i64 = 7 * 24 * 60 * 60 * 1000, at_least(1), live(), unlisted();
        /// How long one call to a disk, or one step of an actor, may take before it counts as stuck.
        KLAMM_STALL_TIMEOUT_MS: i64 = 30_000, between(100, 24 * 60 * 60 * 1000), unlisted();
        /// Threads that run actors; by default one for every two of the cgroup's processors.
        KLAMM_WORKER_THREADS: Option<i32> = None, between(1, 1024), unlisted();
    }
}
