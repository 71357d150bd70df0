//! Under an authorizer, or beside a hidden namespace, a pattern must match only topics that its member may know of.
//!
//! A group cannot ask that. A member names its pattern only once, so its connection remembers it,
//! matches it at every heartbeat, and tells the group when the result has changed.

use std::collections::VecDeque;
use std::sync::Arc;

use klamm_config::limits::groups::MAX_PATTERNS_PER_CONNECTION;
use klamm_machines::group::{Request, Sighting, Text, compile_pattern};
use klamm_protocol::FullName;
use klamm_protocol::messages::ConsumerGroupHeartbeatRequest;
use klamm_protocol::messages::consumer_groups::DescribedConsumerGroup;
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::ResourceType;
use regex::bytes::Regex;

use super::translate::text;
use crate::api::Call;
use crate::coordinator::ask_in_words;
use crate::security::authorizer::Authorizer;

/// By member, the oldest first. `None` is a member without a pattern.
#[derive(Default)]
pub struct Patterns(VecDeque<(Text, Option<Watched>)>);

#[derive(Clone)]
struct Watched {
    pattern: Text,
    regex: Regex,
    told: Option<Sighting>,
}

/// `None` if the group has nothing new to hear.
pub async fn sight(call: &Call, request: &ConsumerGroupHeartbeatRequest) -> Option<Sighting> {
    let is_open =
        matches!(call.node.security.authorizer, Authorizer::None) && !call.standing.tenants.hides_any();
    if is_open || request.member_epoch < 0 {
        return None;
    }
    let member = text(&request.member_id);
    let is_known = call.patterns.lock().of(&member).is_some();
    match &request.subscribed_topic_regex {
        Some(pattern) => call.patterns.lock().watch(member.clone(), pattern),
        None if request.member_epoch == 0 => call.patterns.lock().watch(member.clone(), ""),
        None if is_known => {}
        None => {
            let pattern = stored_pattern(call, request).await?;
            call.patterns.lock().watch(member.clone(), &pattern);
        }
    }
    let (watched, image) = (call.patterns.lock().of(&member)?.clone()?, call.node.image());
    let matching: Vec<_> = image
        .topics()
        .map(|it| it.name.as_str())
        .filter(|it| {
            call.standing.reach.spoken(it).is_some_and(|short| watched.regex.is_match(short.as_bytes()))
        })
        .collect();
    let visible = call.visible(ResourceType::Topic, matching.clone()).await;
    let topics = Arc::new(matching.into_iter().filter(|it| visible.has(it)).map(Text::from).collect());
    Some(Sighting { pattern: watched.pattern, topics }).filter(|it| watched.told.as_ref() != Some(it))
}

/// For a member that named its pattern, if it has one, on another connection.
async fn stored_pattern(call: &Call, request: &ConsumerGroupHeartbeatRequest) -> Option<StrBytes> {
    let (group, question) = (FullName::new(&request.group_id), Request::DescribeModern(Family::Consumer));
    let group: Box<DescribedConsumerGroup> = ask_in_words(&call.node, group, question).await.ok()?;
    let member = group.members.into_iter().find(|it| it.member_id == request.member_id)?;
    Some(member.subscribed_topic_regex.unwrap_or_default())
}

impl Patterns {
    pub fn note_told(&mut self, member: &Text, sighting: Sighting) {
        if let Some(Some(watched)) = self.of(member) {
            watched.told = Some(sighting);
        }
    }

    fn of(&mut self, member: &Text) -> Option<&mut Option<Watched>> {
        self.0.iter_mut().find(|(known, _)| known == member).map(|(_, watched)| watched)
    }

    /// The group refuses a pattern that is not sound.
    fn watch(&mut self, member: Text, pattern: &str) {
        self.0.retain(|(known, _)| *known != member);
        if self.0.len() == MAX_PATTERNS_PER_CONNECTION {
            self.0.pop_front();
        }
        let regex = Some(pattern).filter(|it| !it.is_empty()).and_then(|it| compile_pattern(it).ok());
        self.0.push_back((member, regex.map(|regex| Watched { pattern: pattern.into(), regex, told: None })));
    }
}
