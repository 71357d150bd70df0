//! One remote segment, the records that tell its story, and the keys of its objects.

use std::ops::Range;

use bytes::{Buf, Bytes};
use klamm_config::limits::tiering::{CHUNK_BYTES, PART_BYTES};
use klamm_protocol::records::remote::*;
use klamm_protocol::{FullName, LeaderEpoch, NodeId, Offset, PartitionId, TopicId};
use uuid::Uuid;

use crate::dir::names::is_safe_topic;
use crate::epochs::Epochs;

/// Begins the custom metadata of a segment that has this layout. Its image offset and its log's start follow.
const LAYOUT_MARK: &[u8] = b"klamm1";
/// The custom metadata of a [`Step::Abandon`].
pub(super) const ONLY_IF_UNFINISHED: &[u8] = b"klamm1:unfinished";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RemoteSegment {
    pub id: Uuid,
    pub topic: FullName,
    pub partition: PartitionId,
    pub offsets: Range<Offset>,
    pub size_bytes: u64,
    /// Its largest timestamp, or when it was last written if no record has one.
    pub newest_ms: i64,
    pub has_aborts: bool,
    /// How far its author had read the cluster's metadata. Whoever has read less cannot tell whether its topic is
    /// gone, or its author deposed. `None` if a Kafka plug-in has stored it, in a layout that Klamm does not know.
    pub image_offset: Option<Offset>,
    /// Where its log began when it was copied.
    pub log_start: Offset,
    pub state: State,
    pub(crate) epochs: Epochs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Copying,
    Copied,
    Deleting,
    /// It is being deleted, but its author may still be writing objects.
    Abandoned {
        since_ms: i64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    FinishCopy,
    StartDeletion,
    /// Starts the deletion unless the copy has been finished meanwhile, since a replica may then rely on it.
    Abandon,
    FinishDeletion,
}

/// Who writes a record, and when.
#[derive(Debug, Clone, Copy)]
pub struct Author {
    pub broker: NodeId,
    pub now_ms: i64,
}

impl RemoteSegment {
    pub fn last_epoch(&self) -> Option<LeaderEpoch> {
        self.epochs.latest()
    }

    pub fn topic_folder(&self) -> String {
        format!("{}/{}/", self.topic, self.partition.topic)
    }

    pub fn folder(&self) -> String {
        let (index, start) = (self.partition.index, self.offsets.start.0);
        format!("{}{index}/{start:020}-{}/", self.topic_folder(), TopicId(self.id))
    }

    pub fn indexes_key(&self) -> String {
        format!("{}indexes", self.folder())
    }

    pub fn part_key(&self, nth: u64) -> String {
        format!("{}{nth:03}.log", self.folder())
    }

    pub fn chunk_count(&self) -> u32 {
        self.size_bytes.div_ceil(CHUNK_BYTES) as u32
    }

    /// The object that holds a chunk, and where.
    pub fn place_of(&self, chunk: u32) -> (String, Range<u64>) {
        let position = u64::from(chunk) * CHUNK_BYTES;
        let start = position % PART_BYTES;
        (self.part_key(position / PART_BYTES), start..start + CHUNK_BYTES.min(self.size_bytes - position))
    }

    /// The record that begins its copy.
    pub fn announce(&self, by: Author) -> RemoteRecord {
        let epochs = self.epochs.entries().iter();
        let note = |offset: Offset| {
            Bytes::from([LAYOUT_MARK, &offset.0.to_be_bytes(), &self.log_start.0.to_be_bytes()].concat())
        };
        RemoteRecord::Segment(RemoteLogSegmentMetadataRecord {
            remote_log_segment_id: self.entry(),
            start_offset: self.offsets.start.0,
            end_offset: self.offsets.end.0 - 1,
            broker_id: by.broker.0,
            max_timestamp_ms: self.newest_ms,
            event_timestamp_ms: by.now_ms,
            segment_leader_epochs: epochs
                .map(|(epoch, start)| SegmentLeaderEpochEntry { leader_epoch: epoch.0, offset: start.0 })
                .collect(),
            segment_size_in_bytes: self.size_bytes as i32,
            custom_metadata: self.image_offset.map(note),
            remote_log_segment_state: COPY_STARTED,
            txn_index_empty: !self.has_aborts,
        })
    }

    pub fn record(&self, step: Step, by: Author) -> RemoteRecord {
        RemoteRecord::Update(RemoteLogSegmentMetadataUpdateRecord {
            remote_log_segment_id: self.entry(),
            broker_id: by.broker.0,
            event_timestamp_ms: by.now_ms,
            custom_metadata: (step == Step::Abandon).then_some(Bytes::from_static(ONLY_IF_UNFINISHED)),
            remote_log_segment_state: match step {
                Step::FinishCopy => COPY_FINISHED,
                Step::StartDeletion | Step::Abandon => DELETE_STARTED,
                Step::FinishDeletion => DELETE_FINISHED,
            },
        })
    }

    /// `None` if no segment could be as the record says.
    pub(super) fn announced(record: &RemoteLogSegmentMetadataRecord) -> Option<Self> {
        let RemoteLogSegmentIdEntry { topic_id_partition: entry, id } = &record.remote_log_segment_id;
        let mut epochs: Vec<_> = record
            .segment_leader_epochs
            .iter()
            .map(|it| (LeaderEpoch(it.leader_epoch), Offset(it.offset)))
            .collect();
        epochs.sort_unstable();
        let note = record.custom_metadata.as_deref().and_then(|note| note.strip_prefix(LAYOUT_MARK));
        let note =
            note.and_then(|mut note| Some([note.try_get_i64().ok()?, note.try_get_i64().ok()?].map(Offset)));
        let segment = Self {
            id: *id,
            topic: FullName::new(&entry.name),
            partition: PartitionId { topic: TopicId(entry.id), index: entry.partition },
            offsets: Offset::known(record.start_offset)?..Offset(record.end_offset.checked_add(1)?),
            size_bytes: record.segment_size_in_bytes.try_into().ok()?,
            newest_ms: record.max_timestamp_ms,
            has_aborts: !record.txn_index_empty,
            image_offset: note.map(|[image_offset, _]| image_offset),
            log_start: note.map_or(Offset::ZERO, |[_, log_start]| log_start),
            state: State::Copying,
            epochs: epochs.into_iter().collect(),
        };
        let is_sound = !segment.offsets.is_empty()
            && is_safe_topic(&segment.topic)
            && ![".", ".."].contains(&&*segment.topic);
        (record.remote_log_segment_state == COPY_STARTED && is_sound).then_some(segment)
    }

    fn entry(&self) -> RemoteLogSegmentIdEntry {
        let PartitionId { topic, index } = self.partition;
        RemoteLogSegmentIdEntry {
            topic_id_partition: TopicIdPartitionEntry {
                name: self.topic.to_wire(),
                id: topic.0,
                partition: index,
            },
            id: self.id,
        }
    }
}
