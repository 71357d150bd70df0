//! One child's record of faults, and what follows from the next one.

use std::collections::VecDeque;
use std::time::Duration;

use klamm_config::limits::actors::{
    FIRST_BACK_OFF, FIRST_QUARANTINE, MAX_BACK_OFF, MAX_QUARANTINE, RESTART_BUDGET, RESTART_WINDOW,
};
use tokio::time::Instant;

/// How often a child may restart, and how long it waits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Budget {
    pub restarts: usize,
    pub window: Duration,
    pub max_back_off: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Restarts {
    recent: VecDeque<Instant>,
    last_quarantine: Option<Duration>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { restarts: RESTART_BUDGET, window: RESTART_WINDOW, max_back_off: MAX_BACK_OFF }
    }
}

impl Restarts {
    /// The back-off before a restart, or `None` if the budget is spent.
    pub fn spend(&mut self, budget: Budget, now: Instant) -> Option<Duration> {
        self.recent.retain(|&restart| now - restart < budget.window);
        let earlier = self.recent.len();
        if earlier >= budget.restarts {
            return None;
        }
        self.recent.push_back(now);
        Some(match earlier.checked_sub(1) {
            None => Duration::ZERO,
            Some(doublings) => (FIRST_BACK_OFF * (1 << doublings.min(20))).min(budget.max_back_off),
        })
    }

    /// The time until the next retry, which gets a whole budget. It grows while retries fail.
    pub fn quarantine(&mut self, retry_failed: bool) -> Duration {
        self.recent.clear();
        let longer = self.last_quarantine.filter(|_| retry_failed).map(|last| (last * 2).min(MAX_QUARANTINE));
        *self.last_quarantine.insert(longer.unwrap_or(FIRST_QUARANTINE))
    }
}
