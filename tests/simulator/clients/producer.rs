//! Producers of the ledger. Each record's value is one of a kind.

use bytes::Bytes;
use klamm_actors::runtime::now_ms;
use klamm_machines::transaction::Protocol;
use klamm_protocol::batch::BatchBuilder;
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{InitProducerIdRequest, ProduceRequest, TransactionalId};
use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId};

use super::client::{Client, REQUEST_TIMEOUT_MS};
use crate::checkers::Records;
use crate::workload::Place;
use crate::world::{one_in, pause};

#[derive(Clone, Copy)]
pub enum Manner<'a> {
    /// `acks=1`
    Hasty,
    /// `acks=all`
    Safe,
    /// With its transactional id.
    Transactional(&'a str, Protocol),
}

/// An idempotent producer with `acks=all`. Now and then it sends a batch again, as if the answer had been lost.
pub async fn write_safely(mut client: Client, partition: i32) {
    let (id, mut sequence) = (producer_id(&mut client).await, 0);
    loop {
        let values: Vec<_> =
            (sequence..sequence + fastrand::i32(1..4)).map(|at| format!("safe-{id}-{at}")).collect();
        let batch =
            build(BatchBuilder::new(now_ms()).with_producer(id, ProducerEpoch::ZERO, sequence), &values);
        for _ in 0..if one_in(8) { 2 } else { 1 } {
            let base_offset = loop {
                match send(&mut client, Place::ledger(partition), batch.clone(), Manner::Safe).await {
                    Ok(base_offset) => break base_offset,
                    Err(error) if error.is_retriable() => client.back_off().await,
                    Err(error) => Records::see_refusal(Place::ledger(partition), error),
                }
            };
            for (offset, value) in (base_offset..).zip(&values) {
                client.cluster.checkers.records.lock().see_acknowledged(partition, offset, value);
            }
            pause(0..200 * client.cluster.plan.partitions as u64).await;
        }
        sequence += values.len() as i32;
    }
}

/// With `acks=1` it is promised nothing. Its records make logs diverge, and count once a consumer has read them.
pub async fn write_hastily(mut client: Client, partition: i32) {
    for number in 0_u32.. {
        let batch = build(BatchBuilder::new(now_ms()), &[format!("hasty-{number}")]);
        if send(&mut client, Place::ledger(partition), batch, Manner::Hasty).await.is_err() {
            client.back_off().await;
        }
        pause(0..500 * client.cluster.plan.partitions as u64).await;
    }
}

pub async fn producer_id(client: &mut Client) -> ProducerId {
    let request = InitProducerIdRequest::default().with_transactional_id(None);
    loop {
        let broker = client.any_broker();
        match client.call(broker, &request, 4).await {
            Some(answer) if answer.error_code == 0 => return ProducerId(answer.producer_id.0),
            _ => client.back_off().await,
        }
    }
}

fn build(mut batch: BatchBuilder, values: &[String]) -> Bytes {
    values.iter().for_each(|value| batch.push(None, Some(value.as_bytes())));
    batch.build().to_bytes()
}

pub async fn send(
    client: &mut Client,
    place: Place,
    batch: Bytes,
    manner: Manner<'_>,
) -> Result<i64, KafkaError> {
    let (acks, id, version) = match manner {
        Manner::Hasty => (1, None, 12),
        Manner::Safe => (-1, None, 12),
        Manner::Transactional(id, Protocol::Classic) => (-1, Some(id), 11),
        Manner::Transactional(id, Protocol::Raising) => (-1, Some(id), 12),
    };
    let data = PartitionProduceData::default().with_index(place.index).with_records(Some(batch));
    let data = TopicProduceData::default().with_name(place.topic_name()).with_partition_data(vec![data]);
    let request = ProduceRequest::default()
        .with_transactional_id(id.map(|id| TransactionalId(id.to_owned().into())))
        .with_acks(acks)
        .with_timeout_ms(REQUEST_TIMEOUT_MS)
        .with_topic_data(vec![data]);
    let leader = client.route(place).await.leader;
    let is_deposed = client.cluster.leader_of(place) != Some(leader);
    let response = client.call(leader, &request, version).await.ok_or(KafkaError::NetworkException)?;
    let answer = &response.responses[0].partition_responses[0];
    match KafkaError::try_from_code(answer.error_code) {
        None => Ok(answer.base_offset),
        // It lacks what its successor has acknowledged. Real clients never go back to an older leader epoch.
        Some(KafkaError::OutOfOrderSequenceNumber) if is_deposed => Err(KafkaError::NotLeaderOrFollower),
        Some(error) => Err(error),
    }
}
