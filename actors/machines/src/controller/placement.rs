//! Which brokers hold a new partition.

use std::collections::BTreeSet;

use klamm_protocol::messages::BrokerId;
use klamm_protocol::records::metadata::PartitionRecord;
use klamm_protocol::{ApiError, DirectoryId, KafkaError, NodeId, TopicId};

use super::Draft;
use super::racks::Racks;
use crate::image::{Image, numbers};

/// The replicas of one partition, the preferred leader first. At least one of them is active.
pub(super) type Replicas = Vec<NodeId>;

/// Spreads new partitions over the racks and brokers that take replicas.
pub(super) fn striped(
    draft: &mut Draft,
    partitions: usize,
    replicas: usize,
) -> Result<Vec<Replicas>, ApiError> {
    let racks = Racks::of(draft.image.brokers().map(|broker| &**broker).filter(|it| it.takes_new_replicas()));
    let refused = |reason| Err(ApiError::new(KafkaError::InvalidReplicationFactor, reason));
    if !racks.has_active() {
        return refused(
            "No broker can take a partition: all are fenced, cordoned or shutting down.".to_owned(),
        );
    }
    let brokers = racks.brokers();
    if replicas > brokers {
        return refused(format!(
            "A replication factor of {replicas} needs as many brokers, and the cluster has {brokers} that are neither \
             cordoned nor shutting down."
        ));
    }
    Ok(racks.deal(partitions, replicas, draft.random))
}

/// Checks the brokers that a client chose for a new partition, of a topic with `replicas` for each.
pub(super) fn chosen(image: &Image, brokers: &[BrokerId], replicas: usize) -> Result<Replicas, ApiError> {
    let brokers = usable(image, brokers)?;
    if brokers.len() != replicas {
        let given = brokers.len();
        return Err(bad_assignment(format!(
            "One partition has {given} replicas, where the others have {replicas}."
        )));
    }
    if !brokers.iter().any(|&id| is_active(image, id)) {
        return Err(bad_assignment("The brokers of one partition are all fenced or shutting down."));
    }
    Ok(brokers)
}

/// Checks that each of the brokers that a client chose for one partition can take a replica.
pub(super) fn usable(image: &Image, brokers: &[BrokerId]) -> Result<Vec<NodeId>, ApiError> {
    let brokers: Vec<NodeId> = brokers.iter().map(|broker| NodeId(broker.0)).collect();
    let mut seen = BTreeSet::new();
    for &id in &brokers {
        let problem = match image.broker(id) {
            None => ", which is not registered",
            Some(broker) if !broker.takes_new_replicas() => ", whose log directories are all cordoned",
            Some(_) if !seen.insert(id) => " twice",
            Some(_) => continue,
        };
        return Err(bad_assignment(format!("The assignment gives a partition to broker {id}{problem}.")));
    }
    if brokers.is_empty() {
        return Err(bad_assignment("The assignment leaves a partition without a replica."));
    }
    Ok(brokers)
}

/// Writes new partitions, numbered from `first_index`, each led by its first active replica.
pub(super) fn write_partitions(draft: &mut Draft, topic: TopicId, first_index: i32, placed: &[Replicas]) {
    for (partition_id, replicas) in (first_index..).zip(placed) {
        let isr: Vec<i32> =
            replicas.iter().filter(|&&id| is_active(&draft.image, id)).map(|id| id.0).collect();
        draft.write(PartitionRecord {
            topic_id: topic.0,
            partition_id,
            replicas: numbers(replicas),
            directories: replicas.iter().map(|&id| first_directory(&draft.image, id).0).collect(),
            leader: isr[0],
            isr,
            leader_epoch: 0,
            partition_epoch: 0,
            ..Default::default()
        });
    }
}

pub(super) fn bad_assignment(message: impl Into<String>) -> ApiError {
    ApiError::new(KafkaError::InvalidReplicaAssignment, message)
}

fn is_active(image: &Image, id: NodeId) -> bool {
    image.broker(id).is_some_and(|broker| broker.is_active())
}

/// A broker with several directories chooses among them itself.
pub(super) fn first_directory(image: &Image, id: NodeId) -> DirectoryId {
    match image.broker(id).map(|broker| &broker.directories[..]) {
        Some([]) => DirectoryId::MIGRATING,
        Some([only]) => *only,
        _ => DirectoryId::UNASSIGNED,
    }
}
