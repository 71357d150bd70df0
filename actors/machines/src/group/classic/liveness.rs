//! How members stay, and how they go: heartbeats, LeaveGroup and time-outs.

use klamm_protocol::KafkaError;

use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::{Cause, Event};
use crate::group::protocol::GroupProtocol;
use crate::group::request::{Leaver, Membership, Outcome, Text};

impl Classic {
    pub fn heartbeat(&mut self, sender: &Membership, step: &mut Step) -> Outcome {
        self.check_membership(sender)?;
        self.members.renew_session(&sender.member_id, step);
        if self.state == State::PreparingRebalance { Err(KafkaError::RebalanceInProgress) } else { Ok(()) }
    }

    pub fn leave(&mut self, leavers: &[Leaver], step: &mut Step) -> Vec<Outcome> {
        let size_before = self.members.len();
        let remove = |leaver| {
            let id = self.identify_leaver(leaver)?;
            self.members.remove(&id, KafkaError::UnknownMemberId, step);
            Ok(())
        };
        let outcomes = leavers.iter().map(remove).collect();
        if self.members.len() < size_before {
            self.rebalance(Cause::Left, step);
        } else {
            self.end_join_phase_if_complete(step);
        }
        outcomes
    }

    /// Acts on the earliest deadline.
    pub fn expire_next(&mut self, step: &mut Step) {
        if self.deadline_ms == self.next_deadline_ms() {
            match self.state {
                State::Empty => self.store_emptiness(step),
                State::PreparingRebalance => self.join_deadline_passed(step),
                State::CompletingRebalance | State::Stable => self.sync_deadline_passed(step),
            }
        } else if let Some(id) = self.members.pop_expiry() {
            self.session_ended(id, step);
        }
    }

    pub(super) fn drop_member(&mut self, id: Text, why: &'static str, step: &mut Step) {
        self.members.remove(&id, KafkaError::UnknownMemberId, step);
        step.report(Event::Dropped { member_id: id, why });
    }

    fn identify_leaver(&self, leaver: &Leaver) -> Result<Text, KafkaError> {
        let Leaver { member_id, instance_id } = leaver;
        if member_id.is_empty() {
            let holder = instance_id.as_ref().and_then(|instance_id| self.members.of_instance(instance_id));
            return holder.cloned().ok_or(KafkaError::UnknownMemberId);
        }
        if !self.members.pending.contains(member_id) {
            self.members.identify(member_id, instance_id.as_deref())?;
        }
        Ok(member_id.clone())
    }

    fn session_ended(&mut self, id: Text, step: &mut Step) {
        let Some(member) = self.members.get(&id) else {
            self.members.pending.remove(&id);
            return self.end_join_phase_if_complete(step);
        };
        // A member that waits for the coordinator cannot send heartbeats. Its answer renews its session.
        let is_waiting = self.members.joining.contains_key(&id) || self.members.syncing.contains_key(&id);
        if member.is_new || !is_waiting {
            self.drop_member(id, "its session timed out", step);
            self.rebalance(Cause::TimedOut, step);
        }
    }
}
