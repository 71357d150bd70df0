//! Commits offsets, one for each group, so that a commit that arrives late overwrites no other.

use klamm_protocol::NodeId;
use klamm_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use klamm_protocol::messages::{GroupId, OffsetCommitRequest, OffsetFetchRequest};

use super::client::{Client, Role};
use crate::workload::Place;
use crate::world::pause;

pub async fn commit(mut client: Client) {
    let mut coordinator = find_coordinator(&mut client).await;
    for offset in 1.. {
        let group = format!("group-{offset}");
        let partitions =
            vec![OffsetCommitRequestPartition { committed_offset: offset, ..Default::default() }];
        let topics = vec![OffsetCommitRequestTopic {
            name: Place::ledger(0).topic_name(),
            partitions,
            ..Default::default()
        }];
        let request =
            OffsetCommitRequest { group_id: GroupId(group.clone().into()), topics, ..Default::default() };
        match client.call(coordinator, &request, 8).await {
            Some(answer) if answer.topics[0].partitions[0].error_code == 0 => {
                client.cluster.checkers.records.lock().commits.insert(group, offset);
            }
            _ => coordinator = find_coordinator(&mut client).await,
        }
        pause(0..1500).await;
    }
}

pub async fn fetch_all(client: &mut Client) {
    let groups = client.cluster.checkers.records.lock().commits.clone().into_keys();
    let groups = groups.map(|group| OffsetFetchRequestGroup {
        group_id: GroupId(group.into()),
        topics: None,
        ..Default::default()
    });
    let request = OffsetFetchRequest { groups: groups.collect(), ..Default::default() };
    let groups = loop {
        let coordinator = find_coordinator(client).await;
        match client.call(coordinator, &request, 8).await {
            Some(answer) if answer.groups.iter().all(|group| group.error_code == 0) => break answer.groups,
            _ => client.back_off().await,
        }
    };
    assert_eq!(groups.len(), request.groups.len());
    for group in groups {
        let fetched = group.topics.first().map_or(-1, |topic| topic.partitions[0].committed_offset);
        client.cluster.checkers.records.lock().check_commit(&group.group_id, fetched);
    }
}

/// The topic of offsets has one partition, so all groups have one coordinator.
async fn find_coordinator(client: &mut Client) -> NodeId {
    client.find_coordinator(Role::Group, "group").await
}
