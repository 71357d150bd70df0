//! A steady clock, and one timer for the earliest deadline of a machine.

use std::time::Duration;

use tokio::time::Instant;

use super::{Actor, Context};

pub(crate) struct Alarm {
    started: Instant,
    set_for_ms: Option<i64>,
}

impl Alarm {
    pub fn new() -> Self {
        Self { started: Instant::now(), set_for_ms: None }
    }

    pub fn now_ms(&self) -> i64 {
        self.started.elapsed().as_millis() as i64
    }

    /// A deadline that moves later, as every heartbeat makes it do, keeps its timer, which rings early.
    pub fn set<A: Actor>(&mut self, due_ms: Option<i64>, ring: fn(i64) -> A::Message, ctx: &mut Context<A>) {
        if let Some(due_ms) = due_ms.filter(|&due_ms| self.set_for_ms.is_none_or(|set_ms| due_ms < set_ms)) {
            self.set_for_ms = Some(due_ms);
            let delay_ms = due_ms.saturating_sub(self.now_ms()).max(0);
            ctx.send_after(Duration::from_millis(delay_ms as u64), ring(due_ms));
        }
    }

    pub fn is_set_for(&self, due_ms: i64) -> bool {
        self.set_for_ms == Some(due_ms)
    }

    /// A timer that an earlier one has overtaken changes nothing, or timers would multiply.
    pub fn rang(&mut self, set_for_ms: i64) {
        self.set_for_ms.take_if(|current_ms| *current_ms == set_for_ms);
    }
}
