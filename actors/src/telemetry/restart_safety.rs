//! What the cluster would lose if this node stopped.

use std::collections::BTreeSet;

use klamm_config::limits::admin::MAX_LISTED_PARTITIONS;
use klamm_config::{Settings, TopicSettings, topic};
use klamm_machines::image::Image;
use klamm_protocol::NodeId;

use super::restart_probes;
use crate::Node;

/// One sentence for each thing that stands in the way.
pub async fn restart_obstacles(node: &Node) -> Vec<String> {
    let quorum = match restart_probes::catch_up(node).await {
        Ok(quorum) => quorum,
        Err(cause) => return vec![format!("The state of the cluster is not known: {cause}.")],
    };
    let (this, image, voters) = (node.id, node.image(), quorum.current_voters.len());
    let (sound, mut absent) = tokio::join!(
        restart_probes::sound_voters(node, &quorum),
        restart_probes::absent_brokers(node, &image)
    );
    // A broker that registered meanwhile has answered its probe, and is in no ISR.
    if let Err(cause) = restart_probes::catch_up(node).await {
        return vec![format!("The state of the cluster is not known: {cause}.")];
    }
    let (probed, image) = (image, node.image());
    let is_new = |id| probed.broker(id).map(|it| it.epoch) != image.broker(id).map(|it| it.epoch);
    absent.extend(image.brokers().map(|broker| broker.id).filter(|&id| is_new(id)));
    let (votes, needed) =
        (quorum.current_voters.iter().any(|voter| voter.replica_id.0 == this.0), voters / 2 + 1);
    let mut obstacles = Vec::new();
    if votes && voters == 1 {
        obstacles.push(format!("Node {this} is the only voter, so there would be no controller."));
    } else if votes && sound < needed {
        obstacles.push(format!(
            "The quorum would have {sound} of the {needed} voters that it needs running and caught up."
        ));
    }
    obstacles.extend(short_partitions(&node.settings(), &image, &absent));
    obstacles
}

fn short_partitions(settings: &Settings, image: &Image, absent: &BTreeSet<NodeId>) -> Vec<String> {
    let (this, mut obstacles) = (settings.node_id(), Vec::new());
    let mut short = 0;
    for topic in image.topics() {
        let overrides = image.topic_overrides(&topic.name);
        let wanted = TopicSettings::resolve(settings, overrides.iter()).get(&topic::MIN_INSYNC_REPLICAS);
        for (index, partition) in
            topic.partitions.iter().filter(|(_, partition)| partition.isr.contains(&this))
        {
            let left = partition.isr.iter().filter(|&id| *id != this && !absent.contains(id)).count();
            let needed = partition.replicas.len().min(wanted as usize);
            if left >= needed {
                continue;
            }
            short += 1;
            if short <= MAX_LISTED_PARTITIONS {
                let name = &topic.name;
                obstacles.push(format!(
                    "{name}-{index} would have {left} of the {needed} in-sync replicas that it needs."
                ));
            }
        }
    }
    if short > MAX_LISTED_PARTITIONS {
        obstacles.push(format!("So would {} more partitions.", short - MAX_LISTED_PARTITIONS));
    }
    obstacles
}

#[cfg(test)]
mod tests {
    use klamm_machines::image::ResourceType;
    use klamm_protocol::Offset;
    use klamm_protocol::records::metadata::{MetadataRecord, PartitionRecord, TopicRecord};

    use super::*;

    #[test]
    fn each_partition_that_would_fall_short_stands_in_the_way() {
        let topic_id = uuid::Uuid::from_u128(1000);
        let partition = |partition_id, isr: &[i32]| {
            let (replicas, isr) = (vec![1, 2, 3], isr.to_vec());
            PartitionRecord { topic_id, partition_id, leader: isr[0], replicas, isr, ..Default::default() }
                .into()
        };
        let records: [MetadataRecord; 5] = [
            TopicRecord { name: "orders".into(), topic_id }.into(),
            ResourceType::TOPIC.record("orders", "min.insync.replicas", Some("2")).into(),
            partition(0, &[1, 2, 3]),
            partition(1, &[1, 2]),
            partition(2, &[2]),
        ];
        let mut image = Image::default();
        records.iter().zip(0..).for_each(|(record, offset)| image.apply(Offset(offset), record).unwrap());
        let short = |absent: &[NodeId]| {
            short_partitions(&Settings::from_pairs(&[]).unwrap(), &image, &absent.iter().copied().collect())
        };
        assert_eq!(short(&[]), ["orders-1 would have 1 of the 2 in-sync replicas that it needs."]);
        assert_eq!(short(&[NodeId(3)])[0], "orders-0 would have 1 of the 2 in-sync replicas that it needs.");
    }
}
