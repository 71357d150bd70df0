//! The counts of brokers and partitions that operators watch.

use imbl::ordmap::DiffItem;

use crate::image::{Image, PartitionImage};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub active_brokers: i64,
    pub fenced_brokers: i64,
    /// In a controlled shutdown, and so neither active nor yet fenced.
    pub stopping_brokers: i64,
    pub topics: i64,
    pub partitions: i64,
    pub offline_partitions: i64,
    /// Those that their preferred replica does not lead, the offline ones included.
    pub displaced_partitions: i64,
    pub reassigning_partitions: i64,
}

/// Keeps the counts from one image to the next, at a cost in proportion to the change.
#[derive(Debug, Default)]
pub struct Census {
    counted: Image,
    counts: Counts,
}

impl Census {
    pub fn follow(&mut self, image: &Image) -> Counts {
        let counts = &mut self.counts;
        for id in image.changed_topics(&self.counted) {
            let (old, new) = (self.counted.topic_by_id(id), image.topic_by_id(id));
            counts.topics += i64::from(new.is_some()) - i64::from(old.is_some());
            let [old, new] =
                [old, new].map(|topic| topic.map(|it| it.partitions.clone()).unwrap_or_default());
            for item in old.diff(&new) {
                match item {
                    DiffItem::Add(_, new) => counts.add(new, 1),
                    DiffItem::Remove(_, old) => counts.add(old, -1),
                    DiffItem::Update { old: (_, old), new: (_, new) } => {
                        counts.add(old, -1);
                        counts.add(new, 1);
                    }
                }
            }
        }
        (counts.active_brokers, counts.fenced_brokers, counts.stopping_brokers) = (0, 0, 0);
        for broker in image.brokers() {
            counts.active_brokers += i64::from(broker.is_active());
            counts.fenced_brokers += i64::from(broker.fenced);
            counts.stopping_brokers += i64::from(!broker.fenced && broker.in_controlled_shutdown);
        }
        self.counted = image.clone();
        *counts
    }
}

impl Counts {
    fn add(&mut self, partition: &PartitionImage, times: i64) {
        self.partitions += times;
        self.offline_partitions += times * i64::from(partition.leader.is_none());
        self.displaced_partitions += times * i64::from(!partition.has_preferred_leader());
        self.reassigning_partitions += times * i64::from(partition.is_reassigning());
    }
}
