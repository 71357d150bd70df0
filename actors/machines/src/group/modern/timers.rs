//! The deadlines of a group's members.

use imbl::{OrdMap, OrdSet};

use crate::group::request::Text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Session,
    /// For giving up what was revoked or, from a classic member, for its next JoinGroup or SyncGroup.
    Rebalance,
}

#[derive(Clone, Default)]
pub struct Timers {
    due_ms: OrdMap<(Text, Timer), i64>,
    by_time: OrdSet<(i64, Text, Timer)>,
    /// None rings before this.
    paused_until_ms: i64,
}

impl Timers {
    pub fn set(&mut self, id: &Text, timer: Timer, at_ms: i64) {
        if let Some(before_ms) = self.due_ms.insert((id.clone(), timer), at_ms) {
            self.by_time.remove(&(before_ms, id.clone(), timer));
        }
        self.by_time.insert((at_ms, id.clone(), timer));
    }

    pub fn set_if_absent(&mut self, id: &Text, timer: Timer, at_ms: i64) {
        if !self.due_ms.contains_key(&(id.clone(), timer)) {
            self.set(id, timer, at_ms);
        }
    }

    pub fn clear(&mut self, id: &Text, timer: Timer) {
        if let Some(at_ms) = self.due_ms.remove(&(id.clone(), timer)) {
            self.by_time.remove(&(at_ms, id.clone(), timer));
        }
    }

    pub fn pause_until(&mut self, until_ms: i64) {
        self.paused_until_ms = until_ms;
    }

    pub fn next_ms(&self) -> Option<i64> {
        self.by_time.get_min().map(|(at_ms, ..)| self.paused_until_ms.max(*at_ms))
    }

    pub fn first(&self) -> Option<(Text, Timer)> {
        self.by_time.get_min().map(|(_, id, timer)| (id.clone(), *timer))
    }
}
