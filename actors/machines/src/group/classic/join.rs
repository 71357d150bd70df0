//! JoinGroup: who may come in, and whether that starts a rebalance.

use std::collections::BTreeSet;

use klamm_config::limits::groups::{MAX_PENDING_MEMBERS, NEW_MEMBER_JOIN_TIMEOUT_MS};
use klamm_protocol::KafkaError;

use super::members::Member;
use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::Cause;
use crate::group::request::{Answer, Join, JoinOutcome, Joined, JoinedMember, Text};
use crate::shard::Caller;

impl Classic {
    pub fn join(&mut self, caller: Caller, mut join: Join, random: &mut fastrand::Rng, step: &mut Step) {
        let mut names = BTreeSet::new();
        join.protocols.retain(|protocol| names.insert(protocol.name.clone()));

        if !self.has_room_for(&join.member_id, step.context.rules.max_size) {
            step.refuse_join(caller, KafkaError::GroupMaxSizeReached, Text::default());
            self.members.remove(&join.member_id, KafkaError::GroupMaxSizeReached, step);
            self.end_join_phase_if_complete(step);
        } else if !self.shares_a_protocol_with(&join) {
            step.refuse_join(caller, KafkaError::InconsistentGroupProtocol, join.member_id);
        } else if join.member_id.is_empty() {
            let id = new_member_id(&join, random);
            self.join_without_id(caller, id, join, step);
        } else if self.members.pending.contains(&join.member_id) && join.instance_id.is_none() {
            self.admit(caller, join.member_id.clone(), join, step);
        } else {
            self.rejoin(caller, join, step);
        }
    }

    /// What a member is told of the current generation.
    pub(super) fn joined(&self, id: &Text) -> Joined {
        let members = self.members.iter().map(|member| JoinedMember {
            member_id: member.id.clone(),
            instance_id: member.instance_id.clone(),
            metadata: member.metadata(&self.protocol),
        });
        Joined {
            member_id: id.clone(),
            generation: self.generation,
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            leader: self.members.leader.clone().unwrap_or_default(),
            skip_assignment: false,
            members: if self.members.is_leader(id) { members.collect() } else { Vec::new() },
        }
    }

    /// Lets a member wait for the end of the join phase, which begins if it has not.
    pub(super) fn await_rebalance(&mut self, caller: Caller, id: Text, cause: Cause, step: &mut Step) {
        if let Some(superseded) = self.members.joining.insert(id.clone(), caller) {
            step.refuse_join(superseded, KafkaError::RebalanceInProgress, id);
        }
        self.rebalance(cause, step);
    }

    /// During a join phase only those who have joined count, so that a group above a lowered limit
    /// sheds the last to arrive.
    fn has_room_for(&self, id: &str, max_size: usize) -> bool {
        match self.state {
            State::Empty => true,
            State::PreparingRebalance => {
                self.members.joining.contains_key(id) || self.members.joining.len() < max_size
            }
            _ => self.members.get(id).is_some() || self.members.len() < max_size,
        }
    }

    fn shares_a_protocol_with(&self, join: &Join) -> bool {
        let type_fits = match self.state {
            State::Empty => !join.protocol_type.is_empty(),
            _ => join.protocol_type == self.protocol_type,
        };
        type_fits && join.protocols.iter().any(|protocol| self.members.all_support(&protocol.name))
    }

    fn join_without_id(&mut self, caller: Caller, id: Text, join: Join, step: &mut Step) {
        let holder = join.instance_id.as_ref().and_then(|instance_id| self.members.of_instance(instance_id));
        if let Some(former_id) = holder.cloned() {
            self.take_over(caller, former_id, id, join, step);
        } else if join.instance_id.is_some() || !join.can_rejoin_with_id {
            self.admit(caller, id, join, step);
        } else if self.members.pending.len() >= MAX_PENDING_MEMBERS {
            step.refuse(caller, KafkaError::CoordinatorLoadInProgress);
        } else {
            // A client that gives up on a long join and tries again then stays one member, not two.
            self.members.pending.insert(id.clone());
            self.members.set_expiry(id.clone(), step.after(join.session_timeout_ms));
            step.refuse_join(caller, KafkaError::MemberIdRequired, id);
        }
    }

    fn admit(&mut self, caller: Caller, id: Text, join: Join, step: &mut Step) {
        let cause = Cause::Joined { member_id: id.clone(), reason: join.reason.clone() };
        self.protocol_type = join.protocol_type.clone();
        self.members.add(Member::new(id.clone(), join));
        self.members.set_expiry(id.clone(), step.after(NEW_MEMBER_JOIN_TIMEOUT_MS));
        if let Some(delay) = &mut self.initial_delay {
            delay.saw_newcomer = true;
        }
        self.await_rebalance(caller, id, cause, step);
    }

    fn rejoin(&mut self, caller: Caller, join: Join, step: &mut Step) {
        let id = join.member_id.clone();
        let is_unchanged = match self.members.identify(&id, join.instance_id.as_deref()) {
            Ok(member) => member.protocols == join.protocols,
            Err(error) => return step.refuse_join(caller, error, id),
        };
        let only_missed_its_answer = match self.state {
            State::CompletingRebalance => is_unchanged,
            // The leader joins again when it sees a reason of its own to assign anew, such as new partitions.
            State::Stable => is_unchanged && !self.members.is_leader(&id),
            State::Empty | State::PreparingRebalance => false,
        };
        if only_missed_its_answer {
            return step.answer(caller, Answer::Join(JoinOutcome::Joined(self.joined(&id))));
        }
        let cause = Cause::Rejoined { member_id: id.clone(), reason: join.reason.clone() };
        self.members.update(&id, join);
        self.await_rebalance(caller, id, cause, step);
    }
}

pub fn new_member_id(join: &Join, random: &mut fastrand::Rng) -> Text {
    let uuid = uuid::Builder::from_random_bytes(random.u128(..).to_be_bytes()).into_uuid();
    let prefix = join.instance_id.as_ref().unwrap_or(&join.client_id);
    // The id must fit a string on the wire and in the group's record, however long the client's name is.
    let room = i16::MAX as usize - 1 - uuid::fmt::Hyphenated::LENGTH;
    format!("{}-{uuid}", &prefix[..prefix.floor_char_boundary(room)]).into()
}
