//! Stores a group's offsets inside a transaction, by topic name or, from v6, by id.

use uuid::Uuid;

use super::{GroupId, TopicName};
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request TxnOffsetCommitRequest (versions 0..=6, flexible 3.., key 28 -> super::TxnOffsetCommitResponse) {
        transactional_id: StrBytes;
        group_id: GroupId;
        producer_id: i64;
        producer_epoch: i16;
        generation_id_or_member_epoch: i32, in(3..), default(-1);
        member_id: StrBytes, in(3..);
        group_instance_id: Option<StrBytes>, in(3..), null(3..);
        topics: Vec<TxnOffsetCommitRequestTopic>;
    }

    struct TxnOffsetCommitRequestTopic {
        name: TopicName, in(0..=5);
        topic_id: Uuid, in(6..);
        partitions: Vec<TxnOffsetCommitRequestPartition>;
    }

    struct TxnOffsetCommitRequestPartition {
        partition_index: i32;
        committed_offset: i64;
        committed_leader_epoch: i32, in(2..), default(-1);
        committed_metadata: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
    }
}
