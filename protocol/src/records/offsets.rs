//! The keys and values of `__consumer_offsets`. A null value deletes its key.

use bytes::Bytes;
use uuid::Uuid;

use super::{decode_versioned, encode_versioned, take_prefix};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, EncodeError, StrBytes};

#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    OffsetCommit(OffsetCommitKey),
    GroupMetadata(GroupMetadataKey),
    /// The type of a record that belongs to another group protocol.
    Other(i16),
}

impl Key {
    pub fn decode(mut key: Bytes) -> Result<Self, DecodeError> {
        match take_prefix(&mut key, "a key of __consumer_offsets")? {
            LEGACY_OFFSET_COMMIT | OFFSET_COMMIT => wire::decode(&mut key, 0).map(Self::OffsetCommit),
            GROUP_METADATA => wire::decode(&mut key, 0).map(Self::GroupMetadata),
            other => Ok(Self::Other(other)),
        }
    }
}

impl OffsetCommitKey {
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        wire::encode_after(&OFFSET_COMMIT.to_be_bytes(), self, 0)
    }
}

impl GroupMetadataKey {
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        wire::encode_after(&GROUP_METADATA.to_be_bytes(), self, 0)
    }
}

impl OffsetCommitValue {
    /// In the version that Kafka writes: 4, but for an expiry time, which only version 1 can hold.
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        encode_versioned(self, if self.expire_timestamp == -1 { 4 } else { 1 })
    }

    pub fn from_bytes(value: Bytes) -> Result<Self, DecodeError> {
        decode_versioned(value)
    }
}

impl GroupMetadataValue {
    /// In the version that Kafka writes, which is 3.
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        encode_versioned(self, 3)
    }

    pub fn from_bytes(value: Bytes) -> Result<Self, DecodeError> {
        decode_versioned(value)
    }
}

schema! {
    record OffsetCommitKey (versions 0..=0) {
        group: StrBytes;
        topic: StrBytes;
        partition: i32;
    }

    record OffsetCommitValue (versions 0..=4, flexible 4..) {
        offset: i64;
        leader_epoch: i32, in(3..), default(-1);
        metadata: StrBytes;
        commit_timestamp: i64;
        expire_timestamp: i64, in(1..=1), default(-1);
        topic_id: Uuid, in(4..), tag(0);
    }

    record GroupMetadataKey (versions 0..=0) {
        group: StrBytes;
    }

    /// A classic group, as of its last completed rebalance.
    record GroupMetadataValue (versions 0..=4, flexible 4..) {
        protocol_type: StrBytes;
        generation: i32;
        protocol: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
        leader: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
        current_state_timestamp: i64, in(2..), default(-1);
        members: Vec<MemberMetadata>;
    }

    struct MemberMetadata {
        member_id: StrBytes;
        group_instance_id: Option<StrBytes>, in(3..), null(3..);
        client_id: StrBytes;
        client_host: StrBytes;
        rebalance_timeout: i32, in(1..), default(-1);
        session_timeout: i32;
        subscription: Bytes;
        assignment: Bytes;
    }
}

const LEGACY_OFFSET_COMMIT: i16 = 0;
const OFFSET_COMMIT: i16 = 1;
const GROUP_METADATA: i16 = 2;

pub(super) const LAYOUTS: &[&Layout] = &[
    OffsetCommitKey::LAYOUT,
    OffsetCommitValue::LAYOUT,
    GroupMetadataKey::LAYOUT,
    GroupMetadataValue::LAYOUT,
];
