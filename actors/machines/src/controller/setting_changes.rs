//! Turns edits of one resource's settings into checked records.

use std::collections::BTreeMap;

pub(super) use klamm_config::Edit;
use klamm_config::{ResourceKind, validate_change};
use klamm_protocol::ApiError;

use super::Draft;
use crate::image::ResourceType;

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
            match edit.apply(kind, key, current.get(key))? {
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
