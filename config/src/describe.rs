//! A resource's settings with where each value comes from, as DescribeConfigs tells them.

use std::collections::{BTreeMap, BTreeSet};

use crate::definition::{Definition, Scope};
use crate::resource::{KLAMM_PREFIX, node_setting};
use crate::value::{Value, ValueKind};
use crate::{ResourceKind, Settings};

/// A key that Klamm does not know, and that has one of these in it, is taken for a secret.
const SECRET_WORDS: [&str; 7] = ["password", "passphrase", "secret", "token", "key", "credential", "jaas"];

/// The sources of [`Settings::layers`].
const LAYERS: [Source; 3] = [Source::DynamicBroker, Source::DynamicDefaultBroker, Source::StaticBroker];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Described {
    pub name: String,
    /// `None` if it is unset or sensitive.
    pub value: Option<String>,
    pub source: Source,
    /// Each value that is in force or would be next, strongest first.
    pub synonyms: Vec<Synonym>,
    /// `None` for a key that Klamm does not know.
    pub kind: Option<ValueKind>,
    pub is_sensitive: bool,
    pub is_read_only: bool,
    pub help: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Synonym {
    pub name: String,
    pub value: Option<String>,
    pub source: Source,
}

/// With the numbers that DescribeConfigs gives them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Topic = 1,
    DynamicBroker = 2,
    DynamicDefaultBroker = 3,
    StaticBroker = 4,
    Default = 5,
    BrokerLogger = 6,
    ClientMetrics = 7,
    Group = 8,
}

/// Every setting of this node, and any other key that it was given.
pub fn describe_broker(node: &Settings) -> Vec<Described> {
    let listed = ResourceKind::Broker.definitions().filter(|setting| setting.is_listed).map(|s| s.name);
    let keys: BTreeSet<&str> = listed.chain(node.written_keys()).collect();
    let describe = |key| {
        let mut entry = broker_entry(node, key, &LAYERS);
        if let Some(setting) = ResourceKind::Broker.find(key).filter(|setting| setting.is_listed) {
            entry.value = node.values.value(setting).to_text();
        }
        entry
    };
    keys.into_iter().map(describe).collect()
}

/// The live values that all brokers share.
pub fn describe_cluster_default(node: &Settings) -> Vec<Described> {
    node.cluster_default
        .0
        .keys()
        .map(|key| broker_entry(node, key, &[Source::DynamicDefaultBroker]))
        .collect()
}

pub fn describe_topic<'a>(
    node: &Settings,
    own: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<Described> {
    describe_own(node, ResourceKind::Topic, Source::Topic, &own.into_iter().collect())
}

pub fn describe_group<'a>(
    node: &Settings,
    own: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<Described> {
    describe_own(node, ResourceKind::Group, Source::Group, &own.into_iter().collect())
}

pub fn describe_client_metrics<'a>(
    node: &Settings,
    own: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<Described> {
    describe_own(node, ResourceKind::ClientMetrics, Source::ClientMetrics, &own.into_iter().collect())
}

impl Source {
    pub fn code(self) -> i8 {
        self as i8
    }
}

impl Described {
    pub fn type_code(&self) -> i8 {
        self.kind.map_or(0, |kind| kind as i8)
    }
}

fn describe_own(
    node: &Settings,
    kind: ResourceKind,
    source: Source,
    own: &BTreeMap<&str, &str>,
) -> Vec<Described> {
    let defaults = node.values.inherited_by(kind);
    let describe = |setting: &'static Definition| {
        let name = setting.name;
        let own = own.get(name).and_then(|text| setting.parse(name, text).ok());
        let value = own.as_ref().unwrap_or(defaults.value(setting)).to_text();
        let mut synonyms =
            Vec::from_iter(own.map(|_| Synonym { name: name.into(), value: value.clone(), source }));
        match setting.parent {
            Some(parent) => synonyms.extend(broker_synonyms(node, parent.name, &LAYERS)),
            None if kind == ResourceKind::Group => synonyms.extend(default_synonym(setting)),
            None => {}
        }
        let source = synonyms.first().map_or(Source::Default, |first| first.source);
        (setting.is_listed || source != Source::Default).then(|| Described {
            name: name.into(),
            value,
            source,
            synonyms,
            kind: Some(setting.kind),
            is_sensitive: false,
            is_read_only: false,
            help: Some(help(setting)),
        })
    };
    kind.definitions().filter_map(describe).collect()
}

fn broker_entry(node: &Settings, key: &str, sources: &[Source]) -> Described {
    let setting = node_setting(key);
    let mut synonyms = broker_synonyms(node, key, sources);
    let source = synonyms.first().map_or(Source::Default, |first| first.source);
    let is_sensitive = match setting {
        Some(setting) => setting.kind == ValueKind::Password,
        None if crate::tenants::check_key(key).is_ok() => false,
        None => {
            let is_live_and_ours = source != Source::StaticBroker && key.starts_with(KLAMM_PREFIX);
            !is_live_and_ours || SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word))
        }
    };
    if is_sensitive {
        synonyms.iter_mut().for_each(|synonym| synonym.value = None);
    }
    let exact = setting.filter(|setting| setting.name == key);
    Described {
        name: key.into(),
        value: synonyms.first().and_then(|first| first.value.clone()),
        source,
        synonyms,
        kind: setting.map(|setting| setting.kind),
        is_sensitive,
        is_read_only: exact.is_none_or(|setting| setting.scope == Scope::Start),
        help: exact.map(help),
    }
}

/// Like Kafka's, the list begins at the first value of `key` itself: a stand-in alone is not in it.
fn broker_synonyms(node: &Settings, key: &str, sources: &[Source]) -> Vec<Synonym> {
    let related: Vec<_> = node_setting(key).into_iter().flat_map(Definition::with_fallbacks).collect();
    let mut names: Vec<&str> = [key].into_iter().chain(related.iter().map(|setting| setting.name)).collect();
    names.dedup();
    let mut synonyms = Vec::new();
    for (layer, source) in
        node.layers().into_iter().zip(LAYERS).filter(|(_, source)| sources.contains(source))
    {
        let found = names.iter().filter_map(|name| layer.0.get_key_value(*name));
        synonyms.extend(found.map(|(name, text)| Synonym {
            name: name.clone(),
            value: Some(text.clone()),
            source,
        }));
    }
    if sources.contains(&Source::StaticBroker) {
        synonyms.extend(related.into_iter().filter_map(default_synonym));
    }
    synonyms.into_iter().skip_while(|synonym| synonym.name != key).collect()
}

fn default_synonym(setting: &Definition) -> Option<Synonym> {
    let default = Some(setting.default_value()).filter(|default| *default != Value::Null)?;
    Some(Synonym { name: setting.name.into(), value: default.to_text(), source: Source::Default })
}

fn help(setting: &Definition) -> String {
    match setting.effect.caveat() {
        Some(caveat) => format!("{} It {caveat}.", setting.help),
        None => setting.help.to_owned(),
    }
}
