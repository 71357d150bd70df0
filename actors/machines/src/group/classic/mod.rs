//! The classic protocol: members join, their leader assigns, and each fetches its share.
//!
//! The coordinator does not read assignments, so eager and cooperative rebalances look the same to it.
//! Only stable and empty generations are stored. A rebalance that a restart interrupts is done again.

mod join;
mod liveness;
mod members;
mod rebalance;
mod static_members;
mod stored;
mod sync;

use std::collections::BTreeSet;

use bytes::Bytes;
use klamm_protocol::KafkaError;
use klamm_protocol::records::consumer::{PROTOCOL_TYPE as CONSUMER, subscribed_topics};

pub use self::join::new_member_id;
use self::members::{Member, Members};
use self::rebalance::InitialDelay;
pub use self::rebalance::elect_protocol;
use self::stored::Storing;
use super::effects::{Context, Step};
use super::protocol::GroupProtocol;
use super::records::Record;
use super::request::{self, DescribedMember, Description, Listing, Membership, Text};

pub struct Classic {
    state: State,
    /// The wall clock when the state last changed.
    state_since_ms: i64,
    generation: i32,
    /// Empty until the first member joins.
    protocol_type: Text,
    /// The protocol that this generation chose. Empty if it has no members.
    protocol: Text,
    members: Members,
    /// The topics that this generation consumes, if they are known.
    subscribed: Option<BTreeSet<Text>>,
    /// Ends the join phase, the wait for every member's SyncGroup, or the pause before an empty group
    /// tries again to store itself: whichever belongs to the state.
    deadline_ms: Option<i64>,
    /// Present during the first rebalance of an empty group.
    initial_delay: Option<InitialDelay>,
    storing: Option<Storing>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Empty,
    PreparingRebalance,
    CompletingRebalance,
    Stable,
}

impl Classic {
    pub fn new(context: &Context) -> Self {
        Self {
            state: State::Empty,
            state_since_ms: context.now_ms,
            generation: 0,
            protocol_type: Text::default(),
            protocol: Text::default(),
            members: Members::default(),
            subscribed: None,
            deadline_ms: None,
            initial_delay: None,
            storing: None,
        }
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.members.iter()
    }

    /// Tells those who wait to join again, now that another protocol has the group.
    pub fn dissolve(mut self, step: &mut Step) {
        for (id, caller) in std::mem::take(&mut self.members.joining) {
            step.refuse_join(caller, KafkaError::RebalanceInProgress, id);
        }
        self.cancel_assignment(KafkaError::RebalanceInProgress, step);
    }

    pub fn describe(&self) -> Description {
        let is_stable = self.state == State::Stable;
        let members = self.members.iter().map(|member| DescribedMember {
            member_id: member.id.clone(),
            instance_id: member.instance_id.clone(),
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            metadata: if is_stable { member.metadata(&self.protocol) } else { Bytes::new() },
            assignment: member.assignment.clone(),
        });
        let protocol = if is_stable { self.protocol.clone() } else { Text::default() };
        Description { listing: self.listing(), protocol, members: members.collect() }
    }

    /// Checks who commits offsets. A member's commit also counts as a heartbeat.
    pub fn admit_commit(&mut self, sender: &Membership, step: &mut Step) -> Result<(), KafkaError> {
        if sender.generation < 0 && self.state == State::Empty {
            return Ok(());
        }
        self.check_membership(sender)?;
        if self.state == State::CompletingRebalance {
            return Err(KafkaError::RebalanceInProgress);
        }
        self.members.renew_session(&sender.member_id, step);
        Ok(())
    }

    /// Older producers do not say which member they work for, and are fenced by their transactional id alone.
    pub fn admit_transactional_commit(&self, sender: &Membership) -> Result<(), KafkaError> {
        let is_nameless = sender.member_id.is_empty() && sender.instance_id.is_none();
        if sender.generation < 0 && (is_nameless || self.state == State::Empty) {
            return Ok(());
        }
        self.check_membership(sender)
    }

    fn check_membership(&self, claim: &Membership) -> Result<(), KafkaError> {
        self.members.identify(&claim.member_id, claim.instance_id.as_deref())?;
        if claim.generation == self.generation { Ok(()) } else { Err(KafkaError::IllegalGeneration) }
    }

    fn enter(&mut self, state: State, step: &Step) {
        self.state = state;
        self.state_since_ms = step.context.now_ms;
    }

    fn read_subscriptions(&mut self) {
        self.subscribed = None;
        if &*self.protocol_type != CONSUMER {
            return;
        }
        let mut subscribed = BTreeSet::new();
        for member in self.members.iter() {
            let Ok(topics) = subscribed_topics(member.metadata(&self.protocol)) else { return };
            subscribed.extend(topics.iter().map(|topic| Text::from(topic.as_str())));
        }
        self.subscribed = Some(subscribed);
    }
}

impl GroupProtocol for Classic {
    fn listing(&self) -> Listing {
        Listing { family: None, state: self.state.into(), protocol_type: self.protocol_type.clone() }
    }

    fn is_idle(&self) -> bool {
        self.state == State::Empty && self.next_deadline_ms().is_none()
    }

    fn next_deadline_ms(&self) -> Option<i64> {
        self.deadline_ms.into_iter().chain(self.members.next_expiry_ms()).min()
    }

    /// A running group may lose offsets only if it can be seen which of them it uses.
    fn admit_offset_deletion(&self) -> Result<(), KafkaError> {
        if &*self.protocol_type == CONSUMER || self.state == State::Empty {
            Ok(())
        } else {
            Err(KafkaError::NonEmptyGroup)
        }
    }

    /// Consumers whose subscriptions are not known might consume anything.
    fn is_subscribed_to(&self, topic: &str) -> bool {
        self.subscribed.as_ref().map_or(&*self.protocol_type == CONSUMER, |topics| topics.contains(topic))
    }

    fn unused_since_ms(&self, topic: &str, commit_ms: i64) -> Option<i64> {
        match self.state {
            _ if self.protocol_type.is_empty() => Some(commit_ms),
            State::Empty if self.state_since_ms >= 0 => Some(self.state_since_ms.max(commit_ms)),
            State::Empty => Some(commit_ms),
            State::Stable => {
                self.subscribed.as_ref().filter(|topics| !topics.contains(topic)).map(|_| commit_ms)
            }
            _ => None,
        }
    }

    fn tombstones(&self) -> Vec<Record> {
        vec![Record::Group(None)]
    }
}

impl From<State> for request::State {
    fn from(state: State) -> Self {
        match state {
            State::Empty => Self::Empty,
            State::PreparingRebalance => Self::PreparingRebalance,
            State::CompletingRebalance => Self::CompletingRebalance,
            State::Stable => Self::Stable,
        }
    }
}
