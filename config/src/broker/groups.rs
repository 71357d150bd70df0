//! Classic groups, committed offsets, and groups of the `consumer` protocol.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The shortest session that a classic member may ask for.
        GROUP_MIN_SESSION_TIMEOUT_MS: i32 = 6000;
        /// The longest session that a classic member may ask for.
        GROUP_MAX_SESSION_TIMEOUT_MS: i32 = 1_800_000;
        /// How long an empty classic group waits for more members to join.
        GROUP_INITIAL_REBALANCE_DELAY_MS: i32 = 3000;
        /// The most members of a classic group.
        GROUP_MAX_SIZE: i32 = i32::MAX, at_least(1);
        /// How long a coordinator waits for its write to be replicated.
        OFFSETS_COMMIT_TIMEOUT_MS: i32 = 5000, at_least(1);
        /// Bytes read at once while a coordinator loads.
        OFFSETS_LOAD_BUFFER_SIZE: i32 = 5 << 20, at_least(1);
        /// Replicas of `__consumer_offsets`, which is not made until as many brokers run.
        OFFSETS_TOPIC_REPLICATION_FACTOR: i16 = 3, at_least(1);
        /// Partitions of `__consumer_offsets`.
        OFFSETS_TOPIC_NUM_PARTITIONS: i32 = 50, at_least(1);
        /// The segment size of `__consumer_offsets`.
        OFFSETS_TOPIC_SEGMENT_BYTES: i32 = 100 << 20, at_least(1);
        /// The codec of `__consumer_offsets`, by its number.
        OFFSETS_TOPIC_COMPRESSION_CODEC: i32 = 0;
        /// The longest note that may be committed with an offset.
        OFFSET_METADATA_MAX_BYTES: i32 = 4096;
        /// How long the offsets of an empty group are kept.
        OFFSETS_RETENTION_MINUTES: i32 = 10_080, at_least(1);
        /// How often expired offsets are looked for.
        OFFSETS_RETENTION_CHECK_INTERVAL_MS: i64 = 600_000, at_least(1);
    }

    Honoured => {
        /// The group protocols that are served.
        GROUP_COORDINATOR_REBALANCE_PROTOCOLS: Vec<String> = "classic,consumer,streams",
            one_of(&["consumer", "classic", "share", "streams"]), not_empty();
        /// The default of a group's `consumer.session.timeout.ms`.
        GROUP_CONSUMER_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The lowest `consumer.session.timeout.ms` that a group may have.
        GROUP_CONSUMER_MIN_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The highest `consumer.session.timeout.ms` that a group may have.
        GROUP_CONSUMER_MAX_SESSION_TIMEOUT_MS: i32 = 60_000, at_least(1);
        /// The default of a group's `consumer.heartbeat.interval.ms`.
        GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The lowest `consumer.heartbeat.interval.ms` that a group may have.
        GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The highest `consumer.heartbeat.interval.ms` that a group may have.
        GROUP_CONSUMER_MAX_HEARTBEAT_INTERVAL_MS: i32 = 15_000, at_least(1);
        /// The most members of a consumer group.
        GROUP_CONSUMER_MAX_SIZE: i32 = i32::MAX, at_least(1);
        /// The assignors that members may pick, by their own name or an extension's; the first is the default.
        GROUP_CONSUMER_ASSIGNORS: Vec<String> = "uniform,range", not_empty(), form(forms::consumer_assignors);
        /// Which ways a live group may change between the classic and consumer protocols.
        GROUP_CONSUMER_MIGRATION_POLICY: String = "bidirectional",
            one_of_any_case(&["disabled", "downgrade", "upgrade", "bidirectional"]);
        /// The default of a group's `consumer.assignment.interval.ms`.
        GROUP_CONSUMER_ASSIGNMENT_INTERVAL_MS: i32 = 1000, at_least(0), live();
        /// The lowest `consumer.assignment.interval.ms` that a group may have.
        GROUP_CONSUMER_MIN_ASSIGNMENT_INTERVAL_MS: i32 = 0, at_least(0);
        /// The highest `consumer.assignment.interval.ms` that a group may have.
        GROUP_CONSUMER_MAX_ASSIGNMENT_INTERVAL_MS: i32 = 15_000, at_least(0);
    }

    NoEffect("a group writes at once, and merges the commits that arrive meanwhile") => {
        /// How long a coordinator gathers records before it writes; -1 adapts.
        GROUP_COORDINATOR_APPEND_LINGER_MS: i32 = -1, at_least(-1);
    }

    NoEffect(THREADS) => {
        /// Threads that run groups.
        GROUP_COORDINATOR_THREADS: i32 = 4, at_least(1);
        /// Threads for slow work on groups.
        GROUP_COORDINATOR_BACKGROUND_THREADS: i32 = 2, at_least(1);
    }

    NoEffect(BYTE_BUDGETS) => {
        /// The largest write buffer that a group coordinator keeps.
        GROUP_COORDINATOR_CACHED_BUFFER_MAX_BYTES: i32 = 1_048_588, at_least(524_288), live();
    }

    NoEffect(OWN_ASSIGNING) => {
        /// The default of a group's `consumer.assignor.offload.enable`.
        GROUP_CONSUMER_ASSIGNOR_OFFLOAD_ENABLE: bool = true, live(), unlisted();
    }

    NoEffect("a pattern is matched as soon as a topic is created or deleted") => {
        /// How often subscribed patterns are matched against the topics anew.
        GROUP_CONSUMER_REGEX_REFRESH_INTERVAL_MS: i32 = 600_000, at_least(10_000), unlisted();
    }
}
