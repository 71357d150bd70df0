//! The batches that their producers will send again, and which no later one may overtake.
//!
//! A log lets a producer that it does not know begin at any sequence. If it took a later batch after refusing the
//! first, librdkafka would report both as stored. This list outlives the actor and the leader epoch, which the one in
//! `newcomers` does not.

use std::collections::VecDeque;

use klamm_config::limits::replicas::{AWAITED_BATCH_LIFE_MS, MAX_AWAITED_BATCHES};
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{ApiError, KafkaError, ProducerEpoch, ProducerId};
use klamm_storage::Log;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct FirstBatches(Mutex<VecDeque<Awaited>>);

struct Awaited {
    producer: (ProducerId, ProducerEpoch),
    sequence: i32,
    since_ms: i64,
}

impl FirstBatches {
    /// The batch has been refused for now, or may yet be lost on its way to the log.
    pub fn expect(&self, batch: &BatchHeader, now_ms: i64) {
        let Some(producer) = producer_of(batch) else { return };
        let (mut all, sequence) = (self.0.lock(), batch.base_sequence());
        if let Some(awaited) = all.iter_mut().find(|it| it.producer == producer) {
            (awaited.sequence, awaited.since_ms) = (awaited.sequence.min(sequence), now_ms);
        } else {
            if all.len() == MAX_AWAITED_BATCHES {
                all.pop_front();
            }
            all.push_back(Awaited { producer, sequence, since_ms: now_ms });
        }
    }

    /// The batch has been refused for good.
    pub fn give_up(&self, batch: &BatchHeader) {
        self.0
            .lock()
            .retain(|it| Some(it.producer) != producer_of(batch) || it.sequence != batch.base_sequence());
    }

    /// For a batch that the log is about to judge.
    pub(super) fn admit(&self, batch: &BatchHeader, log: &Log, now_ms: i64) -> Result<(), ApiError> {
        let mut all = self.0.lock();
        let Some(at) = all.iter().position(|it| Some(it.producer) == producer_of(batch)) else {
            return Ok(());
        };
        let (Awaited { producer: (id, _), sequence: first, since_ms }, sequence) =
            (&all[at], batch.base_sequence());
        if sequence > *first && now_ms - since_ms < AWAITED_BATCH_LIFE_MS && !log.knows_producer_of(batch) {
            return Err(overtakes(*id, sequence, *first));
        }
        all.remove(at);
        if all.is_empty() {
            all.shrink_to_fit();
        }
        Ok(())
    }
}

pub(super) fn overtakes(producer: ProducerId, sequence: i32, first: i32) -> ApiError {
    let why = format!("producer {producer} sent sequence {sequence}, where {first} comes first");
    ApiError::new(KafkaError::OutOfOrderSequenceNumber, why)
}

fn producer_of(batch: &BatchHeader) -> Option<(ProducerId, ProducerEpoch)> {
    Some((batch.producer_id()?, batch.producer_epoch()))
}
