//! ShareGroupHeartbeat: a member names its topics, and hears which partitions it should read.

use std::collections::BTreeSet;

use klamm_config::{broker, group};
use klamm_protocol::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use klamm_protocol::{ApiError, TopicId, wire};

use super::{Profile, ShareGroup, StateWork};
use crate::group::effects::Step;
use crate::group::modern::assignors::{self, Offer, Subscriber};
use crate::group::modern::partitions::{self, Partitions};
use crate::group::modern::{Claim, Holding, JOINING, check};
use crate::group::records::BadRecord;
use crate::group::request::{Beat, Text};
use crate::image::Image;

/// Kafka's own are 22 characters long.
pub const MAX_SHARE_MEMBER_ID_BYTES: usize = 36;

/// What can be told without the group.
pub fn check_heartbeat(request: &ShareGroupHeartbeatRequest) -> Result<(), ApiError> {
    claim_of(request).check(&request.group_id, request.rack_id.as_deref())?;
    let names_no_topic = request.subscribed_topic_names.as_ref().is_none_or(Vec::is_empty);
    check(&[
        (
            request.member_id.len() > MAX_SHARE_MEMBER_ID_BYTES,
            "The member id is too long for a share session.",
        ),
        (request.member_epoch == JOINING && names_no_topic, "A member that joins must give its topics."),
    ])
}

impl ShareGroup {
    /// With the partitions whose state the caller should initialize. They are assigned once it has.
    pub fn heartbeat(
        &mut self,
        beat: &Beat<ShareGroupHeartbeatRequest>,
        step: &mut Step,
    ) -> Result<(ShareGroupHeartbeatResponse, StateWork), ApiError> {
        let (request, claim, image) = (&beat.request, claim_of(&beat.request), &step.context.image);
        let mut response = ShareGroupHeartbeatResponse::default().with_member_id(Some(wire::text(&claim.id)));
        if claim.epoch < JOINING {
            self.leave(&claim, step)?;
            return Ok((response.with_member_epoch(claim.epoch), StateWork::default()));
        }
        let before =
            self.admit(&claim, step.context.settings.get(&broker::GROUP_SHARE_MAX_SIZE), |_| true, step)?;
        let had = &before.profile;
        let profile = Profile {
            rack_id: request.rack_id.clone().or_else(|| had.rack_id.clone()),
            client_id: wire::text(&beat.client_id),
            client_host: wire::text(&beat.client_host),
            subscribed_topic_names: (request.subscribed_topic_names.as_deref())
                .map_or_else(|| had.subscribed_topic_names.clone(), partitions::sorted),
        };
        let resubscribes =
            !partitions::are_same(&had.subscribed_topic_names, &profile.subscribed_topic_names);
        self.set_profile(&claim.id, &profile, step)?;
        self.renew_session(&claim.id, step);

        let is_reshaped = self.own.lookout.look(image).may_matter()
            && self.own.metadata_hash(image) != self.header.metadata_hash;
        if resubscribes || is_reshaped || self.has_unassigned(image) {
            self.raise_epoch(step)?;
        }
        if self.is_due_for_assigning(step.settings().get(&group::SHARE_ASSIGNMENT_INTERVAL_MS), step) {
            self.assign(step)?;
        }
        if resubscribes || !self.is_reconciled(&claim.id) {
            self.adopt_target(&claim.id, step)?;
        }

        let holding = &self.members[&claim.id].holding;
        let has_news = claim.epoch != before.holding.epoch
            || !holding.assigned.keys().eq(before.holding.assigned.keys());
        if has_news || request.subscribed_topic_names.is_some() {
            response.assignment = Some(partitions::to_assignment(holding.assigned.keys()));
        }
        response.member_epoch = holding.epoch;
        response.heartbeat_interval_ms = step.settings().get(&group::SHARE_HEARTBEAT_INTERVAL_MS);
        Ok((response, self.begin_initializing(resubscribes || is_reshaped, step)?))
    }

    /// Whether partitions have been initialized since the targets were computed.
    fn has_unassigned(&mut self, image: &Image) -> bool {
        if self.epoch > self.target_epoch || std::mem::replace(&mut self.own.is_compared, true) {
            return false;
        }
        let assigned: Partitions = self.members.keys().flat_map(|id| (*self.target_of(id)).clone()).collect();
        self.offer(image)
            .iter()
            .any(|(&topic, indexes)| partitions::of_topic(topic, indexes).any(|it| !assigned.contains(&it)))
    }

    fn offer(&self, image: &Image) -> Offer {
        let mut offer = Offer::new();
        for partition in &self.own.inventory.initialized {
            if image
                .topic_by_id(partition.topic)
                .is_some_and(|topic| self.own.topics.count(topic.name.as_str()) > 0)
            {
                offer.entry(partition.topic).or_default().push(partition.index);
            }
        }
        offer
    }

    fn assign(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        let image = &step.context.image;
        let subscribers = self.members.iter().map(|(id, member)| Subscriber {
            instance_id: None,
            topics: topics_of(&member.profile, image),
            last_target: self.target_of(id),
        });
        let targets = assignors::simple(&subscribers.collect::<Vec<_>>(), &self.offer(image));
        self.set_targets(targets, step)
    }

    fn adopt_target(&mut self, id: &Text, step: &mut Step) -> Result<(), BadRecord> {
        let (member, target, epoch) = (&self.members[id], self.target_of(id), self.target_epoch);
        let topics = topics_of(&member.profile, &step.context.image);
        let assigned = target.iter().filter(|it| topics.contains(&it.topic)).map(|&it| (it, epoch)).collect();
        self.set_holding(
            id,
            &Holding { epoch, previous_epoch: member.holding.epoch, assigned, ..Holding::default() },
            step,
        )
    }
}

fn topics_of(profile: &Profile, image: &Image) -> BTreeSet<TopicId> {
    profile.subscribed_topic_names.iter().filter_map(|name| Some(image.topic(name)?.id)).collect()
}

fn claim_of(request: &ShareGroupHeartbeatRequest) -> Claim<'_> {
    Claim { id: request.member_id.as_str().into(), instance_id: None, epoch: request.member_epoch }
}
