//! A classic group as a record, and what follows once a record has been stored or refused.

use klamm_config::limits::groups::GROUP_RETRY_MS;
use klamm_protocol::records::offsets::{GroupMetadataValue, MemberMetadata};
use klamm_protocol::{KafkaError, wire};

use super::members::Member;
use super::static_members::Takeover;
use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::Cause;
use crate::group::records::Record;
use crate::group::request::{Protocol, Text};

/// Why the group's record is being written.
pub enum Storing {
    Assignment,
    Takeover(Box<Takeover>),
    Emptiness,
}

impl Classic {
    /// A record holds only the chosen protocol of each member, who names the others when it next joins.
    pub fn restore(record: &GroupMetadataValue, step: &mut Step) -> Self {
        let mut group = Self {
            state: if record.members.is_empty() { State::Empty } else { State::Stable },
            state_since_ms: record.current_state_timestamp,
            generation: record.generation,
            protocol_type: record.protocol_type.as_str().into(),
            protocol: record.protocol.as_deref().unwrap_or_default().into(),
            ..Self::new(step.context)
        };
        for member in &record.members {
            group.members.add(restore_member(member, &group.protocol));
            group.members.renew_session(&member.member_id, step);
        }
        if let Some(leader) = record.leader.as_ref().and_then(|leader| group.members.get(leader)) {
            group.members.leader = Some(leader.id.clone());
        }
        group.read_subscriptions();
        if group.members.len() > step.context.rules.max_size {
            group.rebalance(Cause::TooLarge, step);
        } else if record.leader.is_none() && !record.members.is_empty() {
            group.rebalance(Cause::Downgraded, step);
        }
        group
    }

    pub fn to_record(&self) -> GroupMetadataValue {
        let members = self.members.iter().map(|member| MemberMetadata {
            member_id: wire::text(&member.id),
            group_instance_id: member.instance_id.as_deref().map(wire::text),
            client_id: wire::text(&member.client_id),
            client_host: wire::text(&member.client_host),
            rebalance_timeout: member.rebalance_timeout_ms,
            session_timeout: member.session_timeout_ms,
            subscription: member.metadata(&self.protocol),
            assignment: member.assignment.clone(),
        });
        GroupMetadataValue {
            protocol_type: wire::text(&self.protocol_type),
            generation: self.generation,
            protocol: (!self.members.is_empty()).then(|| wire::text(&self.protocol)),
            leader: self.members.leader.as_deref().map(wire::text),
            current_state_timestamp: self.state_since_ms,
            members: members.collect(),
        }
    }

    /// Takes the group's own record, echoed from the log.
    pub fn stored(&mut self, record: &GroupMetadataValue, step: &mut Step) {
        match self.storing.take() {
            Some(Storing::Assignment) => self.adopt_assignment(record, step),
            Some(Storing::Takeover(takeover)) => self.complete_takeover(*takeover, step),
            Some(Storing::Emptiness) | None => {}
        }
    }

    pub fn not_stored(&mut self, error: KafkaError, step: &mut Step) {
        match self.storing.take() {
            Some(Storing::Assignment) => {
                self.cancel_assignment(error, step);
                self.rebalance(Cause::NotStored(error), step);
            }
            Some(Storing::Takeover(takeover)) => step.refuse(takeover.caller, error),
            // The log still lists members, who would come back if the group slept and woke.
            Some(Storing::Emptiness) => self.deadline_ms = Some(step.after(GROUP_RETRY_MS)),
            None => {}
        }
    }

    pub(super) fn store_emptiness(&mut self, step: &mut Step) {
        self.deadline_ms = None;
        step.records.push(Record::Group(Some(self.to_record())));
        self.storing = Some(Storing::Emptiness);
    }
}

fn restore_member(record: &MemberMetadata, protocol: &Text) -> Member {
    let metadata = record.subscription.clone();
    Member {
        id: record.member_id.as_str().into(),
        instance_id: record.group_instance_id.as_deref().map(Text::from),
        client_id: record.client_id.as_str().into(),
        client_host: record.client_host.as_str().into(),
        session_timeout_ms: record.session_timeout,
        rebalance_timeout_ms: match record.rebalance_timeout {
            -1 => record.session_timeout,
            timeout_ms => timeout_ms,
        },
        protocols: vec![Protocol { name: protocol.clone(), metadata }],
        assignment: record.assignment.clone(),
        is_new: false,
    }
}
