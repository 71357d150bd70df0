//! The settings of a topic. Most take their default from a broker setting.

use crate::declare::*;

settings! {
    of Topic;

    Honoured => {
        /// Whether a replica that may lack records can lead as a last resort.
        UNCLEAN_LEADER_ELECTION_ENABLE: bool = false, inherits(&broker::UNCLEAN_LEADER_ELECTION_ENABLE);
        /// The size at which a log begins a new segment.
        SEGMENT_BYTES: i32 = 1 << 30, at_least(1 << 20), inherits(&broker::LOG_SEGMENT_BYTES);
        /// The age at which a log begins a new segment.
        SEGMENT_MS: i64 = 7 * DAY_MS, at_least(1), inherits(&broker::LOG_ROLL_MS);
        /// The most that is randomly taken off that age, so that logs do not roll together.
        SEGMENT_JITTER_MS: i64 = 0, at_least(0), inherits(&broker::LOG_ROLL_JITTER_MS);
        /// The size of an index at which a log begins a new segment.
        SEGMENT_INDEX_BYTES: i32 = 10 << 20, at_least(4), inherits(&broker::LOG_INDEX_SIZE_MAX_BYTES);
        /// A segment size that may be very small, for tests.
        INTERNAL_SEGMENT_BYTES: Option<i32> = None, unlisted();
        /// Bytes of records between two index entries.
        INDEX_INTERVAL_BYTES: i32 = 4096, at_least(0), inherits(&broker::LOG_INDEX_INTERVAL_BYTES);
        /// Records after which a log is synced to disk, before the last is acknowledged.
        FLUSH_MESSAGES: i64 = i64::MAX, at_least(1), inherits(&broker::LOG_FLUSH_INTERVAL_MESSAGES);
        /// How long a record may stay unsynced.
        FLUSH_MS: i64 = i64::MAX, at_least(0), inherits(&broker::LOG_FLUSH_INTERVAL_MS);
        /// The largest batch, as it is stored.
        MAX_MESSAGE_BYTES: i32 = 1_048_588, at_least(0), inherits(&broker::MESSAGE_MAX_BYTES);
        /// The most that a compressed record may grow to.
        MAX_DECOMPRESSED_MESSAGE_BYTES: i32 = i32::MAX - 8,
            between(1, i32::MAX as i64 - 8), inherits(&broker::MAX_DECOMPRESSED_MESSAGE_BYTES);
        /// In-sync replicas that a write with `acks=all` needs.
        MIN_INSYNC_REPLICAS: i32 = 1, at_least(1), inherits(&broker::MIN_INSYNC_REPLICAS);
        /// The codec in which batches are stored; `producer` keeps them as they came.
        COMPRESSION_TYPE: String = "producer",
            one_of(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]),
            inherits(&broker::COMPRESSION_TYPE);
        /// How hard the broker compresses with gzip.
        COMPRESSION_GZIP_LEVEL: i32 = -1, form(forms::gzip_level), inherits(&broker::COMPRESSION_GZIP_LEVEL);
        /// How hard the broker compresses with zstd.
        COMPRESSION_ZSTD_LEVEL: i32 = 3, between(-131_072, 22), inherits(&broker::COMPRESSION_ZSTD_LEVEL);
        /// Whether records bear the producer's time or the broker's.
        MESSAGE_TIMESTAMP_TYPE: String = "CreateTime",
            one_of(&["CreateTime", "LogAppendTime"]), inherits(&broker::LOG_MESSAGE_TIMESTAMP_TYPE);
        /// How far in the past a producer's timestamp may be.
        MESSAGE_TIMESTAMP_BEFORE_MAX_MS: i64 = i64::MAX,
            at_least(0), inherits(&broker::LOG_MESSAGE_TIMESTAMP_BEFORE_MAX_MS);
        /// How far in the future a producer's timestamp may be.
        MESSAGE_TIMESTAMP_AFTER_MAX_MS: i64 = HOUR_MS,
            at_least(0), inherits(&broker::LOG_MESSAGE_TIMESTAMP_AFTER_MAX_MS);
        /// The `PARTITION:BROKER` pairs that are throttled as leaders; `*` is all.
        LEADER_REPLICATION_THROTTLED_REPLICAS: Vec<String> = "", form(forms::throttled_replicas);
        /// The `PARTITION:BROKER` pairs that are throttled as followers; `*` is all.
        FOLLOWER_REPLICATION_THROTTLED_REPLICAS: Vec<String> = "", form(forms::throttled_replicas);
        /// Whether old records are deleted, compacted or both. A compacted topic needs keys.
        CLEANUP_POLICY: Vec<String> = "delete",
            one_of(&["compact", "delete"]), inherits(&broker::LOG_CLEANUP_POLICY);
        /// How long records are kept; -1 is for ever.
        RETENTION_MS: i64 = 7 * DAY_MS, at_least(-1), inherits(&broker::LOG_RETENTION_MS);
        /// How much of a partition is kept; -1 is all.
        RETENTION_BYTES: i64 = -1, inherits(&broker::LOG_RETENTION_BYTES);
        /// How long a tombstone outlives compaction.
        DELETE_RETENTION_MS: i64 = DAY_MS, at_least(0), inherits(&broker::LOG_CLEANER_DELETE_RETENTION_MS);
        /// How long a record is safe from compaction.
        MIN_COMPACTION_LAG_MS: i64 = 0, at_least(0), inherits(&broker::LOG_CLEANER_MIN_COMPACTION_LAG_MS);
        /// The longest that a record waits for compaction.
        MAX_COMPACTION_LAG_MS: i64 = i64::MAX,
            at_least(1), inherits(&broker::LOG_CLEANER_MAX_COMPACTION_LAG_MS);
        /// The part of a log that must be new for it to be compacted.
        MIN_CLEANABLE_DIRTY_RATIO: f64 = 0.5,
            fraction_up_to(1.0), inherits(&broker::LOG_CLEANER_MIN_CLEANABLE_RATIO);
        /// How long expired segments and a deleted partition stay on disk; unless someone sets it, they go at once.
        FILE_DELETE_DELAY_MS: i64 = 60_000, at_least(0), inherits(&broker::LOG_SEGMENT_DELETE_DELAY_MS);
        /// How hard the broker compresses with lz4; 9 is the fast compressor, as in Kafka.
        COMPRESSION_LZ4_LEVEL: i32 = 9, between(1, 17), inherits(&broker::COMPRESSION_LZ4_LEVEL);
    }

    Honoured => {
        /// Whether old segments move to the remote tier.
        REMOTE_STORAGE_ENABLE: bool = false;
        /// How long a copied segment stays on the broker; -2 follows `retention.ms`.
        LOCAL_RETENTION_MS: i64 = -2, at_least(-2), inherits(&broker::LOG_LOCAL_RETENTION_MS);
        /// How much of a tiered partition stays on the broker; -2 follows `retention.bytes`.
        LOCAL_RETENTION_BYTES: i64 = -2, at_least(-2), inherits(&broker::LOG_LOCAL_RETENTION_BYTES);
        /// How old a segment must be to be copied; -1 follows local retention.
        REMOTE_COPY_LAG_MS: i64 = 0, at_least(-1), inherits(&broker::LOG_REMOTE_COPY_LAG_MS);
        /// How far behind the end a segment must be to be copied; -1 follows local retention.
        REMOTE_COPY_LAG_BYTES: i64 = -1, at_least(-1), inherits(&broker::LOG_REMOTE_COPY_LAG_BYTES);
        /// Whether copying has stopped, while what was copied stays readable.
        REMOTE_LOG_COPY_DISABLE: bool = false;
        /// Whether turning the remote tier off deletes what it holds.
        REMOTE_LOG_DELETE_ON_DISABLE: bool = false;
        /// Whether share groups may send dead letters to this topic.
        ERRORS_DEADLETTERQUEUE_GROUP_ENABLE: bool = false;
    }

    NoEffect(GROWING_FILES) => {
        /// Whether a new segment takes its full size at once.
        PREALLOCATE: bool = false, inherits(&broker::LOG_PREALLOCATE);
    }
}
