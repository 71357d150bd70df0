//! The heartbeat of a consumer group, and its description.

use uuid::Uuid;

use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request ConsumerGroupHeartbeatRequest (versions 0..=1, flexible 0.., key 68 -> ConsumerGroupHeartbeatResponse) {
        group_id: StrBytes;
        member_id: StrBytes;
        member_epoch: i32;
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        rebalance_timeout_ms: i32, default(-1);
        subscribed_topic_names: Option<Vec<StrBytes>>, null(0..);
        subscribed_topic_regex: Option<StrBytes>, in(1..), null(1..);
        server_assignor: Option<StrBytes>, null(0..);
        topic_partitions: Option<Vec<TopicPartitions>>, null(0..);
    }

    response ConsumerGroupHeartbeatResponse (versions 0..=1, flexible 0.., key 68) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        member_id: Option<StrBytes>, null(0..);
        member_epoch: i32;
        heartbeat_interval_ms: i32;
        assignment: Option<Assignment>, null(0..);
    }

    struct Assignment {
        topic_partitions: Vec<TopicPartitions>;
    }

    struct TopicPartitions {
        topic_id: Uuid;
        partitions: Vec<i32>;
    }

    request ConsumerGroupDescribeRequest (versions 0..=1, flexible 0.., key 69 -> ConsumerGroupDescribeResponse) {
        group_ids: Vec<StrBytes>;
        include_authorized_operations: bool;
    }

    response ConsumerGroupDescribeResponse (versions 0..=1, flexible 0.., key 69) {
        throttle_time_ms: i32;
        groups: Vec<DescribedConsumerGroup>;
    }

    struct DescribedConsumerGroup {
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        group_id: StrBytes;
        group_state: StrBytes;
        group_epoch: i32;
        assignment_epoch: i32;
        assignor_name: StrBytes;
        members: Vec<DescribedConsumer>;
        authorized_operations: i32, default(-2147483648);
    }

    struct DescribedConsumer {
        member_id: StrBytes;
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        member_epoch: i32;
        client_id: StrBytes;
        client_host: StrBytes;
        subscribed_topic_names: Vec<StrBytes>;
        subscribed_topic_regex: Option<StrBytes>, null(0..);
        assignment: NamedAssignment;
        target_assignment: NamedAssignment;
        member_type: i8, in(1..), default(-1);
    }

    struct NamedAssignment {
        topic_partitions: Vec<NamedPartitions>;
    }

    struct NamedPartitions {
        topic_id: Uuid;
        topic_name: StrBytes;
        partitions: Vec<i32>;
    }
}
