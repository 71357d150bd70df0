//! A loaded shard: its machine, and the groups that are awake under it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use klamm_config::limits::groups::GROUP_MAILBOX;
use klamm_machines::group::{self as machine, Deletion, Group, Listing, Request, State};
use klamm_machines::shard::{Appended, Change, Effect, Ledger, Shard, Stamp};
use klamm_protocol::{FullName, TopicId};
use parking_lot::Mutex;

use super::ShardHandle;
use super::group::{self, Echo, Seed, Status, group_child};
use super::offsets_log::OffsetsLog;
use super::shard::{Message, ShardActor};
use crate::Node;
use crate::runtime::{Context, Fault, Handle, Members, Pool, Reply};

/// The handles of the groups that are awake. They outlive the shard, and with them their restart counts.
pub(super) type GroupHandles = Mutex<HashMap<FullName, Handle<group::Message>>>;

pub(super) struct Roster {
    node: Arc<Node>,
    shard: Arc<ShardHandle>,
    log: OffsetsLog,
    pool: Pool,
    machine: Shard,
    awake: HashMap<FullName, Awake>,
    effects: Vec<Effect>,
}

struct Awake {
    mailbox: Handle<group::Message>,
    seed: Option<Reply<Seed>>,
    echo: Option<Reply<Echo>>,
    /// What the group last said of itself. Until it has, its records speak for it.
    status: Option<Status>,
}

impl Roster {
    /// Wakes the groups that have members, whose sessions must run, and those that the previous
    /// incarnation left awake, whose handles are only let go of when they sleep.
    pub fn new(
        node: Arc<Node>,
        shard: Arc<ShardHandle>,
        (log, ledger): (OffsetsLog, Ledger),
        ctx: &mut Context<ShardActor>,
    ) -> Self {
        let image = node.image();
        let mut to_wake: Vec<_> = shard.groups.lock().keys().cloned().collect();
        let mut deleted = BTreeMap::new();
        for (id, account) in ledger.accounts() {
            if !machine::stored_listing(id, account).is_ok_and(|listing| listing.state == State::Empty) {
                to_wake.push(id.clone());
            }
            deleted.extend(machine::committed_topics(account).filter(|it| image.topic_by_id(it.1).is_none()));
        }
        let pool = ctx.adopt_pool(node.spawner.pool("groups", Members::Restarted));
        let machine = Shard::new(ledger, Stamp(fastrand::u64(..u64::MAX / 2)));
        let mut roster = Self { node, shard, log, pool, machine, awake: HashMap::new(), effects: Vec::new() };
        to_wake.iter().for_each(|id| roster.wake(id));
        roster.forget_topics(&Arc::new(deleted));
        roster
    }

    pub fn ask(&mut self, id: FullName, request: Box<Request>, reply: Reply<machine::Reply>) {
        if request.can_create_group() || self.machine.knows(&id) {
            self.wake(&id);
            self.send(&id, |ticket| group::Message::Ask { ticket, request, reply: Some(reply) });
        } else {
            reply.send(Group::reply_in_absence(id, *request, group::context(&self.node, 0)));
        }
    }

    pub fn list(&self) -> Vec<(FullName, Listing)> {
        let status_of = |id: &FullName| self.awake.get(id).and_then(|group| group.status.as_ref());
        let live = self.awake.keys().filter_map(|id| Some((id.clone(), status_of(id)?.listing.clone()?)));
        let silent = self.machine.ledger().accounts().filter(|(id, _)| status_of(id).is_none());
        let stored = silent.filter_map(|(id, it)| Some((id.clone(), machine::stored_listing(id, it).ok()?)));
        live.chain(stored).collect()
    }

    /// Has each group delete its offsets of these topics, which no longer exist.
    pub fn forget_topics(&mut self, topics: &Arc<BTreeMap<FullName, TopicId>>) {
        if topics.is_empty() {
            return;
        }
        let accounts = self.machine.ledger().accounts();
        let holders = accounts.filter(|(_, account)| machine::has_offsets_for(account, topics));
        // A group that is awake may have a commit under way that the ledger does not show yet.
        let holders = holders.map(|(id, _)| id).filter(|id| !self.awake.contains_key(*id));
        for id in holders.chain(self.awake.keys()).cloned().collect::<Vec<_>>() {
            self.wake(&id);
            let request = Box::new(Request::Delete(Deletion::Topics(topics.clone())));
            self.send(&id, |ticket| group::Message::Ask { ticket, request, reply: None });
        }
    }

    pub fn seed(&mut self, id: &FullName, waking: Stamp, reply: Reply<Seed>) {
        if let Some(group) = self.awake.get_mut(id).filter(|_| self.machine.woke(id, waking)) {
            (group.seed, group.echo, group.status) = (Some(reply), None, None);
            self.machine.seed(id, &mut self.effects);
        }
    }

    pub fn append(&mut self, id: FullName, life: Stamp, changes: Vec<Change>, reply: Reply<Echo>) {
        if let Some(group) = self.awake.get_mut(&id).filter(|_| self.machine.is_current(&id, life)) {
            group.echo = Some(reply);
            self.machine.append(id, life, changes, &mut self.effects);
        }
    }

    pub fn appended(&mut self, append: Stamp, outcome: Appended) {
        self.machine.appended(append, outcome, &mut self.effects);
    }

    pub fn note_status(&mut self, id: &FullName, life: Stamp, status: Status, now_ms: i64) {
        if let Some(group) = self.awake.get_mut(id).filter(|_| self.machine.is_current(id, life)) {
            if let Some(ticket) = status.idle_after {
                self.machine.child_is_idle(id, life, ticket, now_ms);
            }
            group.status = Some(status);
        }
    }

    /// Puts the idle to sleep, carries out what the machine has decided, and tells when to look again.
    pub fn settle(&mut self, now_ms: i64, ctx: &mut Context<ShardActor>) -> Result<Option<i64>, Fault> {
        self.machine.sleep_idle(now_ms, &mut self.effects);
        for effect in std::mem::take(&mut self.effects) {
            match effect {
                Effect::Wake { owner, waking } => self.start(owner, waking),
                Effect::Seed { owner, life, entries } => {
                    if let Some(reply) = self.awake.get_mut(&owner).and_then(|group| group.seed.take()) {
                        reply.send(Seed { life, entries });
                    }
                    self.send(&owner, group::Message::Ticket);
                }
                Effect::Append { id, changes } => {
                    let appended = self.log.append(&changes);
                    ctx.spawn(async move { Message::Appended(id, appended.await) });
                }
                Effect::Echo { owner, outcome, .. } => {
                    if let Some(reply) = self.awake.get_mut(&owner).and_then(|group| group.echo.take()) {
                        reply.send(outcome);
                    }
                }
                Effect::Sleep { owner } => {
                    self.pool.retire(&owner);
                    self.awake.remove(&owner);
                    self.shard.groups.lock().remove(&owner);
                }
                Effect::Reload => return Err(Fault::collateral("the outcome of an append is unknown")),
            }
        }
        Ok(self.machine.next_sleep_ms())
    }

    /// Unlike other effects this one cannot wait for `settle`: a message for the group follows at once.
    fn wake(&mut self, id: &FullName) {
        let mut effects = Vec::new();
        self.machine.wake(id, &mut effects);
        if let Some(Effect::Wake { owner, waking }) = effects.pop() {
            self.start(owner, waking);
        }
    }

    fn start(&mut self, id: FullName, waking: Stamp) {
        let mailbox =
            self.shard.groups.lock().entry(id.clone()).or_insert_with(|| Handle::new(GROUP_MAILBOX)).clone();
        self.pool.spawn(group_child(&self.node, &id, waking, &mailbox, &self.shard.mailbox));
        self.awake.insert(id, Awake { mailbox, seed: None, echo: None, status: None });
    }

    /// A message that cannot be delivered is dropped, which tells its caller to retry.
    fn send(&mut self, id: &FullName, message: impl FnOnce(Stamp) -> group::Message) {
        let mailbox = &self.awake[id].mailbox;
        self.machine.send(id, |ticket| !mailbox.is_quarantined() && mailbox.send(message(ticket)));
    }
}
