//! Turns edits of one resource's settings into checked records.

use std::collections::BTreeMap;

pub(super) use klamm_config::Edit;
use klamm_config::{ResourceKind, broker, check_tiering_stays, validate_change};
use klamm_protocol::{ApiError, KafkaError};

use super::{Draft, min_isr, tiering};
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
        for &key in edits.keys() {
            let value = resulting.get(key).map(String::as_str);
            if min_isr::concerns(&draft.image, key) {
                min_isr::check(kind, resource, value)?;
            } else if kind == ResourceKind::Broker && key == broker::CORDONED_LOG_DIRS.name() {
                check_cordoning(draft, current.get(key), value)?;
            } else if kind == ResourceKind::Broker {
                tiering::check_default(&draft.image, key, value)?;
            }
        }
        let mut resulting = validate_change(kind, resulting, edits.keys(), draft.settings)?;
        if kind == ResourceKind::Topic {
            let was_on = draft.image.is_tiered(resource);
            check_tiering_stays(was_on, &resulting, draft.settings)?;
        }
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
        if self.values.iter().any(|(key, _)| min_isr::concerns(&draft.image, key)) {
            min_isr::forget_eligible(draft, self.kind, self.resource);
        }
    }
}

/// Only a broker knows its directories. Without it, as when it is down, they can only be uncordoned.
fn check_cordoning(draft: &Draft, old: Option<&str>, new: Option<&str>) -> Result<(), ApiError> {
    fn paths(list: Option<&str>) -> impl Iterator<Item = &str> {
        list.unwrap_or_default().split(',').map(str::trim).filter(|path| !path.is_empty())
    }
    let problem = if !draft.metadata_version().has_cordoned_directories() {
        "needs metadata.version 4.3-IV0 or later"
    } else if !draft.asked.is_forwarded && !paths(new).all(|path| paths(old).any(|known| known == path)) {
        "can only lose directories through a controller. To add one, ask the broker itself"
    } else {
        return Ok(());
    };
    Err(ApiError::new(KafkaError::InvalidConfig, format!("{} {problem}.", broker::CORDONED_LOG_DIRS.name())))
}
