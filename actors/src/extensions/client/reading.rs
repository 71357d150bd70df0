//! Reads committed records.

use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::extensions::CLIENT_BATCH_BYTES;
use klamm_protocol::batch::{AbortFilter, CorruptBatch, batches};
use klamm_protocol::codes::{EARLIEST, LATEST, READ_COMMITTED};
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::fetch_response::PartitionData;
use klamm_protocol::messages::list_offsets_request::{ListOffsetsPartition, ListOffsetsTopic};
use klamm_protocol::messages::{FetchRequest, ListOffsetsRequest, TopicName};
use klamm_protocol::{ApiError, KafkaError, NodeId};

use super::calls::only;
use super::{Client, ClientError, Partition, Record, Records, Session, failure, persist};

const FETCH_VERSION: i16 = 12;
const LIST_OFFSETS_VERSION: i16 = 7;

impl Client {
    /// Committed records from `from` on, or from the log's start if that is later. It waits up to `wait` for some.
    pub async fn read(
        &self,
        partition: &Partition,
        from: i64,
        wait: Duration,
    ) -> Result<Records, ClientError> {
        let (partition, wait) = (partition.clone(), wait.min(Duration::from_millis(i32::MAX as u64)));
        self.run(|session| async move {
            let (from, answer) = persist(wait, || session.fetch(&partition, from, wait)).await?;
            let limit_bytes =
                session.node.settings().get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize;
            let opened = tokio::task::spawn_blocking(move || committed(answer, from, limit_bytes)).await;
            opened.map_err(|_| KafkaError::UnknownServerError)?
        })
        .await
    }

    /// The offset after the last record that every in-sync replica has.
    pub async fn end_offset(&self, partition: &Partition) -> Result<i64, ClientError> {
        let partition = partition.clone();
        self.run(
            |session| async move { persist(Duration::ZERO, || session.offset(&partition, LATEST)).await },
        )
        .await
    }
}

impl Session {
    /// With the offset from which it has read.
    pub(super) async fn fetch(
        &self,
        partition: &Partition,
        mut from: i64,
        wait: Duration,
    ) -> Result<(i64, PartitionData), ApiError> {
        loop {
            let wanted = FetchPartition::default()
                .with_partition(partition.index)
                .with_fetch_offset(from)
                .with_partition_max_bytes(CLIENT_BATCH_BYTES as i32);
            let topic = FetchTopic::default().with_topic(TopicName(partition.topic.clone().into()));
            let request = FetchRequest::default()
                .with_isolation_level(READ_COMMITTED)
                .with_min_bytes(1)
                .with_max_wait_ms(wait.as_millis() as i32)
                .with_topics(vec![topic.with_partitions(vec![wanted])]);
            let response = self.call(self.leader_of(partition)?, &request, FETCH_VERSION, wait).await?;
            let answer = only(only(response.responses)?.partitions)?;
            match failure(answer.error_code, None) {
                Err(refusal) if refusal.error == KafkaError::OffsetOutOfRange => {
                    from = Some(self.offset(partition, EARLIEST).await?)
                        .filter(|&start| start > from)
                        .ok_or(refusal)?
                }
                outcome => return outcome.map(|()| (from, answer)),
            }
        }
    }

    pub(super) async fn offset(&self, partition: &Partition, timestamp: i64) -> Result<i64, ApiError> {
        let wanted =
            ListOffsetsPartition { partition_index: partition.index, timestamp, ..Default::default() };
        let topic =
            ListOffsetsTopic { name: TopicName(partition.topic.clone().into()), partitions: vec![wanted] };
        let request = ListOffsetsRequest {
            replica_id: NodeId::NONE.0.into(),
            topics: vec![topic],
            ..Default::default()
        };
        let response =
            self.call(self.leader_of(partition)?, &request, LIST_OFFSETS_VERSION, Duration::ZERO).await?;
        let answer = only(only(response.topics)?.partitions)?;
        failure(answer.error_code, None).map(|()| answer.offset)
    }
}

/// It stops once it has decompressed as much as one batch may hold.
pub(super) fn committed(answer: PartitionData, from: i64, limit_bytes: usize) -> Result<Records, ApiError> {
    let corrupt = |cause: CorruptBatch| ApiError::new(KafkaError::CorruptMessage, cause.to_string());
    let (mut found, mut filter, mut bytes) = (
        Records { records: Vec::new(), next_offset: from },
        AbortFilter::new(answer.aborted_transactions),
        0,
    );
    for batch in batches(answer.records.unwrap_or_default()) {
        let batch = batch.map_err(corrupt)?;
        if filter.passes(&batch).map_err(corrupt)? {
            for record in batch
                .records(limit_bytes)
                .map_err(corrupt)?
                .filter(|record| record.offset.0 >= from)
                .map(Record::stored)
            {
                bytes += size_of::<Record>()
                    + [record.key(), record.value()].iter().flatten().map(|it| it.len()).sum::<usize>();
                found.records.push(record);
            }
        }
        found.next_offset = found.next_offset.max(batch.next_offset().0);
        if bytes >= limit_bytes {
            break;
        }
    }
    Ok(found)
}
