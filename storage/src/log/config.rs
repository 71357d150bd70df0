//! The settings that a log obeys.

use klamm_config::{Extent, Tier, TopicSettings, topic};

use crate::segment::MAX_SEGMENT_BYTES;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LogConfig {
    /// `segment.bytes`
    pub segment_bytes: u64,
    /// `segment.ms`
    pub segment_ms: i64,
    /// `segment.jitter.ms`
    pub segment_jitter_ms: i64,
    /// `segment.index.bytes`
    pub segment_index_bytes: usize,
    /// `index.interval.bytes`
    pub index_interval_bytes: u64,
    /// `flush.messages`
    pub flush_messages: i64,
    /// `flush.ms`
    pub flush_ms: i64,
    /// Whether `cleanup.policy` has `compact`, so that missing offsets are no sign of a lost write.
    pub compacted: bool,
    /// `retention.ms`, unless that is -1 or `cleanup.policy` lacks `delete`.
    pub retention_ms: Option<i64>,
    /// `retention.bytes`, likewise.
    pub retention_bytes: Option<u64>,
    /// `delete.retention.ms`
    pub delete_retention_ms: i64,
    /// `min.compaction.lag.ms`
    pub min_compaction_lag_ms: i64,
    /// `max.compaction.lag.ms`
    pub max_compaction_lag_ms: i64,
    /// `min.cleanable.dirty.ratio`
    pub min_dirty_ratio: f64,
    /// With `remote.storage.enable`. The log may then start before its first segment.
    pub tier: Option<Tier>,
}

impl LogConfig {
    pub fn of(settings: &TopicSettings) -> Self {
        let unsigned = |value: i32| u64::try_from(value).unwrap_or(0);
        let segment_bytes = settings.get(&topic::INTERNAL_SEGMENT_BYTES);
        let policies = settings.get(&topic::CLEANUP_POLICY);
        let has_policy = |name| policies.iter().any(|policy| policy == name);
        let retention =
            |setting| Some(settings.get::<i64>(setting)).filter(|&limit| limit >= 0 && has_policy("delete"));
        Self {
            segment_bytes: unsigned(segment_bytes.unwrap_or_else(|| settings.get(&topic::SEGMENT_BYTES))),
            segment_ms: settings.get(&topic::SEGMENT_MS),
            segment_jitter_ms: settings.get(&topic::SEGMENT_JITTER_MS),
            segment_index_bytes: unsigned(settings.get(&topic::SEGMENT_INDEX_BYTES)) as usize,
            index_interval_bytes: unsigned(settings.get(&topic::INDEX_INTERVAL_BYTES)),
            flush_messages: settings.get(&topic::FLUSH_MESSAGES),
            flush_ms: settings.get(&topic::FLUSH_MS),
            // A default in a broker's file can give a tiered topic that policy.
            compacted: has_policy("compact") && Tier::of(settings).is_none(),
            retention_ms: retention(&topic::RETENTION_MS),
            retention_bytes: retention(&topic::RETENTION_BYTES).map(|bytes| bytes as u64),
            delete_retention_ms: settings.get(&topic::DELETE_RETENTION_MS),
            min_compaction_lag_ms: settings.get(&topic::MIN_COMPACTION_LAG_MS),
            max_compaction_lag_ms: settings.get(&topic::MAX_COMPACTION_LAG_MS),
            min_dirty_ratio: settings.get(&topic::MIN_CLEANABLE_DIRTY_RATIO),
            tier: Tier::of(settings),
        }
    }

    pub(crate) fn retention(&self) -> Extent {
        Extent { ms: self.retention_ms, bytes: self.retention_bytes }
    }

    /// The cleaner leaves the last segment alone, so that must not outlast the longest lag.
    pub(crate) fn max_segment_ms(&self) -> i64 {
        if self.compacted { self.segment_ms.min(self.max_compaction_lag_ms) } else { self.segment_ms }
    }

    pub(crate) fn max_segment_bytes(&self) -> u64 {
        self.segment_bytes.min(MAX_SEGMENT_BYTES)
    }
}

/// Kafka's defaults, except that nothing expires.
impl Default for LogConfig {
    fn default() -> Self {
        Self {
            segment_bytes: 1 << 30,
            segment_ms: 7 * 24 * 60 * 60 * 1000,
            segment_jitter_ms: 0,
            segment_index_bytes: 10 << 20,
            index_interval_bytes: 4096,
            flush_messages: i64::MAX,
            flush_ms: i64::MAX,
            compacted: false,
            retention_ms: None,
            retention_bytes: None,
            delete_retention_ms: 24 * 60 * 60 * 1000,
            min_compaction_lag_ms: 0,
            max_compaction_lag_ms: i64::MAX,
            min_dirty_ratio: 0.5,
            tier: None,
        }
    }
}
