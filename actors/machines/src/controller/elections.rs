//! The changes of leader and ISR that follow when a broker leaves or returns.

use klamm_config::{TopicSettings, topic};
use klamm_protocol::NodeId;
use klamm_protocol::records::metadata::PartitionChangeRecord;

use super::Draft;
use crate::image::{Image, PartitionImage, TopicImage};

/// Takes `broker` out of every ISR, and gives the partitions that it led to others.
pub(super) fn withdraw(draft: &mut Draft, broker: NodeId) {
    withdraw_from(draft, broker, |_| true);
}

/// The same, for only the partitions that are `affected`.
pub(super) fn withdraw_from(draft: &mut Draft, broker: NodeId, affected: impl Fn(&PartitionImage) -> bool) {
    elect(draft, Some(broker), |partition| partition.isr.contains(&broker) && affected(partition));
}

/// Finds a leader for each partition that has none, if one can be had.
pub(super) fn revive_leaderless(draft: &mut Draft) {
    elect(draft, None, |partition| partition.leader.is_none());
}

pub(super) fn leads_any(image: &Image, broker: NodeId) -> bool {
    image
        .topics()
        .flat_map(|topic| topic.partitions.values())
        .any(|partition| partition.leader == Some(broker))
}

fn elect(draft: &mut Draft, leaving: Option<NodeId>, affected: impl Fn(&PartitionImage) -> bool) {
    let image = draft.image.clone();
    for topic in image.topics() {
        let mut unclean = None;
        for (&index, partition) in topic.partitions.iter().filter(|(_, partition)| affected(partition)) {
            let allows_unclean = || *unclean.get_or_insert_with(|| allows_unclean_election(draft, topic));
            let Some(change) = next_state(&image, partition, leaving, allows_unclean) else { continue };
            if change.leader_recovery_state == RECOVERING {
                draft.warn(format!(
                    "broker {} leads partition {index} of {:?} from outside the ISR, so records may be lost",
                    change.leader, topic.name
                ));
            }
            draft.write(PartitionChangeRecord { topic_id: topic.id.0, partition_id: index, ..change });
        }
    }
}

const RECOVERING: i8 = 1;

/// The change that `partition` needs, if any.
fn next_state(
    image: &Image,
    partition: &PartitionImage,
    leaving: Option<NodeId>,
    allows_unclean: impl FnOnce() -> bool,
) -> Option<PartitionChangeRecord> {
    let can_lead = |replica: &NodeId| {
        let directory = partition.directory_of(*replica);
        let broker = image.broker(*replica).filter(|broker| Some(broker.id) != leaving && broker.is_active());
        broker.zip(directory).is_some_and(|(broker, directory)| broker.is_online(directory))
    };
    let mut change = PartitionChangeRecord::default();
    let mut isr: Vec<NodeId> =
        partition.isr.iter().copied().filter(|&member| Some(member) != leaving).collect();

    let mut by_preference = partition.leader.iter().chain(&partition.replicas).copied();
    let mut leader = by_preference.find(|replica| isr.contains(replica) && can_lead(replica));
    if leader.is_none()
        && let Some(outsider) = partition.replicas.iter().copied().find(can_lead)
        && allows_unclean()
    {
        (leader, isr) = (Some(outsider), vec![outsider]);
        change.leader_recovery_state = RECOVERING;
    }

    if leader != partition.leader {
        change.leader = leader.unwrap_or(NodeId::NONE).0;
    }
    // The last member stays in the ISR: it alone is known to hold every committed record.
    if !isr.is_empty() && *isr != *partition.isr {
        change.isr = Some(isr.iter().map(|member| member.0).collect());
    }
    (change != PartitionChangeRecord::default()).then_some(change)
}

fn allows_unclean_election(draft: &Draft, topic: &TopicImage) -> bool {
    let overrides = draft.image.topic_overrides(&topic.name);
    TopicSettings::resolve(draft.settings, overrides.iter()).get(&topic::UNCLEAN_LEADER_ELECTION_ENABLE)
}
