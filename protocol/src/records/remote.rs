//! The records of `__remote_log_metadata`. Their keys are null.

use bytes::Bytes;
use uuid::Uuid;

use super::framing::{frame, take_frame};
use super::unreadable;
use crate::PartitionId;
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, Malformed, StrBytes};

pub const COPY_STARTED: i8 = 0;
pub const COPY_FINISHED: i8 = 1;
pub const DELETE_STARTED: i8 = 2;
pub const DELETE_FINISHED: i8 = 3;

const WHAT: &str = "a record of remote metadata";

pub(super) const LAYOUTS: &[&Layout] = &[
    RemoteLogSegmentMetadataRecord::LAYOUT,
    RemoteLogSegmentMetadataUpdateRecord::LAYOUT,
    RemotePartitionDeleteMetadataRecord::LAYOUT,
];

#[derive(Debug, Clone, PartialEq)]
pub enum RemoteRecord {
    Segment(RemoteLogSegmentMetadataRecord),
    Update(RemoteLogSegmentMetadataUpdateRecord),
    PartitionDelete(RemotePartitionDeleteMetadataRecord),
}

impl RemoteRecord {
    pub fn encode(&self) -> Bytes {
        let encoded = match self {
            Self::Segment(record) => wire::encode_after(&frame(0, 0), record, 0),
            Self::Update(record) => wire::encode_after(&frame(1, 0), record, 0),
            Self::PartitionDelete(record) => wire::encode_after(&frame(2, 0), record, 0),
        };
        encoded.expect("a topic's name fits the schema")
    }

    pub fn decode(mut value: Bytes) -> Result<Self, DecodeError> {
        match take_frame(&mut value, WHAT)? {
            (0, version) => wire::decode(&mut value, version).map(Self::Segment),
            (1, version) => wire::decode(&mut value, version).map(Self::Update),
            (2, version) => wire::decode(&mut value, version).map(Self::PartitionDelete),
            (other, _) => Err(unreadable(WHAT, Malformed::UnknownType(other.into()))),
        }
    }

    pub fn partition(&self) -> PartitionId {
        let entry = match self {
            Self::Segment(record) => &record.remote_log_segment_id.topic_id_partition,
            Self::Update(record) => &record.remote_log_segment_id.topic_id_partition,
            Self::PartitionDelete(record) => &record.topic_id_partition,
        };
        PartitionId { topic: crate::TopicId(entry.id), index: entry.partition }
    }
}

/// Which of the topic's `count` partitions has the records about `partition`, as Kafka chooses it.
pub fn home_of(partition: PartitionId, count: i32) -> i32 {
    let (high, low) = partition.topic.0.as_u64_pair();
    let fold = |half: u64| (half ^ half >> 32) as u32;
    let parts = [fold(low), fold(high), partition.index as u32];
    let hash = parts.into_iter().fold(1u32, |hash, part| hash.wrapping_mul(31).wrapping_add(part));
    crate::partition_for_key(&hash.to_be_bytes(), count)
}

schema! {
    /// A segment is about to be copied. Its end offset is its last.
    record RemoteLogSegmentMetadataRecord (versions 0..=0, flexible 0..) {
        remote_log_segment_id: RemoteLogSegmentIdEntry;
        start_offset: i64;
        end_offset: i64;
        broker_id: i32;
        max_timestamp_ms: i64;
        event_timestamp_ms: i64;
        segment_leader_epochs: Vec<SegmentLeaderEpochEntry>;
        segment_size_in_bytes: i32;
        custom_metadata: Option<Bytes>, null(0..), default(None);
        remote_log_segment_state: i8;
        txn_index_empty: bool, tag(0);
    }

    /// A segment has another state.
    record RemoteLogSegmentMetadataUpdateRecord (versions 0..=0, flexible 0..) {
        remote_log_segment_id: RemoteLogSegmentIdEntry;
        broker_id: i32;
        event_timestamp_ms: i64;
        custom_metadata: Option<Bytes>, null(0..), default(None);
        remote_log_segment_state: i8;
    }

    /// A whole partition is on its way out.
    record RemotePartitionDeleteMetadataRecord (versions 0..=0, flexible 0..) {
        topic_id_partition: TopicIdPartitionEntry;
        broker_id: i32;
        event_timestamp_ms: i64;
        remote_partition_delete_state: i8;
    }

    struct RemoteLogSegmentIdEntry {
        topic_id_partition: TopicIdPartitionEntry;
        id: Uuid;
    }

    struct TopicIdPartitionEntry {
        name: StrBytes;
        id: Uuid;
        partition: i32;
    }

    struct SegmentLeaderEpochEntry {
        leader_epoch: i32;
        offset: i64;
    }
}
