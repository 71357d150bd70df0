//! One heartbeat, in the words of each of the three protocols.

use std::collections::BTreeSet;

use klamm_protocol::messages::consumer_groups::{Assignment, TopicPartitions};
use klamm_protocol::messages::streams_groups::Topology;
use klamm_protocol::messages::{
    ConsumerGroupHeartbeatRequest, ShareGroupHeartbeatRequest, StreamsGroupHeartbeatRequest,
};
use klamm_protocol::records::streams::{Subtopology, TaskIds, TopicInfo};
use klamm_protocol::wire::{StrBytes, text};
use klamm_protocol::{KafkaError, NodeId};

use super::client::{Client, checked};
use crate::checkers::Unit;
use crate::workload::{Family, SPARE_PREFIX, SUBTOPOLOGIES, Subscription};

/// The epochs with which a member says so.
pub const JOINING: i32 = 0;
pub const LEAVING: i32 = -1;
pub const LEAVING_FOR_A_WHILE: i32 = -2;

/// What has not changed is left out.
pub struct Heartbeat<'a> {
    pub family: Family,
    pub member_id: &'a str,
    pub instance_id: Option<&'a str>,
    pub process_id: &'a str,
    pub epoch: i32,
    pub rebalance_timeout_ms: Option<u64>,
    pub subscription: Option<Subscription>,
    pub units: Option<&'a BTreeSet<Unit>>,
}

pub struct Answer {
    pub epoch: i32,
    pub assigned: Option<BTreeSet<Unit>>,
}

pub async fn send(client: &mut Client, to: NodeId, beat: Heartbeat<'_>) -> Result<Answer, KafkaError> {
    let answer = match beat.family {
        Family::Consumer => as_consumer(client, to, beat).await,
        Family::Streams => as_streams(client, to, beat).await,
        Family::Share => as_sharer(client, to, beat).await,
    };
    let (code, answer) = answer.ok_or(KafkaError::NetworkException)?;
    checked(code).map(|()| answer)
}

async fn as_consumer(client: &mut Client, to: NodeId, beat: Heartbeat<'_>) -> Option<(i16, Answer)> {
    let listed = |unit: &Unit| TopicPartitions {
        topic_id: unit.source.parse().expect("it is the id of a topic"),
        partitions: vec![unit.index],
    };
    let pattern = |it: Subscription| if it.spares { format!("{SPARE_PREFIX}.*") } else { String::new() };
    let request = ConsumerGroupHeartbeatRequest {
        group_id: beat.family.group().into(),
        member_id: text(beat.member_id),
        member_epoch: beat.epoch,
        instance_id: beat.instance_id.map(text),
        rebalance_timeout_ms: beat.rebalance_timeout_ms.map_or(-1, |ms| ms as i32),
        subscribed_topic_names: beat.subscription.map(names),
        subscribed_topic_regex: beat.subscription.map(|it| pattern(it).into()),
        server_assignor: beat.subscription.map(|it| it.assignor.into()),
        topic_partitions: beat.units.map(|units| units.iter().map(listed).collect()),
        ..Default::default()
    };
    let answer = client.call(to, &request, 1).await?;
    Some((
        answer.error_code,
        Answer { epoch: answer.member_epoch, assigned: answer.assignment.map(partitions) },
    ))
}

async fn as_sharer(client: &mut Client, to: NodeId, beat: Heartbeat<'_>) -> Option<(i16, Answer)> {
    let request = ShareGroupHeartbeatRequest {
        group_id: beat.family.group().into(),
        member_id: text(beat.member_id),
        member_epoch: beat.epoch,
        subscribed_topic_names: beat.subscription.map(names),
        ..Default::default()
    };
    let answer = client.call(to, &request, 1).await?;
    Some((
        answer.error_code,
        Answer { epoch: answer.member_epoch, assigned: answer.assignment.map(partitions) },
    ))
}

async fn as_streams(client: &mut Client, to: NodeId, beat: Heartbeat<'_>) -> Option<(i16, Answer)> {
    let listed = |is_standby| {
        let units = beat.units?.iter().filter(|unit| unit.is_standby == is_standby);
        Some(
            units
                .map(|it| TaskIds { subtopology_id: text(&it.source), partitions: vec![it.index] })
                .collect(),
        )
    };
    let request = StreamsGroupHeartbeatRequest {
        group_id: beat.family.group().into(),
        member_id: text(beat.member_id),
        member_epoch: beat.epoch,
        instance_id: beat.instance_id.map(text),
        rebalance_timeout_ms: beat.rebalance_timeout_ms.map_or(-1, |ms| ms as i32),
        topology: (beat.epoch == JOINING).then(topology),
        active_tasks: listed(false),
        standby_tasks: listed(true),
        warmup_tasks: beat.units.map(|_| Vec::new()),
        process_id: Some(text(beat.process_id)),
        ..Default::default()
    };
    let answer = client.call(to, &request, 1).await?;
    let tasks = |list: Vec<TaskIds>, is_standby| {
        list.into_iter().flat_map(move |it| units(it.subtopology_id.to_string(), it.partitions, is_standby))
    };
    let lists = answer.active_tasks.zip(answer.standby_tasks);
    let assigned = lists.map(|(active, standby)| tasks(active, false).chain(tasks(standby, true)).collect());
    Some((answer.error_code, Answer { epoch: answer.member_epoch, assigned }))
}

fn topology() -> Topology {
    let subtopologies = SUBTOPOLOGIES.iter().map(|it| Subtopology {
        subtopology_id: it.id.into(),
        source_topics: vec![it.source.into()],
        state_changelog_topics: Vec::from_iter(
            it.changelog.map(|name| TopicInfo::default().with_name(name.into())),
        ),
        ..Default::default()
    });
    Topology { epoch: 0, subtopologies: subtopologies.collect() }
}

fn names(subscription: Subscription) -> Vec<StrBytes> {
    subscription.topics.iter().map(|&name| name.into()).collect()
}

fn partitions(assignment: Assignment) -> BTreeSet<Unit> {
    let topics = assignment.topic_partitions.into_iter();
    topics.flat_map(|topic| units(topic.topic_id.to_string(), topic.partitions, false)).collect()
}

fn units(source: String, indexes: Vec<i32>, is_standby: bool) -> impl Iterator<Item = Unit> {
    indexes.into_iter().map(move |index| Unit { source: source.clone(), index, is_standby })
}
