//! What the cluster would lose if this node stopped.

use klamm_config::limits::admin::MAX_LISTED_PARTITIONS;
use klamm_config::{Settings, TopicSettings, topic};
use klamm_machines::image::Image;

/// One sentence for each thing that stands in the way.
pub(super) fn obstacles(settings: &Settings, image: &Image) -> Vec<String> {
    let this = settings.node_id();
    let mut obstacles = Vec::new();
    // A quorum has one voter: a node that is told of others does not start.
    if settings.is_controller() {
        obstacles.push(format!("Node {this} is the only voter, so there would be no controller."));
    }

    let mut short = 0;
    for topic in image.topics() {
        let overrides = image.topic_overrides(&topic.name);
        let wanted = TopicSettings::resolve(settings, overrides.iter()).get(&topic::MIN_INSYNC_REPLICAS);
        for (index, partition) in
            topic.partitions.iter().filter(|(_, partition)| partition.isr.contains(&this))
        {
            let (left, needed) = (partition.isr.len() - 1, partition.replicas.len().min(wanted as usize));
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
    fn the_only_voter_and_each_partition_that_would_fall_short_stand_in_the_way() {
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
        assert_eq!(
            obstacles(&Settings::from_pairs(&[]).unwrap(), &image),
            [
                "Node 1 is the only voter, so there would be no controller.",
                "orders-1 would have 1 of the 2 in-sync replicas that it needs."
            ]
        );
    }
}
