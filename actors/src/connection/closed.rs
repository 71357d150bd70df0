//! Why a connection ends.

use std::io;

use klamm_protocol::KafkaError;
use klamm_protocol::wire::{DecodeError, EncodeError};

#[derive(Debug, thiserror::Error)]
pub enum Closed {
    #[error("the client hung up")]
    HungUp,
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it was silent for connections.max.idle.ms")]
    Idle,
    #[error("the rest of a request did not come within klamm.request.read.timeout.ms")]
    Stalled,
    #[error("a frame claims {0} bytes, which no request has. Is this a Kafka client?")]
    Undersized(i32),
    #[error(
        "a frame claims {claimed} bytes, and {limit} allows {allowed}. Is this a Kafka client, without TLS?"
    )]
    Oversized { claimed: usize, allowed: usize, limit: &'static str },
    #[error(transparent)]
    Malformed(#[from] DecodeError),
    #[error("this listener does not serve {api} (key {key}) v{version}")]
    Unsupported { api: &'static str, key: i16, version: i16 },
    /// Closing is the only way to make such a producer refresh its metadata.
    #[error("a write with acks=0 failed: {0}")]
    Unacknowledged(KafkaError),
    #[error(transparent)]
    Unencodable(#[from] EncodeError),
    #[error("a log was truncated while its records were being sent")]
    Truncated,
    #[error("records that a response had promised could not be read: {0}")]
    Unreadable(KafkaError),
    /// The cause holds no secret.
    #[error("its login failed: {0}")]
    Refused(String),
    #[error("it did not log in within klamm.request.read.timeout.ms")]
    NoLogin,
    #[error("its session has expired, and it did not log in again")]
    Expired,
    #[error("its address has exceeded its connection_creation_rate")]
    TooFrequent,
    #[error("{0}")]
    Unseated(String),
    #[error("its tenant or its namespace has changed")]
    Reassigned,
}

impl Closed {
    /// Its label in metrics.
    pub fn cause(&self) -> &'static str {
        match self {
            Self::HungUp | Self::Io(_) => "client",
            Self::Idle => "idle",
            Self::Stalled | Self::NoLogin => "stalled",
            Self::Refused(_) => "login",
            Self::Expired => "expired",
            Self::TooFrequent | Self::Unseated(_) | Self::Reassigned => "refused",
            Self::Undersized(_) | Self::Oversized { .. } | Self::Malformed(_) => "malformed",
            Self::Unsupported { .. } => "unsupported",
            Self::Unacknowledged(_) | Self::Unencodable(_) | Self::Truncated | Self::Unreadable(_) => "error",
        }
    }

    /// Whether it happens to every connection in the end, so that an operator need not hear of it.
    pub fn is_ordinary(&self) -> bool {
        matches!(self, Self::HungUp | Self::Io(_) | Self::Idle)
    }
}
