//! Share groups and their coordinator.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The default of a group's `share.session.timeout.ms`.
        GROUP_SHARE_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The lowest `share.session.timeout.ms` that a group may have.
        GROUP_SHARE_MIN_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The highest `share.session.timeout.ms` that a group may have.
        GROUP_SHARE_MAX_SESSION_TIMEOUT_MS: i32 = 60_000, at_least(1);
        /// The default of a group's `share.heartbeat.interval.ms`.
        GROUP_SHARE_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The lowest `share.heartbeat.interval.ms` that a group may have.
        GROUP_SHARE_MIN_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The highest `share.heartbeat.interval.ms` that a group may have.
        GROUP_SHARE_MAX_HEARTBEAT_INTERVAL_MS: i32 = 15_000, at_least(1);
        /// The most members of a share group.
        GROUP_SHARE_MAX_SIZE: i32 = 200, between(1, 1000);
        /// The assignor of share groups.
        GROUP_SHARE_ASSIGNORS: Vec<String> = "simple", not_empty(), form(forms::share_assignors);
        /// The default of a group's `share.assignment.interval.ms`.
        GROUP_SHARE_ASSIGNMENT_INTERVAL_MS: i32 = 1000, at_least(0), live();
        /// The lowest `share.assignment.interval.ms` that a group may have.
        GROUP_SHARE_MIN_ASSIGNMENT_INTERVAL_MS: i32 = 0, at_least(0);
        /// The highest `share.assignment.interval.ms` that a group may have.
        GROUP_SHARE_MAX_ASSIGNMENT_INTERVAL_MS: i32 = 15_000, at_least(0);
        /// The pause before a share partition's state is set up again.
        GROUP_SHARE_INITIALIZE_RETRY_INTERVAL_MS: i32 = 30_000, at_least(1), unlisted();
        /// The default of a group's `share.delivery.count.limit`.
        GROUP_SHARE_DELIVERY_COUNT_LIMIT: i32 = 5, between(2, 10);
        /// The lowest `share.delivery.count.limit` that a group may have.
        GROUP_SHARE_MIN_DELIVERY_COUNT_LIMIT: i32 = 2, between(2, 5);
        /// The highest `share.delivery.count.limit` that a group may have.
        GROUP_SHARE_MAX_DELIVERY_COUNT_LIMIT: i32 = 10, between(5, 25);
        /// The default of a group's `share.record.lock.duration.ms`.
        GROUP_SHARE_RECORD_LOCK_DURATION_MS: i32 = 30_000, between(1000, 3_600_000);
        /// The lowest `share.record.lock.duration.ms` that a group may have.
        GROUP_SHARE_MIN_RECORD_LOCK_DURATION_MS: i32 = 15_000, between(1000, 30_000);
        /// The highest `share.record.lock.duration.ms` that a group may have.
        GROUP_SHARE_MAX_RECORD_LOCK_DURATION_MS: i32 = 60_000, between(30_000, 3_600_000);
        /// The default of a group's `share.partition.max.record.locks`.
        GROUP_SHARE_PARTITION_MAX_RECORD_LOCKS: i32 = 2000, between(100, 10_000);
        /// The lowest `share.partition.max.record.locks` that a group may have.
        GROUP_SHARE_MIN_PARTITION_MAX_RECORD_LOCKS: i32 = 100, between(100, 2000);
        /// The highest `share.partition.max.record.locks` that a group may have.
        GROUP_SHARE_MAX_PARTITION_MAX_RECORD_LOCKS: i32 = 4000, between(2000, 10_000);
        /// The most share sessions on a broker.
        GROUP_SHARE_MAX_SHARE_SESSIONS: i32 = 2000, at_least(1);
        /// Whether a missing dead-letter topic is created.
        ERRORS_DEADLETTERQUEUE_AUTO_CREATE_TOPICS_ENABLE: bool = false, live();
        /// What the name of a dead-letter topic must begin with.
        ERRORS_DEADLETTERQUEUE_TOPIC_NAME_PREFIX: String = "dlq.", live();
        /// The codec of `__share_group_state`, by its number.
        SHARE_COORDINATOR_STATE_TOPIC_COMPRESSION_CODEC: i32 = 0;
        /// How often outdated share state is deleted.
        SHARE_COORDINATOR_STATE_TOPIC_PRUNE_INTERVAL_MS: i32 = 300_000, at_least(1), unlisted();
        /// Updates between two snapshots of a share partition.
        SHARE_COORDINATOR_SNAPSHOT_UPDATE_RECORDS_PER_SNAPSHOT: i32 = 500, between(0, 500);
        /// How often an idle share partition gets a snapshot.
        SHARE_COORDINATOR_COLD_PARTITION_SNAPSHOT_INTERVAL_MS: i32 = 300_000, at_least(1), unlisted();
        /// Bytes read at once while a share coordinator loads.
        SHARE_COORDINATOR_LOAD_BUFFER_SIZE: i32 = 5 << 20, at_least(1);
        /// How long a share coordinator waits for its write to be replicated.
        SHARE_COORDINATOR_WRITE_TIMEOUT_MS: i32 = 5000, at_least(1);
    }

    NoEffect(THREADS) => {
        /// Threads that run share coordinators.
        SHARE_COORDINATOR_THREADS: i32 = 1, at_least(1);
    }

    NoEffect(BYTE_BUDGETS) => {
        /// The largest write buffer that a share coordinator keeps.
        SHARE_COORDINATOR_CACHED_BUFFER_MAX_BYTES: i32 = 1_048_588, at_least(524_288), live();
    }

    NoEffect(JAVA_CLASS) => {
        /// The class that stores share state.
        GROUP_SHARE_PERSISTER_CLASS_NAME: String =
            "org.apache.kafka.server.share.persister.DefaultStatePersister",
            unlisted(), guard();
        /// The class that writes dead letters.
        GROUP_SHARE_DLQ_MANAGER_CLASS_NAME: String =
            "org.apache.kafka.server.share.dlq.DefaultShareGroupDLQManager",
            unlisted(), guard();
    }

    Honoured => {
        /// The minimum ISR of `__share_group_state`.
        SHARE_COORDINATOR_STATE_TOPIC_MIN_ISR: i16 = 2, at_least(1);
        /// Replicas of `__share_group_state`.
        SHARE_COORDINATOR_STATE_TOPIC_REPLICATION_FACTOR: i16 = 3, at_least(1);
        /// Partitions of `__share_group_state`.
        SHARE_COORDINATOR_STATE_TOPIC_NUM_PARTITIONS: i32 = 50, at_least(1);
        /// The segment size of `__share_group_state`.
        SHARE_COORDINATOR_STATE_TOPIC_SEGMENT_BYTES: i32 = 100 << 20, at_least(1);
    }

    NoEffect(OWN_ASSIGNING) => {
        /// The default of a group's `share.assignor.offload.enable`.
        GROUP_SHARE_ASSIGNOR_OFFLOAD_ENABLE: bool = true, live(), unlisted();
    }

    NoEffect("share state is written at once, and what changes meanwhile goes in the next write") => {
        /// How long a share coordinator gathers records before it writes; -1 adapts.
        SHARE_COORDINATOR_APPEND_LINGER_MS: i32 = -1, at_least(-1);
    }
}
