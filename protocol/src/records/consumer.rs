//! The bytes that members of a classic group exchange when its protocol type is `consumer`.

use bytes::Bytes;

use super::{take_prefix, unreadable};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, Malformed, StrBytes};

pub const PROTOCOL_TYPE: &str = "consumer";

/// The topics in a member's metadata.
///
/// Later versions only add fields at the end, so this reads version 0 whatever the member wrote.
pub fn subscribed_topics(mut metadata: Bytes) -> Result<Vec<StrBytes>, DecodeError> {
    let name = ConsumerProtocolSubscription::LAYOUT.name;
    if take_prefix(&mut metadata, name)? < 0 {
        return Err(unreadable(name, Malformed::UnknownVersion));
    }
    Ok(wire::decode::<ConsumerProtocolSubscription>(&mut metadata, 0)?.topics)
}

impl ConsumerProtocolSubscription {
    /// With the version that the member wrote, or else the latest that is known.
    pub fn from_bytes(metadata: Bytes) -> Result<(Self, i16), DecodeError> {
        decode_leniently(metadata)
    }
}

impl ConsumerProtocolAssignment {
    pub fn from_bytes(assignment: Bytes) -> Result<Self, DecodeError> {
        Ok(decode_leniently(assignment)?.0)
    }
}

fn decode_leniently<M: Decodable>(mut bytes: Bytes) -> Result<(M, i16), DecodeError> {
    let version = take_prefix(&mut bytes, M::LAYOUT.name)?.min(M::LAYOUT.versions.max);
    Ok((wire::decode(&mut bytes, version)?, version))
}

schema! {
    /// What a consumer says of itself when it joins.
    record ConsumerProtocolSubscription (versions 0..=3) {
        topics: Vec<StrBytes>;
        user_data: Option<Bytes>, null(0..);
        owned_partitions: Vec<OwnedPartitions>, in(1..);
        generation_id: i32, in(2..), default(-1);
        rack_id: Option<StrBytes>, in(3..), null(3..);
    }

    record ConsumerProtocolAssignment (versions 0..=3) {
        assigned_partitions: Vec<OwnedPartitions>;
        user_data: Option<Bytes>, null(0..);
    }

    struct OwnedPartitions {
        topic: StrBytes;
        partitions: Vec<i32>;
    }
}

pub(super) const LAYOUTS: &[&Layout] =
    &[ConsumerProtocolSubscription::LAYOUT, ConsumerProtocolAssignment::LAYOUT];
