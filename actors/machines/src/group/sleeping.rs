//! What can be told from a group's records without waking it.

use std::collections::BTreeMap;

use klamm_protocol::records::offsets::{GroupMetadataKey, GroupMetadataValue, Key, Part};
use klamm_protocol::{FullName, TopicId, TopicPartition, wire};

use super::records::{BadRecord, Record};
use super::request::{Listing, State};
use crate::shard::{Account, Change};

/// How the group would be listed if it woke now.
pub fn stored_listing(group: &str, account: &Account) -> Result<Listing, BadRecord> {
    // Their types sort after those of offsets.
    let mut modern = account.records().rev().map_while(|(key, _)| match Key::decode(key.clone()) {
        Ok(Key::Modern(key)) => Some(key),
        _ => None,
    });
    if let Some(last) = modern.next() {
        let has_members = last.part == Part::Member || modern.any(|key| key.part == Part::Member);
        return Ok(Listing::of(last.family, if has_members { State::Stable } else { State::Empty }));
    }
    let key = GroupMetadataKey { group: wire::text(group) }.to_bytes()?;
    let record = account.value(&key).cloned().map(GroupMetadataValue::from_bytes).transpose()?;
    let record = record.unwrap_or_default();
    let state = if record.members.is_empty() { State::Empty } else { State::Stable };
    Ok(Listing { family: None, state, protocol_type: record.protocol_type.as_str().into() })
}

pub fn has_offsets_for(account: &Account, topics: &BTreeMap<FullName, TopicId>) -> bool {
    account.keys().any(|key| {
        matches!(Key::decode(key.clone()), Ok(Key::OffsetCommit(key)) if topics.contains_key(key.topic.as_str()))
    })
}

/// The topic of each committed offset, with the id that it had then. Older records name no id, and are left out.
pub fn committed_topics(account: &Account) -> impl Iterator<Item = (FullName, TopicId)> {
    let changes =
        account.records().map(|(key, value)| Change { key: key.clone(), value: Some(value.clone()) });
    let offsets = changes.filter_map(|change| committed_offset(&change));
    offsets.filter(|(_, id, _)| *id != TopicId::ZERO).map(|(partition, id, _)| (partition.topic, id))
}

/// The partition, its topic's id or zero, and the offset, if the record is a commit.
pub fn committed_offset(record: &Change) -> Option<(TopicPartition, TopicId, i64)> {
    match Record::decode(record) {
        Ok(Record::Offset(partition, Some(value))) => {
            Some((partition, TopicId(value.topic_id), value.offset))
        }
        _ => None,
    }
}
