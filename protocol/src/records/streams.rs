//! The values that a streams group keeps in `__consumer_offsets`.

use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{Decodable, StrBytes};

schema! {
    record StreamsGroupMetadataValue (versions 0..=0, flexible 0..) {
        epoch: i32;
        metadata_hash: i64;
        validated_topology_epoch: i32, tag(0), default(-1);
        last_assignment_configs: Option<Vec<KeyValue>>, null(0..), tag(1);
        stored_description_topology_epoch: i32, tag(2), default(-1);
        failed_description_topology_epoch: i32, tag(3), default(-1);
    }

    struct KeyValue {
        key: StrBytes;
        value: StrBytes;
    }

    record StreamsGroupMemberMetadataValue (versions 0..=0, flexible 0..) {
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        client_id: StrBytes;
        client_host: StrBytes;
        rebalance_timeout_ms: i32, default(-1);
        topology_epoch: i32;
        process_id: StrBytes;
        user_endpoint: Option<Endpoint>, null(0..);
        client_tags: Vec<KeyValue>;
    }

    struct Endpoint {
        host: StrBytes;
        port: u16;
    }

    record StreamsGroupTargetAssignmentMemberValue (versions 0..=0, flexible 0..) {
        active_tasks: Vec<TaskIds>;
        standby_tasks: Vec<TaskIds>;
        warmup_tasks: Vec<TaskIds>;
    }

    struct TaskIds {
        subtopology_id: StrBytes;
        partitions: Vec<i32>;
    }

    record StreamsGroupCurrentMemberAssignmentValue (versions 0..=0, flexible 0..) {
        member_epoch: i32;
        previous_member_epoch: i32;
        state: i8;
        active_tasks: Vec<HeldTasks>;
        standby_tasks: Vec<HeldTasks>;
        warmup_tasks: Vec<HeldTasks>;
        active_tasks_pending_revocation: Vec<HeldTasks>;
        standby_tasks_pending_revocation: Vec<HeldTasks>;
        warmup_tasks_pending_revocation: Vec<HeldTasks>;
    }

    struct HeldTasks {
        subtopology_id: StrBytes;
        partitions: Vec<i32>;
        assignment_epochs: Option<Vec<i32>>, null(0..), tag(0);
    }

    record StreamsGroupTopologyValue (versions 0..=0, flexible 0..) {
        epoch: i32;
        subtopologies: Vec<Subtopology>;
    }

    struct Subtopology {
        subtopology_id: StrBytes;
        source_topics: Vec<StrBytes>;
        source_topic_regex: Vec<StrBytes>;
        state_changelog_topics: Vec<TopicInfo>;
        repartition_sink_topics: Vec<StrBytes>;
        repartition_source_topics: Vec<TopicInfo>;
        copartition_groups: Vec<CopartitionGroup>;
    }

    /// A count of 0 is left to the broker.
    struct TopicInfo {
        name: StrBytes;
        partitions: i32;
        replication_factor: i16;
        topic_configs: Vec<KeyValue>;
    }

    /// Each number is a place in the subtopology's list of the same name.
    struct CopartitionGroup {
        source_topics: Vec<i16>;
        source_topic_regex: Vec<i16>;
        repartition_source_topics: Vec<i16>;
    }
}

pub(super) const LAYOUTS: &[&Layout] = &[
    StreamsGroupMetadataValue::LAYOUT,
    StreamsGroupMemberMetadataValue::LAYOUT,
    StreamsGroupTargetAssignmentMemberValue::LAYOUT,
    StreamsGroupCurrentMemberAssignmentValue::LAYOUT,
    StreamsGroupTopologyValue::LAYOUT,
];
