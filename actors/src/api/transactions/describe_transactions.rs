//! DescribeTransactions: the producer and the transaction of each transactional id.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use klamm_machines::transaction::{Answer, Request, Standing};
use klamm_protocol::messages::describe_transactions_response::{TopicData, TransactionState};
use klamm_protocol::messages::{DescribeTransactionsRequest, DescribeTransactionsResponse};
use klamm_protocol::wire::StrBytes;
use klamm_security::acl::{Operation, Resource, ResourceType};

use super::ask;
use crate::api::outcome::code;
use crate::api::{Api, Call, Needs};
use crate::transactions::by_topic;

pub struct DescribeTransactions;

impl Api for DescribeTransactions {
    type Request = DescribeTransactionsRequest;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const NEEDS: Needs<Self::Request> = Needs::ItemByItem;

    async fn handle(call: &Call, request: DescribeTransactionsRequest) -> DescribeTransactionsResponse {
        let (mut states, mut seen) = (Vec::new(), HashSet::new());
        // A list of partitions may be large, so an id that is named again gets it once.
        for id in request.transactional_ids.iter().filter(|&id| seen.insert(id)) {
            let reply = match call.require(Operation::Describe, Resource::transactional_id(id)).await {
                Ok(()) => ask(call, id, Request::Describe, 0).await,
                Err(denial) => Err(denial.error),
            };
            let mut state = match reply {
                Ok(Answer::Described(standing)) => state_of(*standing),
                reply => TransactionState::default().with_error_code(code(&reply)),
            };
            let visible =
                call.visible(ResourceType::Topic, state.topics.iter().map(|it| it.topic.as_str())).await;
            state.topics.retain(|it| visible.has(&it.topic));
            states.push(state.with_transactional_id(id.clone()));
        }
        DescribeTransactionsResponse::default().with_transaction_states(states)
    }
}

fn state_of(standing: Standing) -> TransactionState {
    let partitions = Vec::from_iter(standing.partitions);
    let topics = by_topic(&partitions)
        .map(|(name, indexes)| TopicData::default().with_topic(name.into()).with_partitions(indexes));
    TransactionState::default()
        .with_transaction_state(StrBytes::from_static_str(standing.state.name()))
        .with_transaction_timeout_ms(standing.timeout_ms)
        .with_transaction_start_time_ms(standing.start_ms)
        .with_producer_id(standing.producer.id.0.into())
        .with_producer_epoch(standing.producer.epoch.0)
        .with_topics(topics.collect())
}
