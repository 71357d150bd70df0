//! A consumer group as an operator sees it.

use klamm_protocol::messages::consumer_groups::{DescribedConsumer, DescribedConsumerGroup};
use klamm_protocol::wire::{self, StrBytes};

use super::ConsumerGroup;
use crate::group::effects::Context;
use crate::group::modern::partitions::{Partitions, named};

const CLASSIC_MEMBER: i8 = 0;
const CONSUMER_MEMBER: i8 = 1;

impl ConsumerGroup {
    pub fn describe(&self, context: &Context) -> DescribedConsumerGroup {
        let members = self.members.iter().map(|(id, member)| {
            let (profile, held) = (&member.profile, member.holding.units().copied().collect::<Partitions>());
            DescribedConsumer {
                member_id: wire::text(id),
                instance_id: profile.instance_id.clone(),
                rack_id: profile.rack_id.clone(),
                member_epoch: member.holding.epoch,
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                subscribed_topic_names: profile.subscribed_topic_names.clone(),
                subscribed_topic_regex: profile.subscribed_topic_regex.clone(),
                assignment: named(&held, &context.image),
                target_assignment: named(&*self.target_of(id), &context.image),
                member_type: if profile.classic_member_metadata.is_some() {
                    CLASSIC_MEMBER
                } else {
                    CONSUMER_MEMBER
                },
            }
        });
        DescribedConsumerGroup {
            group_state: StrBytes::from_static_str(self.state().name()),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: self.assignor(&context.settings).into(),
            members: members.collect(),
            ..Default::default()
        }
    }
}
