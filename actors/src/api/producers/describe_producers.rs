//! DescribeProducers: the idempotent producers that a partition remembers.

use std::ops::RangeInclusive;

use klamm_protocol::KafkaError;
use klamm_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use klamm_protocol::messages::{DescribeProducersRequest, DescribeProducersResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{Operation, ResourceType};
use klamm_storage::ProducerSummary;

use crate::api::access::Permitted;
use crate::api::logs::replica_of;
use crate::api::{Api, Call, Needs};

pub struct DescribeProducers;

impl Api for DescribeProducers {
    type Request = DescribeProducersRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: DescribeProducersRequest) -> DescribeProducersResponse {
        call.node.settled().await;
        let permitted = call
            .permitted(Operation::Read, ResourceType::Topic, request.topics.iter().map(|it| it.name.as_str()))
            .await;
        let (mut topics, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for topic in &request.topics {
            let mut partitions = Vec::new();
            // A list of producers is large, so a partition that is named again gets it once.
            for &index in topic.partition_indexes.iter().filter(|&&index| seen.insert((&topic.name, index))) {
                let answer = PartitionResponse::default().with_partition_index(index);
                partitions.push(match producers(call, &permitted, &topic.name, index).await {
                    Ok(producers) => answer.with_active_producers(producers.iter().map(state).collect()),
                    Err(error) => {
                        let message =
                            StrBytes::from_string(format!("This node has no producers to show: {error}."));
                        answer.with_error_code(error.code()).with_error_message(Some(message))
                    }
                });
            }
            topics.push(TopicResponse::default().with_name(topic.name.clone()).with_partitions(partitions));
        }
        DescribeProducersResponse::default().with_topics(topics)
    }
}

async fn producers(
    call: &Call,
    permitted: &Permitted,
    topic: &str,
    index: i32,
) -> Result<Vec<ProducerSummary>, KafkaError> {
    klamm_machines::controller::check_topic_name(topic).map_err(|_| KafkaError::InvalidTopicException)?;
    permitted.check(topic)?;
    replica_of(call, topic, index)?.inspect(|log, _| log.producers()).await
}

fn state(producer: &ProducerSummary) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.id.0.into())
        .with_producer_epoch(producer.epoch.0.into())
        .with_last_sequence(producer.last_sequence)
        .with_last_timestamp(producer.last_timestamp_ms)
        .with_coordinator_epoch(producer.coordinator_epoch)
        .with_current_txn_start_offset(producer.transaction_start.map_or(-1, |offset| offset.0))
}
