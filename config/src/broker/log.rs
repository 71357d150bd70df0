//! Log directories, and the defaults of every topic.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The directories that hold partitions.
        LOG_DIRS: Option<Vec<String>> = None, not_empty();
        /// Used when `log.dirs` is unset.
        LOG_DIR: Vec<String> = "/tmp/kafka-logs", not_empty();
        /// Directories that take no new partitions; `*` is all of them.
        CORDONED_LOG_DIRS: Vec<String> = "", live_per_broker();
        /// The default of a topic's `max.message.bytes`.
        MESSAGE_MAX_BYTES: i32 = 1_048_588, at_least(0), live();
        /// The default of a topic's `max.decompressed.message.bytes`.
        MAX_DECOMPRESSED_MESSAGE_BYTES: i32 = i32::MAX - 8, between(1, i32::MAX as i64 - 8), live();
        /// The default of a topic's `compression.type`.
        COMPRESSION_TYPE: String = "producer",
            one_of(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]), live();
        /// The default of a topic's `compression.gzip.level`.
        COMPRESSION_GZIP_LEVEL: i32 = -1, form(forms::gzip_level), live();
        /// The default of a topic's `compression.zstd.level`.
        COMPRESSION_ZSTD_LEVEL: i32 = 3, between(-131_072, 22), live();
        /// The default of a topic's `segment.bytes`.
        LOG_SEGMENT_BYTES: i32 = 1 << 30, at_least(1 << 20), live();
        /// The default of a topic's `segment.ms`.
        LOG_ROLL_MS: Option<i64> = None, live(), or_else(&LOG_ROLL_HOURS, HOUR_MS);
        /// Used when `log.roll.ms` is unset.
        LOG_ROLL_HOURS: i32 = 168, at_least(1);
        /// The default of a topic's `segment.jitter.ms`.
        LOG_ROLL_JITTER_MS: Option<i64> = None, live(), or_else(&LOG_ROLL_JITTER_HOURS, HOUR_MS);
        /// Used when `log.roll.jitter.ms` is unset.
        LOG_ROLL_JITTER_HOURS: i32 = 0, at_least(0);
        /// The default of a topic's `segment.index.bytes`.
        LOG_INDEX_SIZE_MAX_BYTES: i32 = 10 << 20, at_least(4), live();
        /// The default of a topic's `index.interval.bytes`.
        LOG_INDEX_INTERVAL_BYTES: i32 = 4096, at_least(0), live();
        /// The default of a topic's `flush.messages`.
        LOG_FLUSH_INTERVAL_MESSAGES: i64 = i64::MAX, at_least(1), live();
        /// The default of a topic's `flush.ms`.
        LOG_FLUSH_INTERVAL_MS: Option<i64> = None, live(), or_else(&LOG_FLUSH_SCHEDULER_INTERVAL_MS, 1);
        /// Used when `log.flush.interval.ms` is unset.
        LOG_FLUSH_SCHEDULER_INTERVAL_MS: i64 = i64::MAX;
        /// How often recovery points are written down, and logs that have grown are synced and bookmarked.
        LOG_FLUSH_OFFSET_CHECKPOINT_INTERVAL_MS: i32 = 60_000, at_least(0);
        /// How often log start offsets are written down.
        LOG_FLUSH_START_OFFSET_CHECKPOINT_INTERVAL_MS: i32 = 60_000, at_least(0);
        /// The default of a topic's `min.insync.replicas`.
        MIN_INSYNC_REPLICAS: i32 = 1, at_least(1), live();
        /// The default of a topic's `message.timestamp.type`.
        LOG_MESSAGE_TIMESTAMP_TYPE: String = "CreateTime", one_of(&["CreateTime", "LogAppendTime"]), live();
        /// The default of a topic's `message.timestamp.before.max.ms`.
        LOG_MESSAGE_TIMESTAMP_BEFORE_MAX_MS: i64 = i64::MAX, at_least(0), live();
        /// The default of a topic's `message.timestamp.after.max.ms`.
        LOG_MESSAGE_TIMESTAMP_AFTER_MAX_MS: i64 = HOUR_MS, at_least(0), live();
        /// How long after the start the periodic work on logs begins.
        LOG_INITIAL_TASK_DELAY_MS: i64 = 30_000, at_least(0), unlisted();
        /// How long a partition remembers a silent producer.
        PRODUCER_ID_EXPIRATION_MS: i32 = 86_400_000, at_least(1), live();
        /// How often silent producers are looked for.
        PRODUCER_ID_EXPIRATION_CHECK_INTERVAL_MS: i32 = 600_000, at_least(1), unlisted();
        /// How long a broker may fail to report a dead directory before it stops.
        LOG_DIR_FAILURE_TIMEOUT_MS: i64 = 30_000, at_least(1);
        /// The default of a topic's `cleanup.policy`.
        LOG_CLEANUP_POLICY: Vec<String> = "delete", one_of(&["compact", "delete"]), live();
        /// The default of a topic's `retention.ms`.
        LOG_RETENTION_MS: Option<i64> = None, live(), or_else(&LOG_RETENTION_MINUTES, MINUTE_MS);
        /// Used when `log.retention.ms` is unset.
        LOG_RETENTION_MINUTES: Option<i32> = None, or_else(&LOG_RETENTION_HOURS, 60);
        /// Used when `log.retention.ms` and `log.retention.minutes` are unset.
        LOG_RETENTION_HOURS: i32 = 168;
        /// The default of a topic's `retention.bytes`.
        LOG_RETENTION_BYTES: i64 = -1, live();
        /// How often logs are searched for segments to delete.
        LOG_RETENTION_CHECK_INTERVAL_MS: i64 = 300_000, at_least(1);
        /// Whether any log is compacted.
        LOG_CLEANER_ENABLE: bool = true;
        /// With 0 at the start no log is compacted. Any other number gives one cleaner.
        LOG_CLEANER_THREADS: i32 = 1, at_least(0), live();
        /// The most that compaction reads and writes a second.
        LOG_CLEANER_IO_MAX_BYTES_PER_SECOND: f64 = f64::MAX, live();
        /// Memory for the table of each key's latest offset.
        LOG_CLEANER_DEDUPE_BUFFER_SIZE: i64 = 128 << 20, live();
        /// How much compaction reads between two looks at its throttle.
        LOG_CLEANER_IO_BUFFER_SIZE: i32 = 524_288, at_least(0), live();
        /// The pause when there is nothing to compact.
        LOG_CLEANER_BACKOFF_MS: i64 = 15_000, at_least(0), live();
        /// The default of a topic's `min.cleanable.dirty.ratio`.
        LOG_CLEANER_MIN_CLEANABLE_RATIO: f64 = 0.5, fraction_up_to(1.0), live();
        /// The default of a topic's `delete.retention.ms`.
        LOG_CLEANER_DELETE_RETENTION_MS: i64 = DAY_MS, at_least(0), live();
        /// The default of a topic's `min.compaction.lag.ms`.
        LOG_CLEANER_MIN_COMPACTION_LAG_MS: i64 = 0, at_least(0), live();
        /// The default of a topic's `max.compaction.lag.ms`.
        LOG_CLEANER_MAX_COMPACTION_LAG_MS: i64 = i64::MAX, at_least(1), live();
        /// The default of a topic's `file.delete.delay.ms`.
        LOG_SEGMENT_DELETE_DELAY_MS: i64 = 60_000, at_least(0), live();
        /// The default of a topic's `compression.lz4.level`.
        COMPRESSION_LZ4_LEVEL: i32 = 9, between(1, 17), live();
    }

    NoEffect("the table of keys grows until it has the size of log.cleaner.dedupe.buffer.size") => {
        /// How full the table of keys may get.
        LOG_CLEANER_IO_BUFFER_LOAD_FACTOR: f64 = 0.9, live();
    }

    NoEffect(THREADS) => {
        /// Threads that open and close one directory's logs.
        NUM_RECOVERY_THREADS_PER_DATA_DIR: i32 = 2, at_least(1), live();
    }

    NoEffect(GROWING_FILES) => {
        /// The default of a topic's `preallocate`.
        LOG_PREALLOCATE: bool = false, live();
    }
}
