//! What one tenant uses of this node, against its budgets.

use super::Slice;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use klamm_config::limits::tenants::PRODUCER_SWEEP_INTERVAL_MS;
use klamm_config::{Budget, Tenant};
use klamm_protocol::ProducerId;
use metrics::{Counter, Key, Label};
use parking_lot::Mutex;

use crate::connection::Budgets;
use crate::telemetry::Meters;

pub(crate) struct Account {
    pub produced_bytes: Counter,
    pub fetched_bytes: Counter,
    pub throttled_ms: AtomicU64,
    pub(super) slice: Arc<Slice>,
    pub(super) connections: AtomicU64,
    /// As of the last survey, with what has been let in since.
    pub(super) stored_bytes: AtomicU64,
    /// With the amount that they were made for.
    budgets: Mutex<Option<(u64, Arc<Budgets>)>>,
    producers: Mutex<Producers>,
    refusals: [Option<Counter>; Budget::ALL.len()],
}

#[derive(Default)]
struct Producers {
    /// When each was last used.
    used_ms: HashMap<ProducerId, i64>,
    swept_ms: i64,
}

impl Account {
    pub(super) fn new(tenant: &str, meters: &Meters, workers: usize) -> Self {
        let counter = |name, help| meters.counter(key(name, tenant, None), help);
        let refusals = Budget::ALL.map(|budget| {
            let help = "Logins, producer ids and batches that a tenant's budget refused.";
            matches!(budget, Budget::Connections | Budget::ProducerIds | Budget::StorageBytes)
                .then(|| meters.counter(key("klamm_tenant_refusals_total", tenant, Some(budget)), help))
        });
        Self {
            produced_bytes: counter(
                "klamm_tenant_produced_bytes_total",
                "Bytes of a tenant's Produce requests.",
            ),
            fetched_bytes: counter(
                "klamm_tenant_fetched_bytes_total",
                "Bytes of records sent to a tenant's consumers.",
            ),
            throttled_ms: AtomicU64::new(0),
            slice: Slice::new(workers).into(),
            connections: AtomicU64::new(0),
            stored_bytes: AtomicU64::new(0),
            budgets: Mutex::default(),
            producers: Mutex::default(),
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

/// Only an operator can name a tenant, so no client can add a series.
pub(super) fn key(name: &'static str, tenant: &str, budget: Option<Budget>) -> Key {
    let budget = budget.map(|it| Label::new("budget", it.key()));
    Key::from_parts(name, Vec::from_iter([Label::new("tenant", tenant.to_owned())].into_iter().chain(budget)))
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
