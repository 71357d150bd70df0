//! The live values that Kafka has stored in the metadata.

use std::collections::BTreeMap;

use klamm_config::{Departure, KLAMM_PREFIX, ResourceKind, Settings, departure};
use klamm_machines::image::{Image, ResourceType};

use super::finding::some_of;
use super::{Finding, Inspection, Kind};
use crate::node::with_live_values;
use crate::security::Guards;

const REMEDY: &str = "While Kafka runs, change it or delete it with `kafka-configs.sh --alter`. Write a broker's value \
                      in its file first.";

impl Inspection<'_> {
    pub(super) fn check_live_settings(&mut self, image: &Image) {
        let (own_id, is_ours) = (self.settings.node_id().to_string(), self.is_ours());
        for (kind, noun) in
            [(ResourceKind::Broker, "broker"), (ResourceKind::Topic, "topic"), (ResourceKind::Group, "group")]
        {
            let resource = ResourceType(kind.code());
            let names = image.configured(resource).map(|name| name.as_str());
            let mut found = BTreeMap::<_, Vec<_>>::new();
            for name in
                names.filter(|name| kind != ResourceKind::Broker || name.is_empty() || *name == own_id)
            {
                let overrides = image.overrides(resource, name);
                for (key, text) in
                    overrides.iter().filter(|(key, _)| !(is_ours && key.starts_with(KLAMM_PREFIX)))
                {
                    let sentence = match departure(kind, key, text, self.settings) {
                        Some(Departure::Grave(sentence)) => (true, sentence),
                        Some(Departure::Harmless(sentence)) => (false, sentence),
                        None => continue,
                    };
                    found.entry(sentence).or_default().push(if name.is_empty() { "default" } else { name });
                }
            }
            for ((is_grave, sentence), names) in found {
                let what = format!("Set live, on {noun} {}: {sentence}", some_of(names).unwrap_or_default());
                self.findings.push(match is_grave {
                    true => Finding::obstacle(Kind::LiveSettings, what, REMEDY),
                    false => Finding::warning(Kind::LiveSettings, what, ""),
                });
            }
        }
    }
}

/// A node starts with its file's certificates, and would keep them.
pub(super) fn of_certificates(guards: &Guards, settings: &Settings, image: &Image) -> Option<Finding> {
    let fault = guards.fault_with(&with_live_values(settings, image))?;
    Some(Finding::obstacle(
        Kind::LiveSettings,
        format!("With the values that were set live: {fault}"),
        REMEDY,
    ))
}
