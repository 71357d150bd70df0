//! Partitions and records, as extensions see them.

use bytes::Bytes;
use klamm_protocol::batch::{self, BatchBuilder};

/// One partition of a topic.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    /// Its full name, with any tenant's prefix.
    pub topic: String,
    /// From 0.
    pub index: i32,
}

/// One record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    offset: i64,
    timestamp_ms: i64,
    key: Option<Bytes>,
    value: Option<Bytes>,
    headers: Vec<(Bytes, Option<Bytes>)>,
}

/// What one read gave.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Records {
    /// In order. There may be none.
    pub records: Vec<Record>,
    /// Where the next read begins. It passes aborted records too.
    pub next_offset: i64,
}

impl Partition {
    /// `topic` is a full name.
    pub fn new(topic: impl Into<String>, index: i32) -> Self {
        Self { topic: topic.into(), index }
    }
}

impl Record {
    /// One to produce. It gets its offset and its timestamp then.
    pub fn new(key: Option<&[u8]>, value: Option<&[u8]>) -> Self {
        let [key, value] = [key, value].map(|field| field.map(Bytes::copy_from_slice));
        Self { offset: -1, timestamp_ms: -1, key, value, headers: Vec::new() }
    }

    /// Adds a header after the others.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: Option<&[u8]>) -> Self {
        self.headers.push((Bytes::copy_from_slice(name.as_bytes()), value.map(Bytes::copy_from_slice)));
        self
    }

    /// -1 for a new one.
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// Since 1970, or -1.
    pub fn timestamp_ms(&self) -> i64 {
        self.timestamp_ms
    }

    /// `None` is Kafka's null.
    pub fn key(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }

    /// `None` is a tombstone.
    pub fn value(&self) -> Option<&[u8]> {
        self.value.as_deref()
    }

    /// Each name and value, in order.
    pub fn headers(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> + Clone {
        self.headers.iter().map(|(name, value)| (&name[..], value.as_deref()))
    }

    pub(in crate::extensions) fn stored(record: batch::Record) -> Self {
        let batch::Record { offset, timestamp_ms, key, value, headers } = record;
        Self { offset: offset.0, timestamp_ms, key, value, headers: headers.collect() }
    }

    /// The first record of a batch always fits.
    pub(super) fn push_to(&self, builder: &mut BatchBuilder, max_bytes: usize) -> bool {
        let max_bytes = if builder.is_empty() { usize::MAX } else { max_bytes };
        builder.push_bytes_within(max_bytes, self.key(), self.value(), self.headers())
    }
}
