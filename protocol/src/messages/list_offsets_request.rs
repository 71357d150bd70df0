//! Asks for offsets by time, or by a negative code such as -1 for the latest.

use super::{BrokerId, TopicName};
use crate::wire::schema::schema;

schema! {
    request ListOffsetsRequest (versions 1..=11, flexible 6.., key 2 -> super::ListOffsetsResponse) {
        replica_id: BrokerId;
        isolation_level: i8, in(2..);
        topics: Vec<ListOffsetsTopic>;
        timeout_ms: i32, in(10..);
    }

    struct ListOffsetsTopic {
        name: TopicName;
        partitions: Vec<ListOffsetsPartition>;
    }

    struct ListOffsetsPartition {
        partition_index: i32;
        current_leader_epoch: i32, in(4..), default(-1);
        timestamp: i64;
    }
}
