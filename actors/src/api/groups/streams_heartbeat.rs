//! StreamsGroupHeartbeat: a thread of a Streams application joins, stays or leaves. Its internal topics are created.

use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_machines::group::{ModernRequest, check_streams_heartbeat};
use klamm_protocol::ApiError;
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::{StreamsGroupHeartbeatRequest, StreamsGroupHeartbeatResponse};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::records::streams::TopicInfo;

use super::translate::{beat, check_enabled};
use crate::api::outcome::refusal;
use crate::api::{Api, Call};
use crate::coordinator::ask_in_words;

pub struct StreamsGroupHeartbeat;

impl Api for StreamsGroupHeartbeat {
    type Request = StreamsGroupHeartbeatRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;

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
    let group = call.full_name(&request.group_id);
    let answer: Box<(StreamsGroupHeartbeatResponse, Vec<TopicInfo>)> =
        ask_in_words(&call.node, group, ModernRequest::Streams(beat(call, request)).into()).await?;
    let (mut response, missing) = *answer;
    let asked: Vec<_> =
        missing.into_iter().map(|topic| call.node.controller.create_as(creatable(topic))).collect();
    if let Some(cause) = join_all(asked).await.into_iter().flatten().next()
        && let Some(status) =
            response.status.iter_mut().flatten().find(|it| it.status_code == MISSING_INTERNAL_TOPICS)
    {
        status.status_detail = format!("{} Creation failed: {cause}", status.status_detail).into();
    }
    Ok(response)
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
