//! What a log remembers of idempotent producers, so that a retried batch is stored once.

mod history;
mod snapshot;
mod transactions;
mod window;

use foldhash::HashMap;
use klamm_protocol::batch::BatchHeader;
use klamm_protocol::{ApiError, KafkaError, Offset, ProducerEpoch, ProducerId};

pub use self::history::{History, HistoryJob};
use self::transactions::Unsettled;
pub(crate) use self::window::SeenBatch;
use self::window::{REMEMBERED_BATCHES, Window};

/// One producer, as DescribeProducers shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ProducerSummary {
    pub id: ProducerId,
    pub epoch: ProducerEpoch,
    /// -1 if it has written nothing in this epoch.
    pub last_sequence: i32,
    pub last_timestamp_ms: i64,
    /// -1 if it has never ended a transaction here.
    pub coordinator_epoch: i32,
    /// Where its open transaction begins.
    pub transaction_start: Option<Offset>,
}

#[derive(Debug, Default)]
pub(crate) struct Producers {
    /// Each is boxed, because up to half of a table is empty and every partition has one.
    known: HashMap<ProducerId, Box<Producer>>,
    unsettled: Unsettled,
}

/// The batch by which a follower that copies a compacted log will still know a producer.
#[derive(Debug, Clone, Copy)]
pub(crate) enum LastTrace {
    Data {
        last_offset: Offset,
    },
    /// It has written nothing since a marker raised its epoch to this.
    Marker(ProducerEpoch),
}

pub(crate) enum Verdict {
    Fresh,
    Duplicate(SeenBatch),
    /// It may repeat a batch from before this one, which is the oldest that is known.
    MaybeBefore(SeenBatch),
}

#[derive(Debug)]
struct Producer {
    epoch: ProducerEpoch,
    window: Window,
    /// A snapshot keeps one batch only, so the log may hold earlier ones that belong in `window`.
    lacks_history: bool,
    last_timestamp_ms: i64,
    coordinator_epoch: i32,
    transaction_start: Option<Offset>,
}

impl Producers {
    /// Judges a client's batch by its epoch and sequence.
    pub fn check(&self, header: &BatchHeader) -> Result<Verdict, ApiError> {
        // An unknown producer may start anywhere: its earlier batches may have expired.
        let Some((id, producer)) = header.producer_id().and_then(|id| Some((id, self.known.get(&id)?)))
        else {
            return Ok(Verdict::Fresh);
        };
        let (epoch, sequence) = (header.producer_epoch(), header.base_sequence());
        producer.check_epoch(id, epoch)?;
        let known = if epoch == producer.epoch { producer.window.batches() } else { Default::default() };
        let expected = known.last().map_or(0, |last| last.last_sequence.wrapping_add(1) & i32::MAX);
        let repeats = |seen: &&SeenBatch| {
            (seen.first_sequence(), seen.last_sequence) == (sequence, header.last_sequence())
        };
        if let Some(seen) = known.iter().find(repeats) {
            return Ok(Verdict::Duplicate(*seen));
        }
        if sequence != expected && producer.epoch != ProducerEpoch::NONE {
            if let Some(oldest) = known.first()
                && producer.lacks_history
                && known.len() < REMEMBERED_BATCHES
                && is_before(header.last_sequence(), oldest.first_sequence())
            {
                return Ok(Verdict::MaybeBefore(*oldest));
            }
            let message = format!(
                "producer {id} sent sequence {sequence} in epoch {epoch}, where {expected} comes next"
            );
            return Err(ApiError::new(KafkaError::OutOfOrderSequenceNumber, message));
        }
        if producer.transaction_start.is_some() && !header.is_transactional() {
            let message = format!("producer {id} has a transaction open, and sent a batch outside it");
            return Err(ApiError::new(KafkaError::InvalidTxnState, message));
        }
        Ok(Verdict::Fresh)
    }

    fn add(&mut self, header: &BatchHeader) {
        let Some(producer) = self.touch(header) else { return };
        producer.window.push(SeenBatch::of(header));
        if header.is_transactional() && producer.transaction_start.is_none() {
            producer.transaction_start = Some(header.base_offset());
            self.unsettled.begin(header.base_offset());
        }
    }

    pub fn last_traces(&self) -> HashMap<ProducerId, LastTrace> {
        let trace = |producer: &Producer| match producer.window.last() {
            Some(last) => LastTrace::Data { last_offset: last.last_offset },
            None => LastTrace::Marker(producer.epoch),
        };
        self.known.iter().map(|(&id, producer)| (id, trace(producer))).collect()
    }

    pub fn count(&self) -> usize {
        self.known.len()
    }

    pub fn has_batches_of(&self, id: ProducerId) -> bool {
        self.known.get(&id).is_some_and(|producer| !producer.window.is_empty())
    }

    /// Forgets those that have written nothing after `cutoff_ms`, and have no transaction open.
    pub fn expire(&mut self, cutoff_ms: i64) {
        self.known.retain(|_, producer| {
            producer.last_timestamp_ms > cutoff_ms || producer.transaction_start.is_some()
        });
        self.known.shrink_to_fit();
    }

    pub fn summaries(&self) -> Vec<ProducerSummary> {
        let summary = |(id, producer): (ProducerId, &Producer)| ProducerSummary {
            id,
            epoch: producer.epoch,
            last_sequence: producer.window.last().map_or(-1, |last| last.last_sequence),
            last_timestamp_ms: producer.last_timestamp_ms,
            coordinator_epoch: producer.coordinator_epoch,
            transaction_start: producer.transaction_start,
        };
        self.by_id().into_iter().map(summary).collect()
    }

    fn by_id(&self) -> Vec<(ProducerId, &Producer)> {
        let mut all: Vec<_> = self.known.iter().map(|(id, producer)| (*id, &**producer)).collect();
        all.sort_unstable_by_key(|(id, _)| *id);
        all
    }

    /// The batch's producer, brought up to the batch's epoch and time.
    fn touch(&mut self, header: &BatchHeader) -> Option<&mut Producer> {
        let epoch = header.producer_epoch();
        let producer = self.known.entry(header.producer_id()?).or_insert_with(|| {
            Box::new(Producer {
                epoch,
                window: Window::default(),
                lacks_history: false,
                last_timestamp_ms: -1,
                coordinator_epoch: -1,
                transaction_start: None,
            })
        });
        if producer.epoch != epoch {
            (producer.epoch, producer.lacks_history) = (epoch, false);
            producer.window = Window::default();
        }
        producer.last_timestamp_ms = header.max_timestamp_ms();
        Some(producer)
    }
}

impl Producer {
    fn check_epoch(&self, id: ProducerId, epoch: ProducerEpoch) -> Result<(), ApiError> {
        if epoch >= self.epoch {
            return Ok(());
        }
        let message = format!(
            "producer {id} wrote in epoch {epoch}, after this partition saw its epoch {}",
            self.epoch
        );
        Err(ApiError::new(KafkaError::InvalidProducerEpoch, message))
    }
}

/// Sequences wrap, so "before" means less than half of their range behind.
fn is_before(sequence: i32, other: i32) -> bool {
    (1..=i32::MAX / 2).contains(&(other.wrapping_sub(sequence) & i32::MAX))
}
