//! A node's settings as one of its listeners sees them.

use crate::definition::Setting;
use crate::resource::{LISTENER_PREFIX, for_one_listener};
use crate::value::SettingType;
use crate::{SecurityProtocol, Settings, broker, client, quoted};

/// A key with `listener.name.NAME.` before it wins over the plain one, and one with a mechanism after that
/// wins over both.
#[derive(Debug, Clone)]
pub struct ListenerSettings {
    node: Settings,
    name: String,
    protocol: SecurityProtocol,
    mechanism: Option<String>,
}

impl ListenerSettings {
    pub(crate) fn new(node: &Settings, name: &str, protocol: SecurityProtocol) -> Self {
        Self { node: node.clone(), name: name.to_uppercase(), protocol, mechanism: None }
    }

    pub fn node(&self) -> &Settings {
        &self.node
    }

    /// Whether these are the settings of a command that calls a cluster, and not of a node.
    pub fn is_of_client(&self) -> bool {
        self.name == client::LISTENER
    }

    /// In capitals.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn protocol(&self) -> SecurityProtocol {
        self.protocol
    }

    #[must_use]
    pub fn for_mechanism(&self, mechanism: &str) -> Self {
        Self { mechanism: Some(mechanism.to_lowercase()), ..self.clone() }
    }

    pub fn get<T: SettingType>(&self, setting: &Setting<T>) -> T {
        self.own(setting).unwrap_or_else(|| self.node.get(setting))
    }

    /// The value that was written for this listener alone.
    pub fn own<T: SettingType>(&self, setting: &Setting<T>) -> Option<T> {
        let (key, text) = self.written(setting.name())?;
        setting.definition().parse(&key, text).ok().map(|value| value.typed())
    }

    /// The key from which [`Self::get`] has its value.
    pub fn key_of<T>(&self, setting: &Setting<T>) -> String {
        self.written(setting.name())
            .filter(|_| !self.is_of_client())
            .map_or_else(|| setting.name().to_owned(), |(key, _)| key)
    }

    /// The key that gives a value to this listener alone and, if there is one, to this mechanism alone.
    pub fn narrowest_key<T>(&self, setting: &Setting<T>) -> String {
        self.keys(setting.name()).next().expect("a listener has a key of its own")
    }

    fn written(&self, name: &str) -> Option<(String, &str)> {
        self.keys(name).find_map(|key| {
            let text = self.node.layers().into_iter().find_map(|layer| layer.0.get(&key))?;
            Some((key, text.as_str()))
        })
    }

    fn keys(&self, name: &str) -> impl Iterator<Item = String> {
        let prefix = format!("{LISTENER_PREFIX}{}.", self.name.to_lowercase());
        let narrow = self.mechanism.as_ref().map(|mechanism| format!("{prefix}{mechanism}.{name}"));
        narrow.into_iter().chain([format!("{prefix}{name}")])
    }
}

/// What is wrong with a key for one listener.
pub(crate) enum Misdirection {
    /// It was plainly meant for a listener that exists, which would go without it.
    Slip(String),
    Stray(String),
}

pub(crate) fn misdirection(key: &str, node: &Settings) -> Option<Misdirection> {
    let lower = key.to_lowercase();
    for_one_listener(&lower)?;
    let (name, _) = lower.strip_prefix(LISTENER_PREFIX)?.split_once('.')?;
    if lower != key {
        return Some(Misdirection::Slip(format!(
            "{} counts only in small letters. Write {}.",
            quoted(key),
            quoted(&lower)
        )));
    }
    let known: Vec<_> = node
        .listener_names()
        .chain(node.get(&broker::KLAMM_ADMIN_SSL_LISTENER))
        .map(|it| it.to_lowercase())
        .collect();
    if known.iter().any(|it| it == name) {
        return None;
    }
    let stray = format!("{} is for a listener that this node does not know.", quoted(key));
    Some(match known.iter().find(|it| strsim::osa_distance(it, name) <= it.len() / 4) {
        Some(meant) => Misdirection::Slip(format!("{stray} Did you mean {}?", quoted(meant))),
        None => Misdirection::Stray(stray),
    })
}
