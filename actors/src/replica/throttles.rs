//! The limits on how fast this broker copies and cleans partitions.

use std::time::Duration;

use klamm_config::{Settings, broker};
use klamm_machines::replication::Bucket;
use parking_lot::Mutex;

/// A rate may be raised at any time, so whoever waits looks again this often.
const MAX_PAUSE_MS: i64 = 1000;

#[derive(Default)]
pub(crate) struct Throttles {
    /// What it sends of the replicas in `leader.replication.throttled.replicas`.
    pub leader: Throttle,
    /// What it fetches for those in `follower.replication.throttled.replicas`.
    pub follower: Throttle,
    /// What it fetches for any replica that is outside the ISR.
    pub catch_up: Throttle,
    /// What it copies between its own directories.
    pub moves: Throttle,
    /// What compaction reads and writes.
    pub cleaning: Throttle,
    /// What it writes to the remote store.
    pub remote_copy: Throttle,
    /// What it reads there.
    pub remote_fetch: Throttle,
}

#[derive(Default)]
pub(crate) struct Throttle(Mutex<Bucket>);

impl Throttles {
    pub fn follow(&self, settings: &Settings, now_ms: i64) {
        let window_ms = |count, seconds| {
            (i64::from(settings.get::<i32>(count)) * i64::from(settings.get::<i32>(seconds)))
                .saturating_mul(1000)
        };
        let replication_ms =
            window_ms(&broker::REPLICATION_QUOTA_WINDOW_NUM, &broker::REPLICATION_QUOTA_WINDOW_SIZE_SECONDS);
        let moves_ms = window_ms(
            &broker::ALTER_LOG_DIRS_REPLICATION_QUOTA_WINDOW_NUM,
            &broker::ALTER_LOG_DIRS_REPLICATION_QUOTA_WINDOW_SIZE_SECONDS,
        );
        let copy_ms = window_ms(
            &broker::REMOTE_LOG_MANAGER_COPY_QUOTA_WINDOW_NUM,
            &broker::REMOTE_LOG_MANAGER_COPY_QUOTA_WINDOW_SIZE_SECONDS,
        );
        let fetch_ms = window_ms(
            &broker::REMOTE_LOG_MANAGER_FETCH_QUOTA_WINDOW_NUM,
            &broker::REMOTE_LOG_MANAGER_FETCH_QUOTA_WINDOW_SIZE_SECONDS,
        );
        for (throttle, rate, window_ms) in [
            (&self.remote_copy, &broker::REMOTE_LOG_MANAGER_COPY_MAX_BYTES_PER_SECOND, copy_ms),
            (&self.remote_fetch, &broker::REMOTE_LOG_MANAGER_FETCH_MAX_BYTES_PER_SECOND, fetch_ms),
            (&self.leader, &broker::LEADER_REPLICATION_THROTTLED_RATE, replication_ms),
            (&self.follower, &broker::FOLLOWER_REPLICATION_THROTTLED_RATE, replication_ms),
            (&self.catch_up, &broker::KLAMM_REPLICATION_CATCH_UP_BYTE_RATE, i64::MAX),
            (&self.moves, &broker::REPLICA_ALTER_LOG_DIRS_IO_MAX_BYTES_PER_SECOND, moves_ms),
        ] {
            throttle.0.lock().set_rate(settings.get(rate), window_ms, now_ms);
        }
        let cleaning_rate = settings.get(&broker::LOG_CLEANER_IO_MAX_BYTES_PER_SECOND) as i64;
        self.cleaning.0.lock().set_rate(cleaning_rate, i64::MAX, now_ms);
    }
}

impl Throttle {
    pub fn count(&self, bytes: usize, now_ms: i64) {
        if bytes > 0 {
            self.0.lock().count(bytes, now_ms);
        }
    }

    pub fn closed_until_ms(&self, now_ms: i64) -> Option<i64> {
        self.0.lock().closed_until_ms(now_ms)
    }

    /// How long to wait before asking again, while it is closed.
    pub fn pause(&self, now_ms: i64) -> Option<Duration> {
        self.closed_until_ms(now_ms)
            .map(|until_ms| Duration::from_millis((until_ms - now_ms).clamp(1, MAX_PAUSE_MS) as u64))
    }

    pub fn bytes_per_second(&self) -> i64 {
        self.0.lock().bytes_per_second()
    }
}
