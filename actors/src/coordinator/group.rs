//! One group that is awake.
//!
//! Owns: the group's members, offsets and deadlines, and the callers that wait for it.
//! Bounded by: `GROUP_MAILBOX`, `MAX_WAITING_REQUESTS`, and `group.max.size` for those who wait to rebalance.
//! A restart loses: a rebalance that is under way, and waiting callers, who get NOT_COORDINATOR.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_config::broker;
use klamm_machines::group::{self as machine, Caller, Effect, Event, Group, Listing, Request, Rules};
use klamm_machines::shard::{Entry, Stamp};
use klamm_protocol::{FullName, KafkaError};

use super::alarm::Alarm;
use super::shard;
use crate::Node;
use crate::runtime::{Actor, Child, Context, Fault, Handle, Reply, Unanswered, now_ms};

pub(super) fn group_child(
    node: &Arc<Node>,
    id: &FullName,
    waking: Stamp,
    mailbox: &Handle<Message>,
    shard: &Handle<shard::Message>,
) -> Child {
    let (node, owned_id, shard) = (node.clone(), id.clone(), shard.clone());
    Child::new(id.as_str(), mailbox, move || GroupActor {
        node: node.clone(),
        id: owned_id.clone(),
        shard: shard.clone(),
        waking,
        life: waking,
        machine: Group::new(owned_id.clone(), uuid::Uuid::new_v4().as_u64_pair().1),
        callers: HashMap::new(),
        last_caller: 0,
        last_ticket: None,
        reported: None,
        alarm: Alarm::new(),
    })
}

pub(super) enum Message {
    Ask {
        ticket: Stamp,
        request: Box<Request>,
        reply: Option<Reply<machine::Reply>>,
    },
    /// Follows each seed, so that a group that nobody asks still has a ticket to be idle after.
    Ticket(Stamp),
    Echo(Result<Echo, Unanswered>),
    /// With the time for which it was set.
    Alarm(i64),
}

/// The records from which a group rebuilds itself, and the stamp of what it says from then on.
pub(super) struct Seed {
    pub life: Stamp,
    pub entries: Vec<Entry>,
}

/// The records of an append that is committed, or why none of them was written.
pub(super) type Echo = Result<Vec<Entry>, KafkaError>;

/// What a shard needs to know of a group without asking it.
#[derive(Clone, PartialEq)]
pub(super) struct Status {
    /// `None` while the group does not exist.
    pub listing: Option<Listing>,
    /// The last ticket that it has seen, if it could sleep now.
    pub idle_after: Option<Stamp>,
}

pub(super) fn context(node: &Node, steady_ms: i64) -> machine::Context {
    let settings = node.settings();
    let rules = Rules {
        initial_rebalance_delay_ms: settings.get(&broker::GROUP_INITIAL_REBALANCE_DELAY_MS).max(0).into(),
        max_size: settings.get(&broker::GROUP_MAX_SIZE) as usize,
        max_offset_metadata_chars: settings.get(&broker::OFFSET_METADATA_MAX_BYTES).max(0) as usize,
    };
    machine::Context { now_ms: now_ms(), steady_ms, rules }
}

struct GroupActor {
    node: Arc<Node>,
    id: FullName,
    shard: Handle<shard::Message>,
    waking: Stamp,
    /// The seed replaces it before anything is sent.
    life: Stamp,
    machine: Group,
    callers: HashMap<Caller, Reply<machine::Reply>>,
    last_caller: u64,
    last_ticket: Option<Stamp>,
    reported: Option<Status>,
    alarm: Alarm,
}

impl Actor for GroupActor {
    type Message = Message;
    const KIND: &'static str = "group";

    /// Requests wait in the mailbox meanwhile. The shard never waits for a group.
    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (group, waking) = (self.id.clone(), self.waking);
        let asked = self.shard.ask(|reply| shard::Message::Seed { group, waking, reply });
        let Seed { life, entries } = asked.await.map_err(|_| Fault::collateral("its shard sent no seed"))?;
        self.life = life;
        let context = context(&self.node, self.alarm.now_ms());
        let effects = self.machine.restore(entries, context).map_err(Fault::lasting)?;
        self.carry_out(effects, ctx);
        Ok(())
    }

    fn handle(&mut self, message: Message, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let context = context(&self.node, self.alarm.now_ms());
        let effects = match message {
            Message::Ask { ticket, request, reply } => {
                self.last_ticket = Some(ticket);
                self.last_caller += 1;
                let caller = Caller(self.last_caller);
                self.callers.extend(reply.map(|reply| (caller, reply)));
                self.machine.request(caller, *request, context)
            }
            Message::Ticket(ticket) => {
                self.last_ticket = Some(ticket);
                Vec::new()
            }
            Message::Echo(Ok(Ok(entries))) => self.machine.committed(entries, context).map_err(Fault::new)?,
            Message::Echo(Ok(Err(error))) => self.machine.refused(error, context),
            Message::Echo(Err(_)) => {
                return Err(Fault::collateral("its shard did not say how an append ended"));
            }
            Message::Alarm(set_for_ms) => {
                self.alarm.rang(set_for_ms);
                self.machine.tick(context)
            }
        };
        self.carry_out(effects, ctx);
        Ok(())
    }
}

impl GroupActor {
    fn carry_out(&mut self, effects: Vec<Effect>, ctx: &mut Context<Self>) {
        // First, so that a caller who lists groups next sees what its own request did.
        self.report_status();
        for effect in effects {
            match effect {
                Effect::Append(changes) => {
                    let (group, life) = (self.id.clone(), self.life);
                    let echo = self.shard.ask(|reply| shard::Message::Append { group, life, changes, reply });
                    ctx.spawn(async move { Message::Echo(echo.await) });
                }
                Effect::Reply(caller, answer) => {
                    if let Some(reply) = self.callers.remove(&caller) {
                        reply.send(answer);
                    }
                }
                Effect::Report(event @ Event::Unstorable(_)) => tracing::warn!(group = ?self.id, "{event}"),
                Effect::Report(event) => tracing::info!(group = ?self.id, "{event}"),
            }
        }
        self.alarm.set(self.machine.next_deadline_ms(), Message::Alarm, ctx);
    }

    fn report_status(&mut self) {
        let idle_after = self.last_ticket.filter(|_| self.machine.is_idle());
        let status = Status { listing: self.machine.listing(), idle_after };
        if self.reported.as_ref() != Some(&status) {
            let report =
                shard::Message::Status { group: self.id.clone(), life: self.life, status: status.clone() };
            self.reported = self.shard.send(report).then_some(status);
        }
    }
}
