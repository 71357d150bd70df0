//! A group's records in `__consumer_offsets`.

use bytes::Bytes;
use klamm_protocol::records::offsets::{
    Family, GroupMetadataKey, GroupMetadataValue, Key, ModernKey, OffsetCommitKey, OffsetCommitValue, Part,
};
use klamm_protocol::wire::{self, DecodeError, EncodeError};
use klamm_protocol::{ApiError, FullName, KafkaError, TopicPartition};

use super::request::Text;
use crate::shard::Change;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BadRecord {
    #[error("a record of __consumer_offsets cannot be read: {0}")]
    Unreadable(String),
    #[error("a record of __consumer_offsets cannot be written: {0}")]
    Unwritable(String),
}

/// The group that owns a key, and the key in its current version. `None` for the records of a later
/// Kafka, which stay in the log as they are.
pub fn identify(key: Bytes) -> Result<Option<(FullName, Bytes)>, String> {
    let (group, key) = match Key::decode(key).map_err(|error| error.to_string())? {
        Key::OffsetCommit(key) => (FullName::new(&key.group), key.to_bytes()),
        Key::GroupMetadata(key) => (FullName::new(&key.group), key.to_bytes()),
        Key::Modern(key) => (FullName::new(&key.group), key.to_bytes()),
        Key::Other(_) => return Ok(None),
    };
    Ok(Some((group, key.map_err(|error| error.to_string())?)))
}

/// A record of a known group. Without a value it is a tombstone.
pub(super) enum Record {
    Group(Option<GroupMetadataValue>),
    Offset(TopicPartition, Option<OffsetCommitValue>),
    Modern(Fact),
}

/// A record of a consumer, share or streams group, whose protocol reads the value.
pub(super) struct Fact {
    pub family: Family,
    pub part: Part,
    pub item: Text,
    pub value: Option<Bytes>,
}

impl Record {
    /// About its size in a batch, if it is a [`Fact`].
    pub fn size_bytes(&self, group: &str) -> usize {
        let Self::Modern(Fact { item, value, .. }) = self else { return 0 };
        offset_record_bytes(group, item) + value.as_ref().map_or(0, Bytes::len)
    }

    pub fn encode(self, group: &FullName) -> Result<Change, BadRecord> {
        let group = group.to_wire();
        let (key, value) = match self {
            Self::Group(value) => {
                (GroupMetadataKey { group }.to_bytes(), value.map(|value| value.to_bytes()))
            }
            Self::Offset(TopicPartition { topic, index }, value) => {
                let key = OffsetCommitKey { group, topic: topic.to_wire(), partition: index };
                (key.to_bytes(), value.map(|value| value.to_bytes()))
            }
            Self::Modern(Fact { family, part, item, value }) => {
                (ModernKey { family, part, group, item: wire::text(&item) }.to_bytes(), value.map(Ok))
            }
        };
        Ok(Change { key: key?, value: value.transpose()? })
    }

    pub fn decode(change: &Change) -> Result<Self, BadRecord> {
        let value = change.value.clone();
        match Key::decode(change.key.clone())? {
            Key::GroupMetadata(_) => Ok(Self::Group(value.map(GroupMetadataValue::from_bytes).transpose()?)),
            Key::OffsetCommit(key) => {
                let partition = TopicPartition { topic: FullName::new(&key.topic), index: key.partition };
                Ok(Self::Offset(partition, value.map(OffsetCommitValue::from_bytes).transpose()?))
            }
            Key::Modern(ModernKey { family, part, item, .. }) => {
                Ok(Self::Modern(Fact { family, part, item: item.as_str().into(), value }))
            }
            Key::Other(kind) => Err(BadRecord::Unreadable(format!("type {kind} is not known"))),
        }
    }
}

/// An upper bound on an offset's record in its batch, without the metadata.
pub(super) fn offset_record_bytes(group: &str, topic: &str) -> usize {
    const FIXED_FIELDS_AND_FRAMING: usize = 80;
    FIXED_FIELDS_AND_FRAMING + group.len() + topic.len()
}

impl From<DecodeError> for BadRecord {
    fn from(error: DecodeError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<EncodeError> for BadRecord {
    fn from(error: EncodeError) -> Self {
        Self::Unwritable(error.to_string())
    }
}

impl From<BadRecord> for ApiError {
    fn from(error: BadRecord) -> Self {
        Self::new(KafkaError::UnknownServerError, error.to_string())
    }
}
