//! Which key and which value a record of an internal topic has, for those who only look at it.

use std::fmt::Debug;

use bytes::Bytes;

use super::consumer_groups::*;
use super::offsets::{Family, GroupMetadataValue, Key, OffsetCommitValue, Part};
use super::remote::RemoteRecord;
use super::shares::*;
use super::streams::*;
use super::transactions::{TransactionLogKey, TransactionLogValue};
use super::{decode_key, decode_versioned};
use crate::wire::{Decodable, DecodeError};
use crate::{OFFSETS_TOPIC, REMOTE_METADATA_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InternalTopic {
    Offsets,
    Transactions,
    Shares,
    Remote,
}

/// What a key says of its record. Both are `None` for a type of record that coordinators pass over.
#[derive(Default)]
pub struct Meaning {
    pub key: Option<Box<dyn Debug>>,
    pub read_value: Option<ReadValue>,
}

pub type ReadValue = fn(Bytes) -> Result<Box<dyn Debug>, DecodeError>;

impl InternalTopic {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            OFFSETS_TOPIC => Some(Self::Offsets),
            TRANSACTIONS_TOPIC => Some(Self::Transactions),
            SHARE_STATE_TOPIC => Some(Self::Shares),
            REMOTE_METADATA_TOPIC => Some(Self::Remote),
            _ => None,
        }
    }

    pub fn meaning_of(self, key: Bytes) -> Result<Meaning, DecodeError> {
        Ok(match self {
            Self::Offsets => match Key::decode(key)? {
                Key::OffsetCommit(key) => Meaning::new(key, versioned::<OffsetCommitValue>),
                Key::GroupMetadata(key) => Meaning::new(key, versioned::<GroupMetadataValue>),
                Key::Modern(key) => {
                    Meaning { read_value: of_group(key.family, key.part), key: Some(Box::new(key)) }
                }
                Key::Other(_) => Meaning::default(),
            },
            Self::Transactions => TransactionLogKey::from_bytes(key)?
                .map(|key| Meaning::new(key, versioned::<TransactionLogValue>))
                .unwrap_or_default(),
            Self::Shares => {
                let read_value = match key.first_chunk().copied().map(i16::from_be_bytes) {
                    Some(SNAPSHOT) => versioned::<ShareSnapshotValue>,
                    Some(UPDATE) => versioned::<ShareUpdateValue>,
                    _ => return Ok(Meaning::default()),
                };
                Meaning::new(decode_key::<ShareSnapshotKey>(key)?.1, read_value)
            }
            Self::Remote => {
                Meaning { key: None, read_value: Some(|value| Ok(Box::new(RemoteRecord::decode(value)?))) }
            }
        })
    }
}

impl Meaning {
    fn new(key: impl Debug + 'static, read_value: ReadValue) -> Self {
        Self { key: Some(Box::new(key)), read_value: Some(read_value) }
    }
}

fn of_group(family: Family, part: Part) -> Option<ReadValue> {
    Some(match (family, part) {
        (Family::Consumer, Part::Epoch) => versioned::<ConsumerGroupMetadataValue>,
        (Family::Consumer, Part::Member) => versioned::<ConsumerGroupMemberMetadataValue>,
        (Family::Consumer, Part::Holding) => versioned::<ConsumerGroupCurrentMemberAssignmentValue>,
        (Family::Consumer, Part::Topics) => return None,
        (Family::Share, Part::Epoch) => versioned::<ShareGroupMetadataValue>,
        (Family::Share, Part::Member) => versioned::<ShareGroupMemberMetadataValue>,
        (Family::Share, Part::Holding) => versioned::<ShareGroupCurrentMemberAssignmentValue>,
        (Family::Share, Part::Topics) => versioned::<ShareGroupStatePartitionMetadataValue>,
        (Family::Streams, Part::Epoch) => versioned::<StreamsGroupMetadataValue>,
        (Family::Streams, Part::Member) => versioned::<StreamsGroupMemberMetadataValue>,
        (Family::Streams, Part::Target) => versioned::<StreamsGroupTargetAssignmentMemberValue>,
        (Family::Streams, Part::Holding) => versioned::<StreamsGroupCurrentMemberAssignmentValue>,
        (Family::Streams, Part::Topics) => versioned::<StreamsGroupTopologyValue>,
        (_, Part::Target) => versioned::<ConsumerGroupTargetAssignmentMemberValue>,
        (_, Part::TargetEpoch) => versioned::<ConsumerGroupTargetAssignmentMetadataValue>,
        (_, Part::Pattern) => versioned::<ConsumerGroupRegularExpressionValue>,
    })
}

fn versioned<M: Decodable + Debug + 'static>(value: Bytes) -> Result<Box<dyn Debug>, DecodeError> {
    Ok(Box::new(decode_versioned::<M>(value)?))
}
