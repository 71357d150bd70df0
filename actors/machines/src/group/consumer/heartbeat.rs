//! ConsumerGroupHeartbeat: a member says what has changed, and hears what it should have.

use klamm_config::{Settings, broker, group, quoted};
use klamm_protocol::messages::{ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use klamm_protocol::{ApiError, KafkaError, wire};

use super::targets::offered_assignors;
use super::{ConsumerGroup, Profile, pattern_of, re2};
use crate::group::effects::Step;
use crate::group::modern::partitions::{self, Partitions};
use crate::group::modern::{Claim, JOINING, check};
use crate::group::request::{Beat, Text};

/// What can be told without the group.
pub fn check_heartbeat(request: &ConsumerGroupHeartbeatRequest, settings: &Settings) -> Result<(), ApiError> {
    claim_of(request).check(&request.group_id, request.rack_id.as_deref())?;
    if request.member_epoch == JOINING {
        check(&[
            (request.rebalance_timeout_ms < 0, "A member that joins must give its rebalance time-out."),
            (
                request.topic_partitions.as_ref().is_none_or(|it| !it.is_empty()),
                "A member that joins must own an empty list of partitions.",
            ),
            (!names_topics(request), "A member that joins must give its topics or a pattern."),
        ])?;
    }
    let Some(wanted) = &request.server_assignor else { return Ok(()) };
    let offered = offered_assignors(settings);
    if offered.iter().any(|name| name == wanted.as_str()) {
        return Ok(());
    }
    let message = format!("There is no assignor {}. The broker has {}.", quoted(wanted), offered.join(", "));
    Err(ApiError::new(KafkaError::UnsupportedAssignor, message))
}

impl ConsumerGroup {
    pub fn heartbeat(
        &mut self,
        beat: &Beat<ConsumerGroupHeartbeatRequest>,
        step: &mut Step,
    ) -> Result<ConsumerGroupHeartbeatResponse, ApiError> {
        let (request, claim) = (&beat.request, claim_of(&beat.request));
        let mut response =
            ConsumerGroupHeartbeatResponse::default().with_member_id(Some(wire::text(&claim.id)));
        if claim.epoch < JOINING {
            self.leave(&claim, step)?;
            return Ok(response.with_member_epoch(claim.epoch));
        }
        let owns = request.topic_partitions.as_deref().map(partitions::from_list);
        let max_size = step.context.settings.get(&broker::GROUP_CONSUMER_MAX_SIZE);
        let before = self.admit(&claim, max_size, |holding| holding.covers(owns.as_ref()), step)?;

        let had = &before.profile;
        let profile = Profile {
            instance_id: request.instance_id.clone().or_else(|| had.instance_id.clone()),
            rack_id: request.rack_id.clone().or_else(|| had.rack_id.clone()),
            client_id: wire::text(&beat.client_id),
            client_host: wire::text(&beat.client_host),
            subscribed_topic_names: (request.subscribed_topic_names.as_deref())
                .map_or_else(|| had.subscribed_topic_names.clone(), partitions::sorted),
            subscribed_topic_regex: request
                .subscribed_topic_regex
                .clone()
                .or_else(|| had.subscribed_topic_regex.clone()),
            rebalance_timeout_ms: if request.rebalance_timeout_ms < 0 {
                had.rebalance_timeout_ms
            } else {
                request.rebalance_timeout_ms
            },
            server_assignor: request.server_assignor.clone().or_else(|| had.server_assignor.clone()),
            classic_member_metadata: None,
        };
        self.own.sighting = beat.sighting.clone();
        self.update(&claim.id, had, &profile, owns.as_ref(), step)?;

        // A client says everything again after an error, and may then have missed an assignment.
        let says_everything = request.rebalance_timeout_ms >= 0 && names_topics(request) && owns.is_some();
        let holding = &self.members[&claim.id].holding;
        if says_everything
            || claim.epoch != before.holding.epoch
            || !holding.assigned.keys().eq(before.holding.assigned.keys())
        {
            response.assignment = Some(partitions::to_assignment(holding.assigned.keys()));
        }
        response.member_epoch = holding.epoch;
        response.heartbeat_interval_ms = step.settings().get(&group::CONSUMER_HEARTBEAT_INTERVAL_MS);
        Ok(response)
    }

    /// Takes what a member of either protocol says of itself, and moves the group and the member on.
    pub(super) fn update(
        &mut self,
        id: &Text,
        had: &Profile,
        profile: &Profile,
        owns: Option<&Partitions>,
        step: &mut Step,
    ) -> Result<(), ApiError> {
        let (image, settings) = (&step.context.image, &step.context.settings);
        let has_new_pattern = pattern_of(had) != pattern_of(profile);
        if let Some(pattern) =
            pattern_of(profile).filter(|it| has_new_pattern && self.own.patterns.count(*it) == 0)
        {
            re2::compile(pattern)?;
        }
        let resubscribes = has_new_pattern
            || !partitions::are_same(&had.subscribed_topic_names, &profile.subscribed_topic_names);
        let assignor = (had.server_assignor != profile.server_assignor).then(|| self.assignor(settings));
        let is_new = !self.members.contains_key(id);
        self.set_profile(id, profile, step)?;
        self.renew_session(id, step);

        // The first member's epoch record is what makes the group exist.
        let is_first = is_new && self.members.len() == 1;
        let has_changed =
            resubscribes || is_first || assignor.is_some_and(|before| before != self.assignor(settings));
        self.catch_up(has_changed, step)?;
        if resubscribes || !self.is_reconciled(id) {
            // The target may be older than the subscription.
            let topics = self.own.topics_of(profile, image);
            let target = self.target_of(id).iter().filter(|it| topics.contains(&it.topic)).copied().collect();
            self.reconcile(
                id,
                &target,
                owns,
                |group, partition| group.holders_of(partition).all(|it| it == id),
                step,
            )?;
        }
        Ok(())
    }
}

fn claim_of(request: &ConsumerGroupHeartbeatRequest) -> Claim<'_> {
    Claim {
        id: request.member_id.as_str().into(),
        instance_id: request.instance_id.as_deref(),
        epoch: request.member_epoch,
    }
}

fn names_topics(request: &ConsumerGroupHeartbeatRequest) -> bool {
    request.subscribed_topic_names.is_some() || request.subscribed_topic_regex.is_some()
}
