//! What a topic asks of a client's batch, and how a batch is turned down.

use super::{Compression, CorruptBatch, TimestampType};
use crate::KafkaError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub produce_version: i16,
    /// `message.timestamp.type`
    pub timestamp_type: TimestampType,
    /// `message.timestamp.before.max.ms`
    pub timestamp_before_max_ms: i64,
    /// `message.timestamp.after.max.ms`
    pub timestamp_after_max_ms: i64,
    /// Whether `cleanup.policy` has `compact`, so that every record needs a key.
    pub compacted: bool,
    /// `compression.type` with its level. `None` is `producer`: keep what the client chose.
    pub compression: Option<Compression>,
    /// `max.message.bytes`
    pub max_batch_bytes: usize,
    /// `max.decompressed.message.bytes`, which bounds each record of a compressed batch.
    pub max_decompressed_record_bytes: usize,
    /// `klamm.max.decompressed.batch.bytes`
    pub max_decompressed_bytes: usize,
}

/// A partition's error in a Produce response.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{error}: {message}")]
pub struct Rejection {
    pub error: KafkaError,
    pub message: String,
    /// The records at fault, each by its index in the batch.
    pub record_errors: Vec<(i32, String)>,
}

impl Rejection {
    #[cold]
    pub(super) fn new(error: KafkaError, message: impl Into<String>) -> Self {
        Self { error, message: message.into(), record_errors: Vec::new() }
    }

    #[cold]
    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(KafkaError::InvalidRecord, message)
    }
}

/// CORRUPT_MESSAGE makes a client retry, so it is kept for damage that may have happened on the way.
impl From<CorruptBatch> for Rejection {
    #[cold]
    fn from(corrupt: CorruptBatch) -> Self {
        let error = match corrupt {
            CorruptBatch::Length(_) | CorruptBatch::Checksum { .. } => KafkaError::CorruptMessage,
            CorruptBatch::Format(0 | 1) => KafkaError::InvalidRecord,
            CorruptBatch::Format(_) => KafkaError::CorruptMessage,
            CorruptBatch::UnknownCodec(_) => KafkaError::UnsupportedCompressionType,
            CorruptBatch::TooLarge { .. } => KafkaError::MessageTooLarge,
            CorruptBatch::Truncated
            | CorruptBatch::Compressed { .. }
            | CorruptBatch::Record { .. }
            | CorruptBatch::RecordTooLarge { .. }
            | CorruptBatch::Count { .. } => KafkaError::InvalidRecord,
        };
        Self::new(error, corrupt.to_string())
    }
}
