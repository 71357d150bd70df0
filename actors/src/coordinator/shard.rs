//! The only writer of one partition of `__consumer_offsets`.
//!
//! Owns: each key's latest record, the appends under way, and the actors of the groups that are awake.
//! Bounded by: `SHARD_MAILBOX`, `MAX_EARLY_REQUESTS` while it loads, and one append for each group.
//! A restart loses: its groups' rebalances and waiting callers, who get NOT_COORDINATOR. It loads the log again.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_config::limits::groups::{LOAD_PATIENCE, MAX_EARLY_REQUESTS};
use klamm_machines::group::{self as machine, Listing, Request};
use klamm_machines::shard::{Appended, Change, Ledger, LoadError, Stamp};
use klamm_protocol::{FullName, KafkaError, TopicId};

use super::alarm::Alarm;
use super::group::{Echo, Seed, Status};
use super::offsets_log::OffsetsLog;
use super::roster::Roster;
use super::{ShardHandle, Term};
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Reply};

pub(super) fn shard_child(node: &Arc<Node>, name: String, handle: &Arc<ShardHandle>) -> Child {
    let (node, owned) = (node.clone(), handle.clone());
    Child::new(name, &handle.mailbox, move || ShardActor {
        node: node.clone(),
        term: *owned.term.lock(),
        handle: owned.clone(),
        phase: Phase::Loading { early: Some(Vec::new()) },
        alarm: Alarm::new(),
    })
}

pub(super) enum Message {
    Ask {
        group: FullName,
        request: Box<Request>,
        reply: Reply<machine::Reply>,
    },
    List(Reply<Result<Vec<(FullName, Listing)>, KafkaError>>),

    /// From the reconciler: the leader epoch may have changed.
    CheckTerm,
    /// From the reconciler: these topics were deleted.
    ForgetTopics(Arc<BTreeMap<FullName, TopicId>>),

    /// From a group that has started.
    Seed {
        group: FullName,
        waking: Stamp,
        reply: Reply<Seed>,
    },
    Append {
        group: FullName,
        life: Stamp,
        changes: Vec<Change>,
        reply: Reply<Echo>,
    },
    Status {
        group: FullName,
        life: Stamp,
        status: Status,
    },

    Loaded(Box<Result<(OffsetsLog, Ledger), LoadError>>),
    LosePatience,
    Appended(Stamp, Appended),
    /// With the time for which it was set.
    Alarm(i64),
}

pub(super) struct ShardActor {
    node: Arc<Node>,
    handle: Arc<ShardHandle>,
    term: Term,
    phase: Phase,
    alarm: Alarm,
}

enum Phase {
    /// `early` holds requests for the first moments of the load, and is `None` after those.
    Loading {
        early: Option<Vec<Message>>,
    },
    Serving(Box<Roster>),
}

impl Actor for ShardActor {
    type Message = Message;
    const KIND: &'static str = "shard";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (node, term) = (self.node.clone(), self.term);
        ctx.spawn(async move { Message::Loaded(Box::new(OffsetsLog::load(&node, term).await)) });
        ctx.send_after(LOAD_PATIENCE, Message::LosePatience);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        if *self.handle.term.lock() != self.term {
            return Err(Fault::collateral("its partition has a new leader epoch"));
        }
        let (roster, now_ms) = match &mut self.phase {
            Phase::Serving(roster) => (roster, self.alarm.now_ms()),
            Phase::Loading { .. } => return self.handle_while_loading(message, ctx),
        };
        match message {
            Message::Ask { group, request, reply } => roster.ask(group, request, reply),
            Message::List(reply) => reply.send(Ok(roster.list())),
            Message::ForgetTopics(topics) => roster.forget_topics(&topics),
            Message::Seed { group, waking, reply } => roster.seed(&group, waking, reply),
            Message::Append { group, life, changes, reply } => roster.append(group, life, changes, reply),
            Message::Status { group, life, status } => roster.note_status(&group, life, status, now_ms),
            Message::Appended(append, outcome) => roster.appended(append, outcome),
            Message::Alarm(set_for_ms) => self.alarm.rang(set_for_ms),
            Message::CheckTerm | Message::Loaded(_) | Message::LosePatience => {}
        }
        let next_sleep_ms = roster.settle(now_ms, ctx)?;
        self.alarm.set(next_sleep_ms, Message::Alarm, ctx);
        Ok(())
    }
}

impl ShardActor {
    fn handle_while_loading(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let Phase::Loading { early } = &mut self.phase else { unreachable!("the shard is loading") };
        match message {
            Message::Loaded(loaded) => {
                let index = self.term.partition.index;
                let loaded =
                    loaded.map_err(|error| Fault::lasting(format!("it cannot be loaded: {error}")))?;
                let groups = loaded.1.accounts().count();
                tracing::debug!(partition = index, epoch = %self.term.epoch, groups, "loaded");
                let early = early.take().unwrap_or_default();
                let roster = Roster::new(self.node.clone(), self.handle.clone(), loaded, ctx);
                self.phase = Phase::Serving(Box::new(roster));
                return early.into_iter().try_for_each(|message| self.handle(message, ctx));
            }
            Message::LosePatience => early.take().into_iter().flatten().for_each(turn_away),
            Message::Ask { .. } | Message::List(_) => match early {
                Some(early) if early.len() < MAX_EARLY_REQUESTS => early.push(message),
                _ => turn_away(message),
            },
            // The groups of an earlier incarnation are ending, and the load ends with a look for deleted topics.
            _ => {}
        }
        Ok(())
    }
}

fn turn_away(request: Message) {
    match request {
        Message::Ask { reply, .. } => reply.send(Err(KafkaError::CoordinatorLoadInProgress)),
        Message::List(reply) => reply.send(Err(KafkaError::CoordinatorLoadInProgress)),
        _ => {}
    }
}
