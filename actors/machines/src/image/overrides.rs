//! Dynamic settings, by the resource that they are set on.

use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use imbl::ordmap::DiffItem;
use klamm_protocol::FullName;
use klamm_protocol::records::metadata::ConfigRecord;
use klamm_protocol::wire::text;

/// Kafka's code for a kind of resource. An image keeps the settings of any code, known or not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceType(pub i8);

impl ResourceType {
    pub const TOPIC: Self = Self(2);
    pub const BROKER: Self = Self(4);
    pub const CLIENT_METRICS: Self = Self(16);
    pub const GROUP: Self = Self(32);

    /// The record that sets one key of a resource of this type, or with `None` removes it.
    pub fn record(self, resource: &str, key: &str, value: Option<&str>) -> ConfigRecord {
        ConfigRecord {
            resource_type: self.0,
            resource_name: text(resource),
            name: text(key),
            value: value.map(text),
        }
    }
}

/// The dynamic settings of one resource. Cheap to clone.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Overrides(OrdMap<Arc<str>, Arc<str>>);

impl Overrides {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|value| &**value)
    }

    /// Keys and values, in order of key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Shows only the keys, because a value may be a secret.
impl fmt::Debug for Overrides {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// No map in here is ever empty, so that equal settings make equal values.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Resources(OrdMap<ResourceType, OrdMap<FullName, Overrides>>);

impl Resources {
    pub fn get(&self, resource: ResourceType, name: &str) -> Overrides {
        self.0.get(&resource).and_then(|named| named.get(name)).cloned().unwrap_or_default()
    }

    pub fn names(&self, resource: ResourceType) -> impl Iterator<Item = &FullName> {
        self.0.get(&resource).into_iter().flat_map(OrdMap::keys)
    }

    pub fn changed_since(&self, older: &Self, resource: ResourceType) -> Vec<FullName> {
        let of = |resources: &Self| resources.0.get(&resource).cloned().unwrap_or_default();
        let (before, after) = (of(older), of(self));
        let names = before.diff(&after).map(|item| match item {
            DiffItem::Add(name, _) | DiffItem::Remove(name, _) | DiffItem::Update { new: (name, _), .. } => {
                name
            }
        });
        names.cloned().collect()
    }

    pub fn replay(&mut self, record: &ConfigRecord) {
        let resource = ResourceType(record.resource_type);
        let mut overrides = self.get(resource, &record.resource_name);
        match &record.value {
            Some(value) => overrides.0.insert(record.name.as_str().into(), value.as_str().into()),
            None => overrides.0.remove(record.name.as_str()),
        };
        if overrides.is_empty() {
            self.remove(resource, &record.resource_name);
        } else {
            self.0.entry(resource).or_default().insert(FullName::new(&record.resource_name), overrides);
        }
    }

    pub fn remove(&mut self, resource: ResourceType, name: &str) {
        let Some(named) = self.0.get_mut(&resource) else { return };
        named.remove(name);
        if named.is_empty() {
            self.0.remove(&resource);
        }
    }

    pub fn records(&self) -> impl Iterator<Item = ConfigRecord> {
        self.0.iter().flat_map(|(resource, named)| {
            named.iter().flat_map(move |(name, overrides)| {
                overrides.iter().map(move |(key, value)| resource.record(name, key, Some(value)))
            })
        })
    }
}
