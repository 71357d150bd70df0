//! Writes keys to one partition of the journal or the table, inside transactions or outside.

use klamm_actors::runtime::now_ms;
use klamm_machines::transaction::{Producer, Protocol};
use klamm_protocol::batch::{Batch, BatchBuilder};
use klamm_protocol::{KafkaError, ProducerEpoch};

use super::client::Client;
use super::producer::{Manner, producer_id, send};
use crate::checkers::{Fate, Records};
use crate::workload::{Place, Trimming};
use crate::world::{elapsed, one_in, pause};

pub struct Writer {
    pub place: Place,
    client: Client,
    /// Who wrote last, and its next sequence.
    next: Option<(Producer, i32)>,
}

/// Whose a batch is.
#[derive(Clone)]
pub struct Author {
    pub producer: Producer,
    /// With a transactional id.
    pub transactional: Option<(String, Protocol)>,
}

/// An idempotent producer, whose records lie among those of transactions.
pub async fn update_table(mut client: Client) {
    let producer = Producer { id: producer_id(&mut client).await, epoch: ProducerEpoch::ZERO };
    let (author, checkers) = (Author { producer, transactional: None }, client.cluster.checkers.clone());
    let mut writer = Writer::new(client, Place::TABLE);
    loop {
        let number = checkers.history.lock().begin(Fate::InDoubt);
        let batch = writer.compose(&author, number);
        for _ in 0..if one_in(8) { 2 } else { 1 } {
            if let Err(error) = writer.write(&author, &batch).await {
                Records::see_refusal(Place::TABLE, error);
            }
            checkers.history.lock().see_fate(number, Fate::Committed);
            pause(0..1500).await;
        }
    }
}

impl Writer {
    pub fn new(client: Client, place: Place) -> Self {
        Self { place, client, next: None }
    }

    /// The keys move on with time, so that each has a last value long before the run ends.
    pub fn compose(&mut self, author: &Author, transaction: usize) -> Batch {
        let (producer, count) = (author.producer, fastrand::i32(1..4));
        let sequence = self.next.filter(|(last, _)| *last == producer).map_or(0, |(_, next)| next);
        self.next = Some((producer, sequence + count));
        let mut builder = BatchBuilder::new(now_ms()).with_producer(producer.id, producer.epoch, sequence);
        if author.transactional.is_some() {
            builder = builder.transactional();
        }
        for at in sequence..sequence + count {
            let key = format!("key-{}", elapsed().as_secs() / 2 + fastrand::u64(..4));
            let value = (!one_in(5)).then(|| format!("{transaction}-{at}"));
            builder.push(Some(key.as_bytes()), value.as_ref().map(String::as_bytes));
        }
        let batch = builder.build().to_batch();
        self.client.cluster.checkers.history.lock().see_sent(self.place, transaction, &batch);
        batch
    }

    /// Sends the batch until it is acknowledged or refused for good.
    pub async fn write(&mut self, author: &Author, batch: &Batch) -> Result<(), KafkaError> {
        let may_forget =
            self.place != Place::TABLE && self.client.cluster.plan.workload.trimming != Trimming::Nothing;
        loop {
            match self.try_write(author, batch).await {
                Err(error) if error.is_retriable() || error == KafkaError::ConcurrentTransactions => {
                    self.client.back_off().await
                }
                Err(error @ KafkaError::OutOfOrderSequenceNumber) if !may_forget => {
                    Records::see_refusal(self.place, error)
                }
                outcome => return outcome,
            }
        }
    }

    pub async fn try_write(&mut self, author: &Author, batch: &Batch) -> Result<(), KafkaError> {
        let manner = match &author.transactional {
            Some((id, protocol)) => Manner::Transactional(id, *protocol),
            None => Manner::Safe,
        };
        let base_offset = send(&mut self.client, self.place, batch.bytes().clone(), manner).await?;
        self.client.cluster.checkers.history.lock().see_acknowledged(self.place, batch, base_offset);
        Ok(())
    }
}
