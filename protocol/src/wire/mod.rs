//! Turning messages into bytes and back.
//!
//! kafka-protocol's decoder allocates whatever an array's length claims. So [`decode`] first walks
//! the bytes along the message's [`Layout`], allocating nothing, and decodes only what is all there.

mod guard;
mod header;
pub mod layout;
pub(crate) mod schema;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod value;

use bytes::Bytes;
use kafka_protocol::protocol as unguarded;

use self::guard::MAX_ITEMS;
use self::layout::Layout;

pub use header::{api_name, decode_request_header, request_header_version, response_header_version};
pub(crate) use kafka_protocol::protocol::buf::{ByteBuf, ByteBufMut};
pub use kafka_protocol::protocol::{Encodable, HeaderVersion, Message, StrBytes, VersionRange};

/// A message that [`decode`] can read.
pub trait Decodable: unguarded::Decodable {
    const LAYOUT: &'static Layout;
}

/// A request that, like its response, can be decoded safely.
pub trait Request: Message + Encodable + Decodable + HeaderVersion {
    const KEY: i16;
    type Response: Message + Encodable + Decodable + HeaderVersion;
}

impl<R: unguarded::Request<Response: Decodable> + Decodable> Request for R {
    const KEY: i16 = <R as unguarded::Request>::KEY;
    type Response = <R as unguarded::Request>::Response;
}

/// Takes one message off the front of `bytes`. Its strings and byte fields are slices of them.
///
/// What follows the message stays in `bytes`: Kafka ignores it, and some clients send it.
pub fn decode<M: Decodable>(bytes: &mut Bytes, version: i16) -> Result<M, DecodeError> {
    let failed = |cause| DecodeError { message: M::LAYOUT.name, version, cause };
    guard::check(M::LAYOUT, bytes, version).map_err(failed)?;
    M::decode(bytes, version).map_err(|error| failed(Malformed::Content(error.to_string())))
}

pub fn encode<M: Encodable>(message: &M, version: i16) -> Result<Bytes, EncodeError> {
    encode_after(&[], message, version)
}

/// A copy of `text`, for a field of a message or a record.
pub fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

/// Encodes a message behind the few bytes that say what it is.
pub(crate) fn encode_after<M: Encodable>(
    prefix: &[u8],
    message: &M,
    version: i16,
) -> Result<Bytes, EncodeError> {
    let mut bytes = Vec::with_capacity(prefix.len() + message.compute_size(version)?);
    bytes.extend_from_slice(prefix);
    message.encode(&mut bytes, version)?;
    Ok(bytes.into())
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot read {message} v{version}: {cause}")]
pub struct DecodeError {
    pub message: &'static str,
    pub version: i16,
    pub cause: Malformed,
}

/// What is wrong with the bytes of a message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("there is no such version")]
    UnknownVersion,
    #[error("there is no type {0}")]
    UnknownType(i64),
    #[error("it ends in the middle of a field")]
    Truncated,
    #[error("a length claims {claimed}, but only {remaining} bytes follow")]
    FalseLength { claimed: usize, remaining: usize },
    #[error("a length is {0}")]
    NegativeLength(i32),
    #[error("a varint does not fit in 32 bits")]
    LongVarint,
    #[error("a string has {0} bytes, and the most is 32767")]
    LongString(usize),
    #[error("a field is null that may not be")]
    Null,
    #[error("tagged field {0} does not belong in this version, or does not fill its stated size")]
    Tag(u32),
    #[error("it holds more than the limit of {MAX_ITEMS} items")]
    TooManyItems,
    #[error("{0}")]
    Content(String),
}

/// A value that its version cannot carry, such as a string that is too long.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot write the message: {0}")]
pub struct EncodeError(String);

impl From<anyhow::Error> for EncodeError {
    fn from(error: anyhow::Error) -> Self {
        Self(format!("{error:#}"))
    }
}
