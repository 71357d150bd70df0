//! Which transactions are open in a log, and what their markers do.

use std::collections::{BTreeSet, VecDeque};

use klamm_protocol::batch::{BatchHeader, Marker};
use klamm_protocol::{ApiError, KafkaError, Offset, ProducerEpoch, ProducerId};

use super::Producers;
use crate::segment::Aborted;

/// The first offsets of the transactions that a `read_committed` consumer must not reach yet.
#[derive(Debug, Default)]
pub(super) struct Unsettled {
    open: BTreeSet<Offset>,
    /// These have a marker that the high watermark has not passed. Each has that marker's offset second.
    unreplicated: VecDeque<(Offset, Offset)>,
}

impl Unsettled {
    pub fn begin(&mut self, first: Offset) {
        self.open.insert(first);
    }
}

impl Producers {
    /// Whether the producer has a transaction open in this epoch. An older epoch is refused.
    pub fn is_in_transaction(&self, id: ProducerId, epoch: ProducerEpoch) -> Result<bool, ApiError> {
        let Some(producer) = self.known.get(&id) else { return Ok(false) };
        producer.check_epoch(id, epoch)?;
        Ok(producer.transaction_start.is_some() && producer.epoch == epoch)
    }

    pub fn transaction_start_of(&self, id: ProducerId) -> Option<Offset> {
        self.known.get(&id)?.transaction_start
    }

    /// Where the oldest transaction began that has no marker yet.
    pub fn first_open(&self) -> Option<Offset> {
        self.unsettled.open.first().copied()
    }

    pub fn check_marker(&self, marker: &Marker) -> Result<(), ApiError> {
        let Marker { producer: id, epoch, coordinator_epoch, raises_epoch, .. } = *marker;
        // It is a copy of the marker that ended the last transaction, and the next has begun in its epoch.
        if self.is_in_transaction(id, epoch)? && raises_epoch && epoch.0 != i16::MAX {
            let message = format!("producer {id} has begun a later transaction in epoch {epoch}");
            return Err(ApiError::new(KafkaError::InvalidProducerEpoch, message));
        }
        match self.known.get(&id).filter(|producer| producer.coordinator_epoch > coordinator_epoch.0) {
            Some(producer) => Err(ApiError::new(
                KafkaError::TransactionCoordinatorFenced,
                format!(
                    "a coordinator of epoch {} has written for producer {id}",
                    producer.coordinator_epoch
                ),
            )),
            None => Ok(()),
        }
    }

    /// Takes note of a batch that has its place in the log, and gives the transaction if it aborts one.
    pub fn absorb_batch(&mut self, header: &BatchHeader, marker: Option<Marker>) -> Option<Aborted> {
        if !header.is_control() {
            self.add(header);
        }
        self.add_marker(header, marker?)
    }

    fn add_marker(&mut self, header: &BatchHeader, marker: Marker) -> Option<Aborted> {
        let producer = self.touch(header)?;
        producer.coordinator_epoch = marker.coordinator_epoch.0;
        let (first, at) = (producer.transaction_start.take()?, header.base_offset());
        self.unsettled.open.remove(&first);
        self.unsettled.unreplicated.push_back((first, at));
        let stable_end = self.unsettled.open.first().copied().unwrap_or(at.next());
        (!marker.commits).then_some(Aborted { producer: marker.producer, first, marker: at, stable_end })
    }

    /// The last stable offset: every transaction that begins before it has a committed marker.
    pub fn stable_end(&mut self, high_watermark: Offset) -> Offset {
        let Unsettled { open, unreplicated } = &mut self.unsettled;
        while unreplicated.pop_front_if(|(_, marker)| *marker < high_watermark).is_some() {}
        unreplicated
            .iter()
            .map(|(first, _)| first)
            .chain(open.first())
            .copied()
            .fold(high_watermark, Offset::min)
    }

    pub fn shrink(&mut self) {
        self.unsettled.unreplicated.shrink_to_fit();
    }
}
