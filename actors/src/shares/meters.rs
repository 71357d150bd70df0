//! The metrics of share groups.

use metrics::{Counter, Gauge};

use crate::telemetry::{Meters, metric};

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
        let letters = |outcome| meters.labelled(&metric::DEAD_LETTERS, [outcome]);
        Self {
            sessions: meters.get(&metric::SHARE_SESSIONS),
            acquired: meters.get(&metric::SHARE_ACQUIRED_RECORDS),
            failed_calls: meters.get(&metric::SHARE_STATE_FAILURES),
            letters_written: letters("written"),
            letters_dropped: letters("dropped"),
            failed_postings: meters.get(&metric::DEAD_LETTER_FAILURES),
        }
    }
}
