//! The text that each source gives to keys, and the values that follow from it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::definition::{Definition, Scope, Setting};
use crate::value::{SettingType, Value, ValueKind, trim};
use crate::{ResourceKind, topic};

/// Keys and their text from one source, known or not. It may hold secrets.
#[derive(Default, Clone, PartialEq)]
pub(crate) struct Layer(pub BTreeMap<String, String>);

/// A value for every setting of one kind of resource.
#[derive(Debug, PartialEq)]
pub(crate) struct Values(HashMap<&'static str, Value>);

impl Layer {
    pub(crate) fn live<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>, scopes: &[Scope]) -> Self {
        let is_usable = |&(key, text): &(&str, &str)| {
            let setting = ResourceKind::Broker.find(key);
            setting.is_none_or(|setting| scopes.contains(&setting.scope) && setting.parse(key, text).is_ok())
        };
        Self(pairs.into_iter().filter(is_usable).map(|(key, text)| (key.into(), trim(text).into())).collect())
    }
}

impl Values {
    /// A node's values, from layers that come strongest first.
    pub(crate) fn resolve(layers: &[&Layer]) -> Self {
        let value = |setting: &Definition| {
            let text = layers.iter().find_map(|layer| layer.0.get(setting.name));
            text.and_then(|text| setting.kind.parse(text).ok()).unwrap_or_else(|| setting.default_value())
        };
        Self(ResourceKind::Broker.definitions().map(|setting| (setting.name, value(setting))).collect())
    }

    pub(crate) fn get<T: SettingType, Of>(&self, setting: &Setting<T, Of>) -> T {
        self.value(setting.definition()).typed()
    }

    pub(crate) fn get_under<T: SettingType, Of>(&self, own: &[(&str, Value)], setting: &Setting<T, Of>) -> T {
        let own = own.iter().find(|(name, _)| *name == setting.name());
        own.map_or_else(|| self.get(setting), |(_, value)| value.typed())
    }

    pub(crate) fn value(&self, setting: &Definition) -> &Value {
        &self.0[setting.name]
    }

    /// The value or, while that is unset, its stand-in's, in this setting's unit.
    pub(crate) fn or_fallback(&self, setting: &Definition) -> Value {
        match (self.value(setting), setting.fallback) {
            (Value::Null, Some((other, scale))) => match self.or_fallback(other) {
                Value::Whole(amount) => Value::Whole(amount.saturating_mul(scale)),
                unset => unset,
            },
            (value, _) => value.clone(),
        }
    }

    /// The defaults that these values, a node's, give to topics or groups.
    pub(crate) fn inherited_by(&self, kind: ResourceKind) -> Self {
        let value = |setting: &Definition| match setting.parent.map(|parent| self.or_fallback(parent)) {
            // A node takes any negative retention for "for ever", where a topic has only -1.
            Some(Value::Whole(..0)) if setting.name == topic::RETENTION_MS.name() => Value::Whole(-1),
            // The first of the choices that a node offers is the default.
            Some(Value::List(choices)) if setting.kind == ValueKind::String => {
                choices.into_iter().next().map_or(Value::Null, Value::Text)
            }
            Some(value) => value,
            None => setting.default_value(),
        };
        Self(kind.definitions().map(|setting| (setting.name, value(setting))).collect())
    }
}

pub(crate) fn pairs(texts: &BTreeMap<String, String>) -> impl Iterator<Item = (&str, &str)> {
    texts.iter().map(|(key, text)| (key.as_str(), text.as_str()))
}
