//! Keeps a tenant whose questions crash an extension from spending the restarts that all tenants depend on.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_config::limits::actors::RESTART_WINDOW;
use klamm_config::limits::extensions::{FIRST_SUSPENSION, LONGEST_SUSPENSION};
use parking_lot::Mutex;
use tokio::time::Instant;

/// For each tenant: its recent faults, and when the last was.
#[derive(Default)]
pub(super) struct Suspensions(Mutex<HashMap<Arc<str>, (u32, Instant)>>);

impl Suspensions {
    pub fn note_fault(&self, tenant: &Arc<str>) {
        let mut all = self.0.lock();
        all.retain(|_, (_, last)| last.elapsed() < RESTART_WINDOW);
        let faults = all.get(tenant).map_or(1, |(faults, _)| faults.saturating_add(1));
        all.insert(tenant.clone(), (faults, Instant::now()));
    }

    /// One fault may be chance, and costs nothing.
    pub fn hold(&self, tenant: &str) -> bool {
        self.0.lock().get(tenant).is_some_and(|&(faults, last)| {
            faults > 1
                && last.elapsed()
                    < FIRST_SUSPENSION.saturating_mul(2u32.saturating_pow(faults - 2)).min(LONGEST_SUSPENSION)
        })
    }
}
