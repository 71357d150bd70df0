//! The metrics of the remote tier, and the pace of its warnings.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use klamm_config::limits::tiering::WARNING_INTERVAL;
use metrics::{Counter, Gauge};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::telemetry::{Meters, metric};

#[derive(Clone)]
pub(super) struct TierMeters {
    pub copied_bytes: Counter,
    pub copied_segments: Counter,
    pub fetched_bytes: Counter,
    pub deleted_segments: Counter,
    pub seeded: Counter,
    pub lag_bytes: Gauge,
    pub lag_segments: Gauge,
    pub stored_bytes: Gauge,
    pub cached_bytes: Gauge,
    errors: [Counter; Work::ALL.len()],
    warned: Arc<Mutex<BTreeMap<Work, Instant>>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Work {
    Copy,
    Read,
    Delete,
    Metadata,
}

impl Work {
    const ALL: [Self; 4] = [Self::Copy, Self::Read, Self::Delete, Self::Metadata];

    fn name(self) -> &'static str {
        match self {
            Self::Copy => "copy",
            Self::Read => "read",
            Self::Delete => "delete",
            Self::Metadata => "metadata",
        }
    }
}

impl TierMeters {
    pub fn new(meters: &Meters) -> Self {
        Self {
            copied_bytes: meters.get(&metric::REMOTE_COPIED_BYTES),
            copied_segments: meters.get(&metric::REMOTE_COPIED_SEGMENTS),
            fetched_bytes: meters.get(&metric::REMOTE_FETCHED_BYTES),
            deleted_segments: meters.get(&metric::REMOTE_DELETED_SEGMENTS),
            seeded: meters.get(&metric::REMOTE_REBUILT_REPLICAS),
            lag_bytes: meters.get(&metric::REMOTE_COPY_LAG_BYTES),
            lag_segments: meters.get(&metric::REMOTE_COPY_LAG_SEGMENTS),
            stored_bytes: meters.get(&metric::REMOTE_STORED_BYTES),
            cached_bytes: meters.get(&metric::REMOTE_CACHED_BYTES),
            errors: Work::ALL.map(|work| meters.labelled(&metric::REMOTE_ERRORS, [work.name()])),
            warned: Arc::default(),
        }
    }

    /// A store that is down fails for every partition at once, so only some failures are logged.
    pub fn note_failure(&self, work: Work, cause: &impl Display) {
        self.errors[work as usize].increment(1);
        let mut warned = self.warned.lock();
        if warned.get(&work).is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
            warned.insert(work, Instant::now());
            tracing::warn!(
                operation = work.name(),
                cause = cause.to_string(),
                "the remote tier has failed, and is tried again"
            );
        }
    }
}
