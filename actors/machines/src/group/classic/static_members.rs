//! A static member that comes back from a restart takes over its former self, which is fenced.

use klamm_protocol::{KafkaError, wire};

use super::members::Member;
use super::rebalance::elect_protocol;
use super::stored::Storing;
use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::Cause;
use crate::group::records::Record;
use crate::group::request::{Answer, Join, JoinOutcome, Text};
use crate::shard::Caller;

/// A change of member id that waits for its record.
pub struct Takeover {
    pub caller: Caller,
    former_id: Text,
    id: Text,
    join: Join,
}

impl Classic {
    pub(super) fn take_over(
        &mut self,
        caller: Caller,
        former_id: Text,
        id: Text,
        join: Join,
        step: &mut Step,
    ) {
        if self.state == State::Stable && self.keeps_its_protocol(&former_id, &join) {
            return self.store_takeover(Takeover { caller, former_id, id, join }, step);
        }
        // While a rebalance completes, its leader is assigning to the former id: it must start over.
        let cause = Cause::Rejoined { member_id: id.clone(), reason: join.reason.clone() };
        self.replace_member(&former_id, id.clone(), join, step);
        self.await_rebalance(caller, id, cause, step);
    }

    /// Lets the member into the running generation, now that its new id is stored.
    pub(super) fn complete_takeover(&mut self, takeover: Takeover, step: &mut Step) {
        let Takeover { caller, former_id, id, join } = takeover;
        let can_skip_assignment = join.can_skip_assignment;
        self.replace_member(&former_id, id.clone(), join, step);

        let mut joined = self.joined(&id);
        if self.members.is_leader(&id) && can_skip_assignment {
            joined.skip_assignment = true;
        } else if self.members.is_leader(&id) {
            // An older client is kept from assigning by being told that someone else leads.
            joined.leader = former_id;
            joined.members.clear();
        }
        step.answer(caller, Answer::Join(JoinOutcome::Joined(joined)));
    }

    fn keeps_its_protocol(&self, former_id: &Text, join: &Join) -> bool {
        let others = self.members.iter().filter(|member| member.id != *former_id);
        let ballots = others.map(|member| &member.protocols[..]).chain([&join.protocols[..]]);
        elect_protocol(ballots, &self.protocol).is_some_and(|elected| elected == self.protocol)
    }

    fn store_takeover(&mut self, takeover: Takeover, step: &mut Step) {
        let Takeover { former_id, id, join, .. } = &takeover;
        let mut record = self.to_record();
        if self.members.is_leader(former_id) {
            record.leader = Some(wire::text(id));
        }
        for member in record.members.iter_mut().filter(|member| member.member_id.as_str() == &**former_id) {
            let protocol = join.protocols.iter().find(|protocol| protocol.name == self.protocol);
            member.member_id = wire::text(id);
            member.session_timeout = join.session_timeout_ms;
            member.rebalance_timeout = join.rebalance_timeout_ms;
            member.subscription = protocol.map(|protocol| protocol.metadata.clone()).unwrap_or_default();
        }
        step.records.push(Record::Group(Some(record)));
        self.storing = Some(Storing::Takeover(Box::new(takeover)));
    }

    fn replace_member(&mut self, former_id: &Text, id: Text, join: Join, step: &mut Step) {
        let was_leader = self.members.is_leader(former_id);
        if self.members.unsynced.contains(former_id) {
            self.members.unsynced.insert(id.clone());
        }
        let former = self.members.remove(former_id, KafkaError::FencedInstanceId, step);
        // As in Kafka, the instance goes on being described with the client that first joined as it.
        let Member { assignment, client_id, client_host, .. } =
            former.expect("an instance id belongs to a member");
        let member = Member::new(id.clone(), join);
        self.members.add(Member { assignment, client_id, client_host, is_new: false, ..member });
        self.members.renew_session(&id, step);
        if was_leader {
            self.members.leader = Some(id);
        }
    }
}
