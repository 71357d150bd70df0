//! When a consumer group's targets are computed again, and by which assignor.

use klamm_config::{Settings, assignor_name, broker, group};

use super::ConsumerGroup;
use super::proposals::{Applicant, Outsourced, Problem};
use crate::group::effects::{Effect, Step};
use crate::group::modern::assignors::{self, Offer, Subscriber};
use crate::group::modern::hash_of;
use crate::group::records::BadRecord;

impl ConsumerGroup {
    /// Brings the group's epoch up to its members and their topics, and the targets up to that.
    pub(super) fn catch_up(&mut self, have_members_changed: bool, step: &mut Step) -> Result<(), BadRecord> {
        let image = &step.context.image;
        let reshaped = self.own.lookout.look(image);
        if have_members_changed || reshaped.may_matter() || self.own.sighting.is_some() {
            self.match_patterns(&reshaped, step)?;
            if have_members_changed || hash_of(self.own.all_topics(), image) != self.header.metadata_hash {
                self.raise_epoch(step)?;
            }
        }
        if self.is_due_for_assigning(step.settings().get(&group::CONSUMER_ASSIGNMENT_INTERVAL_MS), step) {
            self.assign(step)?;
        }
        Ok(())
    }

    /// The one that most members ask for.
    pub(super) fn assignor(&self, settings: &Settings) -> String {
        let offered = offered_assignors(settings).into_iter().rev();
        offered.max_by_key(|name| self.own.assignors.count(name.as_str())).expect("the setting is not empty")
    }

    fn assign(&mut self, step: &mut Step) -> Result<(), BadRecord> {
        let (image, name) = (&step.context.image, self.assignor(&step.context.settings));
        let assignor = match (name.as_str(), &step.context.outsourced) {
            ("range", _) => assignors::range,
            ("uniform", _) => assignors::uniform,
            (_, Outsourced::Asked) => return Ok(()),
            (_, Outsourced::Answered(proposal)) if proposal.epoch == self.epoch => match &proposal.targets {
                None => assignors::uniform,
                // A draft that was refused may have had this epoch too.
                Some(targets) if targets.keys().eq(self.members.keys()) => {
                    return self.set_targets(targets.values().cloned().collect(), step);
                }
                Some(_) => return self.outsource(name, step),
            },
            _ => return self.outsource(name, step),
        };
        let subscribers = self.members.iter().map(|(id, member)| Subscriber {
            instance_id: member.profile.instance_id.as_deref(),
            topics: self.own.topics_of(&member.profile, image),
            last_target: self.target_of(id),
        });
        let topics = self.own.all_topics().filter_map(|name| image.topic(name));
        let offer: Offer =
            topics.map(|topic| (topic.id, topic.partitions.keys().copied().collect())).collect();
        let targets = assignor(&subscribers.collect::<Vec<_>>(), &offer);
        self.set_targets(targets, step)
    }

    fn outsource(&self, assignor: String, step: &mut Step) -> Result<(), BadRecord> {
        let image = step.context.image.clone();
        let members = self.members.iter().map(|(id, member)| Applicant {
            id: id.clone(),
            instance_id: member.profile.instance_id.as_ref().map(ToString::to_string),
            rack: member.profile.rack_id.as_ref().map(ToString::to_string),
            client_id: member.profile.client_id.to_string(),
            topics: self.own.topics_of(&member.profile, &image),
            last_target: self.target_of(id),
        });
        step.effects.push(Effect::Outsource(
            Problem { assignor, epoch: self.epoch, members: members.collect(), image }.into(),
        ));
        Ok(())
    }
}

pub(super) fn offered_assignors(settings: &Settings) -> Vec<String> {
    settings
        .get(&broker::GROUP_CONSUMER_ASSIGNORS)
        .iter()
        .map(|name| assignor_name(name).to_owned())
        .collect()
}
