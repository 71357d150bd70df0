//! The kinds of thing that have settings, and which keys each knows.

use crate::advice::{nearest, quoted};
use crate::definition::{Definition, Effect};
use crate::value::ValueKind;
use crate::{broker, client_metrics, group, tenants, topic};

/// Begins the key of each setting that only Klamm has.
pub const KLAMM_PREFIX: &str = "klamm.";

pub(crate) const LISTENER_PREFIX: &str = "listener.name.";

/// How the keys begin for which a listener can have a value of its own.
const LISTENERS_OWN: [&str; 5] = [
    "ssl.",
    "sasl.",
    "max.connection.creation.rate",
    "connections.max.reauth.ms",
    "connection.failed.authentication.delay.ms",
];

/// With the numbers that Kafka's requests and records give them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    Topic = 2,
    Broker = 4,
    BrokerLogger = 8,
    ClientMetrics = 16,
    Group = 32,
}

/// Whether `key` holds a list, which can be appended to and subtracted from.
///
/// As on Kafka, the lists of a metrics subscription can only be set whole.
pub(crate) fn is_list(kind: ResourceKind, key: &str) -> bool {
    kind != ResourceKind::ClientMetrics
        && kind.find(key).is_some_and(|setting| setting.kind == ValueKind::List)
}

/// Whether the value of `key` is known to be no secret.
pub fn is_shown(kind: ResourceKind, key: &str) -> bool {
    kind == ResourceKind::BrokerLogger
        || tenants::check_key(key).is_ok()
        || kind.behind(key).is_some_and(|it| it.kind != ValueKind::Password)
}

impl ResourceKind {
    pub const ALL: [Self; 5] =
        [Self::Topic, Self::Broker, Self::BrokerLogger, Self::ClientMetrics, Self::Group];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.code() == code)
    }

    pub fn code(self) -> i8 {
        self as i8
    }

    pub(crate) fn definitions(self) -> impl Iterator<Item = &'static Definition> {
        let (areas, own): (&[_], &[_]) = match self {
            Self::Broker => (broker::AREAS, &[]),
            Self::Topic => (&[], topic::ALL),
            Self::Group => (&[], group::ALL),
            Self::ClientMetrics => (&[], client_metrics::ALL),
            Self::BrokerLogger => (&[], &[]),
        };
        areas.iter().flat_map(|(_, settings)| *settings).chain(own).copied()
    }

    pub fn find(self, key: &str) -> Option<&'static Definition> {
        self.definitions().find(|setting| setting.name == key)
    }

    /// As [`Self::find`], and also for a node's key that is for one listener.
    pub(crate) fn behind(self, key: &str) -> Option<&'static Definition> {
        if self == Self::Broker { node_setting(key) } else { self.find(key) }
    }

    /// A sentence for whoever sets `key`, unless Klamm does all that they would expect.
    pub fn caveat(self, key: &str) -> Option<String> {
        if let Some(setting) = self.find(key) {
            return setting.effect.caveat().map(|caveat| format!("{key} {caveat}."));
        }
        match for_one_listener(key).filter(|_| self == Self::Broker) {
            Some(setting) => {
                let effect = match setting.effect {
                    Effect::Honoured if LISTENERS_OWN.iter().any(|it| setting.name.starts_with(it)) => {
                        Effect::Honoured
                    }
                    Effect::Honoured if setting.name == broker::MAX_CONNECTIONS.name() => Effect::Honoured,
                    Effect::Honoured => Effect::NoEffect("all listeners share one value"),
                    other => other,
                };
                effect.caveat().map(|caveat| format!("{} {caveat}.", quoted(key)))
            }
            None if self == Self::Broker && tenants::check_key(key).is_ok() => None,
            None => Some(self.unknown(key)),
        }
    }

    /// Says that there is no such setting, and what may have been meant.
    pub(crate) fn unknown(self, key: &str) -> String {
        let (noun, other) = match self {
            Self::Topic => ("a topic", Some(Self::Broker)),
            Self::Broker | Self::BrokerLogger => ("a node", Some(Self::Topic)),
            Self::Group => ("a group", Some(Self::Broker)),
            Self::ClientMetrics => ("a metrics subscription", None),
        };
        let namesake = other.and_then(|other| other.find(key)).and_then(|found| match found.parent {
            Some(parent) => Some(parent),
            None => self.definitions().find(|own| own.parent.is_some_and(|parent| parent.name == key)),
        });
        let meant = namesake.map(|setting| setting.name).or_else(|| nearest(key, self.definitions()));
        let hint = meant.map(|name| format!(" Did you mean {name}?")).unwrap_or_default();
        format!("{} is not a setting of {noun}.{hint}", quoted(key))
    }
}

/// The setting behind `listener.name.NAME.KEY` or `listener.name.NAME.MECHANISM.KEY`.
pub(crate) fn for_one_listener(key: &str) -> Option<&'static Definition> {
    let (_listener, rest) = key.strip_prefix(LISTENER_PREFIX)?.split_once('.')?;
    ResourceKind::Broker.find(rest).or_else(|| {
        let (_mechanism, rest) = rest.split_once('.')?;
        ResourceKind::Broker.find(rest).filter(|_| rest.starts_with("sasl.") || rest.contains("reauth"))
    })
}

/// The setting behind a node's key, whether that is for one listener or for all.
pub(crate) fn node_setting(key: &str) -> Option<&'static Definition> {
    ResourceKind::Broker.find(key).or_else(|| for_one_listener(key))
}

/// Why this value cannot be accepted: it bears on security or durability, and Klamm would ignore it.
pub(crate) fn unenforced_guard(key: &str, text: &str) -> Option<String> {
    if key.starts_with(tenants::KEY_PREFIX) {
        return tenants::check_key(key).err();
    }
    let authorizer = broker::AUTHORIZER_CLASS_NAME.name();
    let is_meant = key.to_lowercase().starts_with("authorizer.class")
        || for_one_listener(key).is_some_and(|it| it.name == authorizer);
    if is_meant && key != authorizer {
        return Some(format!(
            "{} would authorize nothing. Write {authorizer}, which holds for all listeners.",
            quoted(key)
        ));
    }
    let setting = node_setting(key).filter(|setting| setting.is_guard)?;
    let is_idle = text.is_empty() || setting.default_value().words() == [text];
    let caveat = setting.effect.caveat().filter(|_| !is_idle)?;
    Some(format!(
        "{} {caveat}. It bears on security or durability, so it is not ignored: remove it.",
        setting.name
    ))
}
