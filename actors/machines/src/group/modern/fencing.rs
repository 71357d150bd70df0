//! Who may commit or fetch offsets.

use klamm_protocol::records::offsets::Family;
use klamm_protocol::{KafkaError, TopicPartition};

use super::{Dialect, Member, Modern};
use crate::group::protocol::GroupProtocol;
use crate::group::request::{Commit, Committed, Membership};

/// What only the newer protocols check of a committer, or of one who fetches offsets.
pub trait Fencing: GroupProtocol {
    fn admit_commit(&self, commit: &Commit) -> Result<(), KafkaError>;
    fn admit_fetch(&self, sender: &Membership) -> Result<(), KafkaError>;
}

impl<D: Dialect> Fencing for Modern<D> {
    /// An epoch that is behind still counts for the partitions that the member has held since then.
    fn admit_commit(&self, commit: &Commit) -> Result<(), KafkaError> {
        let Membership { member_id, instance_id, generation } = &commit.member;
        let is_nameless = commit.transaction.is_some() && member_id.is_empty() && instance_id.is_none();
        if D::FAMILY == Family::Share {
            return Err(KafkaError::GroupIdNotFound);
        } else if *generation < 0 && (is_nameless || self.members.is_empty()) {
            return Ok(());
        }
        let member = self.members.get(member_id).ok_or(KafkaError::UnknownMemberId)?;
        if !commit.knows_member_epochs && !D::is_classic(&member.profile) {
            return Err(KafkaError::UnsupportedVersion);
        }
        let has_held = |(partition, committed): &(TopicPartition, Committed)| {
            let since =
                self.own.unit_for(partition, committed.topic_id).and_then(|it| member.holding.since(&it));
            since.is_some_and(|since| since <= *generation)
        };
        let epoch = member.holding.epoch;
        let is_fit = *generation == epoch || *generation < epoch && commit.offsets.iter().all(has_held);
        if is_fit { Ok(()) } else { Err(stale(member)) }
    }

    fn admit_fetch(&self, sender: &Membership) -> Result<(), KafkaError> {
        match self.members.get(&sender.member_id) {
            _ if D::FAMILY == Family::Share => Ok(()),
            None => Err(KafkaError::UnknownMemberId),
            Some(member) if member.holding.epoch != sender.generation => Err(stale(member)),
            Some(_) => Ok(()),
        }
    }
}

fn stale<D: Dialect>(member: &Member<D>) -> KafkaError {
    if D::is_classic(&member.profile) { KafkaError::IllegalGeneration } else { KafkaError::StaleMemberEpoch }
}
