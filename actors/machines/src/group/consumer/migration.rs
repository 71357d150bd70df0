//! A running group changes between the classic protocol and the `consumer` one, and its members keep what they have.

use klamm_config::broker;
use klamm_protocol::records::consumer::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, PROTOCOL_TYPE,
};
use klamm_protocol::records::consumer_groups::ConsumerGroupMetadataValue;
use klamm_protocol::records::offsets::{GroupMetadataValue, MemberMetadata, Part};
use klamm_protocol::{ApiError, KafkaError, wire};

use super::classic_members::{by_id, classic_assignment, classic_profile};
use super::{Consumer, ConsumerGroup, Profile};
use crate::group::classic::{Classic, elect_protocol};
use crate::group::effects::Step;
use crate::group::modern::partitions::{Partitions, encode_target};
use crate::group::modern::{Holding, Member, hash_of};
use crate::group::protocol::GroupProtocol;
use crate::group::records::BadRecord;
use crate::group::request::{Protocol, State};

pub(super) struct Policy {
    upgrades: bool,
    downgrades: bool,
}

impl Policy {
    pub fn of(step: &Step) -> Self {
        let policy = step.context.settings.get(&broker::GROUP_CONSUMER_MIGRATION_POLICY).to_ascii_lowercase();
        let allows = |way| policy == way || policy == "bidirectional";
        Self { upgrades: allows("upgrade"), downgrades: allows("downgrade") }
    }

    pub fn allows_mixing(&self) -> bool {
        self.upgrades || self.downgrades
    }
}

impl ConsumerGroup {
    /// Writes the records of a consumer group that has the members of `classic`, in its generation.
    pub fn upgrade(classic: &Classic, step: &mut Step) -> Result<Self, ApiError> {
        let refusal = |why| {
            ApiError::new(
                KafkaError::GroupIdNotFound,
                format!("This classic group cannot be upgraded: {why}."),
            )
        };
        let (image, epoch) = (&step.context.image, classic.generation());
        if !Policy::of(step).upgrades {
            return Err(refusal("group.consumer.migration.policy does not allow it"));
        } else if &*classic.listing().protocol_type != PROTOCOL_TYPE {
            return Err(refusal("its members are not consumers"));
        } else if classic.members().count()
            > step.context.settings.get(&broker::GROUP_CONSUMER_MAX_SIZE) as usize
        {
            return Err(refusal("it has more members than group.consumer.max.size allows"));
        }
        let (mut group, mut taken, mut shares) = (Self::default(), Partitions::new(), Vec::new());
        for member in classic.members() {
            let malformed = |_| refusal("a member's subscription or assignment cannot be read");
            let metadata =
                member.protocols.first().map(|protocol| protocol.metadata.clone()).unwrap_or_default();
            let (subscription, _) = ConsumerProtocolSubscription::from_bytes(metadata).map_err(malformed)?;
            // In the middle of a rebalance it has no assignment, and may have kept its partitions.
            let mut owned = subscription.owned_partitions.clone();
            if !member.assignment.is_empty() {
                let assignment =
                    ConsumerProtocolAssignment::from_bytes(member.assignment.clone()).map_err(malformed)?;
                if assignment.user_data.is_some_and(|data| !data.is_empty()) {
                    return Err(refusal("its assignor sends data of its own, which would be lost"));
                }
                owned = assignment.assigned_partitions;
            }
            let profile = Profile {
                instance_id: member.instance_id.as_deref().map(wire::text),
                client_id: wire::text(&member.client_id),
                client_host: wire::text(&member.client_host),
                rebalance_timeout_ms: member.rebalance_timeout_ms,
                ..classic_profile(&subscription, member.session_timeout_ms, &member.protocols)
            };
            group.set_profile(&member.id, &profile, step)?;
            let share: Partitions = by_id(&owned, image).into_iter().filter(|&it| taken.insert(it)).collect();
            shares.push((&member.id, share));
        }
        let metadata_hash = hash_of(group.own.all_topics(), image);
        group.write_whole(Part::Epoch, &ConsumerGroupMetadataValue { epoch, metadata_hash }, step)?;
        for (id, share) in &shares {
            group.write(Part::Target, id, Some(encode_target(share)?), step)?;
        }
        group.set_target_epoch(0, step)?;
        for (id, share) in shares {
            let assigned = share.into_iter().map(|partition| (partition, epoch)).collect();
            group.set_holding(
                id,
                &Holding { epoch, previous_epoch: epoch, assigned, ..Holding::default() },
                step,
            )?;
        }
        Ok(group)
    }

    /// The record of the classic group that should take this one's place, now that it has only classic members.
    ///
    /// It names no leader if its assignment is not whole, and so begins with a rebalance even after a restart.
    pub fn downgrade(&self, step: &Step) -> Result<Option<GroupMetadataValue>, BadRecord> {
        let size = self.members.len();
        if size == 0
            || self.own.classic_members < size
            || size > step.context.rules.max_size
            || !Policy::of(step).downgrades
        {
            return Ok(None);
        }
        let ballots: Vec<_> = self.members.values().map(protocols_of).collect();
        let Some(protocol) = elect_protocol(ballots.iter().map(|ballot| &ballot[..]), "") else {
            return Ok(None);
        };
        let mut members = Vec::new();
        for ((id, member), ballot) in self.members.iter().zip(ballots) {
            let profile = &member.profile;
            members.push(MemberMetadata {
                member_id: wire::text(id),
                group_instance_id: profile.instance_id.clone(),
                client_id: profile.client_id.clone(),
                client_host: profile.client_host.clone(),
                rebalance_timeout: profile.rebalance_timeout_ms,
                session_timeout: profile
                    .classic_member_metadata
                    .as_ref()
                    .map_or(0, |it| it.session_timeout_ms),
                subscription: ballot
                    .into_iter()
                    .find(|it| it.name == protocol)
                    .map(|it| it.metadata)
                    .unwrap_or_default(),
                assignment: classic_assignment(member, &step.context.image)?,
            });
        }
        Ok(Some(GroupMetadataValue {
            protocol_type: wire::text(PROTOCOL_TYPE),
            generation: self.target_epoch,
            protocol: Some(wire::text(&protocol)),
            leader: (self.state() == State::Stable).then(|| members[0].member_id.clone()),
            current_state_timestamp: step.context.now_ms,
            members,
        }))
    }
}

fn protocols_of(member: &Member<Consumer>) -> Vec<Protocol> {
    let supported = member.profile.classic_member_metadata.iter().flat_map(|it| &it.supported_protocols);
    supported.map(|it| Protocol { name: it.name.as_str().into(), metadata: it.metadata.clone() }).collect()
}
