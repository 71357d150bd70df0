//! The same calls for the broker's own use, on the caller's task.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use klamm_config::limits::extensions::CLIENT_BATCH_BYTES;
use klamm_protocol::codes::LATEST;
use klamm_protocol::messages::create_topics_request::CreatableTopic;
use klamm_protocol::wire::Request;
use klamm_protocol::{ApiError, NodeId};

use super::reading::committed;
use super::{Partition, Record, Session, Shared, persist};
use crate::Node;

#[derive(Default)]
pub(crate) struct NodeClient(Arc<Shared>);

impl NodeClient {
    /// One attempt.
    pub async fn call<R: Request>(
        &self,
        node: &Arc<Node>,
        broker: NodeId,
        request: &R,
        version: i16,
    ) -> Result<R::Response, ApiError> {
        self.on(node).call(broker, request, version, Duration::ZERO).await
    }

    /// It may exist already.
    pub async fn create(&self, node: &Arc<Node>, topic: CreatableTopic) -> Result<(), ApiError> {
        self.on(node).create(topic).await.map(drop)
    }

    pub async fn append(
        &self,
        node: &Arc<Node>,
        partition: &Partition,
        values: &[Bytes],
    ) -> Result<(), ApiError> {
        let records: Vec<_> = values.iter().map(|value| Record::new(None, Some(value))).collect();
        self.on(node).produce(partition, &records).await.map(drop)
    }

    pub async fn end_offset(&self, node: &Arc<Node>, partition: &Partition) -> Result<i64, ApiError> {
        let session = self.on(node);
        persist(Duration::ZERO, || session.offset(partition, LATEST)).await
    }

    /// With the offset after them.
    pub async fn values(
        &self,
        node: &Arc<Node>,
        partition: &Partition,
        from: i64,
    ) -> Result<(Vec<Bytes>, i64), ApiError> {
        let session = self.on(node);
        let (from, answer) =
            persist(Duration::ZERO, || session.fetch(partition, from, Duration::ZERO)).await?;
        let found = committed(answer, from, 4 * CLIENT_BATCH_BYTES)?;
        Ok((
            found.records.iter().filter_map(Record::value).map(Bytes::copy_from_slice).collect(),
            found.next_offset,
        ))
    }

    fn on(&self, node: &Arc<Node>) -> Session {
        Session { node: node.clone(), shared: self.0.clone() }
    }
}
