//! Shows the records that Kafka keeps for its own use.

use std::fmt::Debug;
use std::path::Path;

use bytes::Bytes;
use klamm_config::{ResourceKind, is_shown};
use klamm_protocol::REMOTE_METADATA_TOPIC;
use klamm_protocol::batch::Record;
use klamm_protocol::records::consumer_groups::*;
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::metadata::{MetadataRecord, VersionedRecord};
use klamm_protocol::records::offsets::{Family, GroupMetadataValue, Key, OffsetCommitValue, Part};
use klamm_protocol::records::remote::RemoteRecord;
use klamm_protocol::records::shares::*;
use klamm_protocol::records::streams::*;
use klamm_protocol::records::transactions::{TransactionLogKey, TransactionLogValue};
use klamm_protocol::records::{decode_key, decode_versioned};
use klamm_protocol::wire::Decodable;
use serde_json::Value;

use crate::consume::field_json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decoder {
    Plain,
    Control,
    Metadata,
    Offsets,
    Transactions,
    Shares,
    Remote,
}

type Show = fn(Bytes) -> Option<String>;

impl Decoder {
    pub fn for_file(path: &Path) -> Self {
        let path = path.canonicalize().unwrap_or_default();
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let topics = [
            ("__cluster_metadata", Self::Metadata),
            ("__consumer_offsets", Self::Offsets),
            ("__transaction_state", Self::Transactions),
            ("__share_group_state", Self::Shares),
            (REMOTE_METADATA_TOPIC, Self::Remote),
        ];
        let named = topics
            .into_iter()
            .find(|(name, _)| folder.strip_prefix(name).is_some_and(|rest| rest.starts_with('-')));
        named.map_or(
            if path.extension().is_some_and(|it| it == "checkpoint") { Self::Metadata } else { Self::Plain },
            |(_, it)| it,
        )
    }

    /// The key and the value. What cannot be decoded is shown as it is, unless it might be a secret.
    pub fn show(self, record: &Record) -> [Value; 2] {
        let key = record.key.clone().unwrap_or_default();
        let (shown_key, show_value): (_, Show) = match self {
            Self::Plain => (None, |_| None),
            Self::Control => {
                let control = ControlRecord::decode(&key, record.value.clone().unwrap_or_default());
                return [
                    Value::Null,
                    debug(control).map_or_else(|| field_json(record.value.as_deref()), Value::from),
                ];
            }
            Self::Metadata => (None, |value| {
                Some(metadata(value).unwrap_or_else(|| "a record that cannot be decoded".to_owned()))
            }),
            Self::Offsets => match Key::decode(key) {
                Ok(Key::OffsetCommit(key)) => (Some(format!("{key:?}")), versioned::<OffsetCommitValue>),
                Ok(Key::GroupMetadata(key)) => (Some(format!("{key:?}")), versioned::<GroupMetadataValue>),
                Ok(Key::Modern(key)) => (Some(format!("{key:?}")), of_group(key.family, key.part)),
                _ => (None, |_| None),
            },
            Self::Transactions => (
                TransactionLogKey::from_bytes(key).ok().flatten().map(|it| format!("{it:?}")),
                versioned::<TransactionLogValue>,
            ),
            Self::Shares => match decode_key::<ShareSnapshotKey>(key) {
                Ok((0, key)) => (Some(format!("{key:?}")), versioned::<ShareSnapshotValue>),
                Ok((1, key)) => (Some(format!("{key:?}")), versioned::<ShareUpdateValue>),
                _ => (None, |_| None),
            },
            Self::Remote => (None, |value| debug(RemoteRecord::decode(value))),
        };
        [(shown_key, &record.key), (record.value.clone().and_then(show_value), &record.value)]
            .map(|(shown, bytes)| shown.map_or_else(|| field_json(bytes.as_deref()), Value::from))
    }
}

fn of_group(family: Family, part: Part) -> Show {
    match (family, part) {
        (Family::Consumer, Part::Epoch) => versioned::<ConsumerGroupMetadataValue>,
        (Family::Consumer, Part::Member) => versioned::<ConsumerGroupMemberMetadataValue>,
        (Family::Consumer, Part::Holding) => versioned::<ConsumerGroupCurrentMemberAssignmentValue>,
        (Family::Consumer, Part::Topics) => |_| None,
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
    }
}

fn metadata(value: Bytes) -> Option<String> {
    let mut record = VersionedRecord::decode(value).ok()?.record;
    match &mut record {
        MetadataRecord::UserScramCredential(it) => {
            (it.salt, it.stored_key, it.server_key) = Default::default()
        }
        MetadataRecord::Config(it)
            if !ResourceKind::from_code(it.resource_type).is_some_and(|kind| is_shown(kind, &it.name)) =>
        {
            it.value = it.value.as_ref().map(|_| "[hidden]".into());
        }
        _ => {}
    }
    // The variant only repeats the record's name.
    Some(format!("{record:?}").split_once('(')?.1.strip_suffix(')')?.to_owned())
}

fn versioned<M: Decodable + Debug>(value: Bytes) -> Option<String> {
    debug(decode_versioned::<M>(value))
}

fn debug<T: Debug, E>(decoded: Result<T, E>) -> Option<String> {
    decoded.ok().map(|it| format!("{it:?}"))
}
