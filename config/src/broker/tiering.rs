//! The remote tier.

use crate::declare::*;

/// Begins the key of each option that is passed to the store's service.
pub const REMOTE_OPTION_PREFIX: &str = "klamm.remote.option.";

settings! {
    of Broker;

    Honoured => {
        /// The store: `s3://BUCKET/PREFIX`, `gs://BUCKET/PREFIX`, `azblob://CONTAINER/PREFIX`, `webhdfs://HOST:PORT/PATH` or `file:///PATH`.
        KLAMM_REMOTE_URL: Option<String> = None, not_empty(), unlisted();
        /// How long one call to the store may take.
        KLAMM_REMOTE_CALL_TIMEOUT_MS: i64 = MINUTE_MS, between(100, HOUR_MS), unlisted();
        /// Partitions of `__remote_log_metadata`, when that is created.
        RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_NUM_PARTITIONS: i32 = 50, at_least(1), unlisted();
        /// Its replicas; by default as many as `offsets.topic.replication.factor`.
        RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_REPLICATION_FACTOR: Option<i32> = None,
            between(1, i16::MAX as i64), unlisted();
        /// Its `min.insync.replicas`.
        RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_MIN_ISR: i32 = 2, at_least(1), unlisted();
        /// Its `retention.ms`. A segment whose records there have expired can no longer be read.
        RLMM_CONFIG_REMOTE_LOG_METADATA_TOPIC_RETENTION_MS: i64 = -1, at_least(-1), unlisted();
        /// Whether topics may use the remote tier.
        REMOTE_LOG_STORAGE_SYSTEM_ENABLE: bool = false;
        /// Memory for the indexes of remote segments, of which Klamm uses at most 16 MiB.
        REMOTE_LOG_INDEX_FILE_CACHE_TOTAL_SIZE_BYTES: i64 = 1 << 30, at_least(1), live();
        /// How long an unused remote index is kept; -1 is for ever.
        REMOTE_LOG_INDEX_FILE_CACHE_TTL_MS: i64 = 900_000, at_least(-1), unlisted();
        /// How often segments are copied and expired.
        REMOTE_LOG_MANAGER_TASK_INTERVAL_MS: i64 = 30_000, at_least(1);
        /// The first pause after that work fails.
        REMOTE_LOG_MANAGER_TASK_RETRY_BACKOFF_MS: i64 = 500, at_least(1), unlisted();
        /// The longest pause after that work fails.
        REMOTE_LOG_MANAGER_TASK_RETRY_BACKOFF_MAX_MS: i64 = 30_000, at_least(1), unlisted();
        /// How much of that pause is random.
        REMOTE_LOG_MANAGER_TASK_RETRY_JITTER: f64 = 0.2, fraction_up_to(0.5), unlisted();
        /// Remote reads that may wait.
        REMOTE_LOG_READER_MAX_PENDING_TASKS: i32 = 100, at_least(1);
        /// The default of a topic's `local.retention.ms`.
        LOG_LOCAL_RETENTION_MS: i64 = -2, at_least(-2), live();
        /// The default of a topic's `local.retention.bytes`.
        LOG_LOCAL_RETENTION_BYTES: i64 = -2, at_least(-2), live();
        /// The default of a topic's `remote.copy.lag.ms`.
        LOG_REMOTE_COPY_LAG_MS: i64 = 0, at_least(-1), live();
        /// The default of a topic's `remote.copy.lag.bytes`.
        LOG_REMOTE_COPY_LAG_BYTES: i64 = -1, at_least(-1), live();
        /// The most that is copied to the store a second.
        REMOTE_LOG_MANAGER_COPY_MAX_BYTES_PER_SECOND: i64 = i64::MAX, at_least(1), live();
        /// Windows over which copying is measured.
        REMOTE_LOG_MANAGER_COPY_QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for copying.
        REMOTE_LOG_MANAGER_COPY_QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// The most that is read from the store a second.
        REMOTE_LOG_MANAGER_FETCH_MAX_BYTES_PER_SECOND: i64 = i64::MAX, at_least(1), live();
        /// Windows over which remote reads are measured.
        REMOTE_LOG_MANAGER_FETCH_QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for remote reads.
        REMOTE_LOG_MANAGER_FETCH_QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// How long a fetch waits for the store.
        REMOTE_FETCH_MAX_WAIT_MS: i32 = 500, at_least(1), live();
        /// How long a search by time waits for the store.
        REMOTE_LIST_OFFSETS_REQUEST_TIMEOUT_MS: i64 = 30_000, at_least(1), live();
        /// Whether an empty follower skips what the store already has.
        FOLLOWER_FETCH_LAST_TIERED_OFFSET_ENABLE: bool = false, live();
    }

    NoEffect(THREADS) => {
        /// An older name for the number of follower threads.
        REMOTE_LOG_MANAGER_THREAD_POOL_SIZE: i32 = 2, at_least(1);
        /// Threads that copy segments.
        REMOTE_LOG_MANAGER_COPIER_THREAD_POOL_SIZE: i32 = 10, at_least(1), live();
        /// Threads that delete remote segments.
        REMOTE_LOG_MANAGER_EXPIRATION_THREAD_POOL_SIZE: i32 = 10, at_least(1), live();
        /// Threads that track what leaders have copied.
        REMOTE_LOG_MANAGER_FOLLOWER_THREAD_POOL_SIZE: i32 = 2, at_least(1), live();
        /// Threads that read from the store.
        REMOTE_LOG_READER_THREADS: i32 = 10, at_least(1), live();
    }

    NoEffect("brokers keep remote metadata through the listener that they use among themselves") => {
        /// The listener through which remote metadata is read and written.
        REMOTE_LOG_METADATA_MANAGER_LISTENER_NAME: Option<String> = None, not_empty();
    }
    NoEffect(JAVA_CLASS) => {
        /// The prefix of the remote store's own settings.
        REMOTE_LOG_STORAGE_MANAGER_IMPL_PREFIX: String = "rsm.config.", not_empty();
        /// Which remote store is used.
        REMOTE_LOG_STORAGE_MANAGER_CLASS_NAME: Option<String> = None, not_empty();
        /// The prefix of the settings for remote metadata.
        REMOTE_LOG_METADATA_MANAGER_IMPL_PREFIX: String = "rlmm.config.", not_empty();
        /// Where remote metadata is kept.
        REMOTE_LOG_METADATA_MANAGER_CLASS_NAME: String =
            "org.apache.kafka.server.log.remote.metadata.storage.TopicBasedRemoteLogMetadataManager",
            not_empty(), guard();
        /// The most that a store may note about one segment.
        REMOTE_LOG_METADATA_CUSTOM_METADATA_MAX_BYTES: i32 = 128, at_least(0);
        /// Where the remote store's classes are.
        REMOTE_LOG_STORAGE_MANAGER_CLASS_PATH: Option<String> = None;
        /// Where the classes for remote metadata are.
        REMOTE_LOG_METADATA_MANAGER_CLASS_PATH: Option<String> = None;
    }
}
