//! A group's committed offsets. The store knows nothing of members, so every protocol shares it.

use std::collections::BTreeMap;

use klamm_protocol::records::offsets::OffsetCommitValue;
use klamm_protocol::{KafkaError, Offset, ProducerId, TopicId, TopicPartition, wire};

use super::effects::Step;
use super::records::Record;
use super::request::{Commit, Committed, Fetch, Fetched, Outcome};
use crate::shard::{Ending, Entry};

#[derive(Default)]
pub struct OffsetStore {
    committed: BTreeMap<TopicPartition, Stored>,
    /// What open transactions hold for each partition, in log order. No list is empty.
    unstable: BTreeMap<TopicPartition, Vec<(ProducerId, Stored)>>,
}

pub struct Stored {
    committed: Committed,
    /// Where its record is. Of two, the later one counts, whichever is committed first.
    at: Offset,
    pub commit_ms: i64,
    /// Only the oldest clients choose their own.
    pub expires_ms: Option<i64>,
}

/// Writes the records of a commit whose sender has been checked.
pub fn write(commit: Commit, step: &mut Step) -> Vec<Outcome> {
    step.transaction = commit.transaction;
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
            metadata: wire::text(&committed.metadata),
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
    pub fn insert(&mut self, partition: TopicPartition, value: &OffsetCommitValue, entry: &Entry) {
        let (metadata, topic_id) = (value.metadata.as_str().into(), TopicId(value.topic_id));
        let stored = Stored {
            committed: Committed {
                offset: value.offset,
                leader_epoch: value.leader_epoch,
                metadata,
                topic_id,
            },
            at: entry.offset,
            commit_ms: value.commit_timestamp,
            expires_ms: Some(value.expire_timestamp).filter(|&expires_ms| expires_ms != -1),
        };
        match entry.transaction {
            Some(producer) => self.unstable.entry(partition).or_default().push((producer, stored)),
            None => drop(self.committed.insert(partition, stored)),
        }
    }

    /// The news may come after records of the producer's next transaction, and again after a restart.
    pub fn end_transaction(&mut self, ending: Ending) {
        self.unstable.retain(|partition, held| {
            for (_, stored) in
                held.extract_if(.., |(producer, it)| *producer == ending.producer && it.at < ending.offset)
            {
                if ending.commits && self.committed.get(partition).is_none_or(|other| other.at < stored.at) {
                    self.committed.insert(partition.clone(), stored);
                }
            }
            !held.is_empty()
        });
    }

    /// The offsets that no open transaction may change.
    pub fn stable(&self) -> impl Iterator<Item = (&TopicPartition, &Stored)> {
        self.committed.iter().filter(|(partition, _)| !self.unstable.contains_key(partition))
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
                Ok(self.committed.get(partition).map(|stored| stored.committed.clone()))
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
        let committed =
            self.committed.iter().map(|(partition, stored)| (partition, stored.committed.topic_id));
        let unstable = self.unstable.iter().filter(|(partition, _)| !self.committed.contains_key(partition));
        committed.chain(unstable.map(|(partition, held)| (partition, held[0].1.committed.topic_id)))
    }
}
