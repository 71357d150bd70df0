//! What a member of the share group does with the ledger: it acquires records, and accepts, releases, rejects or renews
//! them, or lets their locks end.

use std::collections::{BTreeMap, BTreeSet};

use klamm_protocol::batch::batches;
use klamm_protocol::messages::consumer_groups::TopicPartitions;
use klamm_protocol::messages::share_fetch::{
    AcknowledgementBatch, FetchedPartition, SharePartition, ShareTopic,
};
use klamm_protocol::messages::{ShareAcknowledgeRequest, ShareFetchRequest};
use klamm_protocol::{KafkaError, NodeId};
use uuid::Uuid;

use super::client::{Client, checked};
use crate::checkers::{ALL_END, Acknowledgement, Ticket, Verdict, broken};
use crate::trace::note;
use crate::workload::{Family, Place};
use crate::world::{one_in, pause};

/// The epochs of a session's first request, and of its last.
const OPENING: i32 = 0;
const CLOSING: i32 = -1;

/// One record in so many is always released, until its deliveries are used up.
const POISON_EVERY: i64 = 37;

/// An acknowledgement that gets one of these has had no effect.
const REFUSALS: [KafkaError; 4] = [
    KafkaError::InvalidRecordState,
    KafkaError::InvalidRequest,
    KafkaError::ShareSessionNotFound,
    KafkaError::InvalidShareSessionEpoch,
];

struct Sharer {
    client: Client,
    id: String,
    ledger: Uuid,
    /// It forgets one when a whole request fails.
    sessions: BTreeMap<NodeId, Session>,
}

#[derive(Default)]
struct Session {
    epoch: i32,
    partitions: BTreeSet<i32>,
    /// They go with the next fetch.
    unsent: Vec<Acknowledgement>,
}

pub async fn work(mut client: Client, id: String) {
    let ledger = client.route(Place::ledger(0)).await.partition.topic.0;
    let mut sharer = Sharer { client, id, ledger, sessions: BTreeMap::new() };
    loop {
        for (leader, partitions) in sharer.assigned().await {
            if sharer.take_turn(leader, partitions).await.is_err() {
                sharer.client.back_off().await;
            }
        }
        pause(50..400).await;
    }
}

impl Sharer {
    /// By their leaders.
    async fn assigned(&mut self) -> BTreeMap<NodeId, BTreeSet<i32>> {
        let (units, ledger) =
            (self.client.cluster.checkers.owners.lock().units_of(&self.id), self.ledger.to_string());
        let mut assigned = BTreeMap::<_, BTreeSet<_>>::new();
        for unit in units.iter().filter(|unit| unit.source == ledger) {
            let leader = self.client.route(Place::ledger(unit.index)).await.leader;
            assigned.entry(leader).or_default().insert(unit.index);
        }
        assigned
    }

    async fn take_turn(&mut self, leader: NodeId, partitions: BTreeSet<i32>) -> Result<(), KafkaError> {
        let mut session = self.sessions.remove(&leader).unwrap_or_default();
        let (mut held, outcome) = self.fetch(leader, &mut session, partitions).await?;
        let (is_calm, lock_ms) = (self.client.cluster.is_calm(), self.client.cluster.plan.groups().lock_ms);
        if !held.is_empty() && one_in(4) {
            pause(0..if is_calm { 1 } else { lock_ms / 2 }).await;
            let renewals = held.iter().map(|&said| Acknowledgement { verdict: Verdict::Renew, ..said });
            self.acknowledge(leader, &mut session, renewals.collect()).await?;
        }
        if !held.is_empty() && !is_calm {
            match fastrand::u8(..20) {
                0 => pause(0..2 * lock_ms).await,
                1 => held.truncate(fastrand::usize(..held.len())),
                2 => {
                    session.epoch = CLOSING;
                    held.truncate(fastrand::usize(..=held.len()));
                    return self.acknowledge(leader, &mut session, held).await;
                }
                _ => {}
            }
        }
        if held.is_empty() || one_in(2) {
            session.unsent = held;
        } else {
            self.acknowledge(leader, &mut session, held).await?;
        }
        self.sessions.insert(leader, session);
        outcome
    }

    /// Gives what it will say of each record that it has got, and the error of a partition that had one.
    async fn fetch(
        &mut self,
        leader: NodeId,
        session: &mut Session,
        partitions: BTreeSet<i32>,
    ) -> Result<(Vec<Acknowledgement>, Result<(), KafkaError>), KafkaError> {
        let (cluster, said) = (self.client.cluster.clone(), std::mem::take(&mut session.unsent));
        let named =
            partitions.iter().copied().chain(said.iter().map(|it| it.partition)).collect::<BTreeSet<_>>();
        let forgotten =
            session.partitions.union(&named).filter(|it| !partitions.contains(it)).copied().collect();
        let request = ShareFetchRequest {
            group_id: Some(Family::Share.group().into()),
            member_id: Some(self.id.clone().into()),
            share_session_epoch: session.epoch,
            max_wait_ms: 300,
            min_bytes: 1,
            max_records: fastrand::i32(1..60),
            batch_size: fastrand::i32(1..10),
            share_acquire_mode: fastrand::i8(0..=1),
            topics: self.announce(named, &said),
            forgotten_topics_data: vec![TopicPartitions { topic_id: self.ledger, partitions: forgotten }],
            ..Default::default()
        };
        let mut deposed = partitions.clone();
        deposed.retain(|&index| cluster.term_of(leader, Place::ledger(index)).is_none());
        let ticket = cluster.checkers.deliveries.lock().begin_fetch(Vec::from_iter(partitions.clone()));
        (session.epoch, session.partitions) = (session.epoch + 1, partitions);
        let answer = self.client.call(leader, &request, 2).await.ok_or(KafkaError::NetworkException)?;

        let (mut held, mut outcome) = (Vec::new(), Ok(()));
        for fetched in answer.responses.into_iter().flat_map(|topic| topic.partitions) {
            let index = fetched.partition_index;
            self.hear(said.iter().filter(|it| it.partition == index), fetched.acknowledge_error_code);
            outcome = outcome.and(checked(fetched.error_code));
            held.extend(self.receive(&ticket, deposed.contains(&index), fetched));
        }
        cluster.checkers.deliveries.lock().end_fetch(ticket);
        checked(answer.error_code).inspect_err(|_| self.hear(&said, answer.error_code))?;
        Ok((held, outcome))
    }

    fn receive(&self, ticket: &Ticket, is_deposed: bool, fetched: FetchedPartition) -> Vec<Acknowledgement> {
        let (checkers, partition) = (&self.client.cluster.checkers, fetched.partition_index);
        let (mut sent, mut held) = (BTreeSet::new(), Vec::new());
        for batch in batches(fetched.records).map_while(Result::ok) {
            for record in batch.records(usize::MAX).expect("a batch is sound") {
                let value = String::from_utf8_lossy(record.value.as_deref().unwrap_or_default());
                checkers.records.lock().see_read(partition, record.offset.0, &value);
                sent.insert(record.offset.0);
            }
        }
        for run in fetched.acquired_records {
            let (offsets, count) = (run.first_offset..=run.last_offset, run.delivery_count);
            note(format_args!(
                "{} acquires {offsets:?} of partition {partition}, in delivery {count}",
                self.id
            ));
            for offset in offsets {
                if !sent.contains(&offset) {
                    broken(
                        ALL_END,
                        format_args!("offset {offset} of partition {partition} comes without its record"),
                    );
                }
                checkers.deliveries.lock().see_delivered(ticket, is_deposed, partition, offset, count);
                held.push(Acknowledgement { partition, offset, verdict: verdict_on(offset) });
            }
        }
        held
    }

    async fn acknowledge(
        &mut self,
        leader: NodeId,
        session: &mut Session,
        said: Vec<Acknowledgement>,
    ) -> Result<(), KafkaError> {
        let request = ShareAcknowledgeRequest {
            group_id: Some(Family::Share.group().into()),
            member_id: Some(self.id.clone().into()),
            share_session_epoch: session.epoch,
            is_renew_ack: said.iter().any(|it| it.verdict == Verdict::Renew),
            topics: self.announce(said.iter().map(|it| it.partition).collect(), &said),
        };
        session.epoch = if session.epoch == CLOSING { OPENING } else { session.epoch + 1 };
        let answer = self.client.call(leader, &request, 2).await.ok_or(KafkaError::NetworkException)?;
        for partition in answer.responses.iter().flat_map(|topic| &topic.partitions) {
            self.hear(
                said.iter().filter(|it| it.partition == partition.partition_index),
                partition.error_code,
            );
        }
        checked(answer.error_code).inspect_err(|_| self.hear(&said, answer.error_code))
    }

    /// Lists acknowledgements for a request, and tells the checker that they are on their way.
    fn announce(&self, partitions: BTreeSet<i32>, said: &[Acknowledgement]) -> Vec<ShareTopic> {
        said.iter().for_each(|&it| self.client.cluster.checkers.deliveries.lock().see_sent(it));
        let partitions = partitions.into_iter().map(|partition_index| {
            let own: Vec<_> = said.iter().filter(|it| it.partition == partition_index).collect();
            let runs = own.chunk_by(|a, b| a.offset + 1 == b.offset).map(|run| AcknowledgementBatch {
                first_offset: run[0].offset,
                last_offset: run[run.len() - 1].offset,
                acknowledge_types: run.iter().map(|it| it.verdict as i8).collect(),
            });
            SharePartition { partition_index, acknowledgement_batches: runs.collect() }
        });
        vec![ShareTopic { topic_id: self.ledger, partitions: partitions.collect() }]
    }

    fn hear<'a>(&self, said: impl IntoIterator<Item = &'a Acknowledgement>, code: i16) {
        let (mut deliveries, outcome) = (self.client.cluster.checkers.deliveries.lock(), checked(code));
        let mut words = Vec::new();
        for &said in said {
            match outcome {
                Ok(()) => deliveries.see_stored(said),
                Err(error) if REFUSALS.contains(&error) => deliveries.see_refused(said),
                Err(_) => {}
            }
            words.push(format!("{:?} {}:{}", said.verdict, said.partition, said.offset));
        }
        if !words.is_empty() {
            note(format_args!("{} says {}: {outcome:?}", self.id, words.join(", ")));
        }
    }
}

fn verdict_on(offset: i64) -> Verdict {
    match fastrand::u8(..20) {
        _ if offset % POISON_EVERY == POISON_EVERY - 1 => Verdict::Release,
        0 => Verdict::Release,
        1 => Verdict::Reject,
        _ => Verdict::Accept,
    }
}
