//! The only writer of one partition of an internal topic.
//!
//! Owns: each key's latest record, the appends under way, and the actors of the children that are awake.
//! Bounded by: `SHARD_MAILBOX`, `MAX_EARLY_REQUESTS` while it loads, and one append for each child or marker.
//! A restart loses: its groups' rebalances and waiting callers, who get NOT_COORDINATOR. It loads the log again.

use std::sync::Arc;

use klamm_config::limits::groups::{EXPIRY_TURN_DELAY, LOAD_PATIENCE, MAX_EARLY_REQUESTS};
use klamm_machines::shard::{Appended, Change, InTransaction, Ledger, LoadError, Stamp};
use klamm_protocol::batch::Marker;
use klamm_protocol::{FullName, KafkaError, ProducerId};

use super::child::{Echo, Seed, Status};
use super::resident::{Outcome, Resident, Topics};
use super::roster::Roster;
use super::shard_log::ShardLog;
use super::{ShardHandle, Term};
use crate::Node;
use crate::runtime::{Actor, Alarm, Child, Context, Fault, Reply};

pub(super) fn shard_child<R: Resident>(
    node: &Arc<Node>,
    name: String,
    handle: &Arc<ShardHandle<R>>,
) -> Child {
    let (node, owned) = (node.clone(), handle.clone());
    Child::new(name, &handle.mailbox, move || ShardActor {
        node: node.clone(),
        term: *owned.term.lock(),
        handle: owned.clone(),
        phase: Phase::Loading { early: Some(Vec::new()) },
        alarm: Alarm::new(),
    })
}

type Listed<R> = Vec<(FullName, <R as Resident>::Listing)>;

pub(super) type Copies<R> = Vec<(FullName, <R as Resident>::Listing, Vec<Change>)>;

pub(super) enum Message<R: Resident> {
    Ask {
        owner: FullName,
        request: Box<R::Request>,
        reply: Reply<Outcome<R>>,
    },
    List(Reply<Result<Listed<R>, KafkaError>>),
    Copy(Reply<Copies<R>>),
    Guard(ProducerId, Reply<Result<Stamp, KafkaError>>),
    Mark(Marker, Reply<Result<(), KafkaError>>),

    /// From the reconciler: the leader epoch may have changed.
    CheckTerm,
    /// From the reconciler: these topics were deleted.
    ForgetTopics(Topics),

    /// From a child that has started.
    Seed {
        owner: FullName,
        waking: Stamp,
        reply: Reply<Seed>,
    },
    Append {
        owner: FullName,
        life: Stamp,
        changes: Vec<Change>,
        transaction: Option<InTransaction>,
        reply: Reply<Echo>,
    },
    Status {
        owner: FullName,
        life: Stamp,
        status: Status<R::Listing>,
    },

    Loaded(Box<Result<(ShardLog, Ledger), LoadError>>),
    LosePatience,
    Appended(Stamp, Appended),
    Expire,
    Prune,
    /// With the time for which it was set.
    Alarm(i64),
}

pub(super) struct ShardActor<R: Resident> {
    node: Arc<Node>,
    handle: Arc<ShardHandle<R>>,
    term: Term,
    phase: Phase<R>,
    alarm: Alarm,
}

enum Phase<R: Resident> {
    /// `early` holds requests for the first moments of the load, and is `None` after those.
    Loading {
        early: Option<Vec<Message<R>>>,
    },
    Serving(Box<Roster<R>>),
}

impl<R: Resident> Actor for ShardActor<R> {
    type Message = Message<R>;
    const KIND: &'static str = "shard";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (node, term) = (self.node.clone(), self.term);
        ctx.spawn(async move { Message::Loaded(Box::new(ShardLog::load::<R>(&node, term).await)) });
        ctx.send_after(LOAD_PATIENCE, Message::LosePatience);
        Ok(())
    }

    fn handle(&mut self, message: Message<R>, ctx: &mut Context<Self>) -> Result<(), Fault> {
        if *self.handle.term.lock() != self.term {
            return Err(Fault::collateral("its partition has a new leader epoch"));
        }
        let (roster, now_ms) = match &mut self.phase {
            Phase::Serving(roster) => (roster, self.alarm.now_ms()),
            Phase::Loading { .. } => return self.handle_while_loading(message, ctx),
        };
        match message {
            Message::Ask { owner, request, reply } => roster.ask(owner, request, reply),
            Message::List(reply) => reply.send(Ok(roster.list())),
            Message::Copy(reply) => reply.send(roster.copy()),
            Message::Guard(producer, reply) => reply.send(Ok(roster.guard(producer))),
            Message::Mark(marker, reply) => roster.mark(marker, reply),
            Message::ForgetTopics(topics) => roster.forget_topics(&topics),
            Message::Seed { owner, waking, reply } => roster.seed(&owner, waking, reply),
            Message::Append { owner, life, changes, transaction, reply } => {
                roster.append(owner, life, changes, transaction, reply)
            }
            Message::Status { owner, life, status } => roster.note_status(&owner, life, status, now_ms),
            Message::Appended(append, outcome) => roster.appended(append, outcome),
            Message::Expire => {
                let interval = R::log_settings(&self.node.settings()).expiry_interval.max(EXPIRY_TURN_DELAY);
                ctx.send_after(
                    if roster.expire_some() { EXPIRY_TURN_DELAY } else { interval },
                    Message::Expire,
                );
            }
            Message::Prune => {
                let (pruned, interval) =
                    (roster.prune(), R::log_settings(&self.node.settings()).prune_interval);
                ctx.spawn(async move {
                    pruned.await;
                    tokio::time::sleep(interval.unwrap_or_default().max(EXPIRY_TURN_DELAY)).await;
                    Message::Prune
                });
            }
            Message::Alarm(set_for_ms) => self.alarm.rang(set_for_ms),
            Message::CheckTerm | Message::Loaded(_) | Message::LosePatience => {}
        }
        let next_sleep_ms = roster.settle(now_ms, ctx)?;
        self.alarm.set(next_sleep_ms, Message::Alarm, ctx);
        Ok(())
    }
}

impl<R: Resident> ShardActor<R> {
    fn handle_while_loading(&mut self, message: Message<R>, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let Phase::Loading { early } = &mut self.phase else { unreachable!("the shard is loading") };
        match message {
            Message::Loaded(loaded) => {
                let index = self.term.partition.index;
                let loaded =
                    loaded.map_err(|error| Fault::lasting(format!("it cannot be loaded: {error}")))?;
                let residents = loaded.1.accounts().count();
                tracing::debug!(topic = R::TOPIC, partition = index, epoch = %self.term.epoch, residents, "loaded");
                let early = early.take().unwrap_or_default();
                let roster =
                    Roster::new(self.node.clone(), self.handle.clone(), self.term.epoch, loaded, ctx);
                self.phase = Phase::Serving(Box::new(roster));
                let settings = R::log_settings(&self.node.settings());
                ctx.send_after(settings.expiry_interval, Message::Expire);
                settings
                    .prune_interval
                    .into_iter()
                    .for_each(|interval| ctx.send_after(interval, Message::Prune));
                return early.into_iter().try_for_each(|message| self.handle(message, ctx));
            }
            Message::LosePatience => early.take().into_iter().flatten().for_each(turn_away),
            Message::Ask { .. } | Message::List(_) | Message::Guard(..) | Message::Mark(..) => match early {
                Some(early) if early.len() < MAX_EARLY_REQUESTS => early.push(message),
                _ => turn_away(message),
            },
            // The children of an earlier incarnation are ending, and the load ends with a look for deleted topics.
            _ => {}
        }
        Ok(())
    }
}

fn turn_away<R: Resident>(request: Message<R>) {
    let error = KafkaError::CoordinatorLoadInProgress;
    match request {
        Message::Ask { reply, .. } => reply.send(Err(error)),
        Message::List(reply) => reply.send(Err(error)),
        Message::Guard(_, reply) => reply.send(Err(error)),
        Message::Mark(_, reply) => reply.send(Err(error)),
        _ => {}
    }
}
