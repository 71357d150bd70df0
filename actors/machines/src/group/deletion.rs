//! Deleting offsets, and whole groups.
//!
//! A deletion that would not fit one batch is written in parts. It goes back to the head of the backlog
//! after each, so nothing comes between them, and the group's own tombstone is the last record of all.

use klamm_config::limits::groups::TARGET_APPEND_BYTES;
use klamm_protocol::{KafkaError, TopicId, TopicPartition};

use super::Group;
use super::effects::Step;
use super::offsets::Stored;
use super::protocol::{AnyModern, GroupProtocol};
use super::records::{Record, offset_record_bytes};
use super::request::{Answer, Deletion, ModernRequest, Request, State};
use super::share::ShareRequest;
use crate::shard::Caller;

impl Group {
    pub(super) fn delete(&mut self, caller: Caller, deletion: Deletion, step: &mut Step) {
        // Its caller deletes that state, and asks again.
        if let (Deletion::Group, Some(AnyModern::Share(group))) = (&deletion, &self.modern)
            && group.has_state(&step.context.image)
        {
            let answer = self.serve_modern(&ModernRequest::ShareState(ShareRequest::Forget(None)), step);
            return step.answer(caller, answer);
        }
        let (doomed, answer) = match self.plan(&deletion, step.context.now_ms) {
            Ok(plan) => plan,
            Err(error) => return step.refuse(caller, error),
        };
        let (mut bytes, ends_group) = (0, self.ends_group(&deletion, doomed.len()));
        for partition in doomed {
            if bytes > TARGET_APPEND_BYTES {
                return self.resume_later(caller, Request::Delete(deletion));
            }
            bytes += offset_record_bytes(&self.id, &partition.topic);
            step.records.push(Record::Offset(partition, None));
        }
        if let Some(protocol) = self.protocol().filter(|_| ends_group) {
            step.records.extend(protocol.tombstones());
        }
        step.answer(caller, answer);
    }

    /// Whether that deletion would write anything.
    pub fn has_expired(&self, retention_ms: i64, now_ms: i64) -> bool {
        let deletion = Deletion::Expired { retention_ms };
        self.plan(&deletion, now_ms)
            .is_ok_and(|(doomed, _)| !doomed.is_empty() || self.ends_group(&deletion, 0))
    }

    fn ends_group(&self, deletion: &Deletion, doomed_offsets: usize) -> bool {
        match deletion {
            Deletion::Group => true,
            Deletion::Expired { .. } => {
                // Only an operator deletes a share group.
                self.protocol().is_some_and(GroupProtocol::is_idle)
                    && !matches!(self.modern, Some(AnyModern::Share(_)))
                    && self.offsets.partitions().count() == doomed_offsets
            }
            Deletion::Offsets(_) | Deletion::Topics(_) => false,
        }
    }

    /// The offsets that must go, and the answer once they have.
    fn plan(&self, deletion: &Deletion, now_ms: i64) -> Result<(Vec<TopicPartition>, Answer), KafkaError> {
        let protocol = self.protocol().ok_or(KafkaError::GroupIdNotFound)?;
        let stored = self.offsets.partitions();
        match deletion {
            Deletion::Group if protocol.listing().state != State::Empty => Err(KafkaError::NonEmptyGroup),
            Deletion::Group => {
                Ok((stored.map(|(partition, _)| partition.clone()).collect(), Answer::Done(())))
            }
            Deletion::Offsets(partitions) => {
                protocol.admit_offset_deletion()?;
                let is_free = |partition: &TopicPartition| !protocol.is_subscribed_to(&partition.topic);
                let outcome = |it| if is_free(it) { Ok(()) } else { Err(KafkaError::GroupSubscribedToTopic) };
                let doomed = partitions.iter().filter(|it| is_free(it) && self.offsets.contains(it));
                Ok((doomed.cloned().collect(), Answer::Each(partitions.iter().map(outcome).collect())))
            }
            Deletion::Expired { retention_ms } => {
                let is_expired = |partition: &TopicPartition, stored: &Stored| {
                    protocol.unused_since_ms(&partition.topic, stored.commit_ms).is_some_and(|since_ms| {
                        now_ms >= stored.expires_ms.unwrap_or(since_ms.saturating_add(*retention_ms))
                    })
                };
                let expired =
                    self.offsets.stable().filter(|(partition, stored)| is_expired(partition, stored));
                Ok((expired.map(|(partition, _)| partition.clone()).collect(), Answer::Done(())))
            }
            Deletion::Topics(topics) => {
                // An offset for a new topic of the same name stays.
                let is_gone = |(partition, meant_for): &(&TopicPartition, TopicId)| {
                    topics.get(&partition.topic).is_some_and(|id| [*id, TopicId::ZERO].contains(meant_for))
                };
                Ok((
                    stored.filter(is_gone).map(|(partition, _)| partition.clone()).collect(),
                    Answer::Done(()),
                ))
            }
        }
    }
}
