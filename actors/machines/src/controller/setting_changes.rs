//! Turns edits of one resource's settings into checked records.

use std::collections::BTreeMap;

use klamm_config::{ResourceKind, is_list, quoted, validate_change};
use klamm_protocol::{ApiError, KafkaError};

use super::Draft;
use crate::image::ResourceType;

#[derive(Clone, Copy)]
pub(super) enum Edit<'a> {
    Set(&'a str),
    Delete,
    /// Adds to a list those of these comma-separated items that it lacks.
    Append(&'a str),
    Subtract(&'a str),
}

/// A valid change: the new value of each key that needs a record.
pub(super) struct Change<'a> {
    kind: ResourceKind,
    resource: &'a str,
    values: Vec<(&'a str, Option<String>)>,
}

impl<'a> Change<'a> {
    pub fn check(
        draft: &Draft,
        kind: ResourceKind,
        resource: &'a str,
        edits: BTreeMap<&'a str, Edit>,
    ) -> Result<Self, ApiError> {
        let current = draft.image.overrides(ResourceType(kind.code()), resource);
        let mut resulting: BTreeMap<String, String> =
            current.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        for (&key, &edit) in &edits {
            match edited(kind, key, current.get(key), edit)? {
                Some(value) => resulting.insert(key.to_owned(), value),
                None => resulting.remove(key),
            };
        }
        let mut resulting = validate_change(kind, resulting, edits.keys(), draft.settings)?;
        // Setting a broker's key to the value that it has tells the broker to read a file again.
        let values = (edits.into_keys().map(|key| (key, resulting.remove(key))))
            .filter(|(key, value)| kind == ResourceKind::Broker || value.as_deref() != current.get(key));
        Ok(Self { kind, resource, values: values.collect() })
    }

    pub fn record_count(&self) -> usize {
        self.values.len()
    }

    pub fn keys(&self) -> Vec<&'a str> {
        self.values.iter().map(|(key, _)| *key).collect()
    }

    /// What the operator should know about keys that were just set, and that Klamm does not honour.
    pub fn caveats(&self) -> impl Iterator<Item = String> {
        self.values.iter().filter(|(_, value)| value.is_some()).filter_map(|(key, _)| self.kind.caveat(key))
    }

    pub fn write(&self, draft: &mut Draft) {
        for (key, value) in &self.values {
            draft.write(ResourceType(self.kind.code()).record(self.resource, key, value.as_deref()));
        }
    }
}

fn edited(
    kind: ResourceKind,
    key: &str,
    current: Option<&str>,
    edit: Edit,
) -> Result<Option<String>, ApiError> {
    let (items, adds) = match edit {
        Edit::Set(value) => return Ok(Some(value.to_owned())),
        Edit::Delete => return Ok(None),
        Edit::Append(items) => (items, true),
        Edit::Subtract(items) => (items, false),
    };
    if !is_list(kind, key) {
        let message = format!("{} is not a list, so it can only be set or deleted.", quoted(key));
        return Err(ApiError::new(KafkaError::InvalidConfig, message));
    }
    let default = kind.find(key).and_then(|setting| setting.default_value().to_text());
    let mut list: Vec<&str> = split(current.or(default.as_deref()).unwrap_or_default()).collect();
    for item in split(items) {
        if !adds {
            list.retain(|&listed| listed != item);
        } else if !list.contains(&item) {
            list.push(item);
        }
    }
    Ok(Some(list.join(",")))
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
