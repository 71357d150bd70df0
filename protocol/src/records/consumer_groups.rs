//! The values that a consumer group keeps in `__consumer_offsets`.

use bytes::Bytes;
use uuid::Uuid;

use crate::messages::consumer_groups::TopicPartitions;
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{Decodable, StrBytes};

schema! {
    record ConsumerGroupMetadataValue (versions 0..=0, flexible 0..) {
        epoch: i32;
        metadata_hash: i64, tag(0);
    }

    record ConsumerGroupMemberMetadataValue (versions 0..=0, flexible 0..) {
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        client_id: StrBytes;
        client_host: StrBytes;
        subscribed_topic_names: Vec<StrBytes>;
        subscribed_topic_regex: Option<StrBytes>, null(0..), default(Some(StrBytes::new()));
        rebalance_timeout_ms: i32, default(-1);
        server_assignor: Option<StrBytes>, null(0..);
        classic_member_metadata: Option<ClassicMemberMetadata>, null(0..), tag(0);
    }

    struct ClassicMemberMetadata {
        session_timeout_ms: i32;
        supported_protocols: Vec<ClassicProtocol>;
    }

    struct ClassicProtocol {
        name: StrBytes;
        metadata: Bytes;
    }

    /// Share and streams groups have one of the same form.
    record ConsumerGroupTargetAssignmentMetadataValue (versions 0..=0, flexible 0..) {
        assignment_epoch: i32;
        assignment_timestamp: i64, tag(0);
    }

    /// Share groups have one of the same form.
    record ConsumerGroupTargetAssignmentMemberValue (versions 0..=0, flexible 0..) {
        topic_partitions: Vec<TopicPartitions>;
    }

    record ConsumerGroupCurrentMemberAssignmentValue (versions 0..=0, flexible 0..) {
        member_epoch: i32;
        previous_member_epoch: i32;
        state: i8;
        assigned_partitions: Vec<HeldPartitions>;
        partitions_pending_revocation: Vec<HeldPartitions>;
    }

    struct HeldPartitions {
        topic_id: Uuid;
        partitions: Vec<i32>;
        assignment_epochs: Option<Vec<i32>>, null(0..), tag(0);
    }

    /// The topics that a pattern matched at one offset of the metadata log.
    record ConsumerGroupRegularExpressionValue (versions 0..=0, flexible 0..) {
        topics: Vec<StrBytes>;
        version: i64;
        timestamp: i64;
    }
}

pub(super) const LAYOUTS: &[&Layout] = &[
    ConsumerGroupMetadataValue::LAYOUT,
    ConsumerGroupMemberMetadataValue::LAYOUT,
    ConsumerGroupTargetAssignmentMetadataValue::LAYOUT,
    ConsumerGroupTargetAssignmentMemberValue::LAYOUT,
    ConsumerGroupCurrentMemberAssignmentValue::LAYOUT,
    ConsumerGroupRegularExpressionValue::LAYOUT,
];
