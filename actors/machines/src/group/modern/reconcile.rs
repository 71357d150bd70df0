//! How a member's holding moves to its target, so that nothing ever has two owners.
//!
//! The member first gives up what it is to lose, in its old epoch. Then it enters the target's epoch, and gets each
//! new unit once the last holder has given that up.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dialect, JOINING, Modern};
use crate::group::effects::Step;
use crate::group::records::BadRecord;
use crate::group::request::Text;

#[derive(Debug, Clone, PartialEq)]
pub struct Holding<U> {
    pub epoch: i32,
    pub previous_epoch: i32,
    pub phase: Phase,
    /// Each with the epoch in which the member got it.
    pub assigned: BTreeMap<U, i32>,
    /// What it has been told to give up, and may still be using.
    pub revoking: BTreeMap<U, i32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Stable,
    Revoking,
    /// Others still hold a part of its target.
    Waiting,
}

impl<U> Default for Holding<U> {
    fn default() -> Self {
        Self {
            epoch: JOINING,
            previous_epoch: -1,
            phase: Phase::Stable,
            assigned: BTreeMap::new(),
            revoking: BTreeMap::new(),
        }
    }
}

impl<U: Ord> Holding<U> {
    pub fn units(&self) -> impl Iterator<Item = &U> {
        self.assigned.keys().chain(self.revoking.keys())
    }

    /// The epoch since which the member has held `unit`, if it does.
    pub fn since(&self, unit: &U) -> Option<i32> {
        self.assigned.get(unit).or_else(|| self.revoking.get(unit)).copied()
    }

    pub fn settled_epoch(&self) -> Option<i32> {
        (self.phase == Phase::Stable && self.epoch > JOINING).then_some(self.epoch)
    }

    /// Whether a member that `owns` this has nothing but what is assigned to it. `None` did not say.
    pub fn covers(&self, owns: Option<&BTreeSet<U>>) -> bool {
        owns.is_some_and(|owns| owns.iter().all(|unit| self.assigned.contains_key(unit)))
    }
}

impl Phase {
    /// `first` is the code of a stable member. One that is not known waits, which has it looked at afresh.
    pub fn from_code(code: i8, first: i8) -> Self {
        match code.wrapping_sub(first) {
            0 => Self::Stable,
            1 => Self::Revoking,
            _ => Self::Waiting,
        }
    }

    pub fn code(self, first: i8) -> i8 {
        first + self as i8
    }
}

impl<D: Dialect> Modern<D> {
    pub fn is_reconciled(&self, id: &str) -> bool {
        self.members[id].holding.settled_epoch() == Some(self.target_epoch)
    }

    /// Takes the member as far towards `target` as it can go now. `owns` is what it says that it has, if it said.
    pub fn reconcile(
        &mut self,
        id: &Text,
        target: &BTreeSet<D::Unit>,
        owns: Option<&BTreeSet<D::Unit>>,
        is_free: impl Fn(&Self, &D::Unit) -> bool,
        step: &mut Step,
    ) -> Result<(), BadRecord> {
        let before = self.members[id].holding.clone();
        let may_use = |units: &BTreeMap<D::Unit, i32>| {
            !units.is_empty() && owns.is_none_or(|owns| units.keys().any(|unit| owns.contains(unit)))
        };
        if may_use(&before.revoking) {
            return Ok(());
        }
        let promotion = |unit: &D::Unit| D::promotion_of(unit).filter(|promoted| target.contains(promoted));
        let (mut assigned, revoking): (BTreeMap<_, _>, _) = before
            .assigned
            .clone()
            .into_iter()
            .partition(|(unit, _)| target.contains(unit) || promotion(unit).is_some());
        let mut after = if may_use(&revoking) {
            let demoted = revoking.keys().filter_map(D::demotion_of);
            let demoted = demoted.filter(|unit| target.contains(unit) && is_free(self, unit));
            assigned.extend(demoted.map(|unit| (unit, before.epoch)));
            Holding { phase: Phase::Revoking, assigned, revoking, ..*before }
        } else {
            let missing = target.iter().filter(|unit| !before.assigned.contains_key(unit));
            let (free, taken): (Vec<_>, Vec<_>) = missing.partition(|unit| is_free(self, unit));
            assigned.retain(|unit, _| {
                promotion(unit).is_none_or(|promoted| free.binary_search(&&promoted).is_err())
            });
            assigned.extend(free.into_iter().map(|unit| (unit.clone(), self.target_epoch)));
            let phase = if taken.is_empty() { Phase::Stable } else { Phase::Waiting };
            Holding { epoch: self.target_epoch, phase, assigned, revoking: BTreeMap::new(), ..*before }
        };
        if after == *before {
            return Ok(());
        }
        after.previous_epoch = before.epoch;
        self.set_holding(id, &after, step)
    }
}

/// The epochs in which a member got its units. Older records have only the member's own.
pub fn epochs_or(stored: &Option<Vec<i32>>, member_epoch: i32) -> impl Iterator<Item = i32> {
    stored.iter().flatten().copied().chain(std::iter::repeat(member_epoch.max(JOINING)))
}
