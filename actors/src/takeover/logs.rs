//! The partitions' logs: how their segments begin, and every record of the internal topics.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use bytes::Bytes;
use klamm_config::broker;
use klamm_machines::image::Image;
use klamm_protocol::batch::Record;
use klamm_protocol::records::internal::InternalTopic;
use klamm_protocol::records::remote::RemoteRecord;
use klamm_protocol::wire::DecodeError;
use klamm_protocol::{Offset, PartitionId};
use klamm_storage::remote::Catalog;
use klamm_storage::{LogView, OldMessages, StorageError, partition_folders};

use super::finding::some_of;
use super::{Finding, Inspection, Kind};

/// What this node's partitions of `__remote_log_metadata` say, which is seldom all.
pub(super) type Copies = BTreeMap<PartitionId, Catalog>;

pub(super) const UNTIER: &str = "Copy what you need of them into a topic that is not tiered. Then delete each, or set both \
    remote.storage.enable=false and remote.log.delete.on.disable=true, which deletes its remote segments.";

/// One is enough for an obstacle. Others are kept only in case a later record replaces it.
const MAX_UNREADABLE_KEYS: usize = 100_000;

impl Inspection<'_> {
    /// A log that cannot be read costs only that replica, so it is no obstacle.
    pub(super) fn each_log(&mut self, mut look: impl FnMut(&mut Self, &LogView) -> Result<(), StorageError>) {
        let (files, settings) = (self.files, self.settings);
        for dir in settings.log_dirs().iter().filter(|_| settings.is_broker()) {
            let folders = partition_folders(&**files, dir).map_err(|error| self.note_damage(error));
            for folder in folders.unwrap_or_default() {
                let looked =
                    LogView::of(files, &folder).and_then(|log| log.map_or(Ok(()), |log| look(self, &log)));
                looked.unwrap_or_else(|error| self.note_damage(error));
            }
        }
    }

    pub(super) fn check_logs(&mut self) -> Copies {
        let mut copies = Copies::new();
        self.each_log(|it, log| match (log.old_messages()?, InternalTopic::named(&log.name.topic)) {
            (Some(old), _) => {
                it.findings.push(old_format(log, &old));
                Ok(())
            }
            (None, Some(topic)) => it.check_records(log, topic, &mut copies),
            (None, None) => Ok(()),
        });
        copies
    }

    pub(super) fn check_copies(&mut self, image: &Image, copies: &Copies) {
        let (own_id, is_kafkas) = (self.settings.node_id(), !self.is_ours());
        let foreign = image.tiered_topics().filter(|topic| {
            let known = || {
                topic
                    .partitions
                    .keys()
                    .filter_map(|&index| copies.get(&PartitionId { topic: topic.id, index }))
            };
            let is_here = topic.partitions.values().any(|partition| partition.replicas.contains(&own_id));
            // Kafka can have tiered a replica only through a plug-in.
            known().any(Catalog::has_foreign)
                || is_kafkas && is_here && known().all(|it| it.own().next().is_none())
        });
        if let Some(topics) = some_of(foreign.map(|topic| topic.name.as_str())) {
            self.findings.push(Finding::obstacle(
                Kind::RemoteTier,
                format!("A Java plug-in keeps the remote segments of {topics}, in a layout that Klamm cannot read."),
                UNTIER,
            ));
        }
    }

    fn check_records(
        &mut self,
        log: &LogView,
        topic: InternalTopic,
        copies: &mut Copies,
    ) -> Result<(), StorageError> {
        let limit_bytes = self.settings.get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize;
        let mut unreadable = BTreeMap::<Bytes, (Offset, DecodeError)>::new();
        let damage = log.walk(Offset::ZERO, |batch| {
            let records = match batch.records(limit_bytes) {
                _ if batch.is_control() => return ControlFlow::Continue(()),
                Ok(records) => records,
                Err(damage) => return ControlFlow::Break(damage),
            };
            for record in records {
                let key = record.key.as_deref().unwrap_or_default();
                match read(topic, &record, copies) {
                    Err(error) if unreadable.len() < MAX_UNREADABLE_KEYS => {
                        unreadable.insert(Bytes::copy_from_slice(key), (record.offset, error));
                    }
                    Ok(()) if topic != InternalTopic::Remote => _ = unreadable.remove(key),
                    _ => {}
                }
            }
            ControlFlow::Continue(())
        });
        if let Some((offset, cause)) = unreadable.values().min_by_key(|(offset, _)| *offset) {
            self.findings.push(Finding::obstacle(
                Kind::RecordVersion,
                format!("{:?} has a record that Klamm cannot read, at offset {offset}: {cause}.", log.path()),
                "`klamm log dump` shows its key. While Kafka runs, delete the group or let the transactional id expire. \
                 If a Kafka later than 4.4 writes such records, leave the cluster on Kafka.",
            ));
        }
        damage?.map_or(Ok(()), |damage| Err(StorageError::corrupt(log.path(), damage)))
    }

    fn note_damage(&mut self, error: StorageError) {
        let remedy = "Klamm would not serve what it cannot read. See that another replica is in sync.";
        self.findings.push(Finding::warning(Kind::Directories, format!("{error}."), remedy));
    }
}

fn read(topic: InternalTopic, record: &Record, copies: &mut Copies) -> Result<(), DecodeError> {
    let meaning = topic.meaning_of(record.key.clone().unwrap_or_default())?;
    match (meaning.read_value, record.value.clone()) {
        (_, Some(value)) if topic == InternalTopic::Remote => {
            RemoteRecord::decode(value).map(|it| copies.entry(it.partition()).or_default().apply(&it))
        }
        (Some(read_value), Some(value)) => read_value(value).map(drop),
        _ => Ok(()),
    }
}

fn old_format(log: &LogView, old: &OldMessages) -> Finding {
    let reach = old.before.map_or("in its newest segment".to_owned(), |end| format!("before offset {end}"));
    Finding::obstacle(
        Kind::MessageFormat,
        format!("{:?} has messages in format {}, from before Kafka 0.11, {reach}.", log.path(), old.format),
        "While Kafka runs, let retention or `kafka-delete-records.sh` remove those segments. In a compacted topic, \
         write each old key again and let the cleaner drop the old messages.",
    )
}
