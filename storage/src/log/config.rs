//! The settings that a log obeys.

use klamm_config::{TopicSettings, topic};

use crate::segment::MAX_SEGMENT_BYTES;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
}

impl LogConfig {
    pub fn of(settings: &TopicSettings) -> Self {
        let unsigned = |value: i32| u64::try_from(value).unwrap_or(0);
        let segment_bytes = settings.get(&topic::INTERNAL_SEGMENT_BYTES);
        Self {
            segment_bytes: unsigned(segment_bytes.unwrap_or_else(|| settings.get(&topic::SEGMENT_BYTES))),
            segment_ms: settings.get(&topic::SEGMENT_MS),
            segment_jitter_ms: settings.get(&topic::SEGMENT_JITTER_MS),
            segment_index_bytes: unsigned(settings.get(&topic::SEGMENT_INDEX_BYTES)) as usize,
            index_interval_bytes: unsigned(settings.get(&topic::INDEX_INTERVAL_BYTES)),
            flush_messages: settings.get(&topic::FLUSH_MESSAGES),
            flush_ms: settings.get(&topic::FLUSH_MS),
            compacted: settings.get(&topic::CLEANUP_POLICY).iter().any(|policy| policy == "compact"),
        }
    }

    pub(crate) fn max_segment_bytes(&self) -> u64 {
        self.segment_bytes.min(MAX_SEGMENT_BYTES)
    }
}

/// Kafka's defaults.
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
        }
    }
}
