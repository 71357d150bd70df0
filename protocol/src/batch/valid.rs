//! A batch that is ready for a log.

use std::ops::Deref;

use bytes::Bytes;

use super::header::at;
use super::{Batch, BatchHeader};
use crate::{LeaderEpoch, Offset};

/// A batch that passed validation or that we built. It dereferences to its header.
///
/// The header is a copy that a log may stamp. The body usually still lies in the request's buffer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ValidBatch {
    pub(super) header: BatchHeader,
    pub(super) body: Bytes,
}

impl ValidBatch {
    pub fn header(&self) -> &BatchHeader {
        &self.header
    }

    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// Gives the batch its place in a log. The checksum covers neither field.
    pub fn stamp(&mut self, base_offset: Offset, epoch: LeaderEpoch) {
        self.header.set(at::BASE_OFFSET, base_offset.0.to_be_bytes());
        self.header.set(at::LEADER_EPOCH, epoch.0.to_be_bytes());
    }

    /// Copies the body, so that the batch no longer keeps a request's buffer alive.
    pub fn detach(&mut self) {
        self.body = Bytes::copy_from_slice(&self.body);
    }

    /// A copy of header and body in one piece.
    pub fn to_bytes(&self) -> Bytes {
        [&self.header.as_bytes()[..], &self.body].concat().into()
    }

    /// A copy, as a reader of the log would see it.
    pub fn to_batch(&self) -> Batch {
        Batch::parse(self.to_bytes()).expect("a valid batch is whole")
    }
}

impl Deref for ValidBatch {
    type Target = BatchHeader;

    fn deref(&self) -> &BatchHeader {
        &self.header
    }
}
