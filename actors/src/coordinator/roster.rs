//! A loaded shard: its machine, and the children that are awake under it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_config::limits::groups::{EXPIRY_CHECKS_PER_TURN, GROUP_MAILBOX};
use klamm_machines::shard::{Appended, Change, Effect, InTransaction, Ledger, Shard, Stamp};
use klamm_protocol::batch::Marker;
use klamm_protocol::{FullName, KafkaError, LeaderEpoch, ProducerId};
use parking_lot::Mutex;

use super::ShardHandle;
use super::child::{self, Echo, Seed, Status, resident_child};
use super::resident::{Outcome, Resident, Topics};
use super::shard::{Copies, Message, ShardActor};
use super::shard_log::ShardLog;
use crate::Node;
use crate::runtime::{Context, Fault, Handle, Members, Pool, Reply};

/// The handles of the children that are awake. They outlive the shard, and with them their restart counts.
pub(super) type ChildHandles<R> = Mutex<HashMap<FullName, Handle<child::Message<R>>>>;

pub(super) struct Roster<R: Resident> {
    node: Arc<Node>,
    shard: Arc<ShardHandle<R>>,
    epoch: LeaderEpoch,
    log: ShardLog,
    pool: Pool,
    machine: Shard,
    awake: HashMap<FullName, Awake<R>>,
    marking: BTreeMap<Stamp, Reply<Result<(), KafkaError>>>,
    /// Those that the present round of expiry has yet to look at.
    unchecked: Vec<FullName>,
    effects: Vec<Effect>,
}

struct Awake<R: Resident> {
    mailbox: Handle<child::Message<R>>,
    seed: Option<Reply<Seed>>,
    echo: Option<Reply<Echo>>,
    /// What the child last said of itself. Until it has, its records speak for it.
    status: Option<Status<R::Listing>>,
}

impl<R: Resident> Roster<R> {
    /// Wakes those whose timers must run, and those that the previous incarnation left awake, whose handles are
    /// only let go of when they sleep.
    pub fn new(
        node: Arc<Node>,
        shard: Arc<ShardHandle<R>>,
        epoch: LeaderEpoch,
        (log, ledger): (ShardLog, Ledger),
        ctx: &mut Context<ShardActor<R>>,
    ) -> Self {
        let image = node.image();
        let mut to_wake: Vec<_> = shard.children.lock().keys().cloned().collect();
        let mut deleted = BTreeMap::new();
        for (id, account) in ledger.accounts() {
            if R::stored_listing(id, account).is_none_or(|listing| R::is_restless(&listing)) {
                to_wake.push(id.clone());
            }
            deleted.extend(R::deleted_topics(id, account, &image));
        }
        let pool = ctx.adopt_pool(node.spawner.pool(R::POOL, Members::Restarted));
        let machine = Shard::new(ledger, Stamp(fastrand::u64(..u64::MAX / 2)));
        let (awake, marking, unchecked, effects) = Default::default();
        let mut roster = Self { node, shard, epoch, log, pool, machine, awake, marking, unchecked, effects };
        to_wake.iter().for_each(|id| roster.wake(id));
        roster.forget_topics(&Arc::new(deleted));
        roster
    }

    pub fn ask(&mut self, id: FullName, mut request: Box<R::Request>, reply: Reply<Outcome<R>>) {
        if !self.machine.knows(&id) {
            match R::reply_in_absence(&id, *request, &self.node) {
                Ok(outcome) => return reply.send(outcome),
                Err(creating) => *request = creating,
            }
        }
        self.wake(&id);
        let mailbox = &self.awake[&id].mailbox;
        // A message that cannot be delivered is dropped, which tells its caller to retry.
        self.machine
            .send(&id, |ticket| mailbox.send(child::Message::Ask { ticket, request, reply: Some(reply) }));
    }

    pub fn list(&self) -> Vec<(FullName, R::Listing)> {
        let status_of = |id: &FullName| self.awake.get(id).and_then(|child| child.status.as_ref());
        let live = self.awake.keys().filter_map(|id| Some((id.clone(), status_of(id)?.listing.clone()?)));
        let silent = self.machine.ledger().accounts().filter(|(id, _)| status_of(id).is_none());
        live.chain(silent.filter_map(|(id, it)| Some((id.clone(), R::stored_listing(id, it)?)))).collect()
    }

    /// Each with its latest records, which share their bytes with the ledger.
    pub fn copy(&self) -> Copies<R> {
        let with_records = |(id, listing): (FullName, _)| {
            let records =
                self.machine.ledger().account(&id).into_iter().flat_map(|account| account.records());
            let records =
                records.map(|(key, value)| Change { key: key.clone(), value: Some(value.clone()) }).collect();
            (id, listing, records)
        };
        self.list().into_iter().map(with_records).collect()
    }

    pub fn guard(&mut self, producer: ProducerId) -> Stamp {
        self.machine.guard(producer)
    }

    pub fn mark(&mut self, marker: Marker, reply: Reply<Result<(), KafkaError>>) {
        self.marking.insert(self.machine.mark(marker, &mut self.effects), reply);
    }

    /// Has each child delete what it has for these topics, which no longer exist.
    pub fn forget_topics(&mut self, topics: &Topics) {
        if topics.is_empty() {
            return;
        }
        // One that is awake may have a commit under way that the ledger does not show yet.
        let asleep = self.machine.ledger().accounts().filter(|(id, _)| !self.awake.contains_key(*id));
        let all =
            asleep.map(|(id, account)| (id, Some(account))).chain(self.awake.keys().map(|id| (id, None)));
        let requests =
            all.filter_map(|(id, account)| Some((id.clone(), R::forgetting(id, topics, account)?)));
        for (id, request) in requests.collect::<Vec<_>>() {
            self.tell(&id, request);
        }
    }

    /// One turn of a round of expiry. Says whether the round goes on.
    pub fn expire_some(&mut self) -> bool {
        if self.unchecked.is_empty() {
            self.unchecked = self.machine.ledger().accounts().map(|(id, _)| id.clone()).collect();
        }
        for id in self.unchecked.split_off(self.unchecked.len().saturating_sub(EXPIRY_CHECKS_PER_TURN)) {
            // The records may lag behind one that is awake, which has the last word.
            if R::has_expired(&id, self.machine.ledger(), &self.node) {
                self.tell(&id, R::expiry(&self.node.settings()));
            }
        }
        if self.unchecked.is_empty() {
            self.unchecked.shrink_to_fit();
        }
        !self.unchecked.is_empty()
    }

    pub fn prune(&self) -> impl Future<Output = ()> + use<R> {
        self.log.delete_before(self.machine.ledger().first_needed_offset())
    }

    pub fn seed(&mut self, id: &FullName, waking: Stamp, reply: Reply<Seed>) {
        if let Some(child) = self.awake.get_mut(id).filter(|_| self.machine.woke(id, waking)) {
            (child.seed, child.echo, child.status) = (Some(reply), None, None);
            self.machine.seed(id, &mut self.effects);
        }
    }

    pub fn append(
        &mut self,
        id: FullName,
        life: Stamp,
        changes: Vec<Change>,
        transaction: Option<InTransaction>,
        reply: Reply<Echo>,
    ) {
        if let Some(child) = self.awake.get_mut(&id).filter(|_| self.machine.is_current(&id, life)) {
            child.echo = Some(reply);
            self.machine.append(id, life, changes, transaction, &mut self.effects);
        }
    }

    pub fn appended(&mut self, append: Stamp, outcome: Appended) {
        self.machine.appended(append, outcome, &mut self.effects);
    }

    pub fn note_status(&mut self, id: &FullName, life: Stamp, status: Status<R::Listing>, now_ms: i64) {
        if let Some(child) = self.awake.get_mut(id).filter(|_| self.machine.is_current(id, life)) {
            if let Some(ticket) = status.idle_after {
                self.machine.child_is_idle(id, life, ticket, now_ms);
            }
            child.status = Some(status);
        }
    }

    /// Carries out what the machine has decided, puts the idle to sleep, and tells when to look again.
    pub fn settle(&mut self, now_ms: i64, ctx: &mut Context<ShardActor<R>>) -> Result<Option<i64>, Fault> {
        self.perform(ctx)?;
        self.machine.sleep_idle(now_ms, &mut self.effects);
        self.perform(ctx)?;
        Ok(self.machine.next_sleep_ms())
    }

    fn perform(&mut self, ctx: &mut Context<ShardActor<R>>) -> Result<(), Fault> {
        for effect in std::mem::take(&mut self.effects) {
            match effect {
                Effect::Wake { owner, waking } => self.start(owner, waking),
                Effect::Seed { owner, life, entries } => {
                    let child = self.awake.get_mut(&owner).expect("only a child that is awake is seeded");
                    if let Some(reply) = child.seed.take() {
                        reply.send(Seed { life, entries });
                    }
                    self.machine.send(&owner, |ticket| child.mailbox.send(child::Message::Ticket(ticket)));
                }
                Effect::Append { id, changes, transaction } => {
                    let appended = self.log.append(&changes, transaction);
                    ctx.spawn(async move { Message::Appended(id, appended.await) });
                }
                Effect::Mark { id, marker } => {
                    let appended = self.log.mark(marker);
                    ctx.spawn(async move { Message::Appended(id, appended.await) });
                }
                Effect::Marked { id, outcome } => {
                    self.marking.remove(&id).into_iter().for_each(|reply| reply.send(outcome))
                }
                Effect::End { owner, ending } => {
                    R::ending(ending).into_iter().for_each(|request| self.tell(&owner, request))
                }
                Effect::Echo { owner, outcome, .. } => {
                    if let Some(reply) = self.awake.get_mut(&owner).and_then(|child| child.echo.take()) {
                        reply.send(outcome);
                    }
                }
                Effect::Sleep { owner } => {
                    self.pool.retire(&owner);
                    self.awake.remove(&owner);
                    self.shard.children.lock().remove(&owner);
                }
                Effect::Reload => return Err(Fault::collateral("the outcome of an append is unknown")),
            }
        }
        Ok(())
    }

    /// Nobody waits for the answer, or would ask again. A child that restarts meanwhile has a seed that says as much.
    fn tell(&mut self, id: &FullName, request: R::Request) {
        self.wake(id);
        let (mailbox, request) = (&self.awake[id].mailbox, Box::new(request));
        self.machine.send(id, |ticket| mailbox.insist(child::Message::Ask { ticket, request, reply: None }));
    }

    /// Unlike other effects this one cannot wait for `settle`: a message for the child follows at once.
    fn wake(&mut self, id: &FullName) {
        let mut effects = Vec::new();
        self.machine.wake(id, &mut effects);
        if let Some(Effect::Wake { owner, waking }) = effects.pop() {
            self.start(owner, waking);
        }
    }

    fn start(&mut self, id: FullName, waking: Stamp) {
        let mailbox = self
            .shard
            .children
            .lock()
            .entry(id.clone())
            .or_insert_with(|| Handle::new(GROUP_MAILBOX))
            .clone();
        self.pool.spawn(resident_child(&self.node, &id, (self.epoch, waking), &mailbox, &self.shard.mailbox));
        self.awake.insert(id, Awake { mailbox, seed: None, echo: None, status: None });
    }
}
