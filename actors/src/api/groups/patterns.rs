//! Under an authorizer, a pattern must match only topics that its member may know of.
//!
//! A group cannot ask that. A member names its pattern once on each connection, so the connection remembers it,
//! matches it at every heartbeat, and tells the group when the result has changed.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::groups::MAX_PATTERNS_PER_CONNECTION;
use klamm_machines::group::{Sighting, Text, compile_pattern};
use klamm_protocol::messages::ConsumerGroupHeartbeatRequest;
use klamm_security::acl::ResourceType;
use regex::bytes::Regex;

use super::translate::text;
use crate::api::Call;
use crate::security::authorizer::Authorizer;

/// The oldest first.
#[derive(Default)]
pub struct Patterns(VecDeque<Watched>);

#[derive(Clone)]
struct Watched {
    member: Text,
    pattern: Text,
    regex: Regex,
    told: Option<Sighting>,
}

/// `None` if the group has nothing new to hear.
pub async fn sight(call: &Call, request: &ConsumerGroupHeartbeatRequest) -> Option<Sighting> {
    if matches!(call.node.security.authorizer, Authorizer::None) || request.member_epoch < 0 {
        return None;
    }
    let (watched, image) = (call.patterns.lock().watched(request)?, call.node.image());
    let matching: Vec<_> = image
        .topics()
        .map(|it| it.name.as_str())
        .filter(|it| watched.regex.is_match(it.as_bytes()))
        .collect();
    let visible = call.visible(ResourceType::Topic, matching.clone()).await;
    let topics = Arc::new(matching.into_iter().filter(|it| visible.has(it)).map(Text::from).collect());
    Some(Sighting { pattern: watched.pattern, topics }).filter(|it| watched.told.as_ref() != Some(it))
}

impl Patterns {
    pub fn note_told(&mut self, member: &Text, sighting: Sighting) {
        if let Some(watched) = self.0.iter_mut().find(|it| it.member == *member) {
            watched.told = Some(sighting);
        }
    }

    fn watched(&mut self, request: &ConsumerGroupHeartbeatRequest) -> Option<Watched> {
        let member = text(&request.member_id);
        if let Some(pattern) = &request.subscribed_topic_regex {
            self.0.retain(|it| it.member != member);
            // The group refuses one that is not sound.
            let regex = compile_pattern(pattern).ok().filter(|_| !pattern.is_empty())?;
            if self.0.len() == MAX_PATTERNS_PER_CONNECTION {
                self.0.pop_front();
            }
            self.0.push_back(Watched { member: member.clone(), pattern: text(pattern), regex, told: None });
        }
        self.0.iter().find(|it| it.member == member).cloned()
    }
}
