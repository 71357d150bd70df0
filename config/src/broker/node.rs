//! A node's identity and roles, and its place in the cluster.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// Whether this node is a broker, a controller or both.
        PROCESS_ROLES: Vec<String>, one_of(&["broker", "controller"]), not_empty();
        /// This node's id, unique in the cluster.
        NODE_ID: i32, at_least(0);
        /// An older name for `node.id`.
        BROKER_ID: i32 = -1;
        /// The rack or zone that this broker is in.
        BROKER_RACK: Option<String> = None;
        /// How long a starting broker tries to register before it gives up.
        INITIAL_BROKER_REGISTRATION_TIMEOUT_MS: i32 = 60_000;
        /// How often a broker reports to the controller.
        BROKER_HEARTBEAT_INTERVAL_MS: i32 = 2000;
        /// How long the controller waits for a heartbeat before it fences a broker.
        BROKER_SESSION_TIMEOUT_MS: i32 = 9000;
        /// Whether a stopping broker first asks the controller to move its leaderships.
        CONTROLLED_SHUTDOWN_ENABLE: bool = true;
        /// How long a start may take.
        SERVER_MAX_STARTUP_TIME_MS: i64 = i64::MAX, at_least(0), unlisted();
        /// Whether asking about an unknown topic creates it.
        AUTO_CREATE_TOPICS_ENABLE: bool = true;
        /// Whether topics may be deleted.
        DELETE_TOPIC_ENABLE: bool = true;
        /// Partitions of a topic whose creator names no number.
        NUM_PARTITIONS: i32 = 1, at_least(1);
        /// Replicas of a topic whose creator names no number.
        DEFAULT_REPLICATION_FACTOR: i32 = 1;
        /// The most partitions in one page of DescribeTopicPartitions.
        MAX_REQUEST_PARTITION_SIZE_LIMIT: i32 = 2000, at_least(1);
        /// How long this node waits for the answer to a request that it sends.
        REQUEST_TIMEOUT_MS: i32 = 30_000;
        /// The names of the providers that fill in `${NAME:...}` references in the node's file.
        CONFIG_PROVIDERS: Vec<String> = "", live();
        /// The largest push of metrics that a client may send, compressed or not.
        TELEMETRY_MAX_BYTES: i32 = 1 << 20, at_least(1);
        /// How often the controller logs its slowest event, at the level `debug`.
        CONTROLLER_PERFORMANCE_SAMPLE_PERIOD_MS: i64 = 60_000, at_least(100), unlisted();
        /// A controller event slower than this is always logged.
        CONTROLLER_PERFORMANCE_ALWAYS_LOG_THRESHOLD_MS: i64 = 2000, at_least(0), unlisted();
    }

    NoEffect(THREADS) => {
        /// Threads that handle requests.
        NUM_IO_THREADS: i32 = 8, at_least(1), live();
        /// Threads for periodic work.
        BACKGROUND_THREADS: i32 = 10, at_least(1), live();
    }

    NoEffect(JAVA_CLASS) => {
        /// A plug-in that may refuse a new topic.
        CREATE_TOPIC_POLICY_CLASS_NAME: Option<ClassName> = None, guard();
        /// A plug-in that may refuse a change of settings.
        ALTER_CONFIG_POLICY_CLASS_NAME: Option<ClassName> = None, guard();
        /// Plug-ins that receive metrics.
        METRIC_REPORTERS: Vec<String> = "org.apache.kafka.common.metrics.JmxReporter", live();
        /// Plug-ins that poll the Yammer metrics.
        KAFKA_METRICS_REPORTERS: Vec<String> = "";
    }

    NoEffect(PROMETHEUS) => {
        /// Windows over which a rate is averaged.
        METRICS_NUM_SAMPLES: i32 = 2, at_least(1);
        /// The length of one such window.
        METRICS_SAMPLE_WINDOW_MS: i64 = 30_000, at_least(1);
        /// How detailed the metrics are.
        METRICS_RECORDING_LEVEL: String = "INFO";
        /// How often the Yammer metrics are polled.
        KAFKA_METRICS_POLLING_INTERVAL_SECS: i32 = 10, at_least(1);
    }

    NoEffect(NOTHING_UNSTABLE) => {
        /// Whether API versions that are still in development are served.
        UNSTABLE_API_VERSIONS_ENABLE: bool = false, unlisted();
        /// Whether feature levels that are still in development may be used.
        UNSTABLE_FEATURE_VERSIONS_ENABLE: bool = false, unlisted();
    }
}
