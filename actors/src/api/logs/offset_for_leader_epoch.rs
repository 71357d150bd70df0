//! OffsetForLeaderEpoch: where an epoch ends, by which a reader learns whether the log has been truncated.

use std::ops::RangeInclusive;

use klamm_protocol::LeaderEpoch;
use klamm_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use klamm_protocol::messages::{OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::leader_of;
use crate::api::access::Permitted;
use crate::api::{Api, Call, Needs};

pub struct OffsetForLeaderEpoch;

impl Api for OffsetForLeaderEpoch {
    type Request = OffsetForLeaderEpochRequest;
    const VERSIONS: RangeInclusive<i16> = 2..=4;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse {
        call.node.settled().await;
        let permitted = match call.may_quietly(Operation::ClusterAction, Resource::CLUSTER).await {
            true => Permitted::ALL,
            false => {
                call.permitted(
                    Operation::Describe,
                    ResourceType::Topic,
                    request.topics.iter().map(|it| it.topic.as_str()),
                )
                .await
            }
        };
        let mut topics = Vec::new();
        for topic in request.topics {
            let mut partitions = Vec::new();
            for wanted in topic.partitions {
                let epoch = LeaderEpoch(wanted.leader_epoch);
                let end = async {
                    permitted.check(&topic.topic)?;
                    let replica = leader_of(
                        call,
                        &topic.topic,
                        wanted.partition,
                        LeaderEpoch(wanted.current_leader_epoch),
                    )?;
                    replica.inspect(move |log, _| log.end_offset_for_epoch(epoch)).await
                };
                let answer = EpochEndOffset::default().with_partition(wanted.partition);
                partitions.push(match end.await {
                    Ok(Some((epoch, end))) => answer.with_leader_epoch(epoch.0).with_end_offset(end.0),
                    Ok(None) => answer,
                    Err(error) => answer.with_error_code(error.code()),
                });
            }
            topics.push(
                OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions),
            );
        }
        OffsetForLeaderEpochResponse::default().with_topics(topics)
    }
}
