//! Every metric of a node, declared once. `docs/metrics.md` is made from this list.

use metrics::{Counter, Gauge, Histogram};

use super::declare::metrics;

metrics! {
    "The process" {
        BUILD_INFO: Gauge "klamm_build_info" ["version"], "Always 1.";
        PROCESS_CPU_SECONDS: Counter "process_cpu_seconds_total", "Processor time, user and system.";
        PROCESS_MAX_FDS: Gauge "process_max_fds", "The limit of open files and sockets.";
        PROCESS_OPEN_FDS: Gauge "process_open_fds", "Open files and sockets.";
        PROCESS_RESIDENT_MEMORY_BYTES: Gauge "process_resident_memory_bytes", "Resident memory.";
        PROCESS_START_TIME_SECONDS: Gauge "process_start_time_seconds",
            "When the node started, since the Unix epoch.";
    }
    "Actors" {
        ACTOR_HANDLING_SECONDS: Histogram "klamm_actor_handling_seconds" ["kind"],
            "How long messages took to handle, of one in 64. A long poll counts as 0.";
        ACTOR_MAILBOX_MESSAGES: Gauge "klamm_actor_mailbox_messages" ["kind"],
            "Messages that wait in mailboxes.";
        ACTOR_QUARANTINES: Counter "klamm_actor_quarantines_total" ["kind"],
            "Times that an actor was quarantined.";
        ACTOR_RESTARTS: Counter "klamm_actor_restarts_total" ["kind"], "Restarts of actors.";
        ACTOR_WAIT_SECONDS: Histogram "klamm_actor_wait_seconds" ["kind"],
            "How long messages waited, of one in 64. For a connection a message is a request.";
        ACTORS: Gauge "klamm_actors" ["kind"], "Actors that are in service or restarting.";
        ACTORS_QUARANTINED: Gauge "klamm_actors_quarantined" ["kind"], "Actors that are in quarantine.";
        ACTORS_STUCK: Gauge "klamm_actors_stuck",
            "Actors that have been in one step for klamm.stall.timeout.ms.";
    }
    "Requests" {
        CONNECTIONS_CLOSED: Counter "klamm_connections_closed_total" ["cause"],
            "Connections that have ended: by the `client`, or as `idle`, `stalled`, `malformed`, `unsupported`, `refused`, `login`, `expired` or `error`.";
        REQUEST_BYTES: Counter "klamm_request_bytes_total" ["api"], "Bytes of requests.";
        REQUEST_ERRORS: Counter "klamm_request_errors_total" ["api", "error"],
            "Error codes in responses: one for each partition, topic or group that failed.";
        REQUEST_STAGE_SECONDS: Histogram "klamm_request_stage_seconds" ["api", "stage"],
            "Time in a stage: `queue` behind earlier requests, `handle`, `wait` for records, members, the disk or replicas, and `send`. Of Produce and Fetch, one in seven is timed.";
        REQUESTS: Counter "klamm_requests_total" ["api"], "Requests received.";
        RESPONSE_BYTES: Counter "klamm_response_bytes_total" ["api"], "Bytes of responses.";
    }
    "Replicas" {
        ISR_EXPANSIONS: Counter "klamm_isr_expansions_total",
            "Times that a leader here had a follower added to an ISR.";
        ISR_SHRINKS: Counter "klamm_isr_shrinks_total",
            "Times that a leader here had followers removed from an ISR.";
        LEADERS: Gauge "klamm_leaders", "Partitions that this broker leads.";
        OUT_OF_SYNC_REPLICAS: Gauge "klamm_out_of_sync_replicas",
            "Replicas on this broker that are outside their ISR.";
        REPLICAS: Gauge "klamm_replicas", "Partition replicas on this broker.";
        REPLICATION_FAILED_FETCHES: Counter "klamm_replication_failed_fetches_total",
            "Fetches from leaders that got no usable response.";
        REPLICATION_FETCHED_BYTES: Counter "klamm_replication_fetched_bytes_total",
            "Bytes of records fetched from leaders.";
        UNDER_MIN_ISR_PARTITIONS: Gauge "klamm_under_min_isr_partitions",
            "Partitions led here whose ISR is below the minimum.";
        UNDER_REPLICATED_PARTITIONS: Gauge "klamm_under_replicated_partitions",
            "Partitions led here with a replica outside the ISR.";
    }
    "Disks and logs" {
        CLEANER_KEY_BYTES: Gauge "klamm_cleaner_key_bytes",
            "The memory that the last pass took for its keys. Near its limit, logs need several passes.";
        CLEANER_MAX_DIRTY_RATIO: Gauge "klamm_cleaner_max_dirty_ratio",
            "The uncleaned share of the dirtiest log that is due.";
        CLEANER_PASSES: Counter "klamm_cleaner_passes_total",
            "Passes over a log that compaction has finished.";
        CLEANER_READ_BYTES: Counter "klamm_cleaner_read_bytes_total", "Bytes that compaction has read.";
        CLEANER_WRITTEN_BYTES: Counter "klamm_cleaner_written_bytes_total",
            "Bytes that compaction has written.";
        CORRUPT_LOGS_SET_ASIDE: Counter "klamm_corrupt_logs_set_aside_total",
            "Corrupt logs that were set aside, to be copied again.";
        HUNG_DIRECTORIES: Gauge "klamm_hung_directories",
            "Directories in which a call has outlasted klamm.stall.timeout.ms.";
        OFFLINE_LOG_DIRECTORIES: Gauge "klamm_offline_log_directories", "Log directories that have failed.";
        RETENTION_REMOVED_BYTES: Counter "klamm_retention_removed_bytes_total",
            "Bytes of segments that were removed from the start of a log.";
        SCRUB_ROUNDS: Counter "klamm_scrub_rounds_total",
            "Rounds over all replicas that the scrubber has finished.";
        SCRUBBED_BYTES: Counter "klamm_scrubbed_bytes_total",
            "Bytes whose checksums the scrubber has verified.";
        UNCLEANABLE_PARTITIONS: Gauge "klamm_uncleanable_partitions",
            "Partitions whose last cleaning failed.";
    }
    "The quorum" {
        QUORUM_ELECTIONS: Counter "klamm_quorum_elections_total",
            "Leaders that this replica has come to know.";
        QUORUM_EPOCH: Gauge "klamm_quorum_epoch", "The quorum's epoch.";
        QUORUM_FETCHED_SNAPSHOTS: Counter "klamm_quorum_fetched_snapshots_total",
            "Snapshots taken from a leader.";
        QUORUM_HIGH_WATERMARK: Gauge "klamm_quorum_high_watermark",
            "Where the committed metadata ends, or -1.";
        QUORUM_LAG_RECORDS: Gauge "klamm_quorum_lag_records",
            "Committed metadata records that this replica lacks.";
        QUORUM_LEADER: Gauge "klamm_quorum_leader", "The id of the quorum's leader, or -1.";
        QUORUM_LOG_END_OFFSET: Gauge "klamm_quorum_log_end_offset",
            "Where this replica's metadata log ends.";
        QUORUM_STATE: Gauge "klamm_quorum_state" ["state"],
            "1 for the state of this replica of the metadata log: `leader`, `follower`, `observer`, `prospective`, `candidate`, `unattached` or `resigned`.";
        QUORUM_TRUNCATIONS: Counter "klamm_quorum_truncations_total",
            "Times that the metadata log had diverged.";
        QUORUM_VOTERS: Gauge "klamm_quorum_voters", "The quorum's voters.";
    }
    "The controller, active or standby" {
        CONTROLLER_ACTIVATIONS: Counter "klamm_controller_activations_total",
            "Times that this node has become the active controller.";
        CONTROLLER_ACTIVE: Gauge "klamm_controller_active",
            "1 on the active controller, and 0 on a standby.";
        CONTROLLER_BROKERS: Gauge "klamm_controller_brokers" ["state"],
            "Registered brokers that are `active`, `stopping` or `fenced`.";
        CONTROLLER_ELECTIONS: Counter "klamm_controller_elections_total" ["kind"],
            "Leaders elected from outside the ISR: `eligible`, or `unclean`, which may have lost records.";
        CONTROLLER_OFFLINE_PARTITIONS: Gauge "klamm_controller_offline_partitions",
            "Partitions without a leader.";
        CONTROLLER_PARTITIONS: Gauge "klamm_controller_partitions", "Partitions in the cluster.";
        CONTROLLER_PREFERRED_LEADER_IMBALANCE: Gauge "klamm_controller_preferred_leader_imbalance",
            "Partitions that their preferred replica does not lead.";
        CONTROLLER_REASSIGNING_PARTITIONS: Gauge "klamm_controller_reassigning_partitions",
            "Partitions that are being reassigned.";
        CONTROLLER_TOPICS: Gauge "klamm_controller_topics", "Topics in the cluster.";
    }
    "Groups" {
        DEAD_LETTER_FAILURES: Counter "klamm_dead_letter_failures_total",
            "Attempts to write dead letters that failed.";
        DEAD_LETTERS: Counter "klamm_dead_letters_total" ["outcome"],
            "Dead letters that were `written` or `dropped`.";
        GROUP_LAG_RECORDS: Gauge "klamm_group_lag_records" ["group", "type", "topic"],
            "Records of a topic that a group has yet to commit, or a share group to finish.";
        GROUP_LAGS_OMITTED: Gauge "klamm_group_lags_omitted",
            "Series of lag that are left out, because they are over the limit, or a leader or a partition of the coordinator did not answer.";
        GROUPS: Gauge "klamm_groups" ["type", "state"], "Groups that this broker coordinates.";
        SHARE_ACQUIRED_RECORDS: Counter "klamm_share_acquired_records_total",
            "Records that members of share groups have acquired.";
        SHARE_SESSIONS: Gauge "klamm_share_sessions", "Share sessions that are open.";
        SHARE_STATE_FAILURES: Counter "klamm_share_state_failures_total",
            "Reads and writes of share state that were given up. Each loses a partition's locks.";
    }
    "Transactions" {
        MAX_UNSTABLE_RECORDS: Gauge "klamm_max_unstable_records",
            "The most records that open transactions keep from read_committed consumers of one partition.";
        TRANSACTION_TIMEOUTS: Counter "klamm_transaction_timeouts_total",
            "Transactions that were aborted because they timed out.";
        TRANSACTIONS: Counter "klamm_transactions_total" ["outcome"],
            "Transactions that this coordinator has `committed` or `aborted`.";
    }
    "The remote tier" {
        REMOTE_CACHED_BYTES: Gauge "klamm_remote_cached_bytes",
            "Bytes of remote records and indexes in memory.";
        REMOTE_COPIED_BYTES: Counter "klamm_remote_copied_bytes_total", "Bytes written to the remote store.";
        REMOTE_COPIED_SEGMENTS: Counter "klamm_remote_copied_segments_total",
            "Segments whose copy this broker has finished.";
        REMOTE_COPY_LAG_BYTES: Gauge "klamm_remote_copy_lag_bytes",
            "Bytes of closed segments that this broker has yet to copy.";
        REMOTE_COPY_LAG_SEGMENTS: Gauge "klamm_remote_copy_lag_segments",
            "Closed segments that this broker has yet to copy.";
        REMOTE_DELETED_SEGMENTS: Counter "klamm_remote_deleted_segments_total",
            "Remote segments that this broker has deleted.";
        REMOTE_ERRORS: Counter "klamm_remote_errors_total" ["operation"],
            "Failures of the remote tier, to `copy`, `read` or `delete`, or of its `metadata`.";
        REMOTE_FETCHED_BYTES: Counter "klamm_remote_fetched_bytes_total",
            "Bytes read from the remote store.";
        REMOTE_REBUILT_REPLICAS: Counter "klamm_remote_rebuilt_replicas_total",
            "Times that a follower took its state from the remote tier.";
        REMOTE_STORED_BYTES: Gauge "klamm_remote_stored_bytes",
            "Bytes of the remote segments of the partitions that this broker leads.";
    }
    "Security" {
        AUDIT_EVENTS_DROPPED: Counter "klamm_audit_events_dropped_total",
            "Audit events that were never written.";
        DENIALS: Counter "klamm_denials_total" ["resource_type"],
            "Things that a client asked for and the authorizer denied.";
        LOGINS: Counter "klamm_logins_total" ["mechanism", "outcome"], "Logins by certificate or SASL.";
        THROTTLED: Counter "klamm_throttled_total" ["quota"],
            "Requests and connections that found a quota spent.";
    }
    "Tenants" {
        TENANT_BUDGET: Gauge "klamm_tenant_budget" ["tenant", "budget"],
            "What a tenant may use, or infinity.";
        TENANT_FETCHED_BYTES: Counter "klamm_tenant_fetched_bytes_total" ["tenant"],
            "Bytes of records sent to a tenant's consumers.";
        TENANT_PRODUCED_BYTES: Counter "klamm_tenant_produced_bytes_total" ["tenant"],
            "Bytes of a tenant's Produce requests.";
        TENANT_REFUSALS: Counter "klamm_tenant_refusals_total" ["tenant", "budget"],
            "Logins, producer ids and batches that a tenant's budget refused.";
        TENANT_REMOTE_BYTES: Gauge "klamm_tenant_remote_bytes" ["tenant"],
            "Bytes of a tenant's remote segments, in the partitions that this broker leads.";
        TENANT_THROTTLED_SECONDS: Counter "klamm_tenant_throttled_seconds_total" ["tenant"],
            "How long a tenant's connections were made to pause, by any quota or budget.";
        TENANT_USED: Gauge "klamm_tenant_used" ["tenant", "budget"],
            "What a tenant uses. Memory and producer ids are counted only where they have a budget, and rates since the last look.";
    }
    "Extensions" {
        HOOK_FAILURES: Counter "klamm_hook_failures_total" ["extension", "hook"],
            "Questions that an extension did not answer, so that its hook failed open or closed.";
    }
    "Partitions, with `klamm.metrics.partitions=true`" {
        GROUP_PARTITION_LAG_RECORDS: Gauge "klamm_group_partition_lag_records" ["group", "type", "topic", "partition"],
            "A group's lag in one partition.";
        PARTITION_HIGH_WATERMARK: Gauge "klamm_partition_high_watermark" ["topic", "partition"],
            "Where its committed records end.";
        PARTITION_IN_SYNC_REPLICAS: Gauge "klamm_partition_in_sync_replicas" ["topic", "partition"],
            "The size of the ISR, on the leader only.";
        PARTITION_LOG_END_OFFSET: Gauge "klamm_partition_log_end_offset" ["topic", "partition"],
            "Where that log ends.";
        PARTITION_LOG_START_OFFSET: Gauge "klamm_partition_log_start_offset" ["topic", "partition"],
            "Where the log of the replica on this broker begins.";
        PARTITION_SIZE_BYTES: Gauge "klamm_partition_size_bytes" ["topic", "partition"],
            "The size of its segments on this broker's disk.";
    }
    "Clients, with `klamm.client.telemetry=true`" {
        CLIENT_METRIC: Gauge "klamm_client_metric" ["name", "tenant", "client_id", "client_instance_id"],
            "The latest value that a client has pushed. Each of the value's attributes is a further label, `tag_NAME`.";
        CLIENT_METRICS_DROPPED: Counter "klamm_client_metrics_dropped_total",
            "Values that clients pushed and that were not kept: over a limit, or neither a gauge nor a sum.";
    }
}
