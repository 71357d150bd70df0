//! The keys and values of `__consumer_offsets`. A null value deletes its key.

use bytes::Bytes;
use uuid::Uuid;

use super::{decode_versioned, encode_key, encode_versioned, take_prefix};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, EncodeError, StrBytes};

#[derive(Debug, Clone, PartialEq)]
pub enum Key {
    OffsetCommit(OffsetCommitKey),
    GroupMetadata(GroupMetadataKey),
    Modern(ModernKey),
    /// The type of a record that Kafka 4.4 does not have.
    Other(i16),
}

/// A key of a consumer, share or streams group.
#[derive(Debug, Clone, PartialEq)]
pub struct ModernKey {
    pub family: Family,
    pub part: Part,
    pub group: StrBytes,
    /// The member's id or the pattern, or empty if the part is of the whole group.
    pub item: StrBytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Consumer,
    Share,
    Streams,
}

/// What a record says of its group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Epoch,
    Member,
    TargetEpoch,
    Target,
    Holding,
    Pattern,
    /// A share group's partitions, a streams group's topology, or a list of topics that Kafka 4.0 kept.
    Topics,
}

const MODERN_TYPES: [(i16, Family, Part); 19] = [
    (3, Family::Consumer, Part::Epoch),
    (4, Family::Consumer, Part::Topics),
    (5, Family::Consumer, Part::Member),
    (6, Family::Consumer, Part::TargetEpoch),
    (7, Family::Consumer, Part::Target),
    (8, Family::Consumer, Part::Holding),
    (10, Family::Share, Part::Member),
    (11, Family::Share, Part::Epoch),
    (12, Family::Share, Part::TargetEpoch),
    (13, Family::Share, Part::Target),
    (14, Family::Share, Part::Holding),
    (15, Family::Share, Part::Topics),
    (16, Family::Consumer, Part::Pattern),
    (17, Family::Streams, Part::Epoch),
    (19, Family::Streams, Part::Member),
    (20, Family::Streams, Part::TargetEpoch),
    (21, Family::Streams, Part::Target),
    (22, Family::Streams, Part::Holding),
    (23, Family::Streams, Part::Topics),
];

impl Key {
    pub fn decode(mut key: Bytes) -> Result<Self, DecodeError> {
        match take_prefix(&mut key, "a key of __consumer_offsets")? {
            LEGACY_OFFSET_COMMIT | OFFSET_COMMIT => wire::decode(&mut key, 0).map(Self::OffsetCommit),
            GROUP_METADATA => wire::decode(&mut key, 0).map(Self::GroupMetadata),
            other => match MODERN_TYPES.iter().find(|known| known.0 == other) {
                Some(&(_, family, part)) => ModernKey::decode(family, part, key).map(Self::Modern),
                None => Ok(Self::Other(other)),
            },
        }
    }
}

impl ModernKey {
    /// # Panics
    /// If the family has no such part.
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        let known = MODERN_TYPES.iter().find(|known| (known.1, known.2) == (self.family, self.part));
        let (kind, group_id) = (known.expect("the family has the part").0, self.group.clone());
        match self.part.has_items() {
            true => {
                encode_key(kind, &ConsumerGroupMemberMetadataKey { group_id, member_id: self.item.clone() })
            }
            false => encode_key(kind, &ConsumerGroupMetadataKey { group_id }),
        }
    }

    fn decode(family: Family, part: Part, mut rest: Bytes) -> Result<Self, DecodeError> {
        let (group, item) = if part.has_items() {
            let key: ConsumerGroupMemberMetadataKey = wire::decode(&mut rest, 0)?;
            (key.group_id, key.member_id)
        } else {
            (wire::decode::<ConsumerGroupMetadataKey>(&mut rest, 0)?.group_id, StrBytes::new())
        };
        Ok(Self { family, part, group, item })
    }
}

impl Part {
    fn has_items(self) -> bool {
        matches!(self, Self::Member | Self::Target | Self::Holding | Self::Pattern)
    }
}

impl OffsetCommitKey {
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        encode_key(OFFSET_COMMIT, self)
    }
}

impl GroupMetadataKey {
    pub fn to_bytes(&self) -> Result<Bytes, EncodeError> {
        encode_key(GROUP_METADATA, self)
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

    /// Every [`ModernKey`] has the form of this one or of the next.
    record ConsumerGroupMetadataKey (versions 0..=0) {
        group_id: StrBytes;
    }

    record ConsumerGroupMemberMetadataKey (versions 0..=0) {
        group_id: StrBytes;
        member_id: StrBytes;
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
    ConsumerGroupMetadataKey::LAYOUT,
    ConsumerGroupMemberMetadataKey::LAYOUT,
];
