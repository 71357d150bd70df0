//! A limit on bytes a second.

/// Bytes are counted after they have gone, so a bucket can be in debt. Credit is kept for one second.
#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    bytes_per_second: i64,
    /// Debt is forgiven after this long, as a rate that is measured over a window forgets.
    window_ms: i64,
    /// When all that has been counted is paid for.
    paid_at_us: i64,
}

const MAX_CREDIT_US: i64 = 1_000_000;

impl Default for Bucket {
    fn default() -> Self {
        Self { bytes_per_second: i64::MAX, window_ms: i64::MAX, paid_at_us: 0 }
    }
}

impl Bucket {
    /// A new rate starts without debt, so that raising it takes effect at once.
    pub fn set_rate(&mut self, bytes_per_second: i64, window_ms: i64, now_ms: i64) {
        if (self.bytes_per_second, self.window_ms) != (bytes_per_second, window_ms) {
            *self = Self { bytes_per_second, window_ms, paid_at_us: now_ms * 1000 };
        }
    }

    pub fn bytes_per_second(&self) -> i64 {
        self.bytes_per_second
    }

    pub fn count(&mut self, bytes: usize, now_ms: i64) {
        let cost_us = (bytes as i64).saturating_mul(1_000_000) / self.bytes_per_second.max(1);
        let latest_us = now_ms.saturating_add(self.window_ms).saturating_mul(1000);
        self.paid_at_us =
            self.paid_at_us.max(now_ms * 1000 - MAX_CREDIT_US).saturating_add(cost_us).min(latest_us);
    }

    /// When more may go, if that is not now.
    pub fn closed_until_ms(&self, now_ms: i64) -> Option<i64> {
        Some(self.paid_at_us / 1000).filter(|&paid_at_ms| paid_at_ms > now_ms)
    }
}
