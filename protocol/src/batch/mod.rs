//! Record batches in Kafka's format 2: reading stored ones, checking a client's, and building our own.
//!
//! No count or length in a batch is believed before the bytes that it describes have been seen.

mod aborts;
mod builder;
mod codec;
mod header;
mod marker;
mod record;
mod rules;
mod stored;
#[cfg(test)]
mod tests;
mod thinning;
mod valid;
mod validate;
pub mod varint;

pub use aborts::AbortFilter;
pub use builder::BatchBuilder;
pub use codec::{Codec, Compression, decompress};
pub use header::{BatchHeader, HEADER_BYTES, OLD_HEADER_BYTES, TimestampType, old_format};
pub use marker::Marker;
pub use rules::{Rejection, Rules};
pub use stored::{Batch, Batches, CorruptBatch, Headers, Record, Records, batches};
pub use thinning::Glimpse;
pub use valid::ValidBatch;
pub use validate::{claims_transaction, has_quick_codec, needs_codec, validate};
