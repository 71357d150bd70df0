//! A share group as an operator sees it.

use klamm_config::{assignor_name, broker};
use klamm_protocol::messages::share_groups::{DescribedShareGroup, DescribedSharer};
use klamm_protocol::wire::{self, StrBytes};

use super::ShareGroup;
use crate::group::effects::Context;
use crate::group::modern::partitions;

impl ShareGroup {
    pub fn describe(&self, context: &Context) -> DescribedShareGroup {
        let members = self.members.iter().map(|(id, member)| DescribedSharer {
            member_id: wire::text(id),
            rack_id: member.profile.rack_id.clone(),
            member_epoch: member.holding.epoch,
            client_id: member.profile.client_id.clone(),
            client_host: member.profile.client_host.clone(),
            subscribed_topic_names: member.profile.subscribed_topic_names.clone(),
            assignment: partitions::named(member.holding.assigned.keys(), &context.image),
        });
        DescribedShareGroup {
            group_state: StrBytes::from_static_str(self.state().name()),
            group_epoch: self.epoch,
            assignment_epoch: self.target_epoch,
            assignor_name: wire::text(assignor_name(
                &context.settings.get(&broker::GROUP_SHARE_ASSIGNORS)[0],
            )),
            members: members.collect(),
            ..Default::default()
        }
    }
}
