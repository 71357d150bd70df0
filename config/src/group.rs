//! The settings of a group. Most take their default from a broker setting.

use crate::declare::*;

settings! {
    of Group;

    Honoured => {
        /// How long a member of a consumer group may be silent.
        CONSUMER_SESSION_TIMEOUT_MS: i32 = 45_000,
            at_least(1), inherits(&broker::GROUP_CONSUMER_SESSION_TIMEOUT_MS);
        /// How often a member of a consumer group reports.
        CONSUMER_HEARTBEAT_INTERVAL_MS: i32 = 5000,
            at_least(1), inherits(&broker::GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS);
        /// The least time between two assignments of a consumer group.
        CONSUMER_ASSIGNMENT_INTERVAL_MS: i32 = 1000,
            at_least(0), inherits(&broker::GROUP_CONSUMER_ASSIGNMENT_INTERVAL_MS);
        /// How long a member of a streams group may be silent.
        STREAMS_SESSION_TIMEOUT_MS: i32 = 45_000,
            at_least(1), inherits(&broker::GROUP_STREAMS_SESSION_TIMEOUT_MS);
        /// How often a member of a streams group reports.
        STREAMS_HEARTBEAT_INTERVAL_MS: i32 = 5000,
            at_least(1), inherits(&broker::GROUP_STREAMS_HEARTBEAT_INTERVAL_MS);
        /// Standby copies of each task.
        STREAMS_NUM_STANDBY_REPLICAS: i32 = 0,
            at_least(0), inherits(&broker::GROUP_STREAMS_NUM_STANDBY_REPLICAS);
        /// How long a new streams group waits for more members.
        STREAMS_INITIAL_REBALANCE_DELAY_MS: i32 = 3000,
            at_least(0), inherits(&broker::GROUP_STREAMS_INITIAL_REBALANCE_DELAY_MS);
        /// The least time between two assignments of a streams group.
        STREAMS_ASSIGNMENT_INTERVAL_MS: i32 = 1000,
            at_least(0), inherits(&broker::GROUP_STREAMS_ASSIGNMENT_INTERVAL_MS);
        /// How often members report how far their tasks are.
        STREAMS_TASK_OFFSET_INTERVAL_MS: i32 = 60_000,
            at_least(1), inherits(&broker::GROUP_STREAMS_TASK_OFFSET_INTERVAL_MS), unlisted();
        /// The client tags over which standby tasks are spread.
        STREAMS_RACK_AWARE_ASSIGNMENT_TAGS: Vec<String> = "",
            inherits(&broker::GROUP_STREAMS_RACK_AWARE_ASSIGNMENT_TAGS);
        /// How many records behind a task may be and still count as caught up.
        STREAMS_ACCEPTABLE_RECOVERY_LAG: i64 = 10_000,
            at_least(0), inherits(&broker::GROUP_STREAMS_ACCEPTABLE_RECOVERY_LAG), unlisted();
        /// The task assignor.
        STREAMS_ASSIGNOR_NAME: Option<String> = None, inherits(&broker::GROUP_STREAMS_ASSIGNORS);
    }

    Honoured => {
        /// How long a member of a share group may be silent.
        SHARE_SESSION_TIMEOUT_MS: i32 = 45_000,
            at_least(1), inherits(&broker::GROUP_SHARE_SESSION_TIMEOUT_MS);
        /// How often a member of a share group reports.
        SHARE_HEARTBEAT_INTERVAL_MS: i32 = 5000,
            at_least(1), inherits(&broker::GROUP_SHARE_HEARTBEAT_INTERVAL_MS);
        /// How long a member holds a record that it has not acknowledged.
        SHARE_RECORD_LOCK_DURATION_MS: i32 = 30_000,
            at_least(1000), inherits(&broker::GROUP_SHARE_RECORD_LOCK_DURATION_MS);
        /// How often a record is delivered before it is given up.
        SHARE_DELIVERY_COUNT_LIMIT: i32 = 5, at_least(2), inherits(&broker::GROUP_SHARE_DELIVERY_COUNT_LIMIT);
        /// The most records of one partition that are in flight.
        SHARE_PARTITION_MAX_RECORD_LOCKS: i32 = 2000,
            at_least(100), inherits(&broker::GROUP_SHARE_PARTITION_MAX_RECORD_LOCKS);
        /// Where a new share group begins: `latest`, `earliest` or `by_duration:PT1H`.
        SHARE_AUTO_OFFSET_RESET: String = "latest", form(forms::offset_reset);
        /// Whether a share group sees records of open and aborted transactions.
        SHARE_ISOLATION_LEVEL: String = "read_uncommitted", one_of(&["read_committed", "read_uncommitted"]);
        /// Whether a member may extend its hold on a record.
        SHARE_RENEW_ACKNOWLEDGE_ENABLE: bool = true;
        /// The least time between two assignments of a share group.
        SHARE_ASSIGNMENT_INTERVAL_MS: i32 = 1000,
            at_least(0), inherits(&broker::GROUP_SHARE_ASSIGNMENT_INTERVAL_MS);
        /// The topic that takes the records that are given up; empty is none.
        ERRORS_DEADLETTERQUEUE_TOPIC_NAME: String = "";
        /// Whether a dead letter carries the record's key and value.
        ERRORS_DEADLETTERQUEUE_COPY_RECORD_ENABLE: bool = false;
    }

    NoEffect(OWN_ASSIGNING) => {
        /// Whether a consumer group's assignment is computed in the background.
        CONSUMER_ASSIGNOR_OFFLOAD_ENABLE: bool = true,
            inherits(&broker::GROUP_CONSUMER_ASSIGNOR_OFFLOAD_ENABLE), unlisted();
        /// Whether a streams group's assignment is computed in the background.
        STREAMS_ASSIGNOR_OFFLOAD_ENABLE: bool = true,
            inherits(&broker::GROUP_STREAMS_ASSIGNOR_OFFLOAD_ENABLE), unlisted();
        /// Whether a share group's assignment is computed in the background.
        SHARE_ASSIGNOR_OFFLOAD_ENABLE: bool = true,
            inherits(&broker::GROUP_SHARE_ASSIGNOR_OFFLOAD_ENABLE), unlisted();
    }

    NoEffect(NO_WARMUPS) => {
        /// Extra copies of tasks that may warm up at once.
        STREAMS_NUM_WARMUP_REPLICAS: i32 = 2,
            at_least(0), inherits(&broker::GROUP_STREAMS_NUM_WARMUP_REPLICAS), unlisted();
    }
}
