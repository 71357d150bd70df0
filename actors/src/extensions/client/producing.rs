//! Writes as an idempotent producer, with `acks=all`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::extensions::{CLIENT_BATCH_BYTES, CLIENT_PATIENCE};
use klamm_protocol::batch::{BatchBuilder, ValidBatch};
use klamm_protocol::codes::ALL_ACKS;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{ProduceRequest, TopicName};
use klamm_protocol::{ApiError, KafkaError, ProducerEpoch, ProducerId};
use parking_lot::Mutex;

use super::calls::{no_broker, only};
use super::{Client, ClientError, Partition, Record, Session, failure, persist};
use crate::runtime::now_ms;

const VERSION: i16 = 9;

/// For each partition, its producer id and next sequence. After a failure neither is of any more use.
pub(super) type Producers = Mutex<HashMap<Partition, Arc<tokio::sync::Mutex<Option<(ProducerId, i32)>>>>>;

impl Client {
    /// Appends the records in order and once each, and gives their offsets when every in-sync replica has them.
    ///
    /// They are stamped with the current time. After an error, any number of the first ones may be stored.
    pub async fn produce(
        &self,
        partition: &Partition,
        records: Vec<Record>,
    ) -> Result<Vec<i64>, ClientError> {
        let partition = partition.clone();
        self.run(|session| async move { session.produce(&partition, &records).await }).await
    }
}

impl Session {
    pub(super) async fn produce(
        &self,
        partition: &Partition,
        mut records: &[Record],
    ) -> Result<Vec<i64>, ApiError> {
        let producer = self.shared.producers.lock().entry(partition.clone()).or_default().clone();
        let (mut producer, mut offsets) = (producer.lock().await, Vec::new());
        while !records.is_empty() {
            let (id, sequence) = match producer.take() {
                Some(known) => known,
                None => (persist(Duration::ZERO, || self.new_producer_id()).await?, 0),
            };
            let mut builder = BatchBuilder::new(now_ms()).with_producer(id, ProducerEpoch::ZERO, sequence);
            let count =
                records.iter().take_while(|record| record.push_to(&mut builder, CLIENT_BATCH_BYTES)).count();
            let request = request_for(partition, &builder.build());
            let first = persist(Duration::ZERO, || self.send(partition, &request)).await?;
            offsets.extend(first..first + count as i64);
            (*producer, records) =
                (Some((id, sequence.wrapping_add(count as i32) & i32::MAX)), &records[count..]);
        }
        Ok(offsets)
    }

    async fn new_producer_id(&self) -> Result<ProducerId, ApiError> {
        if !self.node.settings().is_broker() {
            return Err(no_broker());
        }
        Ok(self.node.lifecycle.new_producer_id().await.ok_or(KafkaError::CoordinatorLoadInProgress)?)
    }

    async fn send(&self, partition: &Partition, request: &ProduceRequest) -> Result<i64, ApiError> {
        let response = self.call(self.leader_of(partition)?, request, VERSION, Duration::ZERO).await?;
        let answer = only(only(response.responses)?.partition_responses)?;
        failure(answer.error_code, answer.error_message.as_deref()).map(|()| answer.base_offset)
    }
}

fn request_for(partition: &Partition, batch: &ValidBatch) -> ProduceRequest {
    let data =
        PartitionProduceData::default().with_index(partition.index).with_records(Some(batch.to_bytes()));
    let topic = TopicProduceData::default().with_name(TopicName(partition.topic.clone().into()));
    ProduceRequest::default()
        .with_acks(ALL_ACKS)
        .with_timeout_ms(CLIENT_PATIENCE.as_millis() as i32 / 2)
        .with_topic_data(vec![topic.with_partition_data(vec![data])])
}
