//! A leader shrinks or grows its ISR, or reports that it has recovered.

use klamm_config::Settings;
use klamm_protocol::messages::alter_partition_request::PartitionData as Proposal;
use klamm_protocol::messages::alter_partition_response::{PartitionData, TopicData};
use klamm_protocol::messages::{AlterPartitionRequest, AlterPartitionResponse, BrokerId};
use klamm_protocol::{ApiError, BrokerEpoch, KafkaError, NodeId, TopicId};

use super::partition_change::{Change, Rules};
use super::registration::registered;
use super::{Draft, Operation};
use crate::image::{Image, PartitionImage};

const FIRST_VERSION_WITH_BROKER_EPOCHS: i16 = 3;
const RECOVERED: i8 = 0;
const RECOVERING: i8 = 1;

/// A member of a proposed ISR, with the run of its broker that the leader saw catch up.
type Member = (NodeId, BrokerEpoch);

impl Operation for AlterPartitionRequest {
    const ATOMIC: bool = false;

    fn decide(&self, version: i16, draft: &mut Draft) -> Result<AlterPartitionResponse, ApiError> {
        let sender = registered(&draft.image, self.broker_id.0, self.broker_epoch)?.id;
        let settings = draft.live_settings();
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|proposal| {
                alter(
                    draft,
                    &settings,
                    sender,
                    TopicId(topic.topic_id),
                    proposal,
                    &members(proposal, version),
                )
                .unwrap_or_else(|error| PartitionData::default().with_error_code(error.code()))
                .with_partition_index(proposal.partition_index)
            });
            TopicData::default().with_topic_id(topic.topic_id).with_partitions(partitions.collect())
        });
        Ok(AlterPartitionResponse::default().with_topics(topics.collect()))
    }

    fn refusal(&self, error: &ApiError) -> AlterPartitionResponse {
        AlterPartitionResponse::default().with_error_code(error.code())
    }
}

fn alter(
    draft: &mut Draft,
    settings: &Settings,
    sender: NodeId,
    topic_id: TopicId,
    proposal: &Proposal,
    members: &[Member],
) -> Result<PartitionData, KafkaError> {
    let index = proposal.partition_index;
    let topic = draft.image.topic_by_id(topic_id).ok_or(KafkaError::UnknownTopicId)?.clone();
    let before = topic.partition(index).ok_or(KafkaError::UnknownTopicOrPartition)?;
    check_epochs(before, sender, proposal)?;
    check_isr(&draft.image, before, proposal, members)?;

    let rules = Rules::of(&topic, &draft.image, settings);
    let mut change = Change::new(&topic, index, rules).electing(rules.election());
    change.isr = members.iter().map(|(id, _)| *id).collect();
    change.recovering = proposal.leader_recovery_state == RECOVERING;
    change.write(draft);

    let after = draft.image.topic_by_id(topic_id).and_then(|topic| topic.partition(index));
    // The new ISR has completed a reassignment that removes the sender. The change stands.
    let after = after.filter(|after| after.leader == Some(sender)).ok_or(KafkaError::NewLeaderElected)?;
    Ok(PartitionData::default()
        .with_leader_id(BrokerId(sender.0))
        .with_leader_epoch(after.leader_epoch.0)
        .with_isr(after.isr.iter().map(|id| BrokerId(id.0)).collect())
        .with_leader_recovery_state(after.leader_recovering.into())
        .with_partition_epoch(after.partition_epoch.0))
}

fn members(proposal: &Proposal, version: i16) -> Vec<Member> {
    if version >= FIRST_VERSION_WITH_BROKER_EPOCHS {
        let members = proposal.new_isr_with_epochs.iter();
        members.map(|member| (NodeId(member.broker_id.0), BrokerEpoch(member.broker_epoch))).collect()
    } else {
        proposal.new_isr.iter().map(|id| (NodeId(id.0), BrokerEpoch::NONE)).collect()
    }
}

fn check_epochs(partition: &PartitionImage, sender: NodeId, proposal: &Proposal) -> Result<(), KafkaError> {
    let (leader_epoch, partition_epoch) = (partition.leader_epoch.0, partition.partition_epoch.0);
    if proposal.leader_epoch > leader_epoch || proposal.partition_epoch > partition_epoch {
        // The broker has seen metadata that this controller has not, so another must have taken over.
        Err(KafkaError::NotController)
    } else if proposal.leader_epoch < leader_epoch {
        Err(KafkaError::FencedLeaderEpoch)
    } else if partition.leader != Some(sender) {
        Err(KafkaError::InvalidRequest)
    } else if proposal.partition_epoch < partition_epoch {
        Err(KafkaError::InvalidUpdateVersion)
    } else {
        Ok(())
    }
}

fn check_isr(
    image: &Image,
    partition: &PartitionImage,
    proposal: &Proposal,
    members: &[Member],
) -> Result<(), KafkaError> {
    let is_member = |replica: &NodeId| members.iter().any(|(id, _)| id == replica);
    // This also finds a member that is listed twice.
    let are_replicas =
        partition.replicas.iter().filter(|replica| is_member(replica)).count() == members.len();
    let may_report = match proposal.leader_recovery_state {
        RECOVERED => true,
        RECOVERING => partition.leader_recovering && members.len() == 1,
        _ => false,
    };
    if !are_replicas || !partition.leader.as_ref().is_some_and(is_member) || !may_report {
        return Err(KafkaError::InvalidRequest);
    }
    // A broker that has started again since it caught up may have lost what it had.
    let may_join = |&(id, epoch): &Member| {
        image
            .broker(id)
            .is_some_and(|broker| broker.is_active() && [BrokerEpoch::NONE, broker.epoch].contains(&epoch))
    };
    if members.iter().all(may_join) { Ok(()) } else { Err(KafkaError::IneligibleReplica) }
}
