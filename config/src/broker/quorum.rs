//! The controller quorum and its metadata log.

use crate::declare::*;

settings! {
    of Broker;

    Honoured => {
        /// The listeners on which controllers are reached; brokers use the first.
        CONTROLLER_LISTENER_NAMES: Vec<String>, not_empty();
        /// The fixed set of controllers, each as `ID@HOST:PORT`.
        CONTROLLER_QUORUM_VOTERS: Vec<String> = "";
        /// Controllers to ask for the quorum's members, each as `HOST:PORT`.
        CONTROLLER_QUORUM_BOOTSTRAP_SERVERS: Vec<String> = "";
        /// Where the metadata log is kept; by default, the first log directory.
        METADATA_LOG_DIR: Option<String> = None;
        /// Bytes of new metadata that call for a snapshot.
        METADATA_LOG_MAX_RECORD_BYTES_BETWEEN_SNAPSHOTS: i64 = 20 << 20, at_least(1);
        /// The longest that new metadata goes without a snapshot; 0 is no limit.
        METADATA_LOG_MAX_SNAPSHOT_INTERVAL_MS: i64 = HOUR_MS, at_least(0);
        /// The size at which the metadata log begins a new segment.
        METADATA_LOG_SEGMENT_BYTES: i32 = 1 << 30, at_least(8 << 20);
        /// The age at which the metadata log begins a new segment.
        METADATA_LOG_SEGMENT_MS: i64 = 7 * DAY_MS;
        /// Whether a controller adds itself to the voters.
        CONTROLLER_QUORUM_AUTO_JOIN_ENABLE: bool = false;
        /// The largest piece of a snapshot that is fetched at once.
        CONTROLLER_QUORUM_FETCH_SNAPSHOT_MAX_BYTES: i32 = 1 << 20, at_least(1);
        /// The most metadata that is fetched at once.
        CONTROLLER_QUORUM_FETCH_MAX_BYTES: i32 = 1 << 20, at_least(1);
        /// How long a broker waits for the controller's answer.
        CONTROLLER_SOCKET_TIMEOUT_MS: i32 = 30_000;
        /// How much old metadata, snapshots included, is kept.
        METADATA_MAX_RETENTION_BYTES: i64 = 100 << 20;
        /// How long old metadata is kept.
        METADATA_MAX_RETENTION_MS: i64 = 7 * DAY_MS;
        /// A size for metadata segments that may be very small, for tests.
        INTERNAL_METADATA_LOG_SEGMENT_BYTES: Option<i32> = None, unlisted();
        /// How long a candidate waits for votes.
        CONTROLLER_QUORUM_ELECTION_TIMEOUT_MS: i32 = 1000, at_least(0);
        /// How long a voter goes without hearing from the leader before it stands.
        CONTROLLER_QUORUM_FETCH_TIMEOUT_MS: i32 = 2000, at_least(0);
        /// The longest pause between two elections.
        CONTROLLER_QUORUM_ELECTION_BACKOFF_MAX_MS: i32 = 1000, at_least(0);
        /// How long a Raft request waits for its answer.
        CONTROLLER_QUORUM_REQUEST_TIMEOUT_MS: i32 = 2000, at_least(0);
        /// The pause before a failed Raft request is sent again.
        CONTROLLER_QUORUM_RETRY_BACKOFF_MS: i32 = 20, at_least(0);
        /// How often an idle controller writes an empty record; 0 is never.
        METADATA_MAX_IDLE_INTERVAL_MS: i32 = 500, at_least(0);
    }

    NoEffect("a metadata batch may always have 8 MiB") => {
        /// The largest batch in the metadata log.
        INTERNAL_METADATA_MAX_BATCH_SIZE_IN_BYTES: i32 = 8 << 20, unlisted();
    }

    NoEffect("a dropped metadata file is removed at once, and stays readable to whoever has it open") => {
        /// How long a dropped metadata file stays on disk.
        INTERNAL_METADATA_DELETE_DELAY_MILLIS: i64 = 60_000, unlisted();
    }

    NoEffect(NO_LINGER) => {
        /// How long the leader gathers records before it syncs them.
        CONTROLLER_QUORUM_APPEND_LINGER_MS: i32 = 25, at_least(0);
    }
}
