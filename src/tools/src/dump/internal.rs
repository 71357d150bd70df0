//! Shows the records that Kafka keeps for its own use.

use std::fmt::Debug;
use std::path::Path;

use bytes::Bytes;
use klamm_config::{ResourceKind, is_shown};
use klamm_protocol::METADATA_TOPIC;
use klamm_protocol::batch::Record;
use klamm_protocol::records::control::ControlRecord;
use klamm_protocol::records::internal::InternalTopic;
use klamm_protocol::records::metadata::{MetadataRecord, VersionedRecord};
use serde_json::Value;

use crate::record_json::field_json;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Decoder {
    Plain,
    Control,
    Metadata,
    Internal(InternalTopic),
}

impl Decoder {
    pub fn for_file(path: &Path) -> Self {
        let path = path.canonicalize().unwrap_or_default();
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let topic = folder.split('-').next().unwrap_or_default();
        match InternalTopic::named(topic) {
            Some(topic) => Self::Internal(topic),
            None if topic == METADATA_TOPIC || path.extension().is_some_and(|it| it == "checkpoint") => {
                Self::Metadata
            }
            None => Self::Plain,
        }
    }

    /// The key and the value. What cannot be decoded is shown as it is, unless it might be a secret.
    pub fn show(self, record: &Record) -> [Value; 2] {
        let (key, value) = (record.key.clone().unwrap_or_default(), record.value.clone());
        let (shown_key, shown_value) = match self {
            Self::Plain => (None, None),
            Self::Control => {
                let control = debug(ControlRecord::decode(&key, value.unwrap_or_default()));
                return [
                    Value::Null,
                    control.map_or_else(|| field_json(record.value.as_deref()), Value::from),
                ];
            }
            Self::Metadata => (
                None,
                value.map(|it| metadata(it).unwrap_or_else(|| "a record that cannot be decoded".to_owned())),
            ),
            Self::Internal(topic) => {
                let meaning = topic.meaning_of(key).unwrap_or_default();
                (
                    meaning.key.map(|key| format!("{key:?}")),
                    meaning.read_value.zip(value).and_then(|(read, it)| debug(read(it))),
                )
            }
        };
        [(shown_key, &record.key), (shown_value, &record.value)]
            .map(|(shown, bytes)| shown.map_or_else(|| field_json(bytes.as_deref()), Value::from))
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

fn debug<T: Debug, E>(decoded: Result<T, E>) -> Option<String> {
    decoded.ok().map(|it| format!("{it:?}"))
}
