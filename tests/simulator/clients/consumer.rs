//! Consumers of the ledger, which read from leaders and from followers.

use klamm_protocol::NodeId;
use klamm_protocol::batch::batches;
use klamm_protocol::codes::{EARLIEST, LATEST};
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{BrokerId, FetchRequest, ListOffsetsRequest};

use super::client::{Client, Route};
use crate::workload::Place;
use crate::world::{one_in, pause};

const CONSUMER: BrokerId = BrokerId(-1);
/// A follower answers it too.
const DEBUGGER: BrokerId = BrokerId(-2);

/// By its number in a request.
#[derive(Clone, Copy)]
pub enum Isolation {
    Uncommitted = 0,
    Committed = 1,
}

pub async fn follow(mut client: Client, partition: i32) {
    let mut position = 0;
    loop {
        let route = client.route(Place::ledger(partition)).await;
        let broker = fastrand::choice(&route.replicas).copied().filter(|_| one_in(4)).unwrap_or(route.leader);
        let is_answered = match one_in(4) {
            true => end_of(&mut client, &route).await.is_some(),
            false => fetch(&mut client, &route, broker, position).await.map(|next| position = next).is_some(),
        };
        if !is_answered {
            client.back_off().await;
        }
        pause(0..200 * client.cluster.plan.partitions as u64).await;
    }
}

pub async fn read_all(client: &mut Client, partition: i32) {
    let mut position = 0;
    loop {
        let route = client.route(Place::ledger(partition)).await;
        match end_of(client, &route).await {
            Some(end) if position >= end => {
                return client.cluster.checkers.records.lock().check_complete(partition, end);
            }
            Some(_) => position = fetch(client, &route, route.leader, position).await.unwrap_or(position),
            None => client.back_off().await,
        }
    }
}

pub async fn fetch_from(
    client: &mut Client,
    route: &Route,
    broker: NodeId,
    position: i64,
    isolation: Isolation,
) -> Option<PartitionData> {
    let wanted = FetchPartition::default()
        .with_partition(route.partition.index)
        .with_current_leader_epoch(route.epoch.0)
        .with_fetch_offset(position)
        .with_partition_max_bytes(1 << 20);
    let topics =
        vec![FetchTopic::default().with_topic(route.place.topic_name()).with_partitions(vec![wanted])];
    let request = FetchRequest::default().with_min_bytes(1).with_max_wait_ms(500).with_topics(topics);
    client
        .call(broker, &request.with_isolation_level(isolation as i8), 12)
        .await?
        .responses
        .pop()?
        .partitions
        .pop()
}

pub async fn start_of(client: &mut Client, route: &Route, broker: NodeId) -> Option<i64> {
    list_offset(client, route, broker, DEBUGGER, EARLIEST).await
}

/// Gives the next position.
async fn fetch(client: &mut Client, route: &Route, broker: NodeId, mut position: i64) -> Option<i64> {
    let answer = fetch_from(client, route, broker, position, Isolation::Uncommitted).await?;
    let stored = batches(answer.records.filter(|_| answer.error_code == 0)?);
    for record in
        stored.map_while(Result::ok).flat_map(|batch| batch.records(usize::MAX).expect("a batch is sound"))
    {
        assert!(record.offset.0 <= position, "a fetch skips from offset {position} to {}", record.offset);
        let value = String::from_utf8_lossy(record.value.as_deref().unwrap_or_default());
        client.cluster.checkers.records.lock().see_read(route.partition.index, record.offset.0, &value);
        position = position.max(record.offset.0 + 1);
    }
    Some(position)
}

/// Only a leader answers this, and only in the epoch that is named.
async fn end_of(client: &mut Client, route: &Route) -> Option<i64> {
    let (checkers, index) = (client.cluster.checkers.clone(), route.partition.index);
    let least = checkers.records.lock().least_end(index, route.epoch);
    let end = list_offset(client, route, route.leader, CONSUMER, LATEST).await?;
    checkers.leaders.lock().see(route.partition, route.epoch, route.leader);
    checkers.records.lock().see_end(index, route.epoch, least, end);
    Some(end)
}

async fn list_offset(
    client: &mut Client,
    route: &Route,
    broker: NodeId,
    replica_id: BrokerId,
    timestamp: i64,
) -> Option<i64> {
    let wanted = ListOffsetsPartition {
        partition_index: route.place.index,
        current_leader_epoch: route.epoch.0,
        timestamp,
    };
    let topics = vec![ListOffsetsTopic { name: route.place.topic_name(), partitions: vec![wanted] }];
    let request = ListOffsetsRequest { replica_id, topics, ..Default::default() };
    let answer = client.call(broker, &request, 7).await?.topics.pop()?.partitions.pop()?;
    (answer.error_code == 0).then_some(answer.offset)
}
