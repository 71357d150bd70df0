//! Which metrics the operator's subscriptions ask of one client.

use std::collections::BTreeSet;

use klamm_config::{Settings, SubscriptionSettings, client_metrics};
use klamm_machines::image::Overrides;
use klamm_protocol::TopicId;
use klamm_security::java_regex;
use regex::Regex;

use super::Identity;

const EVERYTHING: &str = "*";

/// The subscriptions of some image, with their patterns compiled.
#[derive(Default)]
pub(super) struct Rules {
    made_from: Vec<Overrides>,
    rules: Vec<Rule>,
}

struct Rule {
    prefixes: Vec<String>,
    interval_ms: i32,
    /// By field. One that cannot be compiled matches nobody.
    patterns: Vec<(String, Option<Regex>)>,
}

/// The union of those that match a client.
pub(crate) struct Subscription {
    /// It changes with the rest, which tells the client to ask again.
    pub id: i32,
    pub prefixes: BTreeSet<String>,
    pub interval_ms: i32,
}

impl Rules {
    pub fn follow(&mut self, settings: &Settings, subscriptions: Vec<Overrides>) {
        if self.made_from != subscriptions {
            self.rules = subscriptions
                .iter()
                .map(|it| Rule::of(&SubscriptionSettings::resolve(settings, it.iter())))
                .collect();
            self.made_from = subscriptions;
        }
    }

    pub fn subscription_of(&self, settings: &Settings, who: &Identity) -> Subscription {
        let mut interval_ms = SubscriptionSettings::resolve(settings, []).get(&client_metrics::INTERVAL_MS);
        let mut prefixes = BTreeSet::new();
        for rule in self.rules.iter().filter(|rule| rule.matches(who)) {
            interval_ms = interval_ms.min(rule.interval_ms);
            prefixes.extend(rule.prefixes.iter().cloned());
        }
        if prefixes.contains(EVERYTHING) {
            prefixes.retain(|it| it == EVERYTHING);
        }
        let id = crc32c::crc32c(format!("{prefixes:?} {interval_ms} {}", who.instance).as_bytes()) as i32;
        Subscription { id, prefixes, interval_ms }
    }
}

impl Rule {
    fn of(settings: &SubscriptionSettings) -> Self {
        let pattern = |item: &String| {
            let (field, pattern) = item.split_once('=').unwrap_or_default();
            (field.trim().to_owned(), java_regex::whole(pattern.trim()).ok())
        };
        Self {
            prefixes: settings.get(&client_metrics::METRICS),
            interval_ms: settings.get(&client_metrics::INTERVAL_MS),
            patterns: settings.get(&client_metrics::MATCH).iter().map(pattern).collect(),
        }
    }

    fn matches(&self, who: &Identity) -> bool {
        self.patterns.iter().all(|(field, pattern)| {
            let value = match field.as_str() {
                "client_id" => who.client_id.map(str::to_owned),
                "client_instance_id" => Some(TopicId(who.instance).to_string()),
                "client_software_name" => who.software.map(|(name, _)| name.clone()),
                "client_software_version" => who.software.map(|(_, version)| version.clone()),
                "client_source_address" => Some(who.address.ip().to_canonical().to_string()),
                "client_source_port" => Some(who.address.port().to_string()),
                _ => None,
            };
            pattern.as_ref().zip(value).is_some_and(|(pattern, value)| pattern.is_match(&value))
        })
    }
}

impl Subscription {
    pub(super) fn asks_for(&self, metric: &str) -> bool {
        self.prefixes.iter().any(|prefix| prefix == EVERYTHING || metric.starts_with(prefix))
    }
}
