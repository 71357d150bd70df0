//! Transactional producers that commit, abort, stall, crash and are replaced, and whose requests come late or twice.

use std::sync::Arc;

use futures_util::future::join_all;
use klamm_machines::transaction::Protocol;
use klamm_protocol::KafkaError;
use tokio::task::JoinSet;

use super::client::Client;
use super::session::Session;
use super::writer::{Author, Writer};
use crate::checkers::{self, Fate, broken};
use crate::cluster::Cluster;
use crate::trace::note;
use crate::world::{one_in, pause};

/// What a producer is told when it has been fenced, or its transaction has timed out or lost its first writes.
const FATAL: [KafkaError; 6] = [
    KafkaError::ProducerFenced,
    KafkaError::InvalidProducerEpoch,
    KafkaError::InvalidProducerIdMapping,
    KafkaError::InvalidTxnState,
    KafkaError::TransactionAbortable,
    KafkaError::OutOfOrderSequenceNumber,
];

struct Transactor {
    cluster: Arc<Cluster>,
    session: Session,
    writers: Vec<Writer>,
    timeout_ms: i32,
    strays: Strays,
}

/// The requests of this epoch that may still arrive. In the classic protocol they would act on a later transaction.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strays {
    None,
    Ends,
    Writes,
}

/// Replaces its producer every few seconds, wherever that one has got to.
pub async fn employ(cluster: Arc<Cluster>, slot: usize) {
    let mut producers = JoinSet::new();
    for generation in 0_u32.. {
        let id = format!("copier-{slot}-{generation}");
        let may_raise = cluster.plan.workload.transaction_version >= 2;
        let protocol = if may_raise && !one_in(4) { Protocol::Raising } else { Protocol::Classic };
        loop {
            let producer =
                producers.spawn(transact(Session::new(Client::of(&cluster), id.clone(), protocol)));
            tokio::select! {
                () = pause(2000..12_000) => {}
                () = async { while producers.join_next().await.is_some() {} } => {}
            }
            match fastrand::u8(..3) {
                0 => note(format_args!("{id} gets a successor, and goes on")),
                1 => {
                    note(format_args!("{id} crashes, and gets a successor"));
                    producer.abort();
                }
                _ => break,
            }
        }
        note(format_args!("{id} is abandoned"));
        producers.shutdown().await;
    }
}

async fn transact(session: Session) {
    let cluster = session.client.cluster.clone();
    let writers =
        cluster.plan.workload.places().map(|place| Writer::new(Client::of(&cluster), place)).collect();
    let timeout_ms = fastrand::i32(1500..5000);
    let mut transactor = Transactor { cluster, session, writers, timeout_ms, strays: Strays::None };
    let Err(error) = transactor.work().await;
    let id = &transactor.session.id;
    note(format_args!("{id} gives up as {:?}: {error:?}", transactor.session.producer));
    if !FATAL.contains(&error) {
        broken(checkers::RECOVERS, format_args!("{id} is refused with {error:?}"));
    }
}

impl Transactor {
    async fn work(&mut self) -> Result<std::convert::Infallible, KafkaError> {
        self.session.init(self.timeout_ms).await?;
        self.session.check_offset().await;
        loop {
            self.run_transaction().await?;
            if one_in(6) {
                self.session.check_offset().await;
            }
            // Now and then it takes its chances, since not even a stray end may leave a transaction hanging.
            if self.strays == Strays::Writes || self.strays == Strays::Ends && !one_in(3) {
                self.session.init(self.timeout_ms).await?;
                self.strays = Strays::None;
            }
            if !one_in(3) {
                pause(0..1000 * self.cluster.plan.workload.transactors as u64).await;
            }
        }
    }

    async fn run_transaction(&mut self) -> Result<(), KafkaError> {
        let fate = if self.strays == Strays::None { Fate::Uncommitted } else { Fate::Unguarded };
        let number = self.cluster.checkers.history.lock().begin(fate);
        let Session { id, producer, protocol, .. } = &self.session;
        note(format_args!("{id} begins transaction {number} as {producer:?}, {protocol:?} and {fate:?}"));
        for _ in 0..if one_in(4) { 2 } else { 1 } {
            self.write(number).await?;
        }
        if one_in(2) {
            self.cluster.checkers.history.lock().see_offset_sent(&self.session.id, number);
            self.session.commit_offset(number as i64).await?;
            if self.session.attempts.left_a_stray {
                self.expect_strays(Strays::Writes);
            }
        }
        if one_in(20) {
            pause(self.timeout_ms as u64 - 1000..self.timeout_ms as u64).await;
        }
        let commits = !one_in(3);
        if !commits && one_in(3) {
            self.write_late(number).await?;
        }
        self.end(number, commits).await
    }

    /// To some of the partitions at once.
    async fn write(&mut self, number: usize) -> Result<(), KafkaError> {
        let (author, surely) = (self.author(), fastrand::usize(..self.writers.len()));
        let chosen = self.writers.iter_mut().enumerate().filter(|(nth, _)| *nth == surely || !one_in(3));
        let writers: Vec<_> = chosen.map(|(_, writer)| writer).collect();
        self.session.add(&Vec::from_iter(writers.iter().map(|writer| writer.place))).await?;
        let writes = writers.into_iter().map(async |writer| {
            let batch = writer.compose(&author, number);
            writer.write(&author, &batch).await
        });
        join_all(Vec::from_iter(writes)).await.into_iter().collect()
    }

    /// A batch that is still on its way when the transaction is aborted.
    async fn write_late(&mut self, number: usize) -> Result<(), KafkaError> {
        let (author, nth) = (self.author(), fastrand::usize(..self.writers.len()));
        let place = self.writers[nth].place;
        self.session.add(&[place]).await?;
        let batch = self.writers[nth].compose(&author, number);
        let mut straggler = Writer::new(Client::of(&self.cluster), place);
        later(async move { _ = straggler.try_write(&author, &batch).await });
        self.expect_strays(Strays::Writes);
        Ok(())
    }

    async fn end(&mut self, number: usize, commits: bool) -> Result<(), KafkaError> {
        let (checkers, has_copy) = (self.cluster.checkers.clone(), one_in(4));
        if commits {
            checkers.history.lock().see_fate(number, Fate::InDoubt);
        }
        if has_copy {
            later(self.session.twin().end_blindly(commits));
        }
        let outcome = self.session.end(commits).await;
        note(format_args!(
            "transaction {number} is to {}: {outcome:?}",
            if commits { "commit" } else { "abort" }
        ));
        if has_copy || self.session.attempts.left_a_stray {
            self.expect_strays(Strays::Ends);
        }
        let mut history = checkers.history.lock();
        match outcome {
            Ok(()) if commits => {
                history.see_fate(number, Fate::Committed);
                history.commits += 1;
            }
            Ok(()) => history.aborts += 1,
            Err(_) if has_copy || self.session.attempts.was_repeated => {}
            Err(_) => history.see_fate(number, Fate::Uncommitted),
        }
        outcome
    }

    fn expect_strays(&mut self, strays: Strays) {
        if self.session.protocol == Protocol::Classic {
            self.strays = self.strays.max(strays);
        }
    }

    fn author(&self) -> Author {
        let Session { id, protocol, producer, .. } = &self.session;
        Author { producer: *producer, transactional: Some((id.clone(), *protocol)) }
    }
}

/// It happens even if its producer crashes meanwhile.
fn later(request: impl Future<Output = ()> + Send + 'static) {
    tokio::spawn(async {
        pause(if one_in(2) { 0..100 } else { 0..2000 }).await;
        request.await;
    });
}
