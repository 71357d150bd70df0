//! A group's committed offsets. The store knows nothing of members, so every protocol shares it.

use std::collections::BTreeMap;

use klamm_protocol::records::offsets::OffsetCommitValue;
use klamm_protocol::{KafkaError, TopicId, TopicPartition};

use super::effects::Step;
use super::records::Record;
use super::request::{Commit, Committed, Fetch, Fetched, Outcome};

#[derive(Default)]
pub struct OffsetStore {
    committed: BTreeMap<TopicPartition, Committed>,
    /// The partitions for which an open transaction holds an offset.
    unstable: BTreeMap<TopicPartition, TopicId>,
}

/// Writes the records of a commit whose sender has been checked.
pub fn write(commit: Commit, step: &mut Step) -> Vec<Outcome> {
    let now_ms = step.context.now_ms;
    let max_chars = step.context.rules.max_offset_metadata_chars;
    let expires_ms = commit.retention_ms.map_or(-1, |retention_ms| now_ms.saturating_add(retention_ms));
    let write_one = |(partition, committed): (TopicPartition, Committed)| {
        if committed.metadata.len() > max_chars && committed.metadata.encode_utf16().count() > max_chars {
            return Err(KafkaError::OffsetMetadataTooLarge);
        }
        let value = OffsetCommitValue {
            offset: committed.offset,
            leader_epoch: committed.leader_epoch.max(-1),
            metadata: super::records::wire_text(&committed.metadata),
            commit_timestamp: now_ms,
            expire_timestamp: expires_ms,
            topic_id: committed.topic_id.0,
        };
        step.records.push(Record::Offset(partition, Some(value)));
        Ok(())
    };
    commit.offsets.into_iter().map(write_one).collect()
}

impl OffsetStore {
    pub fn insert(
        &mut self,
        partition: TopicPartition,
        value: &OffsetCommitValue,
        in_open_transaction: bool,
    ) {
        let topic_id = TopicId(value.topic_id);
        if in_open_transaction {
            self.unstable.insert(partition, topic_id);
        } else {
            let metadata = value.metadata.as_str().into();
            let committed =
                Committed { offset: value.offset, leader_epoch: value.leader_epoch, metadata, topic_id };
            self.committed.insert(partition, committed);
        }
    }

    pub fn remove(&mut self, partition: &TopicPartition) {
        self.committed.remove(partition);
        self.unstable.remove(partition);
    }

    pub fn fetch(&self, fetch: &Fetch) -> Vec<Fetched> {
        let fetch_one = |partition: &TopicPartition| {
            let committed = if fetch.require_stable && self.unstable.contains_key(partition) {
                Err(KafkaError::UnstableOffsetCommit)
            } else {
                Ok(self.committed.get(partition).cloned())
            };
            Fetched { partition: partition.clone(), committed }
        };
        match &fetch.partitions {
            Some(partitions) => partitions.iter().map(fetch_one).collect(),
            None => self.committed.keys().map(fetch_one).collect(),
        }
    }

    /// Whether the partition has an offset, stable or not.
    pub fn contains(&self, partition: &TopicPartition) -> bool {
        self.committed.contains_key(partition) || self.unstable.contains_key(partition)
    }

    /// Each partition that has an offset, stable or not, with the id of the topic that it was meant for.
    pub fn partitions(&self) -> impl Iterator<Item = (&TopicPartition, TopicId)> {
        let committed = self.committed.iter().map(|(partition, committed)| (partition, committed.topic_id));
        let unstable = self.unstable.iter().filter(|(partition, _)| !self.committed.contains_key(partition));
        committed.chain(unstable.map(|(partition, topic_id)| (partition, *topic_id)))
    }
}
