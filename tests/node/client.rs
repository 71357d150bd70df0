//! The few requests that these tests send.

use std::net::SocketAddr;

use bytes::Bytes;
use klamm_actors::runtime::now_ms;
use klamm_protocol::batch::{BatchBuilder, batches};
use klamm_protocol::messages::create_topics_request::{
    CreatableReplicaAssignment, CreatableTopic, CreatableTopicConfig,
};
use klamm_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use klamm_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use klamm_protocol::messages::{
    CreateTopicsRequest, DeleteTopicsRequest, FetchRequest, ProduceRequest, RequestHeader, ResponseHeader,
    TopicName,
};
use klamm_protocol::wire::{self, Request};
use klamm_protocol::{KafkaError, ProducerEpoch, ProducerId};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Each call has a connection of its own, so that calls can overlap.
#[derive(Clone, Copy)]
pub struct Client(pub SocketAddr);

impl Client {
    pub async fn create_topic(self, topic: &'static str, settings: &[(&'static str, &'static str)]) {
        self.create_topic_on(topic, &[1], settings).await;
    }

    /// With one partition, which the first of `brokers` leads.
    pub async fn create_topic_on(
        self,
        topic: &'static str,
        brokers: &[i32],
        settings: &[(&'static str, &'static str)],
    ) {
        let replicas = CreatableReplicaAssignment::default()
            .with_broker_ids(brokers.iter().map(|&id| id.into()).collect());
        let configs = settings.iter().map(|&(key, value)| {
            CreatableTopicConfig::default().with_name(key.into()).with_value(Some(value.into()))
        });
        let topic = CreatableTopic::default()
            .with_name(name(topic))
            .with_num_partitions(-1)
            .with_replication_factor(-1)
            .with_assignments(vec![replicas]);
        let request = CreateTopicsRequest::default().with_topics(vec![topic.with_configs(configs.collect())]);
        assert_eq!(self.call(&request, 7).await.topics[0].error_code, 0);
    }

    pub async fn delete_topic(self, topic: &'static str) {
        let request = DeleteTopicsRequest::default().with_topic_names(vec![name(topic)]);
        assert_eq!(self.call(&request, 5).await.responses[0].error_code, 0);
    }

    /// Writes one record as an idempotent producer, and gives its offset.
    pub async fn produce(self, topic: &'static str, sequence: i32, value: &str) -> Result<i64, KafkaError> {
        self.produce_with(-1, 30_000, topic, sequence, value).await
    }

    pub async fn produce_with(
        self,
        acks: i16,
        timeout_ms: i32,
        topic: &'static str,
        sequence: i32,
        value: &str,
    ) -> Result<i64, KafkaError> {
        let mut batch =
            BatchBuilder::new(now_ms()).with_producer(ProducerId(7), ProducerEpoch::ZERO, sequence);
        batch.push(None, Some(value.as_bytes()));
        let data = PartitionProduceData::default().with_records(Some(batch.build().to_bytes()));
        let data = TopicProduceData::default().with_name(name(topic)).with_partition_data(vec![data]);
        let request = ProduceRequest::default().with_acks(acks).with_timeout_ms(timeout_ms);
        let response = self.call(&request.with_topic_data(vec![data]), 12).await;
        let answer = &response.responses[0].partition_responses[0];
        KafkaError::try_from_code(answer.error_code).map_or(Ok(answer.base_offset), Err)
    }

    pub async fn values(self, topic: &'static str) -> Result<Vec<String>, KafkaError> {
        self.fetch(topic, 12, 0).await
    }

    pub async fn fetch(
        self,
        topic: &'static str,
        version: i16,
        wait_ms: i32,
    ) -> Result<Vec<String>, KafkaError> {
        let request = fetch_request(topic, wait_ms);
        let answer = self.call(&request, version).await.responses.remove(0).partitions.remove(0);
        KafkaError::try_from_code(answer.error_code).map_or(Ok(()), Err)?;
        let records =
            batches(answer.records.unwrap()).flat_map(|batch| batch.unwrap().records(usize::MAX).unwrap());
        Ok(records.map(|record| String::from_utf8(record.value.unwrap().into()).unwrap()).collect())
    }

    pub async fn call<R: Request>(self, request: &R, version: i16) -> R::Response {
        exchange(&mut TcpStream::connect(self.0).await.unwrap(), request, version).await
    }
}

pub fn fetch_request(topic: &'static str, wait_ms: i32) -> FetchRequest {
    let partition = FetchPartition::default().with_partition_max_bytes(i32::MAX);
    let topic = FetchTopic::default().with_topic(name(topic)).with_partitions(vec![partition]);
    FetchRequest::default().with_min_bytes(1).with_max_wait_ms(wait_ms).with_topics(vec![topic])
}

pub async fn send<R: Request>(socket: &mut TcpStream, request: &R, version: i16) {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let header = wire::encode(&header, wire::request_header_version(R::KEY, version)).unwrap();
    let frame = [header, wire::encode(request, version).unwrap()].concat();
    socket.write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat()).await.unwrap();
}

pub async fn exchange<R: Request>(socket: &mut TcpStream, request: &R, version: i16) -> R::Response {
    send(socket, request, version).await;
    let mut response = vec![0; socket.read_u32().await.unwrap() as usize];
    socket.read_exact(&mut response).await.unwrap();
    let mut response = Bytes::from(response);
    wire::decode::<ResponseHeader>(&mut response, wire::response_header_version(R::KEY, version)).unwrap();
    let decoded = wire::decode(&mut response, version).unwrap();
    assert!(response.is_empty(), "the frame holds more than the response");
    decoded
}

fn name(topic: &'static str) -> TopicName {
    TopicName(topic.into())
}
