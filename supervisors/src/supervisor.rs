//! The generic supervisor: a list of children, their budgets and a strategy.
//!
//! Owns: its children, and their records of faults.
//! Bounded by: the list.
//! A restart loses: those records. All children restart with it.

use std::convert::Infallible;

use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle};

use crate::alarm::Alarm;
use crate::family::{Family, Policy, Strategy};
use crate::restarts::Budget;

#[derive(Clone)]
pub(crate) struct Supervisor {
    name: &'static str,
    policy: Policy,
    children: Vec<Child>,
}

impl Supervisor {
    /// A child that ends restarts alone.
    pub fn one_for_one(name: &'static str, alarm: &Alarm) -> Self {
        Self::new(name, Strategy::OneForOne, alarm)
    }

    /// A child that ends restarts with all that are listed after it.
    pub fn rest_for_one(name: &'static str, alarm: &Alarm) -> Self {
        Self::new(name, Strategy::RestForOne, alarm)
    }

    /// Children start in the order of the list, and stop in the reverse.
    #[must_use]
    pub fn child(self, child: impl Into<Child>) -> Self {
        self.children([child.into()])
    }

    #[must_use]
    pub fn children(mut self, children: impl IntoIterator<Item = Child>) -> Self {
        self.children.extend(children);
        self
    }

    /// A child with a budget of its own.
    #[must_use]
    pub fn budgeted(mut self, child: Child, budget: Budget) -> Self {
        self.policy.own_budgets.insert(child.name().into(), budget);
        self.child(child)
    }

    /// A child that is never quarantined. If it spends its budget, the node exits.
    #[must_use]
    pub fn essential(mut self, child: impl Into<Child>) -> Self {
        let child = child.into();
        self.policy.essential.push(child.name().into());
        self.child(child)
    }

    fn new(name: &'static str, strategy: Strategy, alarm: &Alarm) -> Self {
        Self { name, policy: Policy::new(strategy, alarm), children: Vec::new() }
    }
}

impl From<Supervisor> for Child {
    fn from(supervisor: Supervisor) -> Self {
        Self::new(supervisor.name, &Handle::new(0), move || supervisor.clone())
    }
}

impl Actor for Supervisor {
    type Message = Infallible;
    const KIND: &'static str = "supervisor";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let pool = ctx.adopt_pool(Family::plan("", self.policy.clone()));
        self.children.drain(..).for_each(|child| pool.spawn(child));
        Ok(())
    }

    fn handle(&mut self, message: Infallible, _: &mut Context<Self>) -> Result<(), Fault> {
        match message {}
    }
}
