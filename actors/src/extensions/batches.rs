//! The hook that sees a client's batches before they are appended.

use std::sync::Arc;

use klamm_protocol::batch::{self, ValidBatch};
use klamm_protocol::{ApiError, KafkaError, TopicPartition};

use super::client::{Partition, Record};
use super::context::Context;
use super::extension::{Actor, Error, Extension};
use super::hook::{Caller, Hook, OnFailure, Verdict, clip};
use crate::Node;

/// Accepts or refuses batches, on the broker that leads their partition.
#[allow(async_fn_in_trait)]
pub trait BatchChecker: Actor {
    /// A refusal holds for the whole batch, and reaches its producer as INVALID_RECORD.
    async fn check(&mut self, batch: &Batch, ctx: &Context<Self>) -> Result<Verdict, Error>;
}

/// A batch that has passed the broker's own checks.
#[derive(Debug)]
#[non_exhaustive]
pub struct Batch {
    /// Who sent it.
    pub caller: Caller,
    /// Where it is going.
    pub partition: Partition,
    records: batch::Records,
}

pub(crate) struct BatchHook {
    prefix: String,
    hook: Hook<(Caller, Partition, batch::Batch), Verdict>,
}

impl Batch {
    /// Decompressed. Their offsets count from 0.
    pub fn records(&self) -> impl Iterator<Item = Record> + use<> {
        self.records.clone().map(Record::stored)
    }
}

impl<A: BatchChecker> Extension<A> {
    /// Has it check the batches of every topic whose full name begins with `prefix`, which may be empty.
    ///
    /// Failing closed gives NOT_ENOUGH_REPLICAS, after which every producer tries again.
    pub fn checks_batches(mut self, prefix: &str, on_failure: OnFailure) -> Self {
        let prefix = prefix.to_owned();
        self.hooks.push(Box::new(move |extension, mailbox, all| {
            let hook = Hook::new((extension, mailbox), "batches", on_failure, |actor, question, ctx| {
                let (caller, partition, batch): (_, _, batch::Batch) = question;
                // Validation has held it to the limit of decompression.
                Box::pin(async move {
                    actor.check(&Batch { caller, partition, records: batch.records(usize::MAX)? }, ctx).await
                })
            });
            all.batch_hooks.push(BatchHook { prefix: prefix.clone(), hook });
            Ok(())
        }));
        self
    }
}

/// Asks each hook in turn, until one refuses.
pub(crate) async fn check_batch(
    node: &Node,
    (caller, tenant): (Caller, &Arc<str>),
    name: &TopicPartition,
    batch: &ValidBatch,
) -> Result<(), ApiError> {
    for BatchHook { hook, .. } in
        node.extensions.batch_hooks.iter().filter(|it| name.topic.starts_with(&it.prefix))
    {
        let question = || (caller.clone(), Partition::new(name.topic.as_str(), name.index), batch.to_batch());
        match hook.ask(&node.meters, tenant, question).await {
            Some(Verdict::Refuse(why)) => return Err(ApiError::new(KafkaError::InvalidRecord, clip(why))),
            None if hook.on_failure == OnFailure::Closed => {
                return Err(ApiError::new(KafkaError::NotEnoughReplicas, hook.says_failed()));
            }
            Some(Verdict::Accept) | None => {}
        }
    }
    Ok(())
}
