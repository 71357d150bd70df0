//! What each request does to a transactional id.

use std::collections::BTreeSet;

use klamm_protocol::KafkaError::{
    self, ConcurrentTransactions, InvalidProducerIdMapping, InvalidTxnState, ProducerFenced,
};
use klamm_protocol::{ProducerEpoch, ProducerId, TopicPartition};

use super::{Answer, Producer, Protocol, Reply, Standing, State};

/// The last epoch that a producer is given. The one after it is kept for fencing that producer.
const LAST_EPOCH: ProducerEpoch = ProducerEpoch(i16::MAX - 1);

pub(super) enum Decision {
    Reply(Reply),
    /// The reply follows once the standing is stored.
    Store(Change, Reply),
    /// It can be decided once there is a producer id to spare.
    NeedsId,
}

pub(super) struct Change {
    pub standing: Standing,
    /// The producer that a retry may still name, if that changes. Like Kafka, we do not store it.
    pub predecessor: Option<Option<Producer>>,
}

/// What a decision may use besides the standing.
#[derive(Clone, Copy)]
pub(super) struct Means {
    pub now_ms: i64,
    pub spare_id: Option<ProducerId>,
    /// The cluster's, for the ends that no producer asks for.
    pub protocol: Protocol,
}

impl From<KafkaError> for Decision {
    fn from(error: KafkaError) -> Self {
        Self::Reply(Err(error))
    }
}

pub(super) fn init_first(timeout_ms: i32, means: Means) -> Decision {
    let Some(id) = means.spare_id else { return Decision::NeedsId };
    let producer = Producer { id, epoch: ProducerEpoch::ZERO };
    let standing = Standing {
        producer,
        state: State::Empty,
        timeout_ms,
        partitions: BTreeSet::new(),
        start_ms: -1,
        updated_ms: means.now_ms,
        protocol: Protocol::Classic,
        previous_id: id,
        next_id: None,
    };
    Decision::Store(Change { standing, predecessor: Some(None) }, Ok(Answer::Producer(producer)))
}

impl Standing {
    /// A new epoch fences whoever had the last, and first aborts what that one left open.
    pub(super) fn init(
        &self,
        timeout_ms: i32,
        known: Option<Producer>,
        predecessor: Option<Producer>,
        means: Means,
    ) -> Decision {
        let is_own =
            |it: Producer| it.id == self.producer.id || it.id == self.previous_id && it.epoch >= LAST_EPOCH;
        let is_retry = known.is_some() && known == predecessor;
        if !known.is_none_or(is_own) && !is_retry {
            return ProducerFenced.into();
        }
        let is_current = known.is_none_or(|it| it.epoch == self.producer.epoch);
        let (producer, predecessor) = match self.state {
            State::Prepared { .. } => return ConcurrentTransactions.into(),
            // A producer that has been fenced must not be able to abort its successor's transaction.
            _ if !is_current && !is_retry => return ProducerFenced.into(),
            State::Ongoing => return self.fence(Err(ConcurrentTransactions), means),
            _ if !is_current => (self.producer, predecessor),
            _ if self.producer.epoch < LAST_EPOCH => {
                (Producer { epoch: self.producer.epoch.next(), ..self.producer }, known)
            }
            _ => match means.spare_id {
                Some(id) => (Producer { id, epoch: ProducerEpoch::ZERO }, known),
                None => return Decision::NeedsId,
            },
        };
        let standing = Self { producer, timeout_ms, start_ms: -1, ..self.moved_to(State::Empty, means) };
        Decision::Store(Change { standing, predecessor: Some(predecessor) }, Ok(Answer::Producer(producer)))
    }

    pub(super) fn add(
        &self,
        producer: Producer,
        partitions: &[TopicPartition],
        protocol: Protocol,
        means: Means,
    ) -> Decision {
        if let Err(error) = self.admit(producer) {
            return error.into();
        }
        let is_ongoing = self.state == State::Ongoing;
        if is_ongoing && partitions.iter().all(|partition| self.partitions.contains(partition)) {
            return Decision::Reply(Ok(Answer::Done));
        }
        let start_ms = if is_ongoing { self.start_ms } else { means.now_ms };
        let mut standing = Self { start_ms, protocol, ..self.moved_to(State::Ongoing, means) };
        standing.partitions.extend(partitions.iter().cloned());
        Decision::Store(Change { standing, predecessor: None }, Ok(Answer::Done))
    }

    pub(super) fn verify(&self, producer: Producer, partitions: &[TopicPartition]) -> Reply {
        self.admit(producer)?;
        Ok(Answer::Verified(partitions.iter().map(|partition| self.partitions.contains(partition)).collect()))
    }

    /// A retry cannot be told from the end of the next transaction, so it is judged by the state alone.
    pub(super) fn end_classic(&self, producer: Producer, commits: bool, means: Means) -> Decision {
        match (self.admit(producer), self.state) {
            (Err(ConcurrentTransactions), state) if state != (State::Prepared { commits }) => {
                InvalidTxnState.into()
            }
            (Err(error), _) => error.into(),
            (_, State::Ongoing) => {
                let standing =
                    Self { protocol: Protocol::Classic, ..self.moved_to(State::Prepared { commits }, means) };
                Decision::Store(Change { standing, predecessor: None }, Ok(Answer::Done))
            }
            (_, state) if state == (State::Complete { commits }) => Decision::Reply(Ok(Answer::Done)),
            _ => InvalidTxnState.into(),
        }
    }

    /// A retry names the epoch before the present one, and is fenced once the next transaction has begun.
    pub(super) fn end_raising(&self, producer: Producer, commits: bool, means: Means) -> Decision {
        let own = self.producer;
        let has_rotated = producer == (Producer { id: self.previous_id, epoch: LAST_EPOCH })
            && own.epoch == ProducerEpoch::ZERO;
        let is_retry = has_rotated || i32::from(own.epoch.0) == i32::from(producer.epoch.0) + 1;
        match self.state {
            _ if producer.id != own.id && !has_rotated => InvalidProducerIdMapping.into(),
            state if is_retry && state == (State::Prepared { commits }) => ConcurrentTransactions.into(),
            state if is_retry && state == (State::Complete { commits }) => {
                Decision::Reply(Ok(Answer::Producer(own)))
            }
            State::Prepared { .. } | State::Complete { .. } if is_retry => InvalidTxnState.into(),
            State::Prepared { .. } => ProducerFenced.into(),
            _ if producer.epoch != own.epoch => ProducerFenced.into(),
            State::Empty | State::Complete { .. } if commits => InvalidTxnState.into(),
            // A producer may abort without knowing whether any of its writes began a transaction.
            _ => self.prepare_raising(commits, None, means),
        }
    }

    /// Holds back a reply that would fail its producer or end its transaction, if a later standing could undo it.
    ///
    /// A coordinator may have been replaced and not know it yet, while the producer has gone on with its successor.
    /// Such a one can commit nothing, so storing the standing again shows that it is the latest.
    pub(super) fn confirm(&self, producer: Producer, decision: Decision) -> Decision {
        let Decision::Reply(reply) = decision else { return decision };
        let is_final = match &reply {
            Ok(Answer::Verified(known)) => known.contains(&false),
            // What looks like the retry of a classic end may be the end of the next transaction.
            Ok(Answer::Done) => matches!(self.state, State::Complete { .. }),
            Ok(_) => false,
            Err(error) => matches!(error, InvalidTxnState | ProducerFenced | InvalidProducerIdMapping),
        };
        let is_behind = producer.id == self.producer.id && producer.epoch < self.producer.epoch;
        match self.state {
            _ if !is_final || is_behind => Decision::Reply(reply),
            // Its completion will show the same.
            State::Prepared { .. } => ConcurrentTransactions.into(),
            _ => Decision::Store(Change { standing: self.clone(), predecessor: None }, reply),
        }
    }

    /// Aborts the open transaction in a higher epoch than its producer has.
    pub(super) fn fence(&self, reply: Reply, means: Means) -> Decision {
        if means.protocol == Protocol::Raising {
            return self.prepare_raising(false, Some(reply), means);
        }
        let prepared = self.moved_to(State::Prepared { commits: false }, means);
        let standing = Self { producer: self.raised(), protocol: Protocol::Classic, ..prepared };
        Decision::Store(Change { standing, predecessor: Some(None) }, reply)
    }

    /// What a prepared transaction becomes once all its markers are written.
    pub(super) fn completed(&self, commits: bool, means: Means) -> Self {
        let complete = self.moved_to(State::Complete { commits }, means);
        Self { producer: self.next_producer(), partitions: BTreeSet::new(), next_id: None, ..complete }
    }

    /// What [`Change::predecessor`] must have been, as far as the record shows.
    pub(super) fn implied_predecessor(&self) -> Option<Producer> {
        let has_ended = matches!(self.state, State::Prepared { .. } | State::Complete { .. });
        let before = ProducerEpoch::known(self.producer.epoch.0.saturating_sub(1)).unwrap_or(LAST_EPOCH);
        (has_ended && self.protocol == Protocol::Raising)
            .then_some(Producer { id: self.previous_id, epoch: before })
    }

    fn prepare_raising(&self, commits: bool, reply: Option<Reply>, means: Means) -> Decision {
        let next_id = match means.spare_id {
            _ if self.producer.epoch < LAST_EPOCH => None,
            None => return Decision::NeedsId,
            spare_id => spare_id,
        };
        let standing = Self {
            producer: self.raised(),
            next_id,
            protocol: Protocol::Raising,
            start_ms: if self.state == State::Ongoing { self.start_ms } else { means.now_ms },
            ..self.moved_to(State::Prepared { commits }, means)
        };
        let reply = reply.unwrap_or(Ok(Answer::Producer(standing.next_producer())));
        Decision::Store(Change { standing, predecessor: Some(Some(self.producer)) }, reply)
    }

    fn admit(&self, producer: Producer) -> Result<(), KafkaError> {
        match self.state {
            _ if producer.id != self.producer.id => Err(InvalidProducerIdMapping),
            _ if producer.epoch != self.producer.epoch => Err(ProducerFenced),
            State::Prepared { .. } => Err(ConcurrentTransactions),
            _ => Ok(()),
        }
    }

    fn moved_to(&self, state: State, means: Means) -> Self {
        Self { state, updated_ms: means.now_ms, previous_id: self.producer.id, ..self.clone() }
    }

    fn raised(&self) -> Producer {
        Producer { epoch: ProducerEpoch(self.producer.epoch.0.saturating_add(1)), ..self.producer }
    }

    fn next_producer(&self) -> Producer {
        self.next_id.map_or(self.producer, |id| Producer { id, epoch: ProducerEpoch::ZERO })
    }
}
