//! All that is stored of a transactional id, and its record in `__transaction_state`.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::records::transactions::{PartitionsSchema, TransactionLogKey, TransactionLogValue};
use klamm_protocol::wire::{DecodeError, EncodeError};
use klamm_protocol::{FullName, ProducerEpoch, ProducerId, TopicPartition};

use super::{Producer, Protocol};
use crate::shard::Account;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Empty,
    Ongoing,
    /// It is decided, and its markers are being written.
    Prepared {
        commits: bool,
    },
    Complete {
        commits: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub producer: Producer,
    pub state: State,
    pub timeout_ms: i32,
    pub partitions: BTreeSet<TopicPartition>,
    /// -1 before the first transaction of an epoch.
    pub start_ms: i64,
    pub(super) updated_ms: i64,
    pub(super) protocol: Protocol,
    /// The id before the last change, which a retry may still name.
    pub(super) previous_id: ProducerId,
    /// The id that takes over when this transaction completes, because the epochs of the present one are spent.
    pub(super) next_id: Option<ProducerId>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadRecord {
    #[error("a record of __transaction_state cannot be read: {0}")]
    Unreadable(String),
}

/// By their numbers in a record, with the names that clients parse.
const STATES: [(State, &str); 6] = [
    (State::Empty, "Empty"),
    (State::Ongoing, "Ongoing"),
    (State::Prepared { commits: true }, "PrepareCommit"),
    (State::Prepared { commits: false }, "PrepareAbort"),
    (State::Complete { commits: true }, "CompleteCommit"),
    (State::Complete { commits: false }, "CompleteAbort"),
];

const RAISING_VERSION: i16 = 2;

/// The transactional id that owns a key, and the key in a buffer of its own.
pub fn identify(key: Bytes) -> Result<Option<(FullName, Bytes)>, String> {
    let decoded = TransactionLogKey::from_bytes(key.clone()).map_err(|error| error.to_string())?;
    Ok(decoded.map(|decoded| (FullName::new(&decoded.transactional_id), Bytes::copy_from_slice(&key))))
}

impl State {
    pub fn name(self) -> &'static str {
        STATES[self.number()].1
    }

    /// Kafka has two more, which it never stores.
    pub fn is_name(name: &str) -> bool {
        STATES.iter().any(|(_, own)| *own == name) || ["Dead", "PrepareEpochFence"].contains(&name)
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Ongoing | Self::Prepared { .. })
    }

    fn number(self) -> usize {
        STATES.iter().position(|(state, _)| *state == self).expect("every state is listed")
    }
}

impl Standing {
    /// Of a transactional id that sleeps.
    pub fn stored_in(account: &Account) -> Option<Result<Self, BadRecord>> {
        account.records().next().map(|(_, value)| Self::decode(value.clone()))
    }

    pub fn is_expired(&self, expiration_ms: i64, now_ms: i64) -> bool {
        !self.state.is_open() && now_ms.saturating_sub(self.updated_ms) >= expiration_ms
    }

    pub(super) fn decode(value: Bytes) -> Result<Self, BadRecord> {
        let value = TransactionLogValue::from_bytes(value)?;
        let state = STATES.get(value.transaction_status as usize);
        let &(state, _) = state
            .ok_or_else(|| BadRecord::Unreadable(format!("{} is no state", value.transaction_status)))?;
        let partitions = value.transaction_partitions.iter().flatten().flat_map(|listed| {
            let topic = FullName::new(&listed.topic);
            listed.partition_ids.iter().map(move |&index| TopicPartition { topic: topic.clone(), index })
        });
        Ok(Self {
            producer: Producer {
                id: ProducerId(value.producer_id),
                epoch: ProducerEpoch(value.producer_epoch),
            },
            state,
            timeout_ms: value.transaction_timeout_ms,
            partitions: partitions.collect(),
            start_ms: value.transaction_start_timestamp_ms,
            updated_ms: value.transaction_last_update_timestamp_ms,
            protocol: Protocol::of_version(value.client_transaction_version),
            previous_id: ProducerId(value.previous_producer_id),
            next_id: ProducerId::known(value.next_producer_id),
        })
    }

    /// In the version that `transaction.version` asks for, unless that could not hold it.
    pub(super) fn encode(&self, transaction_version: i16) -> Result<Bytes, EncodeError> {
        let partitions: Vec<_> = self.partitions.iter().collect();
        let by_topic = partitions.chunk_by(|a, b| a.topic == b.topic).map(|same| PartitionsSchema {
            topic: same[0].topic.to_wire(),
            partition_ids: same.iter().map(|partition| partition.index).collect(),
        });
        let raises_epoch = self.protocol == Protocol::Raising;
        let value = TransactionLogValue {
            producer_id: self.producer.id.0,
            previous_producer_id: self.previous_id.0,
            next_producer_id: self.next_id.unwrap_or(ProducerId::NONE).0,
            producer_epoch: self.producer.epoch.0,
            transaction_timeout_ms: self.timeout_ms,
            transaction_status: self.state.number() as i8,
            transaction_partitions: (self.state != State::Empty).then(|| by_topic.collect()),
            transaction_last_update_timestamp_ms: self.updated_ms,
            transaction_start_timestamp_ms: self.start_ms,
            client_transaction_version: if raises_epoch { RAISING_VERSION } else { 0 },
            ..Default::default()
        };
        value.to_bytes((transaction_version > 0 || raises_epoch).into())
    }
}

impl Protocol {
    /// Of a level of `transaction.version`.
    pub fn of_version(version: i16) -> Self {
        if version >= RAISING_VERSION { Self::Raising } else { Self::Classic }
    }
}

impl From<DecodeError> for BadRecord {
    fn from(error: DecodeError) -> Self {
        Self::Unreadable(error.to_string())
    }
}
