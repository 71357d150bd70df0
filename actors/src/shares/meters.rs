//! The metrics of share groups. None has a label for each group, since clients choose those.

use metrics::{Counter, Gauge, Key, Label};

use crate::telemetry::Meters;

pub(super) struct ShareMeters {
    pub sessions: Gauge,
    pub acquired: Counter,
    pub failed_calls: Counter,
    pub letters_written: Counter,
    pub letters_dropped: Counter,
    pub failed_postings: Counter,
}

impl ShareMeters {
    pub fn new(meters: &Meters) -> Self {
        let counter = |name: &'static str, help| meters.counter(name.into(), help);
        let letters = |outcome| {
            let key = Key::from_parts("klamm_dead_letters_total", vec![Label::new("outcome", outcome)]);
            meters.counter(
                key,
                "Records that share groups have given up, by what became of their dead letters.",
            )
        };
        Self {
            sessions: meters.gauge("klamm_share_sessions".into(), "Share sessions that are open."),
            acquired: counter(
                "klamm_share_acquired_records_total",
                "Records that members of share groups have acquired.",
            ),
            failed_calls: counter(
                "klamm_share_state_failures_total",
                "Reads and writes of share state that were given up.",
            ),
            letters_written: letters("written"),
            letters_dropped: letters("dropped"),
            failed_postings: counter(
                "klamm_dead_letter_failures_total",
                "Attempts to write dead letters that failed.",
            ),
        }
    }
}
