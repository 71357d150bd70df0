//! The values that a share group keeps in `__consumer_offsets`, and the records of `__share_group_state`.

use uuid::Uuid;

use crate::messages::consumer_groups::{NamedPartitions, TopicPartitions};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{Decodable, StrBytes};

/// The types of key in `__share_group_state`.
pub const SNAPSHOT: i16 = 0;
pub const UPDATE: i16 = 1;

schema! {
    record ShareGroupMetadataValue (versions 0..=0, flexible 0..) {
        epoch: i32;
        metadata_hash: i64;
    }

    record ShareGroupMemberMetadataValue (versions 0..=0, flexible 0..) {
        rack_id: Option<StrBytes>, null(0..);
        client_id: StrBytes;
        client_host: StrBytes;
        subscribed_topic_names: Vec<StrBytes>;
    }

    record ShareGroupCurrentMemberAssignmentValue (versions 0..=0, flexible 0..) {
        member_epoch: i32;
        previous_member_epoch: i32;
        state: i8;
        assigned_partitions: Vec<TopicPartitions>;
    }

    /// The partitions for which the share coordinators have state, or may have.
    record ShareGroupStatePartitionMetadataValue (versions 0..=0, flexible 0..) {
        initializing_topics: Vec<NamedPartitions>;
        initialized_topics: Vec<NamedPartitions>;
        deleting_topics: Vec<NamedTopic>;
    }

    struct NamedTopic {
        topic_id: Uuid;
        topic_name: StrBytes;
    }

    /// The key of an update has the same form.
    record ShareSnapshotKey (versions 0..=0) {
        group_id: StrBytes;
        topic_id: Uuid;
        partition: i32;
    }

    record ShareSnapshotValue (versions 0..=0, flexible 0..) {
        snapshot_epoch: i32;
        state_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        delivery_complete_count: i32, tag(0), default(-1);
        create_timestamp: i64;
        write_timestamp: i64;
        state_batches: Vec<StateBatch>;
    }

    /// It adds to the last snapshot, and to the updates since.
    record ShareUpdateValue (versions 0..=0, flexible 0..) {
        snapshot_epoch: i32;
        leader_epoch: i32;
        start_offset: i64;
        delivery_complete_count: i32, tag(0), default(-1);
        state_batches: Vec<StateBatch>;
    }

    struct StateBatch {
        first_offset: i64;
        last_offset: i64;
        delivery_state: i8;
        delivery_count: i16;
    }
}

pub(super) const LAYOUTS: &[&Layout] = &[
    ShareGroupMetadataValue::LAYOUT,
    ShareGroupMemberMetadataValue::LAYOUT,
    ShareGroupCurrentMemberAssignmentValue::LAYOUT,
    ShareGroupStatePartitionMetadataValue::LAYOUT,
    ShareSnapshotKey::LAYOUT,
    ShareSnapshotValue::LAYOUT,
    ShareUpdateValue::LAYOUT,
];
