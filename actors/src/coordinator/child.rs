//! One group, transactional id or share partition's state that is awake.
//!
//! Owns: its machine, and the callers that wait for it.
//! Bounded by: `GROUP_MAILBOX`, `MAX_WAITING_REQUESTS`, and `group.max.size` for those who wait to rebalance.
//! A restart loses: a rebalance that is under way, and waiting callers, who get NOT_COORDINATOR. Markers that are
//! under way are sent again.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::FutureExt;
use klamm_machines::shard::{Caller, Entry, Stamp};
use klamm_protocol::{FullName, KafkaError, LeaderEpoch};

use super::resident::{Action, Input, Outcome, Resident};
use super::shard;
use crate::Node;
use crate::runtime::{Actor, Alarm, Child, Context, Fault, Handle, Reply, Unanswered};

pub(super) fn resident_child<R: Resident>(
    node: &Arc<Node>,
    id: &FullName,
    (epoch, waking): (LeaderEpoch, Stamp),
    mailbox: &Handle<Message<R>>,
    shard: &Handle<shard::Message<R>>,
) -> Child {
    let (node, owned_id, shard) = (node.clone(), id.clone(), shard.clone());
    Child::new(id.as_str(), mailbox, move || ChildActor {
        node: node.clone(),
        id: owned_id.clone(),
        shard: shard.clone(),
        waking,
        life: waking,
        machine: R::new(owned_id.clone(), epoch),
        callers: HashMap::new(),
        last_caller: 0,
        last_ticket: None,
        reported: None,
        alarm: Alarm::new(),
    })
}

pub(super) enum Message<R: Resident> {
    Ask {
        ticket: Stamp,
        request: Box<R::Request>,
        reply: Option<Reply<Outcome<R>>>,
    },
    /// Follows each seed, so that a child that nobody asks still has a ticket to be idle after.
    Ticket(Stamp),
    Echo(Result<Echo, Unanswered>),
    News(R::News),
    /// With the time for which it was set.
    Alarm(i64),
}

/// The records from which a child rebuilds itself, and the stamp of what it says from then on.
pub(super) struct Seed {
    pub life: Stamp,
    pub entries: Vec<Entry>,
}

/// The records of an append that is committed, or why none of them was written.
pub(super) type Echo = Result<Vec<Entry>, KafkaError>;

/// What a shard needs to know of a child without asking it.
#[derive(Clone, PartialEq)]
pub(super) struct Status<L> {
    /// `None` while the child does not exist.
    pub listing: Option<L>,
    /// The last ticket that it has seen, if it could sleep now.
    pub idle_after: Option<Stamp>,
}

struct ChildActor<R: Resident> {
    node: Arc<Node>,
    id: FullName,
    shard: Handle<shard::Message<R>>,
    waking: Stamp,
    /// The seed replaces it before anything is sent.
    life: Stamp,
    machine: R,
    callers: HashMap<Caller, Reply<Outcome<R>>>,
    last_caller: u64,
    last_ticket: Option<Stamp>,
    reported: Option<Status<R::Listing>>,
    alarm: Alarm,
}

impl<R: Resident> Actor for ChildActor<R> {
    type Message = Message<R>;
    const KIND: &'static str = R::KIND;

    /// Requests wait in the mailbox meanwhile. The shard never waits for a child.
    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (owner, waking) = (self.id.clone(), self.waking);
        let asked = self.shard.ask(|reply| shard::Message::Seed { owner, waking, reply });
        let Seed { life, entries } = asked.await.map_err(|_| Fault::collateral("its shard sent no seed"))?;
        self.life = life;
        self.step(Input::Seed(entries), ctx)
    }

    fn handle(&mut self, message: Message<R>, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let input = match message {
            Message::Ask { ticket, request, reply } => {
                self.last_ticket = Some(ticket);
                self.last_caller += 1;
                let caller = Caller(self.last_caller);
                self.callers.extend(reply.map(|reply| (caller, reply)));
                Input::Request(caller, *request)
            }
            Message::Ticket(ticket) => {
                self.last_ticket = Some(ticket);
                Input::Tick
            }
            Message::Echo(Ok(echo)) => echo.map_or_else(Input::Refused, Input::Committed),
            Message::Echo(Err(_)) => {
                return Err(Fault::collateral("its shard did not say how an append ended"));
            }
            Message::News(news) => Input::News(news),
            Message::Alarm(set_for_ms) => {
                self.alarm.rang(set_for_ms);
                Input::Tick
            }
        };
        self.step(input, ctx)
    }
}

impl<R: Resident> ChildActor<R> {
    fn step(&mut self, input: Input<R>, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let steady_ms = self.alarm.now_ms();
        let actions = self.machine.step(input, &self.node, steady_ms)?;
        // First, so that a caller who asks for a list next sees what its own request did.
        self.report_status();
        for action in actions {
            match action {
                Action::Append(changes, transaction) => {
                    let (owner, life) = (self.id.clone(), self.life);
                    let echo = self.shard.ask(|reply| shard::Message::Append {
                        owner,
                        life,
                        changes,
                        transaction,
                        reply,
                    });
                    ctx.spawn(echo.map(Message::Echo));
                }
                Action::Reply(caller, answer) => {
                    if let Some(reply) = self.callers.remove(&caller) {
                        reply.send(answer);
                    }
                }
                Action::Run(work) => ctx.spawn(work.map(Message::News)),
            }
        }
        self.alarm.set(self.machine.next_deadline_ms(&self.node, steady_ms), Message::Alarm, ctx);
        Ok(())
    }

    fn report_status(&mut self) {
        let idle_after = self.last_ticket.filter(|_| self.machine.is_idle());
        let status = Status { listing: self.machine.listing(), idle_after };
        if self.reported.as_ref() != Some(&status) {
            let report =
                shard::Message::Status { owner: self.id.clone(), life: self.life, status: status.clone() };
            self.reported = self.shard.send(report).then_some(status);
        }
    }
}
