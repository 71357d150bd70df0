//! Logs the controller's slow events.

use std::time::Duration;

use klamm_config::{Settings, broker};
use tokio::time::Instant;

pub(super) struct Pace {
    period: Duration,
    threshold: Duration,
    period_began: Instant,
    slowest: (Duration, &'static str),
}

impl Pace {
    pub fn new(settings: &Settings) -> Self {
        let span = |setting| Duration::from_millis(settings.get::<i64>(setting) as u64);
        Self {
            period: span(&broker::CONTROLLER_PERFORMANCE_SAMPLE_PERIOD_MS),
            threshold: span(&broker::CONTROLLER_PERFORMANCE_ALWAYS_LOG_THRESHOLD_MS),
            period_began: Instant::now(),
            slowest: Default::default(),
        }
    }

    /// An event has just ended.
    pub fn note(&mut self, event: &'static str, began: Instant) {
        let took = began.elapsed();
        if took >= self.threshold {
            tracing::warn!(event, ?took, "an event of the controller was slow");
        }
        self.slowest = self.slowest.max((took, event));
        if began - self.period_began >= self.period {
            let (took, event) = std::mem::take(&mut self.slowest);
            tracing::debug!(event, ?took, "the controller's slowest event since the last such line");
            self.period_began = began;
        }
    }
}
