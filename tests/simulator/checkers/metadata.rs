//! Committed metadata never changes: not its bytes, not its meaning, and not what a client was told of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_actors::Node;
use klamm_machines::image::Image;
use klamm_protocol::{NodeId, Offset};
use klamm_storage::Disk;
use klamm_storage::quorum::QuorumFiles;

use super::broken;
use super::logs::Committed;
use crate::trace::note;

const INVARIANT: &str = "committed metadata never changes";

#[derive(Default)]
pub struct Metadata {
    images: BTreeMap<Offset, Arc<Image>>,
    log: Committed,
    /// Whether each exists, for those topics of which a client has been told.
    pub topics: BTreeMap<String, bool>,
}

impl Metadata {
    pub fn latest(&self) -> Arc<Image> {
        self.images.last_key_value().map(|(_, image)| image.clone()).unwrap_or_default()
    }

    pub fn see_image(&mut self, node: NodeId, last: &Image, image: &Arc<Image>) {
        let (offset, latest) = (image.offset(), self.latest());
        if offset < last.offset() {
            broken(
                INVARIANT,
                format_args!("node {node} goes back from offset {} to {offset}", last.offset()),
            );
        }
        if offset > latest.offset() {
            narrate(&latest, image);
        }
        let first = self.images.entry(offset).or_insert_with(|| image.clone());
        if first != image {
            broken(
                INVARIANT,
                format_args!("at offset {offset}, node {node} has {image:?} and another had {first:?}"),
            );
        }
    }

    pub fn see_log(&mut self, node: &Node, disk: &dyn Disk) {
        let folder = node.disks.metadata_dir().path().join(QuorumFiles::partition().to_string());
        if let Err(how) = self.log.merge(node.id, disk, &folder, node.image().offset().next(), false) {
            broken(INVARIANT, how);
        }
    }

    /// Once the cluster has settled.
    pub fn check_topics(&self) {
        let image = self.latest();
        if let Some((name, exists)) =
            self.topics.iter().find(|(name, exists)| image.topic(name).is_some() != **exists)
        {
            broken(
                INVARIANT,
                format_args!(
                    "a client was told that {name} was {}",
                    if *exists { "created" } else { "deleted" }
                ),
            );
        }
    }
}

/// For whoever reads the trace.
fn narrate(last: &Image, image: &Image) {
    let ids = |nodes: &[NodeId]| nodes.iter().map(|id| id.0).collect::<Vec<_>>();
    let offset = image.offset();
    for broker in image.brokers().filter(|broker| last.broker(broker.id) != Some(broker)) {
        let state = if broker.fenced {
            "fenced"
        } else if broker.in_controlled_shutdown {
            "stopping"
        } else {
            "active"
        };
        note(format_args!("metadata {offset}: broker {} is {state} in epoch {}", broker.id, broker.epoch));
    }
    for topic in image.changed_topics(last).into_iter().filter_map(|id| image.topic_by_id(id)) {
        let before = |index| last.topic_by_id(topic.id).and_then(|topic| topic.partition(index));
        for (index, it) in topic.partitions.iter().filter(|(index, it)| before(**index) != Some(it)) {
            note(format_args!(
                "metadata {offset}: {}-{index} has leader {} in epoch {}, replicas {:?}, ISR {:?}, ELR {:?}",
                topic.name,
                it.leader.unwrap_or(NodeId::NONE),
                it.leader_epoch,
                ids(&it.replicas),
                ids(&it.isr),
                ids(&it.eligible_leader_replicas),
            ));
        }
    }
}
