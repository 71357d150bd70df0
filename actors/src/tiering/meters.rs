//! The metrics of the remote tier, and the pace of its warnings.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use klamm_config::limits::tiering::WARNING_INTERVAL;
use metrics::{Counter, Gauge, Key, Label};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::telemetry::Meters;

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
        let counter = |name: &'static str, help| meters.counter(name.into(), help);
        let gauge = |name: &'static str, help| meters.gauge(name.into(), help);
        Self {
            copied_bytes: counter("klamm_remote_copied_bytes_total", "Bytes written to the remote store."),
            copied_segments: counter(
                "klamm_remote_copied_segments_total",
                "Segments whose copy this broker has finished.",
            ),
            fetched_bytes: counter("klamm_remote_fetched_bytes_total", "Bytes read from the remote store."),
            deleted_segments: counter(
                "klamm_remote_deleted_segments_total",
                "Remote segments that this broker has deleted.",
            ),
            seeded: counter(
                "klamm_remote_rebuilt_replicas_total",
                "Times that a follower took its state from the remote tier.",
            ),
            lag_bytes: gauge(
                "klamm_remote_copy_lag_bytes",
                "Bytes of closed segments that this broker has yet to copy.",
            ),
            lag_segments: gauge(
                "klamm_remote_copy_lag_segments",
                "Closed segments that this broker has yet to copy.",
            ),
            stored_bytes: gauge(
                "klamm_remote_stored_bytes",
                "Bytes of the remote segments of the partitions that this broker leads.",
            ),
            cached_bytes: gauge(
                "klamm_remote_cached_bytes",
                "Bytes of remote records and indexes in memory.",
            ),
            errors: Work::ALL.map(|work| {
                let key =
                    Key::from_parts("klamm_remote_errors_total", vec![Label::new("operation", work.name())]);
                meters.counter(key, "Failures of the remote store, of its objects or of its metadata.")
            }),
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
