//! How each marker fared in each partition.

use super::TopicName;
use crate::wire::schema::schema;

schema! {
    response WriteTxnMarkersResponse (versions 1..=2, flexible 1.., key 27) {
        markers: Vec<WritableTxnMarkerResult>;
    }

    struct WritableTxnMarkerResult {
        producer_id: i64;
        topics: Vec<WritableTxnMarkerTopicResult>;
    }

    struct WritableTxnMarkerTopicResult {
        name: TopicName;
        partitions: Vec<WritableTxnMarkerPartitionResult>;
    }

    struct WritableTxnMarkerPartitionResult {
        partition_index: i32;
        error_code: i16;
    }
}
