//! AddPartitionsToTxn: from a producer, or from version 4 on from a leader, which may only want to verify.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use futures_util::future::join_all;
use klamm_config::limits::transactions::MAX_ERRANDS_PER_CALL;
use klamm_machines::transaction::{Answer, Protocol, Request};
use klamm_protocol::messages::add_partitions_to_txn_request::AddPartitionsToTxnTransaction;
use klamm_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnResult, AddPartitionsToTxnTopicResult,
};
use klamm_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use klamm_protocol::{FullName, KafkaError, TopicPartition};
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::{FIRST_VERSION_WITH_FENCED, ask, producer};
use crate::api::access::Permitted;
use crate::api::outcome::{Errors, Outcome, code};
use crate::api::{Api, Call, Needs};

const FIRST_VERSION_FOR_BROKERS: i16 = 4;

pub struct AddPartitionsToTxn;

impl Api for AddPartitionsToTxn {
    type Request = AddPartitionsToTxnRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=5;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: AddPartitionsToTxnRequest) -> AddPartitionsToTxnResponse {
        let mut response = AddPartitionsToTxnResponse::default();
        if call.version < FIRST_VERSION_FOR_BROKERS {
            let transaction = AddPartitionsToTxnTransaction::default()
                .with_transactional_id(request.v3_and_below_transactional_id)
                .with_producer_id(request.v3_and_below_producer_id)
                .with_producer_epoch(request.v3_and_below_producer_epoch)
                .with_topics(request.v3_and_below_topics);
            return response
                .with_results_by_topic_v3_and_below(serve(call, &transaction).await.topic_results);
        }
        if let Err(denial) = call.require(Operation::ClusterAction, Resource::CLUSTER).await {
            return response.with_error_code(denial.code());
        }
        call.spare();
        for some in request.transactions.chunks(MAX_ERRANDS_PER_CALL) {
            response.results_by_transaction.extend(join_all(some.iter().map(|it| serve(call, it))).await);
        }
        response
    }
}

async fn serve(call: &Call, transaction: &AddPartitionsToTxnTransaction) -> AddPartitionsToTxnResult {
    let named = transaction.topics.iter().flat_map(|topic| {
        let name = FullName::new(&topic.name);
        topic.partitions.iter().map(move |&index| TopicPartition { topic: name.clone(), index })
    });
    let partitions = Vec::from_iter(named.collect::<BTreeSet<_>>());
    let results: Vec<_> = partitions.iter().zip(outcomes(call, transaction, &partitions).await).collect();
    let topics = results.chunk_by(|a, b| a.0.topic == b.0.topic).map(|same| {
        let partitions = same.iter().map(|(partition, outcome)| {
            let result = AddPartitionsToTxnPartitionResult::default().with_partition_index(partition.index);
            result.with_partition_error_code(code(outcome))
        });
        let result = AddPartitionsToTxnTopicResult::default().with_name(same[0].0.topic.to_wire().into());
        result.with_results_by_partition(partitions.collect())
    });
    let result =
        AddPartitionsToTxnResult::default().with_transactional_id(transaction.transactional_id.clone());
    result.with_topic_results(topics.collect())
}

/// All are added, or none.
async fn outcomes(
    call: &Call,
    transaction: &AddPartitionsToTxnTransaction,
    partitions: &[TopicPartition],
) -> Vec<Result<(), KafkaError>> {
    let (image, is_from_broker) = (call.node.image(), call.version >= FIRST_VERSION_FOR_BROKERS);
    let mut permitted = Permitted::ALL;
    if !is_from_broker {
        if let Err(denial) =
            call.require(Operation::Write, Resource::transactional_id(&transaction.transactional_id)).await
        {
            return vec![Err(denial.error); partitions.len()];
        }
        permitted = call
            .permitted(Operation::Write, ResourceType::Topic, partitions.iter().map(|it| it.topic.as_str()))
            .await;
    }
    let obstacle = |partition: &TopicPartition| match image
        .topic(&partition.topic)
        .and_then(|it| it.partition(partition.index))
    {
        _ if partition.topic.is_internal_topic() && !is_from_broker || !permitted.has(&partition.topic) => {
            Some(KafkaError::TopicAuthorizationFailed)
        }
        None => Some(KafkaError::UnknownTopicOrPartition),
        Some(_) => None,
    };
    if partitions.iter().any(|partition| obstacle(partition).is_some()) {
        return partitions
            .iter()
            .map(|it| Err(obstacle(it).unwrap_or(KafkaError::OperationNotAttempted)))
            .collect();
    }
    let producer = producer(transaction.producer_id.0, transaction.producer_epoch);
    let protocol = if is_from_broker { Protocol::Raising } else { Protocol::Classic };
    let request = match transaction.verify_only {
        true => Request::Verify { producer, partitions: partitions.to_vec() },
        false => Request::Add { producer, partitions: partitions.to_vec(), protocol },
    };
    match ask(call, &transaction.transactional_id, request, FIRST_VERSION_WITH_FENCED).await {
        Ok(Answer::Verified(known)) => known
            .into_iter()
            .map(|is_known| is_known.then_some(()).ok_or(KafkaError::TransactionAbortable))
            .collect(),
        reply => vec![reply.map(drop); partitions.len()],
    }
}

impl Outcome for AddPartitionsToTxnResponse {
    fn add_errors(&self, errors: &mut Errors) {
        let of_brokers =
            self.results_by_transaction.iter().flat_map(|transaction| &transaction.topic_results);
        let partitions =
            of_brokers.chain(&self.results_by_topic_v3_and_below).flat_map(|it| &it.results_by_partition);
        partitions.for_each(|partition| errors.add(partition.partition_error_code));
        errors.add(self.error_code);
    }

    fn throttle(&mut self, pause_ms: i32) -> i32 {
        self.throttle_time_ms = pause_ms;
        pause_ms
    }
}
