//! The keys and values of `__transaction_state`. A null value deletes its key.

use bytes::Bytes;

use super::{decode_versioned, encode_key, encode_versioned, take_prefix};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, EncodeError, StrBytes};

const TRANSACTION_LOG: i16 = 0;

impl TransactionLogKey {
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        encode_key(TRANSACTION_LOG, self)
    }

    /// `None` for a type of record that a later Kafka has added.
    pub fn from_bytes(mut key: Bytes) -> Result<Option<Self>, DecodeError> {
        let is_known = take_prefix(&mut key, "a key of __transaction_state")? == TRANSACTION_LOG;
        is_known.then(|| wire::decode(&mut key, 0)).transpose()
    }
}

impl TransactionLogValue {
    pub fn to_bytes(&self, version: i16) -> Result<Bytes, EncodeError> {
        encode_versioned(self, version)
    }

    pub fn from_bytes(value: Bytes) -> Result<Self, DecodeError> {
        decode_versioned(value)
    }
}

schema! {
    record TransactionLogKey (versions 0..=0) {
        transactional_id: StrBytes;
    }

    record TransactionLogValue (versions 0..=1, flexible 1..) {
        producer_id: i64;
        previous_producer_id: i64, in(1..), tag(0), default(-1);
        next_producer_id: i64, in(1..), tag(1), default(-1);
        producer_epoch: i16;
        next_producer_epoch: i16, in(1..), tag(3), default(-1);
        transaction_timeout_ms: i32;
        transaction_status: i8;
        transaction_partitions: Option<Vec<PartitionsSchema>>, null(0..), default(Some(Vec::new()));
        transaction_last_update_timestamp_ms: i64;
        transaction_start_timestamp_ms: i64;
        client_transaction_version: i16, in(1..), tag(2);
    }

    struct PartitionsSchema {
        topic: StrBytes;
        partition_ids: Vec<i32>;
    }
}

pub(super) const LAYOUTS: &[&Layout] = &[TransactionLogKey::LAYOUT, TransactionLogValue::LAYOUT];
