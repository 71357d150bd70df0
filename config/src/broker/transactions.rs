//! Transactions and their coordinator.

use crate::declare::*;

settings! {
    of Broker;

    NoEffect("each transaction has a timer of its own, and is aborted as soon as it is overdue") => {
        /// How often overdue transactions are aborted.
        TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: i32 = 10_000, at_least(1);
    }

    NoEffect("Kafka 4.4 does not offer the requests for it either") => {
        /// Whether an outside coordinator may decide a transaction.
        TRANSACTION_TWO_PHASE_COMMIT_ENABLE: bool = false;
    }

    Honoured => {
        /// Bytes read at once while a transaction coordinator loads.
        TRANSACTION_STATE_LOG_LOAD_BUFFER_SIZE: i32 = 5 << 20, at_least(1);
        /// Whether a leader checks that a write belongs to an open transaction.
        TRANSACTION_PARTITION_VERIFICATION_ENABLE: bool = true, live();
        /// How long an unused transactional id is remembered.
        TRANSACTIONAL_ID_EXPIRATION_MS: i32 = 604_800_000, at_least(1);
        /// The longest timeout that a transaction may ask for.
        TRANSACTION_MAX_TIMEOUT_MS: i32 = 900_000, at_least(1);
        /// How often expired transactional ids are dropped.
        TRANSACTION_REMOVE_EXPIRED_TRANSACTION_CLEANUP_INTERVAL_MS: i32 = 3_600_000, at_least(1);
        /// The pause before a leader again asks to join a busy transaction.
        ADD_PARTITIONS_TO_TXN_RETRY_BACKOFF_MS: i32 = 20, at_least(1);
        /// How long a leader keeps asking.
        ADD_PARTITIONS_TO_TXN_RETRY_BACKOFF_MAX_MS: i32 = 100, at_least(0);
        /// The minimum ISR of `__transaction_state`.
        TRANSACTION_STATE_LOG_MIN_ISR: i32 = 2, at_least(1);
        /// Replicas of `__transaction_state`.
        TRANSACTION_STATE_LOG_REPLICATION_FACTOR: i16 = 3, at_least(1);
        /// Partitions of `__transaction_state`.
        TRANSACTION_STATE_LOG_NUM_PARTITIONS: i32 = 50, at_least(1);
        /// The segment size of `__transaction_state`.
        TRANSACTION_STATE_LOG_SEGMENT_BYTES: i32 = 100 << 20, at_least(1);
    }
}
