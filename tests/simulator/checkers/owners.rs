//! No partition of a consumer group, and no active task of a streams group, has two owners.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tokio::time::Instant;

use super::broken;
use crate::workload::{Family, Subscription};

const INVARIANT: &str = "one owner for each partition or task";

/// Every member that a run has had, by its id.
#[derive(Default)]
pub struct Owners {
    pub(super) members: BTreeMap<String, Standing>,
    last_owners: BTreeMap<(Family, Unit), String>,
    /// Those in which something has passed from one member to another.
    pub handovers: BTreeSet<Family>,
}

/// What a member believes.
#[derive(Debug, Clone)]
pub struct Standing {
    pub family: Family,
    pub subscription: Subscription,
    pub epoch: i32,
    /// What it has been given, and has not yet given up.
    pub units: BTreeSet<Unit>,
    /// No coordinator may drop it before this. From then on it is no owner, whatever it believes.
    pub safe_until: Instant,
    /// One that has crashed is still an owner, because no coordinator can tell it from one that is cut off.
    pub is_running: bool,
}

/// A partition, or a task.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unit {
    /// The id of a topic or a subtopology.
    pub source: String,
    pub index: i32,
    pub is_standby: bool,
}

impl Owners {
    pub fn see(&mut self, id: &str, standing: &Standing) {
        self.members.insert(id.to_owned(), standing.clone());
        let (family, now) = (standing.family, Instant::now());
        if family == Family::Share || standing.safe_until <= now {
            return;
        }
        for unit in standing.units.iter().filter(|unit| !unit.is_standby) {
            let owns = |it: &Standing| it.family == family && it.safe_until > now && it.units.contains(unit);
            if let Some((rival, _)) = self.members.iter().find(|(other, it)| *other != id && owns(it)) {
                broken(INVARIANT, format_args!("{id} gets {unit:?}, which {rival} still has"));
            }
            if self.last_owners.insert((family, unit.clone()), id.to_owned()).is_some_and(|last| last != id) {
                self.handovers.insert(family);
            }
        }
    }

    pub fn units_of(&self, id: &str) -> BTreeSet<Unit> {
        self.members.get(id).map(|it| it.units.clone()).unwrap_or_default()
    }
}

impl fmt::Debug for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}:{}", if self.is_standby { "standby " } else { "" }, self.source, self.index)
    }
}
