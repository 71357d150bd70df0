//! StreamsGroupHeartbeat: a thread of a Streams application joins, stays or leaves. Its internal topics are created.

use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_config::quoted;
use klamm_machines::group::{ModernRequest, check_streams_heartbeat};
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::records::streams::TopicInfo;
use klamm_protocol::{ApiError, FullName};
use klamm_security::acl::Operation;

use super::checks::{check_enabled, check_subscription};
use super::translate::beat;
use crate::api::outcome::refusal;
use crate::api::{Api, Call, Needs, Petitioner, changes};
use crate::coordinator::ask_in_words;

pub struct StreamsGroupHeartbeat;

impl Api for StreamsGroupHeartbeat {
    type Request = StreamsGroupHeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> =
        Needs::Group(Operation::Read, |request| &request.group_id, |_, _, denial| refusal(denial));

    async fn handle(call: &Call, request: StreamsGroupHeartbeatRequest) -> StreamsGroupHeartbeatResponse {
        heartbeat(call, request).await.unwrap_or_else(refusal)
    }
}

const MISSING_INTERNAL_TOPICS: i8 = 3;

async fn heartbeat(
    call: &Call,
    request: StreamsGroupHeartbeatRequest,
) -> Result<StreamsGroupHeartbeatResponse, ApiError> {
    check_enabled(call, Family::Streams)?;
    check_streams_heartbeat(&request)?;
    let topics = request.topology.iter().flat_map(|it| &it.subtopologies).flat_map(|it| {
        let internal =
            it.repartition_source_topics.iter().chain(&it.state_changelog_topics).map(|it| &it.name);
        it.source_topics.iter().chain(&it.repartition_sink_topics).chain(internal).map(|name| name.as_str())
    });
    let topics = topics.collect();
    check_subscription(call, topics).await?;
    let group = FullName::new(&request.group_id);
    let answer: Box<(StreamsGroupHeartbeatResponse, Vec<TopicInfo>)> =
        ask_in_words(&call.node, group, ModernRequest::Streams(beat(call, request)).into()).await?;
    let (mut response, missing) = *answer;
    if let Some(cause) = create(call, missing).await
        && let Some(status) =
            response.status.iter_mut().flatten().find(|it| it.status_code == MISSING_INTERNAL_TOPICS)
    {
        status.status_detail = format!("{} Creation failed: {cause}", status.status_detail).into();
    }
    Ok(response)
}

/// Gives why the last attempt failed. As in Kafka, none is created unless all may be.
async fn create(call: &Call, topics: Vec<TopicInfo>) -> Option<String> {
    let permitted = call.creatable(topics.iter().map(|it| it.name.as_str()).collect()).await;
    if let Some(denied) = topics.iter().find(|it| !permitted.has(&it.name)) {
        return Some(format!("The client is not authorized to create {}.", quoted(&denied.name)));
    }
    topics.iter().for_each(|topic| changes::record_wish(call, &topic.name));
    let asked: Vec<_> = topics
        .into_iter()
        .map(|topic| call.node.controller.create_as(creatable(topic), Some(Petitioner::of(call))))
        .collect();
    join_all(asked).await.into_iter().flatten().next()
}

fn creatable(topic: TopicInfo) -> CreatableTopic {
    let configs = topic
        .topic_configs
        .into_iter()
        .map(|it| CreatableTopicConfig::default().with_name(it.key).with_value(Some(it.value)));
    CreatableTopic::default()
        .with_name(topic.name.into())
        .with_num_partitions(topic.partitions)
        .with_replication_factor(if topic.replication_factor == 0 { -1 } else { topic.replication_factor })
        .with_configs(configs.collect())
}
