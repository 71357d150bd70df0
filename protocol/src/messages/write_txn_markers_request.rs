//! A coordinator has a leader end transactions in its partitions.

use super::TopicName;
use crate::wire::schema::schema;

schema! {
    request WriteTxnMarkersRequest (versions 1..=2, flexible 1.., key 27 -> super::WriteTxnMarkersResponse) {
        markers: Vec<WritableTxnMarker>;
    }

    struct WritableTxnMarker {
        producer_id: i64;
        producer_epoch: i16;
        transaction_result: bool;
        topics: Vec<WritableTxnMarkerTopic>;
        coordinator_epoch: i32;
        transaction_version: i8, in(2..);
    }

    struct WritableTxnMarkerTopic {
        name: TopicName;
        partition_indexes: Vec<i32>;
    }
}
