//! The operations of IncrementalAlterConfigs on one key.

use klamm_protocol::{ApiError, KafkaError};

use crate::advice::quoted;
use crate::resource::{ResourceKind, is_list};

/// It may hold a secret.
#[derive(Clone, Copy)]
pub enum Edit<'a> {
    Set(&'a str),
    Delete,
    /// Adds to a list those of these comma-separated items that it lacks.
    Append(&'a str),
    Subtract(&'a str),
}

impl<'a> Edit<'a> {
    /// As the older AlterConfigs asks, which has no other operation.
    pub fn set(key: &str, value: Option<&'a str>) -> Result<Self, ApiError> {
        Self::from_wire(key, 0, value)
    }

    pub fn from_wire(key: &str, operation: i8, value: Option<&'a str>) -> Result<Self, ApiError> {
        let fault = match (operation, value) {
            (1, _) => return Ok(Self::Delete),
            (0, Some(value)) => return Ok(Self::Set(value)),
            (2, Some(items)) => return Ok(Self::Append(items)),
            (3, Some(items)) => return Ok(Self::Subtract(items)),
            (_, None) => "has no value".to_owned(),
            (_, Some(_)) => format!("has the unknown operation {operation}"),
        };
        Err(ApiError::new(KafkaError::InvalidRequest, format!("{} {fault}.", quoted(key))))
    }

    /// The key's new value, or `None` if it has none. A list that is unset begins as its default.
    pub fn apply(
        self,
        kind: ResourceKind,
        key: &str,
        current: Option<&str>,
    ) -> Result<Option<String>, ApiError> {
        let (items, adds) = match self {
            Self::Set(value) => return Ok(Some(value.to_owned())),
            Self::Delete => return Ok(None),
            Self::Append(items) => (items, true),
            Self::Subtract(items) => (items, false),
        };
        if !is_list(kind, key) {
            let message = format!("{} is not a list, so it can only be set or deleted.", quoted(key));
            return Err(ApiError::new(KafkaError::InvalidConfig, message));
        }
        let default = kind.find(key).and_then(|setting| setting.default_value().to_text());
        let before = split(current.or(default.as_deref()).unwrap_or_default());
        let after: Vec<_> = if adds {
            let mut seen = foldhash::HashSet::default();
            before.chain(split(items)).filter(|item| seen.insert(*item)).collect()
        } else {
            let unwanted: foldhash::HashSet<_> = split(items).collect();
            before.filter(|item| !unwanted.contains(item)).collect()
        };
        Ok(Some(after.join(",")))
    }
}

fn split(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
