//! A leader asks a coordinator whether a transaction has its partition, or to add it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use klamm_config::{Settings, broker};
use klamm_machines::transaction::{Answer, Producer, Protocol, Request};
use klamm_protocol::messages::add_partitions_to_txn_request::{
    AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction,
};
use klamm_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse};
use klamm_protocol::{FullName, KafkaError, TRANSACTIONS_TOPIC, TopicPartition};
use tokio::time::{Instant, sleep};

use super::by_topic;
use crate::Node;
use crate::api::outcome::from_code;
use crate::coordinator::{Transactions, ask_resident, home_of};
use crate::peers::Errands;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Enlistment {
    pub transactional_id: FullName,
    pub manner: Manner,
}

/// What the version of a producer's request implies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    /// As the next, but it does not know TRANSACTION_ABORTABLE.
    Oldest,
    /// It has added the partition itself.
    Verifies,
    /// It leaves that to the leader.
    Adds,
}

#[derive(Clone, PartialEq)]
pub(super) struct Question {
    transactional_id: FullName,
    producer: Producer,
    adds: bool,
}

impl Enlistment {
    /// `None` if the coordinator need not be asked. `adds_from` is the request's first version that adds.
    pub fn of(transactional_id: FullName, version: i16, adds_from: i16, settings: &Settings) -> Option<Self> {
        let manner = match version - adds_from {
            0.. => Manner::Adds,
            _ if !settings.get(&broker::TRANSACTION_PARTITION_VERIFICATION_ENABLE) => return None,
            -1 => Manner::Verifies,
            _ => Manner::Oldest,
        };
        Some(Self { transactional_id, manner })
    }
}

/// Succeeds if the producer's open transaction has the partition.
pub(crate) async fn enlist(
    node: &Node,
    Enlistment { transactional_id, manner }: &Enlistment,
    producer: Producer,
    partition: TopicPartition,
) -> Result<(), KafkaError> {
    let duration = |setting| Duration::from_millis(node.settings().get::<i32>(setting) as u64);
    let deadline = Instant::now() + duration(&broker::ADD_PARTITIONS_TO_TXN_RETRY_BACKOFF_MAX_MS);
    let question =
        Question { transactional_id: transactional_id.clone(), producer, adds: *manner == Manner::Adds };
    loop {
        return match ask(node, &question, partition.clone()).await {
            // The last transaction is about to complete, and sending a batch again costs more than waiting.
            Err(KafkaError::ConcurrentTransactions) if question.adds && Instant::now() < deadline => {
                sleep(duration(&broker::ADD_PARTITIONS_TO_TXN_RETRY_BACKOFF_MS)).await;
                continue;
            }
            Err(KafkaError::ProducerFenced) => Err(KafkaError::InvalidProducerEpoch),
            Err(KafkaError::TransactionAbortable) if *manner == Manner::Oldest => {
                Err(KafkaError::InvalidTxnState)
            }
            // Another partition of the same request was unknown there.
            Err(KafkaError::OperationNotAttempted) => Err(KafkaError::CoordinatorLoadInProgress),
            outcome => outcome,
        };
    }
}

async fn ask(node: &Node, question: &Question, partition: TopicPartition) -> Result<(), KafkaError> {
    if question.transactional_id.is_empty() {
        return Err(KafkaError::InvalidRequest);
    }
    let home = home_of(&node.image(), TRANSACTIONS_TOPIC, &question.transactional_id);
    let coordinator = home.and_then(|(_, leader)| leader).ok_or(KafkaError::CoordinatorNotAvailable)?;
    if coordinator != node.id {
        let delivered = node.couriers.enlistments.send(coordinator, question, [partition]).await;
        return delivered[0].unwrap_or(Err(KafkaError::CoordinatorLoadInProgress));
    }
    let (producer, partitions) = (question.producer, vec![partition]);
    let request = match question.adds {
        true => Request::Add { producer, partitions, protocol: Protocol::Raising },
        false => Request::Verify { producer, partitions },
    };
    match ask_resident::<Transactions>(node, question.transactional_id.clone(), request).await? {
        Answer::Verified(known) if known != [true] => Err(KafkaError::TransactionAbortable),
        _ => Ok(()),
    }
}

impl Errands for Question {
    const NAME: &'static str = "enlistments";
    const VERSIONS: RangeInclusive<i16> = 4..=5;
    type Request = AddPartitionsToTxnRequest;
    type Sender = FullName;
    type Place = TopicPartition;
    type Item = TopicPartition;
    type Answer = Result<(), KafkaError>;

    fn place(partition: &TopicPartition) -> TopicPartition {
        partition.clone()
    }

    fn error(answer: &Self::Answer) -> Option<KafkaError> {
        answer.err()
    }

    fn sender(&self) -> FullName {
        self.transactional_id.clone()
    }

    fn request<'a>(
        entries: impl Iterator<Item = (&'a Self, Vec<TopicPartition>)>,
    ) -> AddPartitionsToTxnRequest {
        let transactions = entries.map(|(question, partitions)| {
            let topics = by_topic(&partitions).map(|(name, indexes)| {
                AddPartitionsToTxnTopic::default().with_name(name.into()).with_partitions(indexes)
            });
            AddPartitionsToTxnTransaction::default()
                .with_transactional_id(question.transactional_id.to_wire().into())
                .with_producer_id(question.producer.id.0.into())
                .with_producer_epoch(question.producer.epoch.0)
                .with_verify_only(!question.adds)
                .with_topics(topics.collect())
        });
        AddPartitionsToTxnRequest::default().with_transactions(transactions.collect())
    }

    fn answers(
        &self,
        response: AddPartitionsToTxnResponse,
    ) -> BTreeMap<(FullName, TopicPartition), Self::Answer> {
        let mut codes = BTreeMap::new();
        for transaction in &response.results_by_transaction {
            let id = FullName::new(&transaction.transactional_id);
            for topic in &transaction.topic_results {
                let name = FullName::new(&topic.name);
                codes.extend(topic.results_by_partition.iter().map(|it| {
                    (
                        (id.clone(), TopicPartition { topic: name.clone(), index: it.partition_index }),
                        from_code(it.partition_error_code),
                    )
                }));
            }
        }
        codes
    }
}
