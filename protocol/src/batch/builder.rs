//! Batches that the node writes itself: metadata, Raft's control records, committed offsets.

use super::header::{CONTROL_BIT, TRANSACTIONAL_BIT, at};
use super::{BatchHeader, HEADER_BYTES, ValidBatch, record, varint};
use crate::{ProducerEpoch, ProducerId};

/// Builds one uncompressed batch, whose records all bear the same time.
#[derive(Debug, Clone)]
pub struct BatchBuilder {
    header: BatchHeader,
    body: Vec<u8>,
    count: i32,
}

impl BatchBuilder {
    pub fn new(now_ms: i64) -> Self {
        let mut header = BatchHeader::blank();
        header.set(at::BASE_TIMESTAMP, now_ms.to_be_bytes());
        header.set(at::MAX_TIMESTAMP, now_ms.to_be_bytes());
        Self { header, body: Vec::new(), count: 0 }
    }

    /// A batch of control records, which consumers never see.
    pub fn control(now_ms: i64) -> Self {
        let mut builder = Self::new(now_ms);
        builder.header.set_flags(CONTROL_BIT, CONTROL_BIT);
        builder
    }

    /// Makes this the batch of an idempotent producer.
    #[must_use]
    pub fn with_producer(mut self, id: ProducerId, epoch: ProducerEpoch, base_sequence: i32) -> Self {
        self.header.set(at::PRODUCER_ID, id.0.to_be_bytes());
        self.header.set(at::PRODUCER_EPOCH, epoch.0.to_be_bytes());
        self.header.set(at::BASE_SEQUENCE, base_sequence.to_be_bytes());
        self
    }

    /// Makes it a part of its producer's transaction.
    #[must_use]
    pub fn transactional(mut self) -> Self {
        self.header.set_flags(TRANSACTIONAL_BIT, TRANSACTIONAL_BIT);
        self
    }

    pub fn push(&mut self, key: Option<&[u8]>, value: Option<&[u8]>) {
        self.push_within(usize::MAX, key, value, &[]);
    }

    /// Says false, and adds nothing, if the batch would then be larger than `max_bytes`.
    pub fn push_within(
        &mut self,
        max_bytes: usize,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: &[(&str, &str)],
    ) -> bool {
        let headers = headers.iter().map(|(name, text)| (name.as_bytes(), Some(text.as_bytes())));
        self.push_bytes_within(max_bytes, key, value, headers)
    }

    /// The same, for headers that need not be text.
    pub fn push_bytes_within<'a>(
        &mut self,
        max_bytes: usize,
        key: Option<&'a [u8]>,
        value: Option<&'a [u8]>,
        headers: impl ExactSizeIterator<Item = (&'a [u8], Option<&'a [u8]>)> + Clone,
    ) -> bool {
        let texts = || headers.clone().flat_map(|(name, bytes)| [Some(name), bytes]);
        let field_bytes: usize = [key, value].into_iter().chain(texts()).map(field_bytes).sum();
        let header_count = headers.len() as i64;
        let payload_bytes = field_bytes + varint::size_bytes(header_count);
        let length = record::length(0, self.count, payload_bytes);
        if self.size_bytes() + varint::size_bytes(length as i64) + length > max_bytes {
            return false;
        }
        record::write_prefix(&mut self.body, 0, self.count, payload_bytes);
        [key, value].into_iter().for_each(|field| write_field(&mut self.body, field));
        varint::write(&mut self.body, header_count);
        texts().for_each(|field| write_field(&mut self.body, field));
        self.count += 1;
        true
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The size that the batch would have if it were built now.
    pub fn size_bytes(&self) -> usize {
        HEADER_BYTES + self.body.len()
    }

    /// # Panics
    /// If no record was pushed: a log has no offset to give such a batch.
    pub fn build(mut self) -> ValidBatch {
        assert!(!self.is_empty(), "a batch needs at least one record");
        self.header.set(at::LAST_OFFSET_DELTA, (self.count - 1).to_be_bytes());
        self.header.set(at::RECORD_COUNT, self.count.to_be_bytes());
        self.header.seal(&self.body);
        ValidBatch { header: self.header, body: self.body.into() }
    }
}

fn length_field(field: Option<&[u8]>) -> i64 {
    field.map_or(-1, |bytes| bytes.len() as i64)
}

fn field_bytes(field: Option<&[u8]>) -> usize {
    varint::size_bytes(length_field(field)) + field.map_or(0, <[u8]>::len)
}

fn write_field(body: &mut Vec<u8>, field: Option<&[u8]>) {
    varint::write(body, length_field(field));
    body.extend_from_slice(field.unwrap_or_default());
}
