//! Groups and their offsets.

use std::collections::BTreeMap;
use std::time::Duration;

use klamm_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use klamm_protocol::messages::{
    GroupId, ListGroupsRequest, OffsetCommitRequest, OffsetFetchRequest, TopicName,
};
use klamm_protocol::{ApiError, FullName, KafkaError, NodeId, OFFSETS_TOPIC};

use super::calls::only;
use super::{Client, ClientError, Partition, Session, failure, persist};
use crate::coordinator::home_of;

const LIST_GROUPS_VERSION: i16 = 4;
const OFFSET_COMMIT_VERSION: i16 = 8;
const OFFSET_FETCH_VERSION: i16 = 7;

impl Client {
    /// The groups that this node coordinates. Each group of a cluster is on one node's list.
    pub async fn coordinated_groups(&self) -> Result<Vec<String>, ClientError> {
        self.run(|session| async move { persist(Duration::ZERO, || session.groups()).await }).await
    }

    /// The offsets that a group has committed.
    pub async fn committed(&self, group: &str) -> Result<BTreeMap<Partition, i64>, ClientError> {
        let group = group.to_owned();
        self.run(|session| async move { persist(Duration::ZERO, || session.committed(&group)).await }).await
    }

    /// Commits an offset for a group that has no members, so that an extension finds its place again.
    pub async fn commit(&self, group: &str, partition: &Partition, offset: i64) -> Result<(), ClientError> {
        let (group, partition) = (group.to_owned(), partition.clone());
        self.run(|session| async move {
            persist(Duration::ZERO, || session.commit(&group, &partition, offset)).await
        })
        .await
    }
}

impl Session {
    async fn groups(&self) -> Result<Vec<String>, ApiError> {
        let response = self
            .call(self.node.id, &ListGroupsRequest::default(), LIST_GROUPS_VERSION, Duration::ZERO)
            .await?;
        failure(response.error_code, None)?;
        Ok(response.groups.iter().map(|group| group.group_id.to_string()).collect())
    }

    async fn committed(&self, group: &str) -> Result<BTreeMap<Partition, i64>, ApiError> {
        let request = OffsetFetchRequest {
            group_id: GroupId(group.to_owned().into()),
            topics: None,
            ..Default::default()
        };
        let response =
            self.call(self.coordinator_of(group)?, &request, OFFSET_FETCH_VERSION, Duration::ZERO).await?;
        failure(response.error_code, None)?;
        let offsets = response.topics.iter().flat_map(|topic| {
            topic
                .partitions
                .iter()
                .map(|it| (Partition::new(topic.name.as_str(), it.partition_index), it.committed_offset))
        });
        Ok(offsets.filter(|&(_, offset)| offset >= 0).collect())
    }

    async fn commit(
        &self,
        group: &str,
        partition: &Partition,
        committed_offset: i64,
    ) -> Result<(), ApiError> {
        let wanted = OffsetCommitRequestPartition {
            partition_index: partition.index,
            committed_offset,
            ..Default::default()
        };
        let topic = OffsetCommitRequestTopic {
            name: TopicName(partition.topic.clone().into()),
            partitions: vec![wanted],
            ..Default::default()
        };
        let request = OffsetCommitRequest {
            group_id: GroupId(group.to_owned().into()),
            topics: vec![topic],
            ..Default::default()
        };
        let response =
            self.call(self.coordinator_of(group)?, &request, OFFSET_COMMIT_VERSION, Duration::ZERO).await?;
        failure(only(only(response.topics)?.partitions)?.error_code, None)
    }

    fn coordinator_of(&self, group: &str) -> Result<NodeId, ApiError> {
        let home = home_of(&self.node.image(), OFFSETS_TOPIC, group);
        if home.is_none() && self.node.lifecycle.is_serving() {
            self.node.controller.auto_create(FullName::new(OFFSETS_TOPIC), None);
        }
        Ok(home.and_then(|(_, leader)| leader).ok_or(KafkaError::CoordinatorNotAvailable)?)
    }
}
