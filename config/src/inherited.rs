//! The settings of a topic, a group or a metrics subscription: its own values over those that the node gives it.

use std::sync::Arc;

use crate::consistency::within_group_bounds;
use crate::definition::{Setting, of};
use crate::layers::Values;
use crate::value::{SettingType, Value};
use crate::{ResourceKind, Settings};

/// A topic's settings: its own values over the node's. It shares all but its own.
#[derive(Debug, Clone, PartialEq)]
pub struct TopicSettings {
    defaults: Arc<Values>,
    own: Vec<(&'static str, Value)>,
}

/// A group's settings, in the same way.
#[derive(Debug, Clone)]
pub struct GroupSettings {
    defaults: Arc<Values>,
    own: Vec<(&'static str, Value)>,
}

/// The settings of one subscription to clients' metrics.
pub struct SubscriptionSettings {
    defaults: Values,
    own: Vec<(&'static str, Value)>,
}

impl TopicSettings {
    /// An override that is unknown or malformed is passed over.
    pub fn resolve<'a>(node: &Settings, overrides: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self {
            defaults: node.topic_defaults.clone(),
            own: parse_known(ResourceKind::Topic, overrides).collect(),
        }
    }

    pub fn get<T: SettingType>(&self, setting: &Setting<T, of::Topic>) -> T {
        self.defaults.get_under(&self.own, setting)
    }

    /// Whether the topic has a value of its own.
    pub fn is_set<T>(&self, setting: &Setting<T, of::Topic>) -> bool {
        self.own.iter().any(|(name, _)| *name == setting.name())
    }
}

impl SubscriptionSettings {
    /// As a topic's.
    pub fn resolve<'a>(node: &Settings, overrides: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let kind = ResourceKind::ClientMetrics;
        Self { defaults: node.values.inherited_by(kind), own: parse_known(kind, overrides).collect() }
    }

    pub fn get<T: SettingType>(&self, setting: &Setting<T, of::ClientMetrics>) -> T {
        self.defaults.get_under(&self.own, setting)
    }
}

impl GroupSettings {
    /// As a topic's. A number is also brought within the node's bounds, which may have changed since it was set.
    pub fn resolve<'a>(node: &Settings, overrides: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let parse = |(key, text)| {
            let setting = ResourceKind::Group.find(key)?;
            Some(match setting.parse(key, text).ok()? {
                Value::Whole(amount) => {
                    (setting.name, Value::Whole(within_group_bounds(&node.values, setting, amount)))
                }
                value => (setting.name, value),
            })
        };
        Self { defaults: node.group_defaults.clone(), own: overrides.into_iter().filter_map(parse).collect() }
    }

    pub fn get<T: SettingType>(&self, setting: &Setting<T, of::Group>) -> T {
        self.defaults.get_under(&self.own, setting)
    }
}

fn parse_known<'a>(
    kind: ResourceKind,
    overrides: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> impl Iterator<Item = (&'static str, Value)> {
    overrides.into_iter().filter_map(move |(key, text)| {
        let setting = kind.find(key)?;
        Some((setting.name, setting.parse(key, text).ok()?))
    })
}
