//! Topics and their partitions.

use std::sync::Arc;

use imbl::ordmap::DiffItem;
use imbl::{OrdMap, OrdSet};
use klamm_protocol::records::metadata::{PartitionChangeRecord, PartitionRecord};
use klamm_protocol::{DirectoryId, FullName, LeaderEpoch, NodeId, PartitionEpoch, PartitionId, TopicId};

use super::ReplayError;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopicImage {
    pub name: FullName,
    pub id: TopicId,
    /// By index.
    pub partitions: OrdMap<i32, Arc<PartitionImage>>,
}

impl TopicImage {
    pub fn partition(&self, index: i32) -> Option<&PartitionImage> {
        self.partitions.get(&index).map(|partition| &**partition)
    }

    pub fn partition_count(&self) -> i32 {
        self.partitions.len() as i32
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionImage {
    pub leader: Option<NodeId>,
    pub leader_epoch: LeaderEpoch,
    pub partition_epoch: PartitionEpoch,
    /// Whether the leader was elected from outside the ISR, and has not yet reported itself recovered.
    pub leader_recovering: bool,
    /// The preferred leader comes first.
    pub replicas: Box<[NodeId]>,
    /// One for each replica, in the same order.
    pub directories: Box<[DirectoryId]>,
    pub isr: Box<[NodeId]>,
    pub adding_replicas: Box<[NodeId]>,
    pub removing_replicas: Box<[NodeId]>,
    pub eligible_leader_replicas: Box<[NodeId]>,
    pub last_known_elr: Box<[NodeId]>,
}

impl PartitionImage {
    /// Where `broker` keeps its replica, if it has one.
    pub fn directory_of(&self, broker: NodeId) -> Option<DirectoryId> {
        self.replicas.iter().position(|&replica| replica == broker).map(|at| self.directories[at])
    }

    pub fn has_preferred_leader(&self) -> bool {
        self.leader.as_ref() == self.replicas.first()
    }

    /// A replica that a reassignment is still filling does not count.
    pub fn is_under_replicated(&self) -> bool {
        self.isr.len() + self.adding_replicas.len() < self.replicas.len()
    }

    pub fn is_reassigning(&self) -> bool {
        !self.adding_replicas.is_empty() || !self.removing_replicas.is_empty()
    }

    pub(super) fn to_record(&self, id: PartitionId) -> PartitionRecord {
        let unless_empty = |nodes: &[NodeId]| (!nodes.is_empty()).then(|| numbers(nodes));
        PartitionRecord {
            partition_id: id.index,
            topic_id: id.topic.0,
            replicas: numbers(&self.replicas),
            isr: numbers(&self.isr),
            removing_replicas: numbers(&self.removing_replicas),
            adding_replicas: numbers(&self.adding_replicas),
            leader: self.leader.unwrap_or(NodeId::NONE).0,
            leader_recovery_state: self.leader_recovering.into(),
            leader_epoch: self.leader_epoch.0,
            partition_epoch: self.partition_epoch.0,
            directories: self.directories.iter().map(|directory| directory.0).collect(),
            eligible_leader_replicas: unless_empty(&self.eligible_leader_replicas),
            last_known_elr: unless_empty(&self.last_known_elr),
        }
    }

    fn from_record(record: &PartitionRecord) -> Self {
        Self {
            leader: NodeId::known(record.leader),
            leader_epoch: LeaderEpoch(record.leader_epoch),
            partition_epoch: PartitionEpoch(record.partition_epoch),
            leader_recovering: record.leader_recovery_state == 1,
            replicas: nodes(&record.replicas),
            directories: record.directories.iter().copied().map(DirectoryId).collect(),
            isr: nodes(&record.isr),
            adding_replicas: nodes(&record.adding_replicas),
            removing_replicas: nodes(&record.removing_replicas),
            eligible_leader_replicas: nodes(record.eligible_leader_replicas.as_deref().unwrap_or_default()),
            last_known_elr: nodes(record.last_known_elr.as_deref().unwrap_or_default()),
        }
    }

    fn changed_by(&self, change: &PartitionChangeRecord) -> Self {
        // A change record's defaults mean "as before".
        let unchanged = PartitionChangeRecord::default();
        let mut next = self.clone();
        next.partition_epoch = self.partition_epoch.next();
        if change.leader != unchanged.leader {
            next.leader = NodeId::known(change.leader);
            next.leader_epoch = self.leader_epoch.next();
        }
        if change.leader_recovery_state != unchanged.leader_recovery_state {
            next.leader_recovering = change.leader_recovery_state == 1;
        }
        for (list, replacement) in [
            (&mut next.replicas, &change.replicas),
            (&mut next.isr, &change.isr),
            (&mut next.adding_replicas, &change.adding_replicas),
            (&mut next.removing_replicas, &change.removing_replicas),
            (&mut next.eligible_leader_replicas, &change.eligible_leader_replicas),
            (&mut next.last_known_elr, &change.last_known_elr),
        ] {
            if let Some(replacement) = replacement {
                *list = nodes(replacement);
            }
        }
        if let Some(directories) = &change.directories {
            next.directories = directories.iter().copied().map(DirectoryId).collect();
        }
        next
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Topics {
    by_id: OrdMap<TopicId, Arc<TopicImage>>,
    ids: OrdMap<FullName, TopicId>,
    /// Each name that holds a `.`, behind the same name with `_` in its place.
    dotted: OrdSet<(FullName, FullName)>,
}

impl Topics {
    pub fn by_id(&self, id: TopicId) -> Option<&Arc<TopicImage>> {
        self.by_id.get(&id)
    }

    pub fn by_name(&self, name: &str) -> Option<&Arc<TopicImage>> {
        self.by_id.get(self.ids.get(name)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<TopicImage>> {
        self.ids.values().map(|id| &self.by_id[id])
    }

    pub fn iter_from(&self, first: FullName) -> impl Iterator<Item = &Arc<TopicImage>> {
        self.ids.range::<_, FullName>(first..).map(|(_, id)| &self.by_id[id])
    }

    pub fn colliding_with(&self, name: &str) -> Option<&FullName> {
        let wanted = without_dots(name);
        if let Some(topic) = self.by_name(&wanted) {
            return Some(&topic.name);
        }
        let (found, dotted) = self.dotted.range((wanted.clone(), FullName::new(""))..).next()?;
        (*found == wanted).then_some(dotted)
    }

    pub fn changed_since<'a>(&'a self, older: &'a Self) -> impl Iterator<Item = TopicId> {
        older.by_id.diff(&self.by_id).map(|item| match item {
            DiffItem::Add(id, _) | DiffItem::Remove(id, _) | DiffItem::Update { new: (id, _), .. } => *id,
        })
    }

    pub fn create(&mut self, name: FullName, id: TopicId) -> Result<(), ReplayError> {
        if self.ids.contains_key(&name) || self.by_id.contains_key(&id) {
            return Err(ReplayError::TopicExists(name, id));
        }
        if name.contains('.') {
            self.dotted.insert((without_dots(&name), name.clone()));
        }
        self.ids.insert(name.clone(), id);
        self.by_id.insert(id, Arc::new(TopicImage { name, id, partitions: OrdMap::new() }));
        Ok(())
    }

    pub fn remove(&mut self, id: TopicId) -> Result<FullName, ReplayError> {
        let name = self.by_id.remove(&id).ok_or(ReplayError::UnknownTopicId(id))?.name.clone();
        self.ids.remove(&name);
        self.dotted.remove(&(without_dots(&name), name.clone()));
        Ok(name)
    }

    pub fn put_partition(&mut self, record: &PartitionRecord) -> Result<(), ReplayError> {
        let id = PartitionId { topic: TopicId(record.topic_id), index: record.partition_id };
        self.store(id, PartitionImage::from_record(record))
    }

    pub fn change_partition(&mut self, change: &PartitionChangeRecord) -> Result<(), ReplayError> {
        let id = PartitionId { topic: TopicId(change.topic_id), index: change.partition_id };
        let topic = self.by_id(id.topic).ok_or(ReplayError::UnknownTopicId(id.topic))?;
        let partition = topic.partition(id.index).ok_or(ReplayError::UnknownPartition(id))?;
        self.store(id, partition.changed_by(change))
    }

    /// Forgets the eligible leaders of one topic, or with an empty name those of all.
    pub fn clear_elr(&mut self, name: &str) -> Result<(), ReplayError> {
        let topics: Vec<Arc<TopicImage>> = match name {
            "" => self.by_id.values().cloned().collect(),
            _ => vec![
                self.by_name(name).ok_or_else(|| ReplayError::UnknownTopic(FullName::new(name)))?.clone(),
            ],
        };
        let change = PartitionChangeRecord {
            eligible_leader_replicas: Some(Vec::new()),
            last_known_elr: Some(Vec::new()),
            ..Default::default()
        };
        for topic in topics {
            for (&index, partition) in &topic.partitions {
                if !partition.eligible_leader_replicas.is_empty() || !partition.last_known_elr.is_empty() {
                    self.store(PartitionId { topic: topic.id, index }, partition.changed_by(&change))?;
                }
            }
        }
        Ok(())
    }

    fn store(&mut self, id: PartitionId, mut partition: PartitionImage) -> Result<(), ReplayError> {
        // Records from before directories had ids name none, even when they change the replicas.
        if partition.directories.iter().all(|&directory| directory == DirectoryId::MIGRATING) {
            partition.directories = vec![DirectoryId::MIGRATING; partition.replicas.len()].into();
        }
        if partition.directories.len() != partition.replicas.len() {
            return Err(ReplayError::DirectoryCount(id));
        }
        let topic = self.by_id.get_mut(&id.topic).ok_or(ReplayError::UnknownTopicId(id.topic))?;
        Arc::make_mut(topic).partitions.insert(id.index, Arc::new(partition));
        Ok(())
    }
}

/// As records list them.
pub(crate) fn numbers(nodes: &[NodeId]) -> Vec<i32> {
    nodes.iter().map(|node| node.0).collect()
}

fn nodes(numbers: &[i32]) -> Box<[NodeId]> {
    numbers.iter().copied().map(NodeId).collect()
}

fn without_dots(name: &str) -> FullName {
    FullName::new(&name.replace('.', "_"))
}
