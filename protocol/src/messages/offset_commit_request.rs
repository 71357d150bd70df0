//! Stores a group's offsets, by topic name or, from v10, by id.

use uuid::Uuid;

use super::{GroupId, TopicName};
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request OffsetCommitRequest (versions 2..=10, flexible 8.., key 8 -> super::OffsetCommitResponse) {
        group_id: GroupId;
        generation_id_or_member_epoch: i32, default(-1);
        member_id: StrBytes;
        group_instance_id: Option<StrBytes>, in(7..), null(7..);
        retention_time_ms: i64, in(0..=4), default(-1);
        topics: Vec<OffsetCommitRequestTopic>;
    }

    struct OffsetCommitRequestTopic {
        name: TopicName, in(0..=9);
        topic_id: Uuid, in(10..);
        partitions: Vec<OffsetCommitRequestPartition>;
    }

    struct OffsetCommitRequestPartition {
        partition_index: i32;
        committed_offset: i64;
        committed_leader_epoch: i32, in(6..), default(-1);
        committed_metadata: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
    }
}
