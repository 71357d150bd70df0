//! What Kafka keeps inside record batches for its own use, byte for byte.

pub mod consumer;
pub mod consumer_groups;
pub mod control;
mod framing;
pub mod internal;
pub mod metadata;
pub mod offsets;
pub mod remote;
pub mod shares;
pub mod streams;
#[cfg(test)]
mod tests;
pub mod transactions;

use bytes::{Buf, Bytes};

use crate::wire::layout::Layout;
use crate::wire::{self, Decodable, DecodeError, Encodable, EncodeError, Malformed};

/// The layout of every record, for checking against Kafka's schemas.
pub fn layouts() -> Vec<&'static Layout> {
    [
        metadata::LAYOUTS,
        control::LAYOUTS,
        offsets::LAYOUTS,
        consumer::LAYOUTS,
        transactions::LAYOUTS,
        consumer_groups::LAYOUTS,
        shares::LAYOUTS,
        streams::LAYOUTS,
        remote::LAYOUTS,
    ]
    .concat()
}

/// Takes the two bytes of version, or of type, that many records begin with.
fn take_prefix(bytes: &mut Bytes, message: &'static str) -> Result<i16, DecodeError> {
    bytes.try_get_i16().map_err(|_| unreadable(message, Malformed::Truncated))
}

/// Reads a value that begins with its version.
pub fn decode_versioned<M: Decodable>(mut bytes: Bytes) -> Result<M, DecodeError> {
    let version = take_prefix(&mut bytes, M::LAYOUT.name)?;
    wire::decode(&mut bytes, version)
}

pub fn encode_versioned<M: Encodable>(record: &M, version: i16) -> Result<Bytes, EncodeError> {
    wire::encode_after(&version.to_be_bytes(), record, version)
}

/// Reads a key that begins with its type, and has one version.
pub fn decode_key<M: Decodable>(mut bytes: Bytes) -> Result<(i16, M), DecodeError> {
    Ok((take_prefix(&mut bytes, M::LAYOUT.name)?, wire::decode(&mut bytes, 0)?))
}

pub fn encode_key<M: Encodable>(kind: i16, key: &M) -> Result<Bytes, EncodeError> {
    wire::encode_after(&kind.to_be_bytes(), key, 0)
}

/// An error in the bytes that come before a record's version is known.
fn unreadable(message: &'static str, cause: Malformed) -> DecodeError {
    DecodeError { message, version: 0, cause }
}
