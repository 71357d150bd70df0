//! The offset found for each partition.

use super::TopicName;
use crate::wire::schema::schema;

schema! {
    response ListOffsetsResponse (versions 1..=11, flexible 6.., key 2) {
        throttle_time_ms: i32, in(2..);
        topics: Vec<ListOffsetsTopicResponse>;
    }

    struct ListOffsetsTopicResponse {
        name: TopicName;
        partitions: Vec<ListOffsetsPartitionResponse>;
    }

    struct ListOffsetsPartitionResponse {
        partition_index: i32;
        error_code: i16;
        timestamp: i64, default(-1);
        offset: i64, default(-1);
        leader_epoch: i32, in(4..), default(-1);
    }
}
