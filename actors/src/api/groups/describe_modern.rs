//! ConsumerGroupDescribe, ShareGroupDescribe and StreamsGroupDescribe: each group's epochs, members and assignments.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::group::{Answer, Request};
use klamm_protocol::messages::consumer_groups::{DescribedConsumerGroup, NamedAssignment};
use klamm_protocol::messages::share_groups::DescribedShareGroup;
use klamm_protocol::messages::streams_groups::DescribedStreamsGroup;
use klamm_protocol::messages::{
    ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse, ShareGroupDescribeRequest,
    ShareGroupDescribeResponse, StreamsGroupDescribeRequest, StreamsGroupDescribeResponse,
};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, FullName, KafkaError};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::asking::ask_each_in_words;
use super::checks::{check_enabled, check_subscription};
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs};

/// Each has a function that lists the topics that a description names, and one that finishes it.
macro_rules! describers {
    ($($api:ident($request:ident -> $response:ident, $versions:expr, $family:ident, $group:ident) $topics:expr, $finish:expr;)*) => {$(
        pub struct $api;

        impl Api for $api {
            type Request = $request;
            const VERSIONS: RangeInclusive<i16> = $versions;
            const NEEDS: Needs<$request> = Needs::ItemByItem;

            async fn handle(call: &Call, request: $request) -> $response {
                let (topics, finish): (fn(&$group) -> Vec<&str>, fn(&$request, &mut $group)) = ($topics, $finish);
                let mut groups = Vec::new();
                for (id, described) in describe::<$group>(call, Family::$family, &request.group_ids).await {
                    let mut group = described.map_or_else(refusal, |group| *group);
                    if let Err(denial) = check_subscription(call, topics(&group)).await {
                        group = refusal(ApiError::new(denial.error, "The group has a topic that the client may not describe."));
                    }
                    if request.include_authorized_operations && group.error_code == 0 {
                        group.authorized_operations = call.authorized_operations(Resource::group(&id)).await;
                    }
                    finish(&request, &mut group);
                    groups.push(group.with_group_id(id));
                }
                $response::default().with_groups(groups)
            }
        }
    )*};
}

describers! {
    ConsumerGroupDescribe(ConsumerGroupDescribeRequest -> ConsumerGroupDescribeResponse, 0..=1, Consumer, DescribedConsumerGroup)
    |group| group.members.iter().flat_map(|it| [&it.assignment, &it.target_assignment]).flat_map(assigned).collect(),
    |_, _| ();

    ShareGroupDescribe(ShareGroupDescribeRequest -> ShareGroupDescribeResponse, 1..=1, Share, DescribedShareGroup)
    |group| group.members.iter().flat_map(|it| assigned(&it.assignment)).collect(),
    |_, _| ();

    StreamsGroupDescribe(StreamsGroupDescribeRequest -> StreamsGroupDescribeResponse, 0..=1, Streams, DescribedStreamsGroup)
    topology_topics,
    |request, group| if !request.include_topology_description {
        (group.topology_description, group.topology_description_status) = (None, 0);
    };
}

fn assigned(assignment: &NamedAssignment) -> impl Iterator<Item = &str> {
    assignment.topic_partitions.iter().map(|it| it.topic_name.as_str())
}

fn topology_topics(group: &DescribedStreamsGroup) -> Vec<&str> {
    let topics = group.topology.iter().flat_map(|it| it.subtopologies.iter().flatten()).flat_map(|it| {
        let internal =
            it.repartition_source_topics.iter().chain(&it.state_changelog_topics).map(|it| &it.name);
        it.source_topics.iter().chain(&it.repartition_sink_topics).chain(internal)
    });
    topics.map(StrBytes::as_str).collect()
}

async fn describe<G>(
    call: &Call,
    family: Family,
    ids: &[StrBytes],
) -> Vec<(StrBytes, Result<Box<G>, ApiError>)>
where
    Box<G>: TryFrom<Answer, Error = Answer>,
{
    // A small request that repeats a large group must not cost a large response.
    let mut seen = HashSet::new();
    let distinct = ids.iter().filter(|id| seen.insert(FullName::new(id))).cloned();
    if let Err(refusal) = check_enabled(call, family) {
        return distinct.map(|id| (id, Err(refusal.clone()))).collect();
    }
    let distinct: Vec<_> = distinct.collect();
    let permitted =
        call.permitted(Operation::Describe, ResourceType::Group, ids.iter().map(StrBytes::as_str)).await;
    let (refused, named): (Vec<_>, Vec<_>) =
        distinct.into_iter().partition(|id| id.is_empty() || !permitted.has(id));
    let answers = ask_each_in_words(
        call,
        named.iter().map(|id| (FullName::new(id), Request::DescribeModern(family))).collect(),
    )
    .await;
    refused
        .into_iter()
        .map(|id| (id.clone(), permitted.check_in_words(&id).and(Err(KafkaError::InvalidGroupId.into()))))
        .chain(named.into_iter().zip(answers))
        .collect()
}
