//! One transactional id: its producer, its transaction, and the order in which they change.
//!
//! It does one thing at a time. Requests wait while a record is being stored, so every decision is taken on state
//! that the log already holds.

mod request;
mod rules;
mod standing;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use klamm_config::limits::groups::MAX_WAITING_REQUESTS;
use klamm_config::limits::transactions::{COMPLETION_PATIENCE_MS, TRANSACTION_RETRY_MS};
use klamm_protocol::batch::Marker;
use klamm_protocol::records::transactions::TransactionLogKey;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, ProducerId, TopicPartition};

pub use self::request::{Answer, Producer, Protocol, Reply, Request};
use self::rules::{Decision, Means};
pub use self::standing::{BadRecord, Standing, State, identify};
use crate::shard::{Caller, Change, Entry};

pub struct Transaction {
    id: FullName,
    coordinator_epoch: LeaderEpoch,
    standing: Option<Standing>,
    predecessor: Option<Producer>,
    storing: Option<Storing>,
    backlog: VecDeque<(Caller, Request)>,
    spare_id: Option<ProducerId>,
    awaits_id: bool,
    /// While the transaction is prepared.
    markers: Option<Markers>,
    /// What nobody asked for is not tried again before this, on the steady clock.
    paused_until_ms: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct Context {
    /// The wall clock, for records and for a transaction's time-out, which outlives its coordinator.
    pub now_ms: i64,
    pub steady_ms: i64,
    /// The finalized level of `transaction.version`.
    pub transaction_version: i16,
    /// Whether its log has another replica, which could take over.
    pub is_replicated: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Append this record, then call `committed` or `refused`.
    Append(Change),
    Reply(Caller, Reply),
    /// Write the marker to each partition, however long that takes, then call `marked`.
    Mark(Marker, Vec<TopicPartition>),
    /// Ask for a producer id, then call `allocated`.
    Allocate,
    Report(Event),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Completed { commits: bool },
    TimedOut { timeout_ms: i32 },
}

struct Storing {
    replies: Vec<(Caller, Reply)>,
    predecessor: Option<Producer>,
    event: Option<Event>,
}

enum Markers {
    /// Requests wait for them until this time.
    Sending {
        patience_ms: i64,
    },
    Written,
}

impl Transaction {
    pub fn new(id: FullName, coordinator_epoch: LeaderEpoch) -> Self {
        Self {
            id,
            coordinator_epoch,
            standing: None,
            predecessor: None,
            storing: None,
            backlog: VecDeque::new(),
            spare_id: None,
            awaits_id: false,
            markers: None,
            paused_until_ms: i64::MIN,
        }
    }

    /// Rebuilds a new one from its record. A prepared transaction sends its markers again.
    pub fn restore(&mut self, entries: Vec<Entry>, context: Context) -> Result<Vec<Effect>, BadRecord> {
        self.replay(entries)?;
        self.predecessor = self.standing.as_ref().and_then(Standing::implied_predecessor);
        Ok(self.advance(Vec::new(), context))
    }

    /// Takes a request. Its caller gets exactly one reply, now or later.
    pub fn request(&mut self, caller: Caller, request: Request, context: Context) -> Vec<Effect> {
        let reply = match (&request, &self.standing) {
            (Request::Describe, Some(standing)) => Ok(Answer::Described(standing.clone().into())),
            _ if self.backlog.len() >= MAX_WAITING_REQUESTS => Err(KafkaError::ConcurrentTransactions),
            _ => {
                self.backlog.push_back((caller, request));
                return self.advance(Vec::new(), context);
            }
        };
        vec![Effect::Reply(caller, reply)]
    }

    /// Takes the record of the outstanding append, which is now committed.
    pub fn committed(&mut self, entries: Vec<Entry>, context: Context) -> Result<Vec<Effect>, BadRecord> {
        let Storing { replies, predecessor, event } =
            self.storing.take().expect("only an outstanding append is echoed");
        self.replay(entries)?;
        (self.predecessor, self.markers) = (predecessor, None);
        let replies = replies.into_iter().map(|(caller, reply)| Effect::Reply(caller, reply));
        Ok(self.advance(replies.chain(event.map(Effect::Report)).collect(), context))
    }

    /// Takes the news that the outstanding append was not written.
    pub fn refused(&mut self, error: KafkaError, context: Context) -> Vec<Effect> {
        let Storing { replies, .. } = self.storing.take().expect("only an outstanding append is refused");
        self.paused_until_ms = context.steady_ms + TRANSACTION_RETRY_MS;
        self.advance(
            replies.into_iter().map(|(caller, _)| Effect::Reply(caller, Err(error))).collect(),
            context,
        )
    }

    pub fn marked(&mut self, context: Context) -> Vec<Effect> {
        self.markers = Some(Markers::Written);
        self.advance(Vec::new(), context)
    }

    /// Takes a producer id, or the news that none could be had in time.
    pub fn allocated(&mut self, id: Option<ProducerId>, context: Context) -> Vec<Effect> {
        (self.spare_id, self.awaits_id) = (id, false);
        let mut effects = Vec::new();
        if id.is_none() {
            self.paused_until_ms = context.steady_ms + TRANSACTION_RETRY_MS;
            let refusal = |(caller, _)| Effect::Reply(caller, Err(KafkaError::CoordinatorLoadInProgress));
            effects.extend(self.backlog.drain(..).map(refusal));
        }
        self.advance(effects, context)
    }

    pub fn tick(&mut self, context: Context) -> Vec<Effect> {
        self.advance(Vec::new(), context)
    }

    /// When `tick` next has something to do, on the steady clock.
    pub fn next_deadline_ms(&self, context: Context) -> Option<i64> {
        if self.is_busy() {
            return None;
        }
        match (&self.markers, self.standing.as_ref()?) {
            (Some(Markers::Sending { patience_ms }), _) => (!self.backlog.is_empty()).then_some(*patience_ms),
            (Some(Markers::Written), _) => Some(self.paused_until_ms),
            (None, standing) => Some(self.overdue_ms(standing, context)?.max(self.paused_until_ms)),
        }
    }

    /// Whether it could be rebuilt from its record without anyone noticing.
    pub fn is_idle(&self) -> bool {
        !self.is_busy() && self.standing.as_ref().is_none_or(|standing| !standing.state.is_open())
    }

    pub fn standing(&self) -> Option<&Standing> {
        self.standing.as_ref()
    }

    fn is_busy(&self) -> bool {
        self.storing.is_some() || self.awaits_id
    }

    fn overdue_ms(&self, standing: &Standing, context: Context) -> Option<i64> {
        let left_ms =
            standing.start_ms.saturating_add(standing.timeout_ms.into()).saturating_sub(context.now_ms);
        (standing.state == State::Ongoing).then(|| context.steady_ms.saturating_add(left_ms))
    }

    /// The one place where durable state changes.
    fn replay(&mut self, entries: Vec<Entry>) -> Result<(), BadRecord> {
        for entry in entries {
            self.standing = entry.change.value.map(Standing::decode).transpose()?;
        }
        Ok(())
    }

    fn advance(&mut self, mut effects: Vec<Effect>, context: Context) -> Vec<Effect> {
        while !self.is_busy()
            && (self.do_own_work(context, &mut effects) || self.serve_backlog(context, &mut effects))
        {
        }
        effects
    }

    /// Carries a prepared transaction to its end, and aborts one that is overdue. Says whether it did anything.
    fn do_own_work(&mut self, context: Context, effects: &mut Vec<Effect>) -> bool {
        let Some(standing) = &self.standing else { return false };
        let (means, may_store) = (self.means(context), context.steady_ms >= self.paused_until_ms);
        let (decision, event) = match (standing.state, &self.markers) {
            (State::Prepared { commits }, None) => {
                let marker = Marker {
                    producer: standing.producer.id,
                    epoch: standing.producer.epoch,
                    commits,
                    coordinator_epoch: self.coordinator_epoch,
                    raises_epoch: standing.protocol == Protocol::Raising,
                };
                effects.push(Effect::Mark(marker, standing.partitions.iter().cloned().collect()));
                self.markers =
                    Some(Markers::Sending { patience_ms: context.steady_ms + COMPLETION_PATIENCE_MS });
                return true;
            }
            (State::Prepared { commits }, Some(Markers::Written)) if may_store => {
                let change =
                    rules::Change { standing: standing.completed(commits, means), predecessor: None };
                (Decision::Store(change, Ok(Answer::Done)), Event::Completed { commits })
            }
            _ if may_store
                && self.overdue_ms(standing, context).is_some_and(|ms| ms <= context.steady_ms) =>
            {
                (standing.fence(Ok(Answer::Done), means), Event::TimedOut { timeout_ms: standing.timeout_ms })
            }
            _ => return false,
        };
        match decision {
            Decision::Store(change, _) => self.store(Some(change), Vec::new(), Some(event), context, effects),
            _ => self.allocate(effects),
        }
        true
    }

    fn serve_backlog(&mut self, context: Context, effects: &mut Vec<Effect>) -> bool {
        if matches!(self.markers, Some(Markers::Sending { patience_ms }) if context.steady_ms < patience_ms) {
            return false;
        }
        let Some((caller, request)) = self.backlog.pop_front() else { return false };
        if let (Request::Expire { expiration_ms }, Some(standing)) = (&request, &self.standing)
            && standing.is_expired(*expiration_ms, context.now_ms)
        {
            self.store(None, vec![(caller, Ok(Answer::Done))], None, context, effects);
            return true;
        }
        let mut decision = self.decide(&request, self.means(context));
        if context.is_replicated
            && let Some((standing, producer)) = self.standing.as_ref().zip(request.producer())
        {
            decision = standing.confirm(producer, decision);
        }
        match decision {
            Decision::Reply(reply) => effects.push(Effect::Reply(caller, reply)),
            Decision::NeedsId => {
                self.backlog.push_front((caller, request));
                self.allocate(effects);
            }
            Decision::Store(mut change, reply) => {
                // The leaders of a transaction's partitions all ask at about the same time, and share one record.
                let is_adding = matches!(request, Request::Add { .. }) && reply.is_ok();
                let (mut replies, producer) = (vec![(caller, reply)], change.standing.producer);
                let joins = |(_, next): &mut (Caller, Request)| {
                    is_adding && matches!(next, Request::Add { producer: own, .. } if *own == producer)
                };
                while let Some((caller, Request::Add { partitions, .. })) = self.backlog.pop_front_if(joins) {
                    change.standing.partitions.extend(partitions);
                    replies.push((caller, Ok(Answer::Done)));
                }
                self.store(Some(change), replies, None, context, effects);
            }
        }
        true
    }

    fn decide(&self, request: &Request, means: Means) -> Decision {
        match (request, &self.standing) {
            (&Request::Init { timeout_ms, .. }, None) => rules::init_first(timeout_ms, means),
            (_, None) => Decision::Reply(request.reply_in_absence().expect("only Init creates an id")),
            (&Request::Init { timeout_ms, known }, Some(standing)) => {
                standing.init(timeout_ms, known, self.predecessor, means)
            }
            (Request::Add { producer, partitions, protocol }, Some(standing)) => {
                standing.add(*producer, partitions, *protocol, means)
            }
            (Request::Verify { producer, partitions }, Some(standing)) => {
                Decision::Reply(standing.verify(*producer, partitions))
            }
            (&Request::End { producer, commits, protocol }, Some(standing)) => match protocol {
                Protocol::Classic => standing.end_classic(producer, commits, means),
                Protocol::Raising => standing.end_raising(producer, commits, means),
            },
            (Request::Describe, Some(standing)) => {
                Decision::Reply(Ok(Answer::Described(standing.clone().into())))
            }
            (Request::Expire { .. }, Some(_)) => Decision::Reply(Ok(Answer::Done)),
        }
    }

    /// Without a change, it stores a tombstone.
    fn store(
        &mut self,
        change: Option<rules::Change>,
        replies: Vec<(Caller, Reply)>,
        event: Option<Event>,
        context: Context,
        effects: &mut Vec<Effect>,
    ) {
        let standing = change.as_ref().map(|change| &change.standing);
        self.spare_id
            .take_if(|&mut id| standing.is_some_and(|it| it.producer.id == id || it.next_id == Some(id)));
        let key = TransactionLogKey { transactional_id: self.id.to_wire() }.to_bytes();
        match (key, standing.map(|it| it.encode(context.transaction_version)).transpose()) {
            (Ok(key), Ok(value)) => {
                let predecessor = change.and_then(|change| change.predecessor).unwrap_or(self.predecessor);
                self.storing = Some(Storing { replies, predecessor, event });
                effects.push(Effect::Append(Change { key, value }));
            }
            // The id is longer than a record can hold.
            _ => {
                self.paused_until_ms = context.steady_ms + TRANSACTION_RETRY_MS;
                effects.extend(
                    replies
                        .into_iter()
                        .map(|(caller, _)| Effect::Reply(caller, Err(KafkaError::InvalidRequest))),
                );
            }
        }
    }

    fn allocate(&mut self, effects: &mut Vec<Effect>) {
        self.awaits_id = true;
        effects.push(Effect::Allocate);
    }

    fn means(&self, context: Context) -> Means {
        Means {
            now_ms: context.now_ms,
            spare_id: self.spare_id,
            protocol: Protocol::of_version(context.transaction_version),
        }
    }
}
