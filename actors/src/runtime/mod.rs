//! What every actor stands on: a thin shell over ractor, with handles that outlive restarts.
//!
//! This module can start, stop and kill an actor. When to do so is for a [`Supervision`] to decide.

mod alarm;
mod aside;
mod context;
mod errand;
mod fault;
mod handle;
mod life;
mod member;
mod paths;
mod pool;
mod registry;
mod reply;
mod shell;

use std::time::{SystemTime, UNIX_EPOCH};

pub(crate) use alarm::Alarm;
pub(crate) use aside::aside;
pub use context::Context;
pub(crate) use errand::Errand;
pub use fault::{Fault, Severity};
pub use handle::{Address, Handle};
pub use member::{Child, Member, Notice, Site};
pub(crate) use paths::{escaped_name, unescaped_name};
pub use pool::{Members, Pool, PoolPlan, Spawner, Stopping, Supervision};
pub(crate) use registry::Step;
pub use registry::{ActorReport, Registry};
pub use reply::{Answer, Gather, Reply, Unanswered};

/// State that one task owns, and the messages that change it. Each incarnation is a new value.
pub trait Actor: Sized + Send + 'static {
    type Message: Send + 'static;

    /// Its `kind` in `/actors` and in metrics.
    const KIND: &'static str;
    /// Its handler only passes messages on, so their errands are timed in its place.
    const PASSES_ON: bool = false;

    /// Rebuilds the state. The predecessor is gone by now, and messages wait until this returns.
    fn start(&mut self, _: &mut Context<Self>) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }

    /// It cannot wait, so no two actors ever wait for each other. [`Context::spawn`] waits for it.
    fn handle(&mut self, message: Self::Message, ctx: &mut Context<Self>) -> Result<(), Fault>;

    /// Runs on an orderly stop, before the actor's children are stopped, and never after a fault.
    fn stop(&mut self, _: &mut Context<Self>) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// The wall clock, as Kafka's timestamps have it.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
