//! Subscriptions by regular expression. The group stores what each pattern matches.

use std::collections::BTreeSet;

use klamm_config::broker;
use klamm_protocol::records::consumer_groups::ConsumerGroupRegularExpressionValue;
use klamm_protocol::records::encode_versioned;
use klamm_protocol::records::offsets::Part;
use klamm_protocol::wire;

use super::ConsumerGroup;
use super::re2::compile;
use crate::group::effects::Step;
use crate::group::modern::Reshaped;
use crate::group::records::BadRecord;
use crate::group::request::Text;
use crate::image::Image;

impl ConsumerGroup {
    /// Under an authorizer, or beside a hidden namespace, a pattern gains only topics that a member has sighted.
    pub(super) fn match_patterns(&mut self, reshaped: &Reshaped, step: &mut Step) -> Result<(), BadRecord> {
        self.drop_unused_patterns(step)?;
        let (image, sighting) = (&step.context.image, self.own.sighting.take());
        let settings = &step.context.settings;
        let is_guarded =
            !settings.get(&broker::AUTHORIZER_CLASS_NAME).is_empty() || settings.tenants().hides_any();
        for pattern in self.own.patterns.clone().items() {
            let known = self.own.matches.get(pattern).cloned();
            let topics = if is_guarded {
                let sighted = sighting.as_ref().filter(|it| it.pattern == *pattern).map(|it| &it.topics);
                let topics = sighted.or(known.as_ref());
                topics
                    .map(|topics| topics.iter().filter(|name| image.topic(name).is_some()).cloned().collect())
            } else {
                matched(pattern, known.as_deref(), reshaped, image)
            };
            let Some(topics) = topics else { continue };
            if known.is_none_or(|known| *known != topics) {
                let record = ConsumerGroupRegularExpressionValue {
                    topics: topics.iter().map(|name| wire::text(name)).collect(),
                    version: image.offset().0,
                    timestamp: step.context.now_ms,
                };
                self.write(Part::Pattern, pattern, Some(encode_versioned(&record, 0)?), step)?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_unused_patterns(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        let unused: Vec<_> =
            self.own.matches.keys().filter(|it| self.own.patterns.count(*it) == 0).cloned().collect();
        unused.iter().try_for_each(|pattern| self.write(Part::Pattern, pattern, None, step))
    }
}

/// Matches a new pattern against every topic, and a known one against those that are `reshaped`. `None` is no news.
fn matched(
    pattern: &str,
    known: Option<&BTreeSet<Text>>,
    reshaped: &Reshaped,
    image: &Image,
) -> Option<BTreeSet<Text>> {
    let (mut topics, candidates): (BTreeSet<Text>, Vec<_>) = match (known, reshaped) {
        (Some(_), Reshaped::Nothing) => return None,
        (Some(known), Reshaped::These(names)) => (known.clone(), names.iter().collect()),
        _ => (BTreeSet::new(), image.topics().map(|topic| &topic.name).collect()),
    };
    // One that only Kafka's coordinator could read keeps what it matched there.
    let regex = compile(pattern).ok()?;
    for name in candidates.into_iter().filter(|name| regex.is_match(name.as_bytes())) {
        match image.topic(name) {
            Some(_) => topics.insert(name.as_str().into()),
            None => topics.remove(name.as_str()),
        };
    }
    Some(topics)
}
