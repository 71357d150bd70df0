//! DescribeShareGroupOffsets: where a share group starts in each partition, and how many records it has yet to finish.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_config::limits::shares::{STATE_CALL_PATIENCE, STATES_ASKED_AT_ONCE};
use klamm_machines::group::ShareRequest;
use klamm_machines::image::Image;
use klamm_machines::share::UNKNOWN_START;
use klamm_protocol::messages::share_groups::{AskedGroup, GroupOffsets, PartitionOffset, TopicOffsets};
use klamm_protocol::messages::share_state::{Read, Summary};
use klamm_protocol::messages::{
    DescribeShareGroupOffsetsRequest, DescribeShareGroupOffsetsResponse, ReadShareGroupStateSummaryRequest,
};
use klamm_protocol::records::offsets::Family;
use klamm_protocol::{ApiError, FullName, KafkaError, PartitionId, TopicId};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::state_work::ask_group;
use crate::Node;
use crate::api::groups::check_enabled;
use crate::api::outcome::{Refusable, refusal};
use crate::api::{Api, Call, Needs};
use crate::shares::ends::high_watermark;
use crate::shares::state_calls::call_each;

pub struct DescribeShareGroupOffsets;

impl Api for DescribeShareGroupOffsets {
    type Request = DescribeShareGroupOffsetsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(
        call: &Call,
        request: DescribeShareGroupOffsetsRequest,
    ) -> DescribeShareGroupOffsetsResponse {
        let (mut groups, mut seen) = (Vec::new(), BTreeSet::new());
        for asked in &request.groups {
            if seen.insert(&asked.group_id) {
                groups.push(
                    describe(call, asked)
                        .await
                        .unwrap_or_else(refusal::<GroupOffsets>)
                        .with_group_id(asked.group_id.clone()),
                );
            }
        }
        DescribeShareGroupOffsetsResponse::default().with_groups(groups)
    }
}

async fn describe(call: &Call, asked: &AskedGroup) -> Result<GroupOffsets, ApiError> {
    check_enabled(call, Family::Share)?;
    call.require(Operation::Describe, Resource::group(&asked.group_id)).await?;
    let (group, image) = (FullName::new(&asked.group_id), call.node.image());
    let blank = |partition_index| PartitionOffset {
        partition_index,
        start_offset: UNKNOWN_START,
        ..Default::default()
    };
    let mut topics = Vec::new();
    if let Some(named) = &asked.topics {
        topics.extend(named.iter().map(|it| TopicOffsets {
            topic_name: it.topic_name.clone(),
            topic_id: image.topic(&FullName::new(&it.topic_name)).map(|topic| topic.id.0).unwrap_or_default(),
            partitions: it.partitions.iter().copied().map(blank).collect(),
        }));
    } else {
        let stateful = match ask_group(&call.node, &group, ShareRequest::List).await {
            Err(refusal) if refusal.error == KafkaError::GroupIdNotFound => Vec::new(),
            work => work?.partitions,
        };
        topics.extend(stateful.chunk_by(|a, b| a.0.topic == b.0.topic).filter_map(|same| {
            let topic = image.topic_by_id(same[0].0.topic)?;
            let partitions = same.iter().map(|(id, _)| blank(id.index)).collect();
            Some(TopicOffsets { topic_name: topic.name.to_wire(), topic_id: topic.id.0, partitions })
        }));
    }
    let names: Vec<_> = topics.iter().map(|it| it.topic_name.as_str()).collect();
    let visible = match asked.topics {
        Some(_) => call.permitted(Operation::Describe, ResourceType::Topic, names).await,
        None => call.visible(ResourceType::Topic, names).await,
    };
    topics.retain(|it| asked.topics.is_some() || visible.has(&it.topic_name));
    for topic in topics.iter_mut().filter(|it| !visible.has(&it.topic_name)) {
        let denial = visible.check_in_words(&topic.topic_name);
        topic.topic_id = TopicId::ZERO.0;
        topic
            .partitions
            .iter_mut()
            .for_each(|it| *it = blank(it.partition_index).with_outcome(denial.clone()));
    }
    fill_in(&call.node, &group, &image, &mut topics).await;
    Ok(GroupOffsets::default().with_topics(topics))
}

/// A partition that does not exist keeps its blank.
async fn fill_in(node: &Node, group: &FullName, image: &Image, topics: &mut [TopicOffsets]) {
    let mut slots = Vec::new();
    for topic in topics {
        let Some(known) = image.topic_by_id(TopicId(topic.topic_id)) else { continue };
        let existing = topic.partitions.iter_mut().filter(|it| known.partition(it.partition_index).is_some());
        slots.extend(
            existing.map(|slot| (PartitionId { topic: known.id, index: slot.partition_index }, slot)),
        );
    }
    let asked = slots.iter().map(|(id, _)| (*id, Read { partition: id.index, leader_epoch: 0 })).collect();
    let summaries =
        call_each::<ReadShareGroupStateSummaryRequest>(node, group, asked, STATE_CALL_PATIENCE).await;
    let mut pending = slots.into_iter().zip(summaries);
    while pending.len() > 0 {
        let mut lags = Vec::new();
        for ((id, slot), summary) in pending.by_ref().take(STATES_ASKED_AT_ONCE) {
            lags.push(async move {
                let outcome = with_lag(node, id, summary, slot).await;
                *slot = std::mem::take(slot).with_outcome(outcome);
            });
        }
        join_all(lags).await;
    }
}

async fn with_lag(
    node: &Node,
    id: PartitionId,
    summary: Result<Summary, ApiError>,
    slot: &mut PartitionOffset,
) -> Result<(), ApiError> {
    let Summary { start_offset, leader_epoch, delivery_complete_count, .. } = summary?;
    (slot.start_offset, slot.leader_epoch) = (start_offset, leader_epoch);
    if start_offset != UNKNOWN_START && delivery_complete_count >= 0 {
        slot.lag = (high_watermark(node, id).await? - start_offset)
            .saturating_sub(delivery_complete_count.into())
            .max(0);
    }
    Ok(())
}
