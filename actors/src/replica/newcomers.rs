//! The producers whose first batch of a transaction waits for a word from their coordinator.
//!
//! Without it, a batch that comes late would begin a transaction that no marker ever ends.

use std::collections::BTreeMap;

use klamm_config::limits::transactions::MAX_VERIFYING_PRODUCERS;
use klamm_machines::transaction::Producer;
use klamm_protocol::{ApiError, KafkaError, ProducerEpoch, ProducerId};

use super::Message;
use super::actor::Ctx;
use super::first_batches::overtakes;
use super::leading::{Append, Content};
use super::open::OpenReplica;
use crate::runtime::Fault;
use crate::transactions::{Manner, enlist};

#[derive(Default)]
pub(super) struct Newcomers {
    by_id: BTreeMap<ProducerId, Newcomer>,
    last_question: u64,
}

struct Newcomer {
    epoch: ProducerEpoch,
    /// If its first batch must be sent again, a later one may not go before it.
    lowest_sequence: i32,
    is_verified: bool,
    /// The number of the question that is outstanding. A marker takes it away, and so voids the answer.
    question: Option<u64>,
    /// In order. While it is not empty, an answer is to come.
    queued: Vec<Append>,
    since_ms: i64,
}

/// What a coordinator has said.
pub(crate) struct Verdict {
    producer: ProducerId,
    question: u64,
    outcome: Result<(), ApiError>,
}

impl Newcomers {
    /// Gives the append back, unless an earlier one of its producer waits.
    pub fn keep_order(&mut self, append: Append) -> Option<Append> {
        let Content::Client(batch, _) = &append.content else { return Some(append) };
        match batch.producer_id().and_then(|id| self.by_id.get_mut(&id)) {
            Some(newcomer) if !newcomer.queued.is_empty() => newcomer.queued.push(append),
            _ => return Some(append),
        }
        None
    }

    /// The producer has begun a transaction here, or a marker has ended one.
    pub fn settle(&mut self, id: ProducerId) {
        match self.by_id.get_mut(&id) {
            Some(newcomer) if !newcomer.queued.is_empty() => newcomer.question = None,
            _ => drop(self.by_id.remove(&id)),
        }
    }

    pub fn forget_idle(&mut self, before_ms: i64) {
        self.by_id.retain(|_, newcomer| !newcomer.queued.is_empty() || newcomer.since_ms >= before_ms);
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Append> + use<> {
        std::mem::take(&mut self.by_id).into_values().flat_map(|newcomer| newcomer.queued)
    }

    fn meet(&mut self, producer: Producer, sequence: i32, now_ms: i64) -> Option<&mut Newcomer> {
        if self.by_id.len() >= MAX_VERIFYING_PRODUCERS && !self.by_id.contains_key(&producer.id) {
            self.forget_idle(i64::MAX);
            if self.by_id.len() >= MAX_VERIFYING_PRODUCERS {
                return None;
            }
        }
        let fresh = || Newcomer {
            epoch: producer.epoch,
            lowest_sequence: sequence,
            is_verified: false,
            question: None,
            queued: Vec::new(),
            since_ms: now_ms,
        };
        let newcomer = self.by_id.entry(producer.id).or_insert_with(fresh);
        if newcomer.epoch != producer.epoch {
            *newcomer = fresh();
        }
        newcomer.lowest_sequence = newcomer.lowest_sequence.min(sequence);
        Some(newcomer)
    }
}

impl OpenReplica {
    /// Gives the append back if it may go to the log now. Otherwise it has been refused, or waits.
    pub(super) fn admit(&mut self, append: Append, ctx: &mut Ctx) -> Option<Append> {
        let Content::Client(batch, Some(enlistment)) = &append.content else { return Some(append) };
        let Some(id) = batch.producer_id() else { return Some(append) };
        let (producer, sequence) = (Producer { id, epoch: batch.producer_epoch() }, batch.base_sequence());
        match self.log.is_in_transaction(id, producer.epoch) {
            Ok(true) => return Some(append),
            Ok(false) => {}
            Err(error) => return append.refuse(error),
        }
        let newcomers = &mut self.waiters.newcomers;
        newcomers.last_question += 1;
        let question = newcomers.last_question;
        let Some(newcomer) = newcomers.meet(producer, sequence, self.node.replicas.now_ms()) else {
            let why = "Too many producers are beginning a transaction in this partition.";
            return append.refuse(ApiError::new(KafkaError::NotEnoughReplicas, why));
        };
        if newcomer.is_verified {
            let expected = if enlistment.manner == Manner::Adds { 0 } else { newcomer.lowest_sequence };
            if sequence <= expected || self.log.remembers_batches_of(id) {
                return Some(append);
            }
            return append.refuse(overtakes(id, sequence, expected));
        }

        let (node, enlistment, name) = (self.node.clone(), enlistment.clone(), self.replica.name.clone());
        ctx.spawn(async move {
            let outcome = enlist(&node, &enlistment, producer, name).await;
            let outcome = outcome.map_err(|error| for_a_producer(error, enlistment.manner));
            Message::Verdict(Box::new(Verdict { producer: id, question, outcome }))
        });
        (newcomer.question, newcomer.queued) = (Some(question), vec![append]);
        None
    }

    pub(super) fn take_verdict(&mut self, verdict: Verdict, ctx: &mut Ctx) -> Result<(), Fault> {
        let Some(newcomer) = self.waiters.newcomers.by_id.get_mut(&verdict.producer) else { return Ok(()) };
        // It was asked in an earlier epoch of this leader.
        if newcomer.question.is_some_and(|question| question != verdict.question) {
            return Ok(());
        }
        let (is_void, mut queued) =
            (newcomer.question.take().is_none(), std::mem::take(&mut newcomer.queued));
        match verdict.outcome {
            _ if is_void => {}
            Ok(()) => newcomer.is_verified = true,
            Err(error) => {
                let epoch = newcomer.epoch;
                if !error.error.is_retriable() && error.error != KafkaError::ConcurrentTransactions {
                    self.waiters.newcomers.settle(verdict.producer);
                }
                let shares_fate = |it: &mut Append| matches!(&it.content, Content::Client(batch, _) if batch.producer_epoch() == epoch);
                queued.extract_if(.., shares_fate).for_each(|append| append.reply.send(Err(error.clone())));
            }
        }
        queued.into_iter().try_for_each(|append| self.append(append, ctx))
    }
}

/// NOT_ENOUGH_REPLICAS is the error on which every producer tries again, without looking for another leader.
fn for_a_producer(error: KafkaError, manner: Manner) -> ApiError {
    use KafkaError::*;
    match error {
        InvalidTxnState | TransactionAbortable => {
            ApiError::new(error, "The producer has no open transaction that includes this partition.")
        }
        ConcurrentTransactions if manner == Manner::Adds => error.into(),
        ConcurrentTransactions | CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator => {
            ApiError::new(
                NotEnoughReplicas,
                format!("The transaction's coordinator cannot vouch for it yet: {error}."),
            )
        }
        _ => error.into(),
    }
}
