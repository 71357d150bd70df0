//! How each offset of a transaction fared.

use uuid::Uuid;

use super::TopicName;
use crate::wire::schema::schema;

schema! {
    response TxnOffsetCommitResponse (versions 0..=6, flexible 3.., key 28) {
        throttle_time_ms: i32;
        topics: Vec<TxnOffsetCommitResponseTopic>;
    }

    struct TxnOffsetCommitResponseTopic {
        name: TopicName, in(0..=5);
        topic_id: Uuid, in(6..);
        partitions: Vec<TxnOffsetCommitResponsePartition>;
    }

    struct TxnOffsetCommitResponsePartition {
        partition_index: i32;
        error_code: i16;
    }
}
