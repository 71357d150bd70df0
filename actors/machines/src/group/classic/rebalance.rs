//! The join phase: from the first reason to rebalance until the next generation begins.

use std::collections::BTreeMap;

use klamm_config::limits::groups::GROUP_RETRY_MS;
use klamm_protocol::KafkaError;

use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::{Cause, Event};
use crate::group::request::{Answer, JoinOutcome, Protocol, Text};

/// An empty group waits a little for more members, and again for as long as they keep arriving, so that
/// an application that starts many rebalances once.
pub struct InitialDelay {
    pub saw_newcomer: bool,
    /// What is left of the rebalance time-out after the current wait.
    remaining_ms: i64,
}

impl Classic {
    /// Begins a join phase, or ends the current one if nobody is missing.
    pub(super) fn rebalance(&mut self, cause: Cause, step: &mut Step) {
        if self.state != State::PreparingRebalance {
            step.report(Event::Rebalancing { after_generation: self.generation, cause });
            self.begin_join_phase(step);
        }
        self.end_join_phase_if_complete(step);
    }

    pub(super) fn end_join_phase_if_complete(&mut self, step: &mut Step) {
        let is_open = self.state == State::PreparingRebalance && self.initial_delay.is_none();
        if is_open && self.members.have_all_joined() {
            self.end_join_phase(step);
        }
    }

    pub(super) fn join_deadline_passed(&mut self, step: &mut Step) {
        match &mut self.initial_delay {
            Some(delay) if delay.saw_newcomer && delay.remaining_ms > 0 => {
                let wait_ms = delay.remaining_ms.min(step.context.rules.initial_rebalance_delay_ms);
                *delay = InitialDelay { saw_newcomer: false, remaining_ms: delay.remaining_ms - wait_ms };
                self.deadline_ms = Some(step.after(wait_ms));
            }
            _ => self.end_join_phase(step),
        }
    }

    fn begin_join_phase(&mut self, step: &mut Step) {
        if self.state == State::CompletingRebalance {
            self.cancel_assignment(KafkaError::RebalanceInProgress, step);
        }
        self.members.unsynced.clear();
        let mut wait_ms = self.members.rebalance_timeout_ms();
        if self.state == State::Empty {
            let delay_ms = step.context.rules.initial_rebalance_delay_ms;
            self.initial_delay = Some(InitialDelay { saw_newcomer: false, remaining_ms: wait_ms - delay_ms });
            wait_ms = delay_ms;
        }
        self.deadline_ms = Some(step.after(wait_ms));
        self.enter(State::PreparingRebalance, step);
    }

    fn end_join_phase(&mut self, step: &mut Step) {
        self.initial_delay = None;
        // A static member keeps its place until its session ends.
        let absent = self.members.iter().filter(|it| !self.members.joining.contains_key(&it.id));
        let dropped: Vec<_> = absent.filter(|it| it.instance_id.is_none()).map(|it| it.id.clone()).collect();
        for id in dropped {
            self.drop_member(id, "it did not join within the rebalance time-out", step);
        }

        if self.members.is_empty() {
            return self.begin_empty_generation(step);
        }
        let Some(first_present) = self.members.joining.keys().next() else {
            self.deadline_ms = Some(step.after(self.members.rebalance_timeout_ms().max(GROUP_RETRY_MS)));
            return;
        };
        if !self.members.leader.as_ref().is_some_and(|leader| self.members.joining.contains_key(leader)) {
            self.members.leader = Some(first_present.clone());
        }
        self.begin_generation(step);
    }

    fn begin_generation(&mut self, step: &mut Step) {
        self.generation += 1;
        self.protocol =
            elect_protocol(self.members.iter().map(|member| &member.protocols[..]), &self.protocol)
                .expect("a member is admitted only with a protocol that all others support");
        self.read_subscriptions();
        self.enter(State::CompletingRebalance, step);
        self.deadline_ms = Some(step.after(self.members.rebalance_timeout_ms()));
        for id in self.members.ids() {
            if let Some(caller) = self.members.joining.remove(&id) {
                step.answer(caller, Answer::Join(JoinOutcome::Joined(self.joined(&id))));
            }
            self.members.mark_established(&id);
            self.members.renew_session(&id, step);
            self.members.unsynced.insert(id);
        }
    }

    fn begin_empty_generation(&mut self, step: &mut Step) {
        self.generation += 1;
        self.protocol = Text::default();
        self.read_subscriptions();
        self.enter(State::Empty, step);
        step.report(Event::Emptied { generation: self.generation });
        self.store_emptiness(step);
    }
}

/// Each member votes for the first of its protocols that all support. A tie goes to the `current` one,
/// so that it changes only when the members want it to.
pub fn elect_protocol<'a>(
    ballots: impl Iterator<Item = &'a [Protocol]> + Clone,
    current: &str,
) -> Option<Text> {
    let voters = ballots.clone().count();
    let mut support = BTreeMap::<&Text, usize>::new();
    for protocol in ballots.clone().flatten() {
        *support.entry(&protocol.name).or_default() += 1;
    }
    let mut votes = BTreeMap::<&Text, usize>::new();
    for ballot in ballots {
        let choice = ballot.iter().find(|protocol| support[&protocol.name] == voters)?;
        *votes.entry(&choice.name).or_default() += 1;
    }
    votes.into_iter().max_by_key(|&(name, votes)| (votes, &**name == current)).map(|(name, _)| name.clone())
}
