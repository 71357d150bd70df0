//! The restart policy: what happens to a set of children when one of them ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_actors::runtime::{Fault, Member, Notice, PoolPlan, Severity, Stopping, Supervision};
use klamm_config::limits::actors::FIRST_BACK_OFF;
use tokio::time::Instant;

use crate::alarm::Alarm;
use crate::restarts::{Budget, Restarts};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Strategy {
    OneForOne,
    /// The children that were added after the one that ended restart with it.
    RestForOne,
    Never,
}

#[derive(Clone)]
pub(crate) struct Policy {
    pub strategy: Strategy,
    /// The children that have another budget than the default.
    pub own_budgets: HashMap<Arc<str>, Budget>,
    /// The children that the node cannot do without, and that are therefore never quarantined.
    pub essential: Vec<Arc<str>>,
    /// Whether children stop one by one, last first. Otherwise they stop all at once.
    pub ordered: bool,
    pub alarm: Alarm,
}

pub(crate) struct Family {
    policy: Policy,
    children: HashMap<Arc<str>, Supervised>,
    added: u64,
}

struct Supervised {
    member: Member,
    rank: u64,
    restarts: Restarts,
}

impl Policy {
    /// Its children stop in order, have the default budget, and may all be quarantined.
    pub fn new(strategy: Strategy, alarm: &Alarm) -> Self {
        Self {
            strategy,
            own_budgets: HashMap::new(),
            essential: Vec::new(),
            ordered: true,
            alarm: alarm.clone(),
        }
    }
}

impl Family {
    pub fn plan(name: &str, policy: Policy) -> PoolPlan {
        PoolPlan {
            name: name.to_owned(),
            supervision: Box::new(Self { policy, children: HashMap::new(), added: 0 }),
        }
    }

    fn failed(&mut self, name: &Arc<str>, fault: Fault) {
        let Some(Supervised { member, restarts, .. }) = self.children.get_mut(name) else { return };
        let (path, retry_failed) = (member.path().to_owned(), member.is_quarantined());
        member.note_failure(&fault);
        let back_off = match fault.severity {
            Severity::Fatal => return self.policy.alarm.raise(fault.to_string()),
            Severity::Collateral => Some(FIRST_BACK_OFF),
            Severity::Lasting => None,
            Severity::Ordinary if retry_failed => None,
            Severity::Ordinary => {
                restarts.spend(self.policy.own_budgets.get(name).copied().unwrap_or_default(), Instant::now())
            }
        };
        let delay = match back_off {
            Some(delay) if fault.severity == Severity::Collateral => {
                tracing::debug!(actor = path, %fault, "restarting an actor");
                delay
            }
            Some(delay) => {
                tracing::warn!(actor = path, %fault, "restarting an actor");
                delay
            }
            None if self.policy.essential.contains(name) => {
                return self
                    .policy
                    .alarm
                    .raise(format!("{path} keeps failing, and the node needs it: {fault}"));
            }
            None => {
                let delay = restarts.quarantine(retry_failed);
                tracing::error!(actor = path, %fault, "an actor is quarantined, and will be tried again in {delay:?}");
                member.quarantine();
                delay
            }
        };
        self.affected_by(name).into_iter().rev().for_each(Member::interrupt);
        match self.children.get_mut(name) {
            Some(child) if delay > Duration::ZERO => child.member.remind_after(delay),
            _ => self.restart(name),
        }
    }

    fn restart(&mut self, name: &str) {
        self.affected_by(name).into_iter().for_each(Member::launch);
    }

    /// A child, and those that restart with it, in the order in which they were added.
    fn affected_by(&mut self, name: &str) -> Vec<&mut Member> {
        if self.policy.strategy != Strategy::RestForOne {
            return self.children.get_mut(name).map(|child| &mut child.member).into_iter().collect();
        }
        let first = self.children.get(name).map_or(u64::MAX, |child| child.rank);
        let mut rest: Vec<_> = self.children.values_mut().filter(|child| child.rank >= first).collect();
        rest.sort_unstable_by_key(|child| child.rank);
        rest.into_iter().map(|child| &mut child.member).collect()
    }
}

impl Supervision for Family {
    fn add(&mut self, mut member: Member) {
        self.retire(member.name());
        member.launch();
        self.added += 1;
        let child = Supervised { member, rank: self.added, restarts: Restarts::default() };
        self.children.insert(child.member.name().clone(), child);
    }

    fn retire(&mut self, name: &str) {
        if let Some(child) = self.children.remove(name) {
            drop(child.member.stop());
        }
    }

    fn remove(&mut self, name: &str) {
        self.children.remove(name);
    }

    fn notice(&mut self, notice: Notice) {
        if !self.children.get(&notice.name).is_some_and(|child| child.member.expects(&notice)) {
            return;
        }
        match notice.ended {
            None => self.restart(&notice.name),
            Some(Ok(())) => self.retire(&notice.name),
            Some(Err(fault)) if self.policy.strategy == Strategy::Never => {
                tracing::warn!(actor = self.children[&notice.name].member.path(), %fault, "an actor has ended");
                self.retire(&notice.name);
            }
            Some(Err(fault)) => self.failed(&notice.name, fault),
        }
    }

    fn stop(self: Box<Self>) -> Stopping {
        let mut children: Vec<_> = self.children.into_values().collect();
        children.sort_unstable_by_key(|child| std::cmp::Reverse(child.rank));
        let stops = children.into_iter().map(|child| child.member.stop());
        if self.policy.ordered {
            return Box::pin(one_by_one(stops));
        }
        Box::pin(one_by_one(stops.collect::<Vec<_>>().into_iter()))
    }
}

async fn one_by_one(stops: impl Iterator<Item = impl Future<Output = ()>>) {
    for stop in stops {
        stop.await;
    }
}
