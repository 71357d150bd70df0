//! The heartbeat of a streams group, and its description.

use crate::records::streams::{Endpoint, KeyValue, Subtopology, TaskIds, TopicInfo};
use crate::wire::StrBytes;
use crate::wire::schema::schema;

schema! {
    request StreamsGroupHeartbeatRequest (versions 0..=1, flexible 0.., key 88 -> StreamsGroupHeartbeatResponse) {
        group_id: StrBytes;
        member_id: StrBytes;
        member_epoch: i32;
        endpoint_information_epoch: i32;
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        rebalance_timeout_ms: i32, default(-1);
        topology: Option<Topology>, null(0..);
        active_tasks: Option<Vec<TaskIds>>, null(0..);
        standby_tasks: Option<Vec<TaskIds>>, null(0..);
        warmup_tasks: Option<Vec<TaskIds>>, null(0..);
        process_id: Option<StrBytes>, null(0..);
        user_endpoint: Option<Endpoint>, null(0..);
        client_tags: Option<Vec<KeyValue>>, null(0..);
        task_offsets: Option<Vec<TaskOffset>>, null(0..);
        task_end_offsets: Option<Vec<TaskOffset>>, null(0..);
        shutdown_application: bool;
    }

    response StreamsGroupHeartbeatResponse (versions 0..=1, flexible 0.., key 88) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        member_id: StrBytes;
        member_epoch: i32;
        heartbeat_interval_ms: i32;
        acceptable_recovery_lag_legacy: i32, in(0..=0);
        task_offset_interval_ms: i32;
        acceptable_recovery_lag: i64, in(1..), default(-1);
        status: Option<Vec<Status>>, null(0..), default(Some(Vec::new()));
        active_tasks: Option<Vec<TaskIds>>, null(0..);
        standby_tasks: Option<Vec<TaskIds>>, null(0..);
        warmup_tasks: Option<Vec<TaskIds>>, null(0..);
        topology_description_required: bool, in(1..);
        endpoint_information_epoch: i32;
        partitions_by_user_endpoint: Option<Vec<EndpointToPartitions>>, null(0..);
    }

    struct Topology {
        epoch: i32;
        subtopologies: Vec<Subtopology>;
    }

    struct TaskOffset {
        subtopology_id: StrBytes;
        partition: i32;
        offset: i64;
    }

    struct Status {
        status_code: i8;
        status_detail: StrBytes;
    }

    struct EndpointToPartitions {
        user_endpoint: Endpoint;
        active_partitions: Vec<ServedPartitions>;
        standby_partitions: Vec<ServedPartitions>;
    }

    struct ServedPartitions {
        topic: StrBytes;
        partitions: Vec<i32>;
    }

    request StreamsGroupDescribeRequest (versions 0..=1, flexible 0.., key 89 -> StreamsGroupDescribeResponse) {
        group_ids: Vec<StrBytes>;
        include_authorized_operations: bool;
        include_topology_description: bool, in(1..);
    }

    response StreamsGroupDescribeResponse (versions 0..=1, flexible 0.., key 89) {
        throttle_time_ms: i32;
        groups: Vec<DescribedStreamsGroup>;
    }

    struct DescribedStreamsGroup {
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
        group_id: StrBytes;
        group_state: StrBytes;
        group_epoch: i32;
        assignment_epoch: i32;
        topology: Option<DescribedTopology>, null(0..);
        members: Vec<DescribedStreamsMember>;
        authorized_operations: i32, default(-2147483648);
        topology_description: Option<TopologyDescription>, in(1..), null(1..);
        topology_description_status: i8, in(1..);
        assignor_name: Option<StrBytes>, in(1..), null(1..);
    }

    struct DescribedTopology {
        epoch: i32;
        subtopologies: Option<Vec<DescribedSubtopology>>, null(0..);
    }

    struct DescribedSubtopology {
        subtopology_id: StrBytes;
        source_topics: Vec<StrBytes>;
        repartition_sink_topics: Vec<StrBytes>;
        state_changelog_topics: Vec<TopicInfo>;
        repartition_source_topics: Vec<TopicInfo>;
    }

    struct DescribedStreamsMember {
        member_id: StrBytes;
        member_epoch: i32;
        instance_id: Option<StrBytes>, null(0..);
        rack_id: Option<StrBytes>, null(0..);
        client_id: StrBytes;
        client_host: StrBytes;
        topology_epoch: i32;
        process_id: StrBytes;
        user_endpoint: Option<Endpoint>, null(0..);
        client_tags: Vec<KeyValue>;
        task_offsets: Vec<TaskOffset>;
        task_end_offsets: Vec<TaskOffset>;
        assignment: TaskAssignment;
        target_assignment: TaskAssignment;
        is_classic: bool;
    }

    struct TaskAssignment {
        active_tasks: Vec<TaskIds>;
        standby_tasks: Vec<TaskIds>;
        warmup_tasks: Vec<TaskIds>;
    }

    request StreamsGroupTopologyDescriptionUpdateRequest (versions 0..=0, flexible 0.., key 93 -> StreamsGroupTopologyDescriptionUpdateResponse) {
        group_id: StrBytes;
        member_id: StrBytes;
        topology_epoch: i32;
        topology_description: TopologyDescription;
    }

    response StreamsGroupTopologyDescriptionUpdateResponse (versions 0..=0, flexible 0.., key 93) {
        throttle_time_ms: i32;
        error_code: i16;
        error_message: Option<StrBytes>, null(0..);
    }

    struct TopologyDescription {
        subtopologies: Vec<SubtopologyDescription>;
        global_stores: Vec<GlobalStore>;
    }

    struct SubtopologyDescription {
        subtopology_id: StrBytes;
        nodes: Vec<TopologyNode>;
    }

    struct GlobalStore {
        source: TopologyNode;
        processor: TopologyNode;
    }

    struct TopologyNode {
        name: StrBytes;
        node_type: i8;
        source_topics: Vec<StrBytes>;
        sink_topic: Option<StrBytes>, null(0..);
        stores: Vec<StrBytes>;
        successors: Vec<StrBytes>;
    }
}
