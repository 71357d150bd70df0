//! Acquiring the records of a share group, and acknowledging them.

use bytes::Bytes;
use uuid::Uuid;

use super::consumer_groups::TopicPartitions;
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request ShareFetchRequest (versions 1..=2, flexible 0.., key 78 -> ShareFetchResponse) {
        group_id: Option<StrBytes>, null(0..);
        member_id: Option<StrBytes>, null(0..);
        share_session_epoch: i32;
        max_wait_ms: i32;
        min_bytes: i32;
        max_bytes: i32, default(0x7fffffff);
        max_records: i32;
        batch_size: i32;
        share_acquire_mode: i8, in(2..);
        is_renew_ack: bool, in(2..);
        topics: Vec<ShareTopic>;
        forgotten_topics_data: Vec<TopicPartitions>;
    }

    response ShareFetchResponse (versions 1..=2, flexible 0.., key 78) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        acquisition_lock_timeout_ms: i32;
        responses: Vec<FetchedTopic>;
        node_endpoints: Vec<NodeEndpoint>;
    }

    struct ShareTopic {
        topic_id: Uuid;
        partitions: Vec<SharePartition>;
    }

    struct SharePartition {
        partition_index: i32;
        acknowledgement_batches: Vec<AcknowledgementBatch>;
    }

    /// It has one type for all of its offsets, or one for each.
    struct AcknowledgementBatch {
        first_offset: i64;
        last_offset: i64;
        acknowledge_types: Vec<i8>;
    }

    struct FetchedTopic {
        topic_id: Uuid;
        partitions: Vec<FetchedPartition>;
    }

    struct FetchedPartition {
        partition_index: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        acknowledge_error_code: i16;
        acknowledge_error_message: Option<StrBytes>, null(0..);
        current_leader: CurrentLeader;
        records: Bytes;
        acquired_records: Vec<AcquiredRecords>;
    }

    struct CurrentLeader {
        leader_id: i32;
        leader_epoch: i32;
    }

    struct AcquiredRecords {
        first_offset: i64;
        last_offset: i64;
        delivery_count: i16;
    }

    struct NodeEndpoint {
        node_id: i32;
        host: StrBytes;
        port: i32;
        rack: Option<StrBytes>, null(0..);
    }

    request ShareAcknowledgeRequest (versions 1..=2, flexible 0.., key 79 -> ShareAcknowledgeResponse) {
        group_id: Option<StrBytes>, null(0..);
        member_id: Option<StrBytes>, null(0..);
        share_session_epoch: i32;
        is_renew_ack: bool, in(2..);
        topics: Vec<ShareTopic>;
    }

    response ShareAcknowledgeResponse (versions 1..=2, flexible 0.., key 79) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        acquisition_lock_timeout_ms: i32, in(2..);
        responses: Vec<AcknowledgedTopic>;
        node_endpoints: Vec<NodeEndpoint>;
    }

    struct AcknowledgedTopic {
        topic_id: Uuid;
        partitions: Vec<AcknowledgedPartition>;
    }

    struct AcknowledgedPartition {
        partition_index: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        current_leader: CurrentLeader;
    }
}
