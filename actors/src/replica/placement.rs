//! Which log directory holds a replica.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_config::Settings;
use klamm_protocol::{DirectoryId, TopicId, TopicPartition};

use crate::disk::{Disk, Disks};

pub(super) struct Placement {
    /// The folders that were there at the start, and that no replica has claimed.
    unclaimed: HashMap<TopicPartition, Vec<(usize, Option<TopicId>)>>,
}

impl Placement {
    pub fn survey(disks: &Disks) -> Self {
        let mut unclaimed = HashMap::<_, Vec<_>>::new();
        for (index, disk) in disks.data().iter().enumerate() {
            for log in disk.dir.found() {
                unclaimed.entry(log.name).or_default().push((index, log.topic_id));
            }
        }
        Self { unclaimed }
    }

    pub fn has_found(&self, name: &TopicPartition) -> bool {
        self.unclaimed.get(name).is_some_and(|folders| !folders.is_empty())
    }

    /// Where its files are, or else where the metadata wants it, or else where there are the fewest.
    pub fn place(
        &mut self,
        name: &TopicPartition,
        topic: TopicId,
        assigned: Option<DirectoryId>,
        disks: &Disks,
        settings: &Settings,
    ) -> Arc<Disk> {
        let disks = disks.data();
        let is_assigned = |index: usize| Some(disks[index].id()) == assigned;
        let existing = self.unclaimed.get_mut(name).and_then(|folders| {
            let own = (0..folders.len()).filter(|&at| folders[at].1.is_none_or(|id| id == topic));
            let best = own.max_by_key(|&at| (folders[at].1.is_some(), is_assigned(folders[at].0)))?;
            Some(folders.swap_remove(best).0)
        });
        let index = existing.unwrap_or_else(|| {
            let unfitness = |&index: &usize| {
                let disk = &disks[index];
                (!is_assigned(index), !disk.is_usable(), disk.is_cordoned(settings), disk.replica_count())
            };
            (0..disks.len()).min_by_key(unfitness).expect("a broker has a log directory")
        });
        // A folder of another topic that is in the way is set aside when the log is opened.
        if let Some(folders) = self.unclaimed.get_mut(name) {
            folders.retain(|(other, _)| *other != index);
        }
        disks[index].count_replicas(1);
        disks[index].clone()
    }

    /// Renames the folders that the metadata does not know. Like Kafka, we leave them for an operator.
    pub fn set_aside_strays(&mut self, disks: &Disks) {
        for (name, folders) in std::mem::take(&mut self.unclaimed) {
            for (index, topic_id) in folders {
                let (name, dir) = (name.clone(), disks.data()[index].dir.clone());
                disks.data()[index].readers.submit(move || {
                    // A topic of that name may have been created meanwhile.
                    if dir.find(&name).is_none_or(|log| log.topic_id != topic_id) {
                        return;
                    }
                    match dir.set_aside(&name) {
                        Ok(()) => tracing::warn!(log = %name, "a log that the metadata does not know now ends in -stray"),
                        Err(error) => tracing::warn!(log = %name, %error, "cannot set aside a stray log"),
                    }
                });
            }
        }
    }
}
