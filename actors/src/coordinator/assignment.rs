//! Which shards this node should run, as the metadata image changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_machines::image::Image;
use klamm_protocol::{FullName, PartitionId, TopicId};

use super::resident::{Resident, Topics};
use super::shard::{Message, shard_child};
use super::{Groups, ShardHandle, ShareStates, Term, Transactions};
use crate::Node;
use crate::runtime::Child;

/// The shards that one incarnation of the reconciler has started.
#[derive(Default)]
pub struct Assignment {
    groups: BTreeMap<i32, Term>,
    transactions: BTreeMap<i32, Term>,
    share_states: BTreeMap<i32, Term>,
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
        let deleted =
            Arc::new(self.seen.as_ref().map(|older| deleted_topics(older, &image)).unwrap_or_default());
        let mut changes = follow::<Groups>(node, &image, &deleted, &mut self.groups);
        changes.extend(follow::<Transactions>(node, &image, &deleted, &mut self.transactions));
        changes.extend(follow::<ShareStates>(node, &image, &deleted, &mut self.share_states));
        self.seen = Some(image);
        changes
    }
}

fn follow<R: Resident>(
    node: &Arc<Node>,
    image: &Image,
    deleted: &Topics,
    running: &mut BTreeMap<i32, Term>,
) -> Vec<ShardChange> {
    let (mut shards, led) = (R::shards(node).0.write(), led_terms(node, image, R::TOPIC));
    let name = |index| format!("{}-{index}", R::TOPIC);
    shards.retain(|index, _| led.contains_key(index));
    let lost = running.keys().filter(|index| !led.contains_key(index));
    let mut changes: Vec<_> = lost.map(|&index| ShardChange::Retire(name(index))).collect();
    for (&index, &term) in &led {
        let shard = shards.entry(index).or_insert_with(|| Arc::new(ShardHandle::new(term)));
        *shard.term.lock() = term;
        match running.get(&index) {
            None => changes.push(ShardChange::Start(shard_child(node, name(index), shard))),
            Some(&before) if before != term => drop(shard.mailbox.insist(Message::CheckTerm)),
            Some(_) => {}
        }
        if !deleted.is_empty() {
            shard.mailbox.insist(Message::ForgetTopics(deleted.clone()));
        }
    }
    *running = led;
    changes
}

/// Until the image shows this process's registration it is history, and so is whatever it says that
/// this node leads.
fn led_terms(node: &Node, image: &Image, topic: &str) -> BTreeMap<i32, Term> {
    let is_current = node.is_broker_in(image);
    let Some(topic) = image.topic(topic).filter(|_| is_current) else { return BTreeMap::new() };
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
