//! Which shards this node should run, as the metadata image changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_machines::image::Image;
use klamm_protocol::{FullName, PartitionId, TopicId};

use super::shard::{Message, shard_child};
use super::{OFFSETS_TOPIC, ShardHandle, Term};
use crate::Node;
use crate::runtime::Child;

/// The shards that one incarnation of the reconciler has started.
#[derive(Default)]
pub struct Assignment {
    running: BTreeMap<i32, Term>,
    seen: Option<Arc<Image>>,
}

pub enum ShardChange {
    Start(Child),
    /// By the child's name.
    Retire(String),
}

impl Assignment {
    /// Brings the directory of shards up to `image`, and tells those that stay what concerns them.
    pub fn follow(&mut self, node: &Arc<Node>, image: Arc<Image>) -> Vec<ShardChange> {
        let (shards, led) = (&node.coordinators.shards, led_terms(node, &image));
        shards.retain(|index, _| led.contains_key(index));
        let lost = self.running.keys().filter(|index| !led.contains_key(index));
        let mut changes: Vec<_> = lost.map(|&index| ShardChange::Retire(shard_name(index))).collect();

        let deleted = self.seen.as_ref().map(|older| deleted_topics(older, &image)).unwrap_or_default();
        let deleted = Arc::new(deleted);
        for (&index, &term) in &led {
            let shard = shards.entry(index).or_insert_with(|| Arc::new(ShardHandle::new(term))).clone();
            *shard.term.lock() = term;
            match self.running.get(&index) {
                None => changes.push(ShardChange::Start(shard_child(node, shard_name(index), &shard))),
                Some(&before) if before != term => drop(shard.mailbox.insist(Message::CheckTerm)),
                Some(_) => {}
            }
            if !deleted.is_empty() {
                shard.mailbox.insist(Message::ForgetTopics(deleted.clone()));
            }
        }
        (self.running, self.seen) = (led, Some(image));
        changes
    }
}

/// Until the image shows this process's registration it is history, and so is whatever it says that
/// this node leads.
fn led_terms(node: &Node, image: &Image) -> BTreeMap<i32, Term> {
    let is_current = image.broker(node.id).is_some_and(|broker| broker.incarnation == node.incarnation_id);
    let Some(topic) = image.topic(OFFSETS_TOPIC).filter(|_| is_current) else { return BTreeMap::new() };
    let led = topic.partitions.iter().filter(|(_, partition)| partition.leader == Some(node.id));
    led.map(|(&index, partition)| {
        (index, Term { partition: PartitionId { topic: topic.id, index }, epoch: partition.leader_epoch })
    })
    .collect()
}

fn deleted_topics(older: &Image, image: &Image) -> BTreeMap<FullName, TopicId> {
    let gone = image.changed_topics(older).into_iter().filter(|&id| image.topic_by_id(id).is_none());
    gone.filter_map(|id| Some((older.topic_by_id(id)?.name.clone(), id))).collect()
}

fn shard_name(index: i32) -> String {
    format!("{OFFSETS_TOPIC}-{index}")
}
