//! SyncGroup: the leader hands in the assignment, and each member collects its share once that is stored.

use std::collections::BTreeMap;

use bytes::Bytes;
use klamm_protocol::KafkaError;
use klamm_protocol::records::offsets::GroupMetadataValue;

use super::stored::Storing;
use super::{Classic, State};
use crate::group::effects::Step;
use crate::group::events::{Cause, Event};
use crate::group::records::Record;
use crate::group::request::{Answer, SyncAssignments, Synced, Text};
use crate::shard::Caller;

impl Classic {
    pub fn sync(&mut self, caller: Caller, sync: SyncAssignments, step: &mut Step) {
        if let Err(error) = self.check_sync(&sync) {
            return step.refuse(caller, error);
        }
        let id = sync.member.member_id;
        self.members.unsynced.remove(&id);
        if self.members.unsynced.is_empty() {
            self.deadline_ms = None;
        }
        if self.state == State::Stable {
            return step.answer(caller, self.share_of(&id));
        }
        if let Some(superseded) = self.members.syncing.insert(id.clone(), caller) {
            step.refuse(superseded, KafkaError::RebalanceInProgress);
        }
        if self.members.is_leader(&id) {
            self.store_assignment(sync.assignments, step);
        }
    }

    /// Makes the generation stable with the assignment that the log now holds.
    pub(super) fn adopt_assignment(&mut self, record: &GroupMetadataValue, step: &mut Step) {
        for member in &record.members {
            self.members.assign(&member.member_id, member.assignment.clone());
        }
        self.enter(State::Stable, step);
        step.report(Event::Stable { generation: self.generation, members: self.members.len() });
        for (id, caller) in std::mem::take(&mut self.members.syncing) {
            step.answer(caller, self.share_of(&id));
            self.members.renew_session(&id, step);
        }
    }

    /// Sends away those who wait for an assignment that will not come.
    pub(super) fn cancel_assignment(&mut self, error: KafkaError, step: &mut Step) {
        for id in self.members.ids() {
            self.members.assign(&id, Bytes::new());
        }
        for (id, caller) in std::mem::take(&mut self.members.syncing) {
            step.refuse(caller, error);
            self.members.renew_session(&id, step);
        }
    }

    /// Heartbeats alone must not keep a member that never collects its share, or a leader that never assigns.
    pub(super) fn sync_deadline_passed(&mut self, step: &mut Step) {
        self.deadline_ms = None;
        for id in std::mem::take(&mut self.members.unsynced) {
            self.drop_member(id, "it sent no SyncGroup within the rebalance time-out", step);
        }
        self.rebalance(Cause::TimedOut, step);
    }

    fn check_sync(&self, sync: &SyncAssignments) -> Result<(), KafkaError> {
        self.check_membership(&sync.member)?;
        let differs = |claimed: &Option<Text>, actual: &Text| {
            !actual.is_empty() && claimed.as_ref().is_some_and(|claimed| claimed != actual)
        };
        if differs(&sync.protocol_type, &self.protocol_type) || differs(&sync.protocol, &self.protocol) {
            return Err(KafkaError::InconsistentGroupProtocol);
        }
        if self.state == State::PreparingRebalance { Err(KafkaError::RebalanceInProgress) } else { Ok(()) }
    }

    /// A member that the leader left out gets an empty share.
    fn store_assignment(&mut self, assignments: Vec<(Text, Bytes)>, step: &mut Step) {
        let mut shares: BTreeMap<_, _> = assignments.into_iter().collect();
        let mut record = self.to_record();
        for member in &mut record.members {
            member.assignment = shares.remove(member.member_id.as_str()).unwrap_or_default();
        }
        step.records.push(Record::Group(Some(record)));
        self.storing = Some(Storing::Assignment);
    }

    fn share_of(&self, id: &str) -> Answer {
        Answer::Synced(Synced {
            protocol_type: self.protocol_type.clone(),
            protocol: self.protocol.clone(),
            assignment: self.members.get(id).expect("the member was identified").assignment.clone(),
        })
    }
}
