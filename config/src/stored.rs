//! What Klamm makes of a live value that Apache Kafka has accepted and stored.

use crate::change::is_read_once;
use crate::definition::{Effect, Scope};
use crate::resource::unenforced_guard;
use crate::value::trim;
use crate::{KLAMM_PREFIX, ResourceKind, Settings, providers, quoted};

/// A sentence about a value that would not do what it did on Kafka. It holds no secret.
#[derive(Debug, PartialEq, Eq)]
pub enum Departure {
    Harmless(String),
    /// It bears on security or durability.
    Grave(String),
}

/// `node` has no live values.
pub fn departure(kind: ResourceKind, key: &str, text: &str, node: &Settings) -> Option<Departure> {
    let (shown, text) = (quoted(key), trim(text));
    let setting = kind.behind(key);
    if kind == ResourceKind::Broker {
        if key.starts_with(KLAMM_PREFIX) {
            return Some(Departure::Harmless(format!("{shown} means nothing to Kafka, but Klamm reads it.")));
        }
        if let Some(refusal) = unenforced_guard(key, text) {
            return Some(Departure::Grave(refusal));
        }
        if setting.is_some() && providers::is_referred_to(text, node) {
            return Some(Departure::Grave(format!(
                "{shown} refers to a config provider, which only the node's file may do."
            )));
        }
    }
    let Some(setting) = setting.filter(|it| it.effect == Effect::Honoured) else {
        return kind.caveat(key).map(Departure::Harmless);
    };
    let value = match setting.parse(setting.name, text) {
        Ok(value) => value,
        Err(complaint) => {
            // Kafka before 4.0 took smaller segments. The size of a segment loses no record.
            let is_harmless =
                key.contains("segment.") || !matches!(kind, ResourceKind::Broker | ResourceKind::Topic);
            let sentence = format!("{complaint} The default would take its place.");
            return Some(if is_harmless {
                Departure::Harmless(sentence)
            } else {
                Departure::Grave(sentence)
            });
        }
    };
    let is_live_on_kafka = setting.scope != Scope::Start || setting.name != key;
    if kind != ResourceKind::Broker || !is_live_on_kafka || !is_read_once(key, setting) {
        return None;
    }
    let in_file = match setting.name == key {
        true => Some(node.values.value(setting).clone()),
        false => node.layers().iter().find_map(|layer| setting.parse(key, layer.0.get(key)?).ok()),
    };
    let sentence = format!("{shown} differs from the node's file, and Klamm takes it from there alone.");
    (in_file != Some(value)).then_some(Departure::Grave(sentence))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JAAS: &str = "listener.name.plaintext.plain.sasl.jaas.config";

    fn weight(kind: ResourceKind, key: &str, text: &str) -> &'static str {
        match departure(kind, key, text, &Settings::from_pairs(&[(JAAS, "secret-1")]).unwrap()) {
            Some(Departure::Grave(sentence) | Departure::Harmless(sentence))
                if sentence.contains("secret-") =>
            {
                "leak"
            }
            Some(Departure::Grave(_)) => "grave",
            Some(Departure::Harmless(_)) => "harmless",
            None => "none",
        }
    }

    #[test]
    fn only_what_bears_on_security_or_durability_is_grave() {
        use ResourceKind::{Broker, Topic};
        for (kind, key, text, expected) in [
            (Broker, "log.retention.ms", "5", "none"),
            (Broker, "listener.name.plaintext.ssl.keystore.location", "/new.jks", "none"),
            (Broker, JAAS, " secret-1", "none"),
            (Broker, JAAS, "secret-2", "grave"),
            (Broker, "listeners", "PLAINTEXT://:1", "grave"),
            (Broker, "listener.name.plaintext.principal.builder.class", "com.example.Builder", "grave"),
            (Broker, "num.io.threads", "16", "harmless"),
            (Broker, "plugin.password", "secret-3", "harmless"),
            (Topic, "retention.ms", "-2", "grave"),
            (Topic, "segment.bytes", "1024", "harmless"),
            (Topic, "message.format.version", "2.8", "harmless"),
        ] {
            assert_eq!(weight(kind, key, text), expected, "{key}");
        }
    }
}
