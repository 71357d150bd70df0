//! What a consumer and an operator both ask of a group's coordinator.

use bytes::Bytes;
use klamm_protocol::TopicPartition;
use klamm_protocol::messages::leave_group_request::MemberIdentity;
use klamm_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::{LeaveGroupRequest, OffsetCommitRequest, OffsetFetchRequest};
use klamm_protocol::records::consumer::ConsumerProtocolAssignment;

use super::{Client, Key, by_topic, partition_of, text};
use crate::failure::{Failure, check, only};
use crate::position::Offsets;

impl Client {
    /// Of a group that is not a share group.
    pub fn committed(&mut self, group: &str) -> Result<Offsets, Failure> {
        let request = OffsetFetchRequest::default().with_group_id(text(group)).with_topics(None);
        self.ask_coordinator(Key::Group(group), &request, |response| {
            let mut offsets = Offsets::new();
            for topic in &response.topics {
                for it in topic.partitions.iter().filter(|it| it.committed_offset >= 0) {
                    offsets.insert(partition_of(&topic.name, it.partition_index), it.committed_offset);
                }
            }
            check(response.error_code).map(|()| offsets)
        })
    }

    /// `member` is an id with its generation.
    pub fn commit(
        &mut self,
        group: &str,
        member: Option<(&str, i32)>,
        offsets: &Offsets,
    ) -> Result<(), Failure> {
        let commits = offsets.iter().map(|(partition, &committed_offset)| {
            (
                partition,
                OffsetCommitRequestPartition {
                    partition_index: partition.index,
                    committed_offset,
                    ..Default::default()
                },
            )
        });
        let (member, generation) = member.unwrap_or(("", -1));
        let request = OffsetCommitRequest::default()
            .with_group_id(text(group))
            .with_member_id(text(member))
            .with_generation_id_or_member_epoch(generation)
            .with_topics(by_topic(commits, |name, partitions| OffsetCommitRequestTopic {
                name: text(name),
                partitions,
                ..Default::default()
            }));
        self.ask_coordinator(Key::Group(group), &request, |response| {
            response.topics.iter().flat_map(|it| &it.partitions).try_for_each(|it| check(it.error_code))
        })
    }

    /// Takes leave in the name of a member of a classic or a consumer group.
    pub fn leave_group(&mut self, group: &str, member: &str) -> Result<(), Failure> {
        let members = vec![MemberIdentity::default().with_member_id(text(member))];
        let request = LeaveGroupRequest::default().with_group_id(text(group)).with_members(members);
        self.ask_coordinator(Key::Group(group), &request, |it| {
            check(it.error_code).and_then(|()| check(only(it.members)?.error_code))
        })
    }
}

/// A member that was given nothing may get no bytes at all.
pub fn assigned_partitions(assignment: Bytes) -> Result<Vec<TopicPartition>, Failure> {
    if assignment.is_empty() {
        return Ok(Vec::new());
    }
    let topics = ConsumerProtocolAssignment::from_bytes(assignment)?.assigned_partitions;
    Ok(topics
        .iter()
        .flat_map(|it| it.partitions.iter().map(|&index| partition_of(&it.topic, index)))
        .collect())
}
