//! Where the messages of groups have names, in their fields and inside the bytes of the `consumer` protocol.

use bytes::Bytes;
use klamm_protocol::messages::describe_groups_response::DescribedGroup;
use klamm_protocol::messages::streams_groups::TopologyDescription;
use klamm_protocol::messages::*;
use klamm_protocol::records::consumer::{PROTOCOL_TYPE, rename_assignment, rename_subscription};

use super::{Translator, names, walk};

names! {
    FindCoordinatorRequest[key coordinator_keys]
    FindCoordinatorResponse[coordinators[key]]
    JoinGroupRequest[group_id =joining]
    JoinGroupResponse[=joined]
    SyncGroupRequest[group_id =syncing]
    SyncGroupResponse[=synced]
    HeartbeatRequest[group_id]
    HeartbeatResponse[]
    LeaveGroupRequest[group_id]
    LeaveGroupResponse[]
    DescribeGroupsRequest[groups]
    DescribeGroupsResponse[groups[group_id ~error_message =described]]
    ListGroupsRequest[]
    ListGroupsResponse[groups(group_id)[group_id]]
    DeleteGroupsRequest[groups_names]
    DeleteGroupsResponse[results[group_id ~error_message]]

    OffsetCommitRequest[group_id topics[name]]
    OffsetCommitResponse[topics[name]]
    OffsetFetchRequest[group_id topics[[name]] groups[group_id topics[[name]]]]
    OffsetFetchResponse[topics[name] groups[group_id topics[name]]]
    OffsetDeleteRequest[group_id topics[name]]
    OffsetDeleteResponse[topics[name]]

    ConsumerGroupHeartbeatRequest[group_id subscribed_topic_names]
    ConsumerGroupHeartbeatResponse[~error_message]
    ConsumerGroupDescribeRequest[group_ids]
    ConsumerGroupDescribeResponse[groups[group_id ~error_message members[
        subscribed_topic_names assignment{topic_partitions[topic_name]} target_assignment{topic_partitions[topic_name]}
    ]]]

    StreamsGroupHeartbeatRequest[group_id topology[subtopologies[
        source_topics repartition_sink_topics state_changelog_topics[name] repartition_source_topics[name]
    ]]]
    StreamsGroupHeartbeatResponse[
        ~error_message status[[~status_detail]] partitions_by_user_endpoint[[active_partitions[topic] standby_partitions[topic]]]
    ]
    StreamsGroupDescribeRequest[group_ids]
    StreamsGroupDescribeResponse[groups[group_id ~error_message topology_description[=description] topology[subtopologies[[
        source_topics repartition_sink_topics state_changelog_topics[name] repartition_source_topics[name]
    ]]]]]
    StreamsGroupTopologyDescriptionUpdateRequest[group_id topology_description{=description}]
    StreamsGroupTopologyDescriptionUpdateResponse[~error_message]

    ShareGroupHeartbeatRequest[group_id subscribed_topic_names]
    ShareGroupHeartbeatResponse[~error_message]
    ShareGroupDescribeRequest[group_ids]
    ShareGroupDescribeResponse[groups[group_id ~error_message members[subscribed_topic_names assignment{topic_partitions[topic_name]}]]]
    ShareFetchRequest[group_id]
    ShareFetchResponse[~error_message responses[partitions[~error_message ~acknowledge_error_message]]]
    ShareAcknowledgeRequest[group_id]
    ShareAcknowledgeResponse[~error_message responses[partitions[~error_message]]]
    DescribeShareGroupOffsetsRequest[groups[group_id topics[[topic_name]]]]
    DescribeShareGroupOffsetsResponse[groups[group_id ~error_message topics[topic_name partitions[~error_message]]]]
    AlterShareGroupOffsetsRequest[group_id topics[topic_name]]
    AlterShareGroupOffsetsResponse[~error_message responses[topic_name partitions[~error_message]]]
    DeleteShareGroupOffsetsRequest[group_id topics[topic_name]]
    DeleteShareGroupOffsetsResponse[~error_message responses[topic_name ~error_message]]
}

impl Translator<'_> {
    pub(super) fn assignment(&mut self, bytes: &mut Bytes) {
        *bytes = rename_assignment(bytes, &mut |topic| self.name(topic));
    }

    fn subscription(&mut self, bytes: &mut Bytes) {
        *bytes = rename_subscription(bytes, &mut |topic| self.name(topic));
    }
}

fn joining(request: &mut JoinGroupRequest, by: &mut Translator) {
    if *request.protocol_type == *PROTOCOL_TYPE {
        request.protocols.iter_mut().for_each(|protocol| by.subscription(&mut protocol.metadata));
    }
}

fn joined(response: &mut JoinGroupResponse, by: &mut Translator) {
    if response.protocol_type.as_deref() == Some(PROTOCOL_TYPE) {
        response.members.iter_mut().for_each(|member| by.subscription(&mut member.metadata));
    }
}

fn syncing(request: &mut SyncGroupRequest, by: &mut Translator) {
    if request.protocol_type.as_deref() == Some(PROTOCOL_TYPE) {
        request.assignments.iter_mut().for_each(|it| by.assignment(&mut it.assignment));
    }
}

fn synced(response: &mut SyncGroupResponse, by: &mut Translator) {
    if response.protocol_type.as_deref() == Some(PROTOCOL_TYPE) {
        by.assignment(&mut response.assignment);
    }
}

fn described(group: &mut DescribedGroup, by: &mut Translator) {
    if *group.protocol_type == *PROTOCOL_TYPE {
        for member in &mut group.members {
            by.subscription(&mut member.member_metadata);
            by.assignment(&mut member.member_assignment);
        }
    }
}

fn description(it: &mut TopologyDescription, by: &mut Translator) {
    walk!(by it subtopologies[nodes[source_topics sink_topic]] global_stores[source{source_topics} processor{sink_topic}]);
}
