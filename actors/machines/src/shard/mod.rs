//! The only writer of one partition of an internal topic: who is awake, and whose append comes next.
//!
//! It knows nothing of what its children are, so groups, transactional ids and share partitions can all
//! be kept by it. It is built from a log that is committed to its end, and echoes only committed
//! records: so whatever a child has seen, the high watermark has passed.

mod ledger;
mod load;
mod placement;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};

use klamm_config::limits::groups::{IDLE_BEFORE_SLEEP_MS, MAX_IDLE_CHILDREN};
use klamm_config::limits::transactions::MAX_VERIFYING_PRODUCERS;
use klamm_protocol::batch::Marker;
use klamm_protocol::{FullName, KafkaError, Offset, ProducerEpoch, ProducerId};

pub use self::ledger::{Account, Change, Entry, IsAddendum, Ledger};
pub use self::load::{Identify, Load, LoadError};
pub use self::placement::partition_for;

pub struct Shard {
    ledger: Ledger,
    awake: HashMap<FullName, Child>,
    /// The children that may sleep, by the time since which they have been idle.
    idle: BTreeSet<(i64, FullName)>,
    /// In log order.
    appends: VecDeque<Append>,
    /// Each stands until its producer's next marker.
    guards: HashMap<ProducerId, Stamp>,
    last_stamp: Stamp,
}

/// Stands for whoever waits for a child's reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Caller(pub u64);

/// The transaction that an append belongs to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct InTransaction {
    pub producer: ProducerId,
    pub epoch: ProducerEpoch,
    /// Taken before the transaction's coordinator was asked, if it was. A marker since then makes that answer void.
    pub guard: Option<Stamp>,
}

/// A marker that is committed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ending {
    pub producer: ProducerId,
    pub commits: bool,
    pub offset: Offset,
}

/// A number that a shard uses once, to tell a message that is current from one that came too late.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(pub u64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Start the child. It asks for its seed with `waking`, and so does each of its restarts.
    Wake {
        owner: FullName,
        waking: Stamp,
    },
    /// Answer the child's request for a seed. `life` marks all that it says and hears from then on.
    Seed {
        owner: FullName,
        life: Stamp,
        entries: Vec<Entry>,
    },
    /// Append these records as one batch, after those of every earlier effect.
    Append {
        id: Stamp,
        changes: Vec<Change>,
        transaction: Option<InTransaction>,
    },
    /// The same, for a marker.
    Mark {
        id: Stamp,
        marker: Marker,
    },
    /// Tell whoever brought the marker how it ended.
    Marked {
        id: Stamp,
        outcome: Result<(), KafkaError>,
    },
    /// Tell the child that a transaction with records of its own has ended.
    End {
        owner: FullName,
        ending: Ending,
    },
    /// Tell the child how its append ended.
    Echo {
        owner: FullName,
        life: Stamp,
        outcome: Result<Vec<Entry>, KafkaError>,
    },
    Sleep {
        owner: FullName,
    },
    /// Drop this shard and all of its children, and load the partition again.
    Reload,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Appended {
    Committed {
        first_offset: Offset,
    },
    /// Nothing was written. The error is the one for clients.
    Refused(KafkaError),
    /// The records may be in the log, now or later.
    Unknown,
}

struct Child {
    waking: Stamp,
    /// `None` while it waits for its seed.
    life: Option<Stamp>,
    /// The ticket of the last message that it was sent.
    last_ticket: Option<Stamp>,
    is_writing: bool,
    idle_since_ms: Option<i64>,
}

struct Append {
    id: Stamp,
    content: Content,
    outcome: Option<Result<Offset, KafkaError>>,
}

enum Content {
    Records { owner: FullName, life: Stamp, changes: Vec<Change>, producer: Option<ProducerId> },
    Marker(Marker),
}

impl Shard {
    /// Stamps count up from `first_stamp`, which must be far from those of any earlier shard of this
    /// partition: its children may still be heard from.
    pub fn new(ledger: Ledger, first_stamp: Stamp) -> Self {
        Self {
            ledger,
            awake: HashMap::new(),
            idle: BTreeSet::new(),
            appends: VecDeque::new(),
            guards: HashMap::new(),
            last_stamp: first_stamp,
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Whether the owner has records, or is awake and may be about to write some.
    pub fn knows(&self, owner: &str) -> bool {
        self.awake.contains_key(owner) || self.ledger.account(owner).is_some()
    }

    pub fn wake(&mut self, owner: &FullName, effects: &mut Vec<Effect>) {
        if !self.awake.contains_key(owner) {
            let waking = self.stamp();
            let child =
                Child { waking, life: None, last_ticket: None, is_writing: false, idle_since_ms: None };
            self.awake.insert(owner.clone(), child);
            effects.push(Effect::Wake { owner: owner.clone(), waking });
        }
    }

    /// Numbers a message for an awake child, which `deliver` sends. If it could, the child stays awake
    /// until it has reported that it is idle after that message.
    pub fn send(&mut self, owner: &FullName, deliver: impl FnOnce(Stamp) -> bool) {
        let ticket = self.stamp();
        if deliver(ticket) {
            self.mark_busy(owner).last_ticket = Some(ticket);
        }
    }

    /// Whether a child that asks for its seed is the one that this shard woke.
    pub fn woke(&self, owner: &str, waking: Stamp) -> bool {
        self.awake.get(owner).is_some_and(|child| child.waking == waking)
    }

    pub fn is_current(&self, owner: &str, life: Stamp) -> bool {
        self.awake.get(owner).is_some_and(|child| child.life == Some(life))
    }

    /// Seeds a child that has started. A restarted one waits until its predecessor's append has ended:
    /// it would otherwise decide on a state that is about to change.
    pub fn seed(&mut self, owner: &FullName, effects: &mut Vec<Effect>) {
        let life = self.stamp();
        let child = self.mark_busy(owner);
        child.life = (!child.is_writing).then_some(life);
        if !child.is_writing {
            effects.push(Effect::Seed { owner: owner.clone(), life, entries: self.ledger.seed(owner) });
        }
    }

    /// A void guard gets CONCURRENT_TRANSACTIONS: the records would begin a transaction that nobody ends.
    pub fn append(
        &mut self,
        owner: FullName,
        life: Stamp,
        changes: Vec<Change>,
        transaction: Option<InTransaction>,
        effects: &mut Vec<Effect>,
    ) {
        if !self.is_current(&owner, life) {
            return;
        }
        if transaction
            .is_some_and(|it| it.guard.is_some_and(|guard| self.guards.get(&it.producer) != Some(&guard)))
        {
            return effects.push(Effect::Echo {
                owner,
                life,
                outcome: Err(KafkaError::ConcurrentTransactions),
            });
        }
        let was_writing = std::mem::replace(&mut self.mark_busy(&owner).is_writing, true);
        assert!(!was_writing, "a child has one append outstanding");
        let (id, producer) = (self.stamp(), transaction.map(|it| it.producer));
        effects.push(Effect::Append { id, changes: changes.clone(), transaction });
        self.appends.push_back(Append {
            id,
            content: Content::Records { owner, life, changes, producer },
            outcome: None,
        });
    }

    /// For an append in a transaction whose coordinator is about to be asked.
    pub fn guard(&mut self, producer: ProducerId) -> Stamp {
        // Those of producers that were refused never meet a marker. The others only ask again.
        if self.guards.len() >= MAX_VERIFYING_PRODUCERS {
            self.guards.clear();
        }
        let fresh = self.stamp();
        *self.guards.entry(producer).or_insert(fresh)
    }

    /// Gives the id by which [`Effect::Marked`] will tell of it.
    pub fn mark(&mut self, marker: Marker, effects: &mut Vec<Effect>) -> Stamp {
        let id = self.stamp();
        self.guards.remove(&marker.producer);
        effects.push(Effect::Mark { id, marker });
        self.appends.push_back(Append { id, content: Content::Marker(marker), outcome: None });
        id
    }

    /// Takes the outcome of an append. Outcomes may arrive in any order; echoes leave in the log's.
    pub fn appended(&mut self, id: Stamp, appended: Appended, effects: &mut Vec<Effect>) {
        let Ok(position) = self.appends.binary_search_by_key(&id, |append| append.id) else { return };
        self.appends[position].outcome = match appended {
            Appended::Committed { first_offset } => Some(Ok(first_offset)),
            Appended::Refused(error) => Some(Err(error)),
            Appended::Unknown => return effects.push(Effect::Reload),
        };
        while let Some(outcome) = self.appends.front().and_then(|append| append.outcome) {
            let Append { id, content, .. } = self.appends.pop_front().expect("it has a front");
            let (owner, life, outcome) = match content {
                Content::Records { owner, life, changes, producer } => {
                    let outcome =
                        outcome.map(|first_offset| self.apply(&owner, first_offset, changes, producer));
                    (owner, life, outcome)
                }
                Content::Marker(marker) => {
                    let outcome = outcome.map(|offset| self.end_transaction(marker, offset, effects));
                    effects.push(Effect::Marked { id, outcome });
                    continue;
                }
            };
            self.mark_busy(&owner).is_writing = false;
            if self.is_current(&owner, life) {
                effects.push(Effect::Echo { owner, life, outcome });
            } else {
                self.seed(&owner, effects);
            }
        }
    }

    /// Takes a child's word that it has no members, timers or waiting callers, as of the message `ticket`.
    pub fn child_is_idle(&mut self, owner: &FullName, life: Stamp, ticket: Stamp, now_ms: i64) {
        let in_transaction = self.ledger.account(owner).is_some_and(Account::has_open_transaction);
        let Some(child) = self.awake.get_mut(owner) else { return };
        let is_up_to_date = child.life == Some(life) && child.last_ticket == Some(ticket);
        if is_up_to_date && !child.is_writing && !in_transaction && child.idle_since_ms.is_none() {
            child.idle_since_ms = Some(now_ms);
            self.idle.insert((now_ms, owner.clone()));
        }
    }

    /// Puts to sleep the children that have been idle for long, and the longest idle of too many.
    pub fn sleep_idle(&mut self, now_ms: i64, effects: &mut Vec<Effect>) {
        while self.idle.len() > MAX_IDLE_CHILDREN || self.next_sleep_ms().is_some_and(|at_ms| at_ms <= now_ms)
        {
            let (_, owner) = self.idle.pop_first().expect("a child is idle");
            self.awake.remove(&owner);
            effects.push(Effect::Sleep { owner });
        }
    }

    pub fn next_sleep_ms(&self) -> Option<i64> {
        self.idle.first().map(|(since_ms, _)| since_ms + IDLE_BEFORE_SLEEP_MS)
    }

    fn apply(
        &mut self,
        owner: &FullName,
        first_offset: Offset,
        changes: Vec<Change>,
        transaction: Option<ProducerId>,
    ) -> Vec<Entry> {
        let entry = |(n, change)| Entry { offset: first_offset + n, transaction, change };
        let entries: Vec<_> = (0..).zip(changes).map(entry).collect();
        for entry in &entries {
            self.ledger.apply(owner, entry.clone());
        }
        entries
    }

    fn end_transaction(
        &mut self,
        Marker { producer, commits, .. }: Marker,
        offset: Offset,
        effects: &mut Vec<Effect>,
    ) {
        let owners = self.ledger.end_transaction(producer, commits).into_iter();
        let awake = owners.filter(|owner| self.awake.contains_key(owner));
        effects
            .extend(awake.map(|owner| Effect::End { owner, ending: Ending { producer, commits, offset } }));
    }

    fn mark_busy(&mut self, owner: &FullName) -> &mut Child {
        let child = self.awake.get_mut(owner).expect("the child is awake");
        if let Some(since_ms) = child.idle_since_ms.take() {
            self.idle.remove(&(since_ms, owner.clone()));
        }
        child
    }

    fn stamp(&mut self) -> Stamp {
        self.last_stamp.0 += 1;
        self.last_stamp
    }
}
