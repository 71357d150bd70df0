//! An idempotent producer, with one batch for each partition.

use jiff::Timestamp;
use klamm_config::limits::tools::BATCH_BYTES;
use klamm_protocol::batch::{BatchBuilder, ValidBatch};
use klamm_protocol::codes::ALL_ACKS;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{InitProducerIdRequest, ProduceRequest};
use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId, TopicPartition, partition_for_key};

use super::lines::Record;
use crate::client::{Client, text};
use crate::failure::{Failure, check, check_said, only, unless};

pub(super) struct Producer<'a> {
    client: &'a mut Client,
    identity: (ProducerId, ProducerEpoch),
    lanes: Vec<Lane>,
    /// Where records without a key go, until its batch leaves.
    current: usize,
    pub acknowledged: usize,
}

struct Lane {
    partition: TopicPartition,
    leader: Option<i32>,
    next_sequence: i32,
    batch: Option<BatchBuilder>,
    /// The numbers of those that are not acknowledged yet.
    lines: Vec<usize>,
}

impl<'a> Producer<'a> {
    pub fn open(client: &'a mut Client, partitions: Vec<TopicPartition>) -> Result<Self, Failure> {
        let request = InitProducerIdRequest::default().with_transactional_id(None);
        let identity = client.ask(&request, |it| {
            check(it.error_code).map(|()| (ProducerId(it.producer_id.0), ProducerEpoch(it.producer_epoch)))
        })?;
        let lanes: Vec<_> = partitions
            .into_iter()
            .map(|partition| Lane {
                partition,
                leader: None,
                next_sequence: 0,
                batch: None,
                lines: Vec::new(),
            })
            .collect();
        Ok(Self { client, identity, current: fastrand::usize(..lanes.len()), lanes, acknowledged: 0 })
    }

    pub fn first_unwritten_line(&self) -> Option<usize> {
        self.lanes.iter().filter_map(|it| it.lines.first().copied()).min()
    }

    pub fn add(&mut self, record: &Record, line: usize) -> Result<(), Failure> {
        let nth = record
            .key
            .as_ref()
            .map_or(self.current, |key| partition_for_key(key, self.lanes.len() as i32) as usize);
        let (lane, (id, epoch)) = (&mut self.lanes[nth], self.identity);
        let fresh = || {
            BatchBuilder::new(Timestamp::now().as_millisecond()).with_producer(id, epoch, lane.next_sequence)
        };
        let batch = lane.batch.get_or_insert_with(fresh);
        let headers = record.headers.iter().map(|(name, value)| (name.as_bytes(), value.as_deref()));
        let most_bytes = if batch.is_empty() { usize::MAX } else { BATCH_BYTES };
        if batch.push_bytes_within(most_bytes, record.key.as_deref(), record.value.as_deref(), headers) {
            lane.lines.push(line);
            return Ok(());
        }
        self.send(nth).and_then(|()| self.add(record, line))
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        (0..self.lanes.len()).try_for_each(|nth| self.send(nth))
    }

    fn send(&mut self, nth: usize) -> Result<(), Failure> {
        let (count, lane) = (self.lanes.len(), &mut self.lanes[nth]);
        let Some(batch) = lane.batch.take().map(BatchBuilder::build) else { return Ok(()) };
        let data = PartitionProduceData::default()
            .with_index(lane.partition.index)
            .with_records(Some(batch.to_bytes()));
        let topic = TopicProduceData::default()
            .with_name(text(&lane.partition.topic))
            .with_partition_data(vec![data]);
        let request = ProduceRequest::default()
            .with_acks(ALL_ACKS)
            .with_timeout_ms(self.client.attempt_ms())
            .with_topic_data(vec![topic]);
        let written = self.client.persist(|client| {
            let leader = match lane.leader.take() {
                Some(known) => known,
                None => client.leader_of(&lane.partition)?,
            };
            let answer = only(only(client.broker(leader)?.call(&request)?.responses)?.partition_responses)?;
            unless(
                KafkaError::DuplicateSequenceNumber,
                check_said(answer.error_code, &answer.error_message),
            )?;
            Ok(leader)
        });
        match written {
            Err(failure) if failure.is(KafkaError::MessageTooLarge) && batch.record_count() > 1 => {
                return self.send_singly(nth, &batch);
            }
            written => {
                lane.leader = Some(written.map_err(|failure| {
                    failure.about(format!("{}, from line {}", lane.partition, lane.lines[0]))
                })?)
            }
        }
        lane.next_sequence = lane.next_sequence.wrapping_add(batch.record_count()) & i32::MAX;
        lane.lines.drain(..batch.record_count() as usize);
        self.acknowledged += batch.record_count() as usize;
        self.current = (self.current + usize::from(nth == self.current)) % count;
        Ok(())
    }

    /// For a topic whose limit is below the size of a batch.
    fn send_singly(&mut self, nth: usize, batch: &ValidBatch) -> Result<(), Failure> {
        for record in batch.to_batch().records(usize::MAX).map_err(Failure::new)? {
            let ((id, epoch), headers) = (self.identity, Vec::from_iter(record.headers));
            let mut single = BatchBuilder::new(record.timestamp_ms).with_producer(
                id,
                epoch,
                self.lanes[nth].next_sequence,
            );
            let headers = headers.iter().map(|(name, value)| (&name[..], value.as_deref()));
            single.push_bytes_within(usize::MAX, record.key.as_deref(), record.value.as_deref(), headers);
            self.lanes[nth].batch = Some(single);
            self.send(nth)?;
        }
        Ok(())
    }
}
