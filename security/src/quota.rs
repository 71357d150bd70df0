//! The arithmetic of quotas, which is Kafka's.

use std::collections::VecDeque;

/// The types of thing that have quotas.
pub const USER: &str = "user";
pub const CLIENT_ID: &str = "client-id";
pub const IP: &str = "ip";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Produce,
    Fetch,
    /// In hundredths of one thread's time.
    Request,
    /// Partitions that are created or deleted.
    Mutations,
    Connections,
}

/// How a rate is measured: over so many windows of one length.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    pub count: i64,
    pub length_ms: i64,
}

/// What has been used lately.
#[derive(Debug, Default)]
pub struct Rate {
    oldest_first: VecDeque<Sample>,
}

/// An allowance that refills steadily, and that one large use may overdraw.
#[derive(Debug, Default)]
pub struct Bucket {
    /// What it lacks of being full, and when that was so.
    spent: f64,
    at_ms: i64,
}

#[derive(Debug)]
struct Sample {
    first_ms: i64,
    last_ms: i64,
    amount: f64,
}

impl Kind {
    pub const ALL: [Self; 5] =
        [Self::Produce, Self::Fetch, Self::Request, Self::Mutations, Self::Connections];

    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
            Self::Mutations => "controller_mutation_rate",
            Self::Connections => "connection_creation_rate",
        }
    }

    /// `None` if it may have a fraction.
    pub fn largest_whole(self) -> Option<f64> {
        match self {
            Self::Produce | Self::Fetch => Some(i64::MAX as f64),
            Self::Connections => Some(i32::MAX.into()),
            Self::Request | Self::Mutations => None,
        }
    }
}

impl Windows {
    /// The most that can be used at once, by someone who has used nothing, without being throttled.
    pub fn burst(self, per_second: f64) -> f64 {
        per_second * ((self.count - 1).max(1) * self.length_ms) as f64 / 1000.0
    }

    pub fn span_ms(self) -> i64 {
        self.count.saturating_mul(self.length_ms)
    }
}

impl Rate {
    /// A negative amount takes back what was just added.
    pub fn add(&mut self, amount: f64, windows: Windows, now_ms: i64) {
        match self.oldest_first.back_mut().filter(|sample| now_ms - sample.first_ms < windows.length_ms) {
            Some(sample) => (sample.amount, sample.last_ms) = (sample.amount + amount, now_ms),
            None => self.oldest_first.push_back(Sample { first_ms: now_ms, last_ms: now_ms, amount }),
        }
        while self.oldest_first.pop_front_if(|sample| now_ms - sample.last_ms >= windows.span_ms()).is_some()
        {
        }
    }

    pub fn total(&self) -> f64 {
        self.oldest_first.iter().map(|sample| sample.amount).sum()
    }

    /// The pause after which the average is back at the limit. It is asked right after [`Self::add`].
    pub fn excess_ms(&self, per_second: f64, windows: Windows, now_ms: i64) -> i64 {
        let elapsed_ms = self.oldest_first.front().map_or(0, |sample| now_ms - sample.first_ms);
        // A newcomer counts as having been silent in the windows before it came.
        let silent_windows = (windows.count - 1 - elapsed_ms / windows.length_ms).max(0);
        let measured_ms = (elapsed_ms + silent_windows * windows.length_ms).max(1);
        ((self.total() / per_second * 1000.0).round() as i64).saturating_sub(measured_ms).max(0)
    }
}

impl Bucket {
    /// What is left, which is negative after an overdraft.
    pub fn spend(&mut self, amount: f64, per_second: f64, windows: Windows, now_ms: i64) -> f64 {
        let refilled = per_second * (now_ms - self.at_ms) as f64 / 1000.0;
        *self = Self { spent: (self.spent - refilled).max(0.0) + amount, at_ms: now_ms };
        per_second * windows.span_ms() as f64 / 1000.0 - self.spent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEFAULT: Windows = Windows { count: 11, length_ms: 1000 };

    #[test]
    fn a_newcomer_has_ten_windows_and_pauses_for_what_it_takes_beyond_them() {
        let mut rate = Rate::default();
        rate.add(1000.0, DEFAULT, 0);
        assert_eq!(rate.excess_ms(100.0, DEFAULT, 0), 0);
        rate.add(250.0, DEFAULT, 0);
        assert_eq!(rate.excess_ms(100.0, DEFAULT, 0), 2500);
        rate.add(1.0, DEFAULT, 11_000);
        assert_eq!(rate.total(), 1.0);
    }

    #[test]
    fn a_client_that_keeps_its_pauses_gets_its_quota_in_the_long_run() {
        let (mut rate, mut now_ms, mut sent) = (Rate::default(), 0, 0.0);
        while now_ms < 1_000_000 {
            rate.add(10.0, DEFAULT, now_ms);
            (sent, now_ms) = (sent + 10.0, now_ms + 1 + rate.excess_ms(100.0, DEFAULT, now_ms));
        }
        assert!((90_000.0..110_000.0).contains(&sent), "{sent}");
    }

    #[test]
    fn a_bucket_begins_full_can_be_overdrawn_and_never_overflows() {
        let mut bucket = Bucket::default();
        assert_eq!(bucket.spend(30.0, 2.0, DEFAULT, 0), -8.0);
        assert_eq!(bucket.spend(0.0, 2.0, DEFAULT, 4000), 0.0);
        assert_eq!(bucket.spend(0.0, 2.0, DEFAULT, 400_000), 22.0);
    }
}
