//! Copying partitions between brokers, and choosing their leaders.

use crate::declare::*;

settings! {
    of Broker;

    NoEffect(THREADS) => {
        /// Threads that move replicas between log directories.
        NUM_REPLICA_ALTER_LOG_DIRS_THREADS: Option<i32> = None;
    }

    Honoured => {
        /// How often high watermarks are written down.
        REPLICA_HIGH_WATERMARK_CHECKPOINT_INTERVAL_MS: i64 = 5000;
        /// The default of a topic's `unclean.leader.election.enable`.
        UNCLEAN_LEADER_ELECTION_ENABLE: bool = false, live();
        /// How long a follower may stay behind before it leaves the ISR.
        REPLICA_LAG_TIME_MAX_MS: i64 = 30_000;
        /// How long a follower waits for its leader's answer.
        REPLICA_SOCKET_TIMEOUT_MS: i32 = 30_000;
        /// The most that a follower asks of one partition at once.
        REPLICA_FETCH_MAX_BYTES: i32 = 1 << 20, at_least(0);
        /// How long a follower's fetch waits for records.
        REPLICA_FETCH_WAIT_MAX_MS: i32 = 500;
        /// The pause after a follower's fetch fails.
        REPLICA_FETCH_BACKOFF_MS: i32 = 1000, at_least(0);
        /// The bytes that a follower's fetch waits for.
        REPLICA_FETCH_MIN_BYTES: i32 = 1;
        /// The most that a follower asks for at once.
        REPLICA_FETCH_RESPONSE_MAX_BYTES: i32 = 10 << 20, at_least(0);
        /// Fetchers for each broker that is followed.
        NUM_REPLICA_FETCHERS: i32 = 1, at_least(1), live();
        /// Kafka's `RackAwareReplicaSelector` sends consumers to a follower in their rack.
        REPLICA_SELECTOR_CLASS: Option<String> = None, one_of(&["org.apache.kafka.common.replica.RackAwareReplicaSelector"]);
        /// Bytes a second that throttled leaders send.
        LEADER_REPLICATION_THROTTLED_RATE: i64 = i64::MAX, at_least(0), live(), unlisted();
        /// Bytes a second that throttled followers fetch.
        FOLLOWER_REPLICATION_THROTTLED_RATE: i64 = i64::MAX, at_least(0), live(), unlisted();
        /// Bytes a second that move between log directories.
        REPLICA_ALTER_LOG_DIRS_IO_MAX_BYTES_PER_SECOND: i64 = i64::MAX, at_least(0), live(), unlisted();
        /// Windows over which replication's rate is measured.
        REPLICATION_QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for replication.
        REPLICATION_QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// Windows over which moves between directories are measured.
        ALTER_LOG_DIRS_REPLICATION_QUOTA_WINDOW_NUM: i32 = 11, at_least(1);
        /// The length of one window for those moves.
        ALTER_LOG_DIRS_REPLICATION_QUOTA_WINDOW_SIZE_SECONDS: i32 = 1, at_least(1);
        /// Whether leadership goes back to preferred replicas by itself.
        AUTO_LEADER_REBALANCE_ENABLE: bool = true;
        /// How often leadership is moved back.
        LEADER_IMBALANCE_CHECK_INTERVAL_SECONDS: i64 = 300, at_least(1);
        /// How often leaderless partitions are tried for an unclean election.
        UNCLEAN_LEADER_ELECTION_INTERVAL_MS: i64 = 300_000, at_least(1), unlisted();
        /// The kernel's receive buffer for a connection to another broker; unset or -1 leaves it to the system.
        REPLICA_SOCKET_RECEIVE_BUFFER_BYTES: i32 = 65_536;
    }
}
