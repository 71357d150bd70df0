//! Members that speak the classic protocol to a consumer group, while their application is being upgraded.
//!
//! JoinGroup stands for a heartbeat that says everything, and the generation is the member's own epoch. None of them is
//! ever told that it leads.

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_config::broker;
use klamm_protocol::records::consumer::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription, OwnedPartitions, PROTOCOL_TYPE,
};
use klamm_protocol::records::consumer_groups::{ClassicMemberMetadata, ClassicProtocol};
use klamm_protocol::records::encode_versioned;
use klamm_protocol::{ApiError, KafkaError, wire};

use super::migration::Policy;
use super::{Consumer, ConsumerGroup, Profile};
use crate::group::classic::new_member_id;
use crate::group::effects::Step;
use crate::group::modern::partitions::{self, Partitions};
use crate::group::modern::{Claim, JOINING, Member, Phase, Timer};
use crate::group::records::BadRecord;
use crate::group::request::{
    Join, JoinOutcome, Joined, Leaver, Membership, Outcome, Protocol, SyncAssignments, Synced, Text,
};
use crate::image::Image;

impl ConsumerGroup {
    pub fn join(
        &mut self,
        join: &Join,
        random: &mut fastrand::Rng,
        step: &mut Step,
    ) -> Result<JoinOutcome, ApiError> {
        let (is_nameless, instance_id) = (join.member_id.is_empty(), join.instance_id.as_deref());
        let id = if is_nameless { new_member_id(join, random) } else { join.member_id.clone() };
        let claim = Claim { id: id.clone(), instance_id, epoch: JOINING };
        self.check_room(&claim, step.context.settings.get(&broker::GROUP_CONSUMER_MAX_SIZE))?;
        let is_shared =
            |it: &Protocol| self.own.classic_protocols.count(&it.name) >= self.own.classic_members;
        let fits = Policy::of(step).allows_mixing()
            && &*join.protocol_type == PROTOCOL_TYPE
            && join.protocols.iter().any(is_shared);
        let first = join.protocols.first().filter(|_| fits).ok_or(KafkaError::InconsistentGroupProtocol)?;
        let (subscription, _) = ConsumerProtocolSubscription::from_bytes(first.metadata.clone())
            .map_err(|_| KafkaError::InconsistentGroupProtocol)?;
        match instance_id.map(|it| self.of_instance(it).cloned()) {
            None if is_nameless && join.can_rejoin_with_id => {
                return Ok(JoinOutcome::Refused { error: KafkaError::MemberIdRequired, member_id: id });
            }
            Some(Some(former_id)) if is_nameless => self.take_over(&former_id, &id, step)?,
            Some(_) if !is_nameless => drop(self.identify(&id, instance_id)?),
            _ => {}
        }

        let had = self.members.get(&id).cloned().unwrap_or_default().profile;
        let profile = Profile {
            instance_id: instance_id.map(wire::text),
            client_id: wire::text(&join.client_id),
            client_host: wire::text(&join.client_host),
            rebalance_timeout_ms: join.rebalance_timeout_ms,
            server_assignor: had.server_assignor.clone(),
            ..classic_profile(&subscription, join.session_timeout_ms, &join.protocols)
        };
        self.update(
            &id,
            &had,
            &profile,
            Some(&by_id(&subscription.owned_partitions, &step.context.image)),
            step,
        )?;
        self.timers.set(&id, Timer::Rebalance, step.after(join.rebalance_timeout_ms));
        Ok(JoinOutcome::Joined(Joined {
            generation: self.members[&id].holding.epoch,
            member_id: id,
            protocol_type: PROTOCOL_TYPE.into(),
            protocol: first.name.clone(),
            leader: Text::default(),
            skip_assignment: false,
            members: Vec::new(),
        }))
    }

    /// The refusal in the result starts a clock, so it is no failure of the request.
    pub fn sync(
        &mut self,
        sync: &SyncAssignments,
        step: &Step,
    ) -> Result<Result<Synced, KafkaError>, ApiError> {
        let (id, member) = (&sync.member.member_id, self.classic_member(&sync.member)?);
        let protocol = first_protocol(&member.profile).ok_or(KafkaError::InconsistentGroupProtocol)?;
        let differs = |claimed: &Option<Text>, actual: &str| {
            claimed.as_deref().is_some_and(|claimed| claimed != actual)
        };
        if differs(&sync.protocol_type, PROTOCOL_TYPE) || differs(&sync.protocol, &protocol.name) {
            return Err(KafkaError::InconsistentGroupProtocol.into());
        }
        if member.holding.epoch < self.target_epoch && member.holding.phase != Phase::Revoking {
            return Ok(Err(self.call_to_rejoin(id, step)));
        }
        self.timers.clear(id, Timer::Rebalance);
        self.renew_session(id, step);
        let assignment = classic_assignment(&member, &step.context.image)?;
        Ok(Ok(Synced {
            protocol_type: PROTOCOL_TYPE.into(),
            protocol: protocol.name.as_str().into(),
            assignment,
        }))
    }

    pub fn classic_heartbeat(&mut self, sender: &Membership, step: &mut Step) -> Result<Outcome, ApiError> {
        let (id, member) = (&sender.member_id, self.classic_member(sender)?);
        self.renew_session(id, step);
        // A group that may not be downgraded can be left with nobody else to see to it.
        if self.own.classic_members == self.members.len() {
            self.catch_up(false, step)?;
        }
        let is_kept_waiting = || {
            let target = self.target_of(id);
            target.iter().any(|partition| self.holders_of(partition).any(|holder| holder != id))
        };
        let must_rejoin = match member.holding.phase {
            _ if member.holding.epoch < self.target_epoch => true,
            Phase::Stable => false,
            Phase::Revoking => true,
            Phase::Waiting => !is_kept_waiting(),
        };
        Ok(if must_rejoin { Err(self.call_to_rejoin(id, step)) } else { Ok(()) })
    }

    /// An operator also removes members of the `consumer` protocol this way.
    pub fn classic_leave(&mut self, leavers: &[Leaver], step: &mut Step) -> Result<Vec<Outcome>, BadRecord> {
        let identify = |Leaver { member_id, instance_id }: &Leaver| {
            let by_instance =
                instance_id.as_ref().and_then(|it| self.of_instance(it)).filter(|_| member_id.is_empty());
            let id = by_instance.unwrap_or(member_id);
            self.identify(id, instance_id.as_deref()).map(|_| id.clone()).map_err(|refusal| refusal.error)
        };
        let found: Vec<_> = leavers.iter().map(identify).collect();
        let ids: BTreeSet<_> = found.iter().flatten().cloned().collect();
        if !ids.is_empty() {
            self.dismiss(&Vec::from_iter(ids), step)?;
        }
        Ok(found.into_iter().map(|found| found.map(drop)).collect())
    }

    fn classic_member(&self, claim: &Membership) -> Result<Member<Consumer>, ApiError> {
        let member = self.identify(&claim.member_id, claim.instance_id.as_deref())?;
        if member.profile.classic_member_metadata.is_none() {
            Err(KafkaError::UnknownMemberId.into())
        } else if member.holding.epoch != claim.generation {
            Err(KafkaError::IllegalGeneration.into())
        } else {
            Ok(member.clone())
        }
    }

    fn call_to_rejoin(&mut self, id: &Text, step: &Step) -> KafkaError {
        self.timers.set_if_absent(
            id,
            Timer::Rebalance,
            step.after(self.members[id].profile.rebalance_timeout_ms),
        );
        KafkaError::RebalanceInProgress
    }
}

/// What a classic member's protocols say of it.
pub(super) fn classic_profile(
    subscription: &ConsumerProtocolSubscription,
    session_timeout_ms: i32,
    protocols: &[Protocol],
) -> Profile {
    let mut names = BTreeSet::new();
    let distinct = protocols.iter().filter(|protocol| names.insert(&protocol.name));
    let supported =
        distinct.map(|it| ClassicProtocol { name: wire::text(&it.name), metadata: it.metadata.clone() });
    Profile {
        rack_id: subscription.rack_id.clone().filter(|rack| !rack.is_empty()),
        subscribed_topic_names: partitions::sorted(&subscription.topics),
        classic_member_metadata: Some(ClassicMemberMetadata {
            session_timeout_ms,
            supported_protocols: supported.collect(),
        }),
        ..Profile::default()
    }
}

/// In the version of the member's own subscription.
pub(super) fn classic_assignment(member: &Member<Consumer>, image: &Image) -> Result<Bytes, BadRecord> {
    let metadata =
        first_protocol(&member.profile).map(|protocol| protocol.metadata.clone()).unwrap_or_default();
    let (_, version) = ConsumerProtocolSubscription::from_bytes(metadata)?;
    let topics = partitions::named(member.holding.assigned.keys(), image).topic_partitions.into_iter();
    let assigned =
        topics.map(|topic| OwnedPartitions { topic: topic.topic_name, partitions: topic.partitions });
    Ok(encode_versioned(
        &ConsumerProtocolAssignment { assigned_partitions: assigned.collect(), user_data: None },
        version,
    )?)
}

pub(super) fn by_id(topics: &[OwnedPartitions], image: &Image) -> Partitions {
    let known =
        topics.iter().filter_map(|it| Some(partitions::of_topic(image.topic(&it.topic)?.id, &it.partitions)));
    known.flatten().collect()
}

fn first_protocol(profile: &Profile) -> Option<&ClassicProtocol> {
    profile.classic_member_metadata.as_ref()?.supported_protocols.first()
}
