//! A shard's reads and writes of its partition of an internal topic.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::broker;
use klamm_config::limits::groups::{LOAD_CHUNK_BYTES, LOAD_RETRY_DELAY, MAX_LOAD_RETRY_DELAY};
use klamm_machines::shard::{Appended, Change, InTransaction, Ledger, Load, LoadError};
use klamm_protocol::batch::{BatchBuilder, Codec, Marker, Rules, ValidBatch, validate};
use klamm_protocol::{ApiError, KafkaError, Offset};

use super::Term;
use super::resident::{LogSettings, Resident};
use crate::Node;
use crate::replica::{Content, ReplicaHandle};
use crate::runtime::now_ms;

pub(super) struct ShardLog {
    replica: Arc<ReplicaHandle>,
    term: Term,
    codec: Codec,
    commit_timeout: Duration,
}

impl ShardLog {
    /// Reads the partition to its end, and waits until that end is committed.
    ///
    /// It outlasts a replica that is not there yet, restarts or is quarantined.
    pub async fn load<R: Resident>(node: &Arc<Node>, term: Term) -> Result<(Self, Ledger), LoadError> {
        let settings = node.settings();
        let LogSettings { load_bytes, codec, commit_timeout, .. } = R::log_settings(&settings);
        let chunk_bytes = LOAD_CHUNK_BYTES.min(load_bytes);
        let mut load =
            Load::new(R::IDENTIFY, settings.get(&broker::KLAMM_MAX_DECOMPRESSED_BATCH_BYTES) as usize)
                .with_addenda(R::IS_ADDENDUM);
        let (mut next_offset, mut delay) = (Offset::ZERO, LOAD_RETRY_DELAY);
        let replica = loop {
            node.settled().await;
            let from = next_offset;
            if let Some(replica) = node.replicas.get(term.partition)
                && let Ok(loaded) = replica.load(node, from, chunk_bytes).await
            {
                load.absorb(loaded.batches)?;
                next_offset = loaded.next_offset;
                if next_offset >= loaded.end_offset {
                    break replica;
                }
            }
            if next_offset == from {
                tokio::time::sleep(delay).await;
                delay = MAX_LOAD_RETRY_DELAY.min(delay * 2);
            }
        };
        Ok((Self { replica, term, codec, commit_timeout }, load.finish()))
    }

    /// Sends one batch at once, so that appends keep their order.
    pub fn append(
        &self,
        changes: &[Change],
        transaction: Option<InTransaction>,
    ) -> impl Future<Output = Appended> + Send + use<> {
        self.send(self.batch(changes, transaction).map(Content::Own))
    }

    pub fn mark(&self, marker: Marker) -> impl Future<Output = Appended> + Send + use<> {
        self.send(Ok(Content::Marker(marker)))
    }

    /// A failure leaves the records for the next time.
    pub fn delete_before(&self, offset: Offset) -> impl Future<Output = ()> + Send + use<> {
        let (replica, epoch) = (self.replica.clone(), self.term.epoch);
        async move {
            if offset > replica.cell.log_start()
                && let Err(error) = replica.delete_before(Some(offset), epoch).await
            {
                tracing::debug!(log = %replica.name, %error, "cannot delete the records that a coordinator no longer needs");
            }
        }
    }

    fn send(&self, content: Result<Content, ApiError>) -> impl Future<Output = Appended> + Send + use<> {
        let (index, timeout) = (self.term.partition.index, self.commit_timeout);
        let sent =
            content.map(|content| self.replica.append(content, self.term.epoch, timeout.as_millis() as i32));
        async move {
            let failure = match sent {
                Err(error) => error,
                Ok(sent) => match tokio::time::timeout(timeout, sent).await {
                    Ok(Ok(appended)) => return Appended::Committed { first_offset: appended.first_offset },
                    Ok(Err(error)) => error,
                    Err(_) => ApiError::new(KafkaError::RequestTimedOut, "it was not committed in time"),
                },
            };
            outcome_of(index, &failure)
        }
    }

    fn batch(&self, changes: &[Change], transaction: Option<InTransaction>) -> Result<ValidBatch, ApiError> {
        let (rules, now_ms) = (self.replica.terms().rules, now_ms());
        let mut builder = BatchBuilder::new(now_ms);
        if let Some(InTransaction { producer, epoch, .. }) = transaction {
            builder = builder.with_producer(producer, epoch, 0).transactional();
        }
        for change in changes {
            builder.push(Some(&change.key), change.value.as_deref());
        }
        let batch = builder.build();
        let too_large = |size_bytes| {
            let message = format!("{size_bytes} bytes are more than the topic's max.message.bytes");
            ApiError::new(KafkaError::MessageTooLarge, message)
        };
        let compression = rules.compression.unwrap_or(self.codec.into());
        let batch = if compression.codec == Codec::None {
            batch
        } else {
            let rules = Rules { compression: Some(compression), max_batch_bytes: usize::MAX, ..rules };
            validate(batch.to_bytes(), &rules, now_ms).map_err(|_| too_large(batch.size_bytes()))?
        };
        if batch.size_bytes() > rules.max_batch_bytes {
            Err(too_large(batch.size_bytes()))
        } else {
            Ok(batch)
        }
    }
}

/// Only an error that is known to come before the write counts as a refusal.
fn outcome_of(index: i32, failure: &ApiError) -> Appended {
    match failure.error {
        KafkaError::NotEnoughReplicas => Appended::Refused(KafkaError::CoordinatorNotAvailable),
        error @ (KafkaError::InvalidProducerEpoch | KafkaError::TransactionCoordinatorFenced) => {
            Appended::Refused(error)
        }
        KafkaError::MessageTooLarge | KafkaError::RecordListTooLarge => {
            tracing::warn!(partition = index, "a coordinator's records were refused: {failure}");
            Appended::Refused(KafkaError::UnknownServerError)
        }
        _ => {
            tracing::debug!(partition = index, "an append may or may not be in the log: {failure}");
            Appended::Unknown
        }
    }
}
