//! The heartbeat of a share group, and an operator's view of its members and offsets.

use uuid::Uuid;

use super::consumer_groups::{Assignment, NamedAssignment};
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request ShareGroupHeartbeatRequest (versions 1..=1, flexible 0.., key 76 -> ShareGroupHeartbeatResponse) {
        group_id: StrBytes;
        member_id: StrBytes;
        member_epoch: i32;
        rack_id: Option<StrBytes>, null(0..);
        subscribed_topic_names: Option<Vec<StrBytes>>, null(0..);
    }

    response ShareGroupHeartbeatResponse (versions 1..=1, flexible 0.., key 76) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        member_id: Option<StrBytes>, null(0..);
        member_epoch: i32;
        heartbeat_interval_ms: i32;
        assignment: Option<Assignment>, null(0..);
    }

    request ShareGroupDescribeRequest (versions 1..=1, flexible 0.., key 77 -> ShareGroupDescribeResponse) {
        group_ids: Vec<StrBytes>;
        include_authorized_operations: bool;
    }

    response ShareGroupDescribeResponse (versions 1..=1, flexible 0.., key 77) {
        throttle_time_ms: i32;
        groups: Vec<DescribedShareGroup>;
    }

    struct DescribedShareGroup {
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        group_id: StrBytes;
        group_state: StrBytes;
        group_epoch: i32;
        assignment_epoch: i32;
        assignor_name: StrBytes;
        members: Vec<DescribedSharer>;
        authorized_operations: i32, default(-2147483648);
    }

    struct DescribedSharer {
        member_id: StrBytes;
        rack_id: Option<StrBytes>, null(0..);
        member_epoch: i32;
        client_id: StrBytes;
        client_host: StrBytes;
        subscribed_topic_names: Vec<StrBytes>;
        assignment: NamedAssignment;
    }

    request DescribeShareGroupOffsetsRequest (versions 0..=1, flexible 0.., key 90 -> DescribeShareGroupOffsetsResponse) {
        groups: Vec<AskedGroup>;
    }

    response DescribeShareGroupOffsetsResponse (versions 0..=1, flexible 0.., key 90) {
        throttle_time_ms: i32;
        groups: Vec<GroupOffsets>;
    }

    struct AskedGroup {
        group_id: StrBytes;
        topics: Option<Vec<AskedTopic>>, null(0..);
    }

    struct AskedTopic {
        topic_name: StrBytes;
        partitions: Vec<i32>;
    }

    struct GroupOffsets {
        group_id: StrBytes;
        topics: Vec<TopicOffsets>;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }

    struct TopicOffsets {
        topic_name: StrBytes;
        topic_id: Uuid;
        partitions: Vec<PartitionOffset>;
    }

    struct PartitionOffset {
        partition_index: i32;
        start_offset: i64;
        leader_epoch: i32;
        lag: i64, in(1..), default(-1);
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }

    request AlterShareGroupOffsetsRequest (versions 0..=0, flexible 0.., key 91 -> AlterShareGroupOffsetsResponse) {
        group_id: StrBytes;
        topics: Vec<TopicStarts>;
    }

    response AlterShareGroupOffsetsResponse (versions 0..=0, flexible 0.., key 91) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        responses: Vec<AlteredTopic>;
    }

    struct TopicStarts {
        topic_name: StrBytes;
        partitions: Vec<PartitionStart>;
    }

    struct PartitionStart {
        partition_index: i32;
        start_offset: i64;
    }

    struct AlteredTopic {
        topic_name: StrBytes;
        topic_id: Uuid;
        partitions: Vec<AlteredPartition>;
    }

    struct AlteredPartition {
        partition_index: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }

    request DeleteShareGroupOffsetsRequest (versions 0..=0, flexible 0.., key 92 -> DeleteShareGroupOffsetsResponse) {
        group_id: StrBytes;
        topics: Vec<DoomedTopic>;
    }

    response DeleteShareGroupOffsetsResponse (versions 0..=0, flexible 0.., key 92) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        responses: Vec<DeletedTopic>;
    }

    struct DoomedTopic {
        topic_name: StrBytes;
    }

    struct DeletedTopic {
        topic_name: StrBytes;
        topic_id: Uuid;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }
}
