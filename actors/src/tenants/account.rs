//! What one tenant uses of this node, against its budgets.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use klamm_config::limits::tenants::{PRODUCER_SWEEP_INTERVAL_MS, SHORTEST_RATE_WINDOW_MS};
use klamm_config::{Budget, Tenant};
use klamm_protocol::ProducerId;
use metrics::Counter;
use parking_lot::Mutex;

use super::Slice;
use crate::connection::Budgets;
use crate::telemetry::{Meters, metric};

pub(crate) struct Account {
    pub produced_bytes: AtomicU64,
    pub fetched_bytes: AtomicU64,
    pub throttled_ms: AtomicU64,
    pub(super) slice: Arc<Slice>,
    pub(super) connections: AtomicU64,
    /// As of the last survey, with what has been let in since.
    pub(super) stored_bytes: AtomicU64,
    /// With the amount that they were made for.
    budgets: Mutex<Option<(u64, Arc<Budgets>)>>,
    producers: Mutex<Producers>,
    pace: Mutex<Pace>,
    refusals: [Option<Counter>; Budget::ALL.len()],
}

#[derive(Default)]
struct Producers {
    /// When each was last used.
    used_ms: HashMap<ProducerId, i64>,
    swept_ms: i64,
}

/// Bytes in and out as of the last look, and the rates between that look and the one before.
#[derive(Default)]
struct Pace {
    last: Option<(i64, [u64; 2])>,
    rates: [Option<u64>; 2],
}

impl Account {
    pub(super) fn new(tenant: &str, meters: &Meters, workers: usize) -> Self {
        let refusals = Budget::ALL.map(|budget| {
            matches!(budget, Budget::Connections | Budget::ProducerIds | Budget::StorageBytes)
                .then(|| meters.labelled(&metric::TENANT_REFUSALS, [tenant, budget.key()]))
        });
        Self {
            produced_bytes: AtomicU64::new(0),
            fetched_bytes: AtomicU64::new(0),
            throttled_ms: AtomicU64::new(0),
            slice: Slice::new(workers).into(),
            connections: AtomicU64::new(0),
            stored_bytes: AtomicU64::new(0),
            budgets: Mutex::default(),
            producers: Mutex::default(),
            pace: Mutex::default(),
            refusals,
        }
    }

    /// Counts it, and says why.
    pub fn refuse(&self, tenant: &Tenant, budget: Budget, cause: &str) -> String {
        self.refusals[budget as usize].iter().for_each(|counter| counter.increment(1));
        format!("{}, and {cause}.", tenant.says_spent(budget))
    }

    /// Whether the id may be used, or with `None` whether a new one could be. One that is live never loses its place.
    pub fn admit_producer(
        &self,
        id: Option<ProducerId>,
        budget: u64,
        expiration_ms: impl FnOnce() -> i64,
        now_ms: i64,
    ) -> bool {
        let mut producers = self.producers.lock();
        if let Some(used_ms) = id.and_then(|id| producers.used_ms.get_mut(&id)) {
            *used_ms = now_ms;
            return true;
        }
        if producers.used_ms.len() as u64 >= budget {
            producers.sweep(expiration_ms(), now_ms);
        }
        let has_room = (producers.used_ms.len() as u64) < budget;
        producers.used_ms.extend(id.filter(|_| has_room).map(|id| (id, now_ms)));
        has_room
    }

    pub(super) fn live_producers(&self, expiration_ms: i64, now_ms: i64) -> u64 {
        let mut producers = self.producers.lock();
        producers.sweep(expiration_ms, now_ms);
        producers.used_ms.len() as u64
    }

    /// After a change, requests that are under way give their bytes back to the old ones.
    pub(super) fn budgets(&self, shared: &Budgets, bytes: u64) -> Arc<Budgets> {
        let mut own = self.budgets.lock();
        own.take_if(|(made_for, _)| *made_for != bytes);
        own.get_or_insert_with(|| (bytes, shared.for_tenant(bytes).into())).1.clone()
    }

    /// Produced and fetched.
    pub(super) fn moved_bytes(&self) -> [u64; 2] {
        [self.produced_bytes.load(Relaxed), self.fetched_bytes.load(Relaxed)]
    }

    /// The same for each second since somebody last looked. The first look finds none.
    pub(super) fn byte_rates(&self, now_ms: i64) -> [Option<u64>; 2] {
        let (mut pace, moved) = (self.pace.lock(), self.moved_bytes());
        match pace.last {
            Some((then_ms, _)) if now_ms - then_ms < SHORTEST_RATE_WINDOW_MS => return pace.rates,
            Some((then_ms, before)) => {
                pace.rates =
                    [0, 1].map(|way| Some((moved[way] - before[way]) * 1000 / (now_ms - then_ms) as u64));
            }
            None => {}
        }
        pace.last = Some((now_ms, moved));
        pace.rates
    }

    pub(super) fn memory_bytes(&self) -> u64 {
        self.budgets.lock().as_ref().map_or(0, |(_, budgets)| budgets.held_bytes() as u64)
    }

    /// The batch that crosses the line is let in, so that the budget can be used in full.
    pub(super) fn store(&self, bytes: usize, budget: u64) -> bool {
        self.stored_bytes
            .fetch_update(Relaxed, Relaxed, |stored| (stored < budget).then_some(stored + bytes as u64))
            .is_ok()
    }
}

impl Producers {
    fn sweep(&mut self, expiration_ms: i64, now_ms: i64) {
        if now_ms - self.swept_ms >= PRODUCER_SWEEP_INTERVAL_MS {
            self.swept_ms = now_ms;
            self.used_ms.retain(|_, used_ms| now_ms - *used_ms < expiration_ms);
            self.used_ms.shrink_to(2 * self.used_ms.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_producer_keeps_its_place_while_it_is_used_and_frees_it_when_it_expires() {
        let account = Account::new("acme", &Meters::default(), 1);
        let admit = |id, now_ms| account.admit_producer(Some(ProducerId(id)), 2, || 5000, now_ms);
        assert_eq!([admit(1, 0), admit(2, 0), admit(3, 0), admit(1, 4000)], [true, true, false, true]);
        assert_eq!([admit(3, 5000), admit(2, 5000), admit(1, 5000)], [true, false, true]);
    }
}
