//! Streams groups.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The default of a group's `streams.session.timeout.ms`.
        GROUP_STREAMS_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The lowest `streams.session.timeout.ms` that a group may have.
        GROUP_STREAMS_MIN_SESSION_TIMEOUT_MS: i32 = 45_000, at_least(1);
        /// The highest `streams.session.timeout.ms` that a group may have.
        GROUP_STREAMS_MAX_SESSION_TIMEOUT_MS: i32 = 60_000, at_least(1);
        /// The default of a group's `streams.heartbeat.interval.ms`.
        GROUP_STREAMS_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The lowest `streams.heartbeat.interval.ms` that a group may have.
        GROUP_STREAMS_MIN_HEARTBEAT_INTERVAL_MS: i32 = 5000, at_least(1);
        /// The highest `streams.heartbeat.interval.ms` that a group may have.
        GROUP_STREAMS_MAX_HEARTBEAT_INTERVAL_MS: i32 = 15_000, at_least(1);
        /// The most members of a streams group.
        GROUP_STREAMS_MAX_SIZE: i32 = i32::MAX, at_least(1);
        /// The default of a group's `streams.num.standby.replicas`.
        GROUP_STREAMS_NUM_STANDBY_REPLICAS: i32 = 0, at_least(0);
        /// The highest `streams.num.standby.replicas` that a group may have.
        GROUP_STREAMS_MAX_STANDBY_REPLICAS: i32 = 2, at_least(0);
        /// The default of a group's `streams.initial.rebalance.delay.ms`.
        GROUP_STREAMS_INITIAL_REBALANCE_DELAY_MS: i32 = 3000, at_least(0);
        /// The default of a group's `streams.assignment.interval.ms`.
        GROUP_STREAMS_ASSIGNMENT_INTERVAL_MS: i32 = 1000, at_least(0), live();
        /// The lowest `streams.assignment.interval.ms` that a group may have.
        GROUP_STREAMS_MIN_ASSIGNMENT_INTERVAL_MS: i32 = 0, at_least(0);
        /// The highest `streams.assignment.interval.ms` that a group may have.
        GROUP_STREAMS_MAX_ASSIGNMENT_INTERVAL_MS: i32 = 15_000, at_least(0);
        /// The task assignors that a group may pick; the first is the default.
        GROUP_STREAMS_ASSIGNORS: Vec<String> = "sticky", not_empty(), form(forms::task_assignors);
        /// The default of a group's `streams.task.offset.interval.ms`.
        GROUP_STREAMS_TASK_OFFSET_INTERVAL_MS: i32 = 60_000, at_least(1), unlisted();
        /// The lowest `streams.task.offset.interval.ms` that a group may have.
        GROUP_STREAMS_MIN_TASK_OFFSET_INTERVAL_MS: i32 = 15_000, at_least(1), unlisted();
        /// The default of a group's `streams.rack.aware.assignment.tags`.
        GROUP_STREAMS_RACK_AWARE_ASSIGNMENT_TAGS: Vec<String> = "";
        /// The default of a group's `streams.acceptable.recovery.lag`.
        GROUP_STREAMS_ACCEPTABLE_RECOVERY_LAG: i64 = 10_000, at_least(0), unlisted();
    }

    NoEffect(JAVA_CLASS) => {
        /// A plug-in that stores descriptions of topologies.
        GROUP_STREAMS_TOPOLOGY_DESCRIPTION_PLUGIN_CLASS: Option<ClassName> = None;
    }

    NoEffect(OWN_ASSIGNING) => {
        /// The default of a group's `streams.assignor.offload.enable`.
        GROUP_STREAMS_ASSIGNOR_OFFLOAD_ENABLE: bool = true, live(), unlisted();
    }

    NoEffect(NO_WARMUPS) => {
        /// The default of a group's `streams.num.warmup.replicas`.
        GROUP_STREAMS_NUM_WARMUP_REPLICAS: i32 = 2, at_least(0), unlisted();
        /// The highest `streams.num.warmup.replicas` that a group may have.
        GROUP_STREAMS_MAX_WARMUP_REPLICAS: i32 = 20, at_least(0), unlisted();
    }
}
