//! Adds up what tenants hold, for their budgets of storage and for their metrics.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;

use klamm_config::limits::tenants::STORAGE_SURVEY_INTERVAL_MS;
use klamm_config::{Budget, Tenant, Tenants, broker};

use super::Tenancy;
use super::account::key;
use crate::Node;

impl Tenancy {
    /// Takes a batch's bytes from the budget of its topic's owner, unless that is spent.
    pub fn store(&self, node: &Node, tenants: &Tenants, owner: &Tenant, bytes: usize) -> bool {
        let Some(budget) = owner.budget(Budget::StorageBytes) else { return true };
        let now_ms = node.replicas.now_ms();
        let is_due =
            |last_ms: i64| (now_ms.saturating_sub(last_ms) >= STORAGE_SURVEY_INTERVAL_MS).then_some(now_ms);
        if self.surveyed_ms.fetch_update(Relaxed, Relaxed, is_due).is_ok() {
            let stored = stored_bytes(node, tenants);
            for tenant in tenants.all() {
                self.account(node, tenant)
                    .stored_bytes
                    .store(stored.get(&*tenant.name).copied().unwrap_or(0), Relaxed);
            }
        }
        self.account(node, owner).store(bytes, budget)
    }

    /// Brings the gauges up to date, for a scrape.
    pub fn measure(&self, node: &Node) {
        let (settings, image) = (node.settings(), node.image());
        let (tenants, expiration_ms) =
            (settings.tenants(), settings.get(&broker::PRODUCER_ID_EXPIRATION_MS).into());
        let (stored, mut partitions) = (stored_bytes(node, tenants), HashMap::<&str, u64>::new());
        for topic in image.topics() {
            *partitions.entry(&tenants.owner_of(&topic.name).name).or_default() +=
                topic.partitions.len() as u64;
        }
        let mut remote = HashMap::<&str, u64>::new();
        for (tiering, replica) in node
            .tiering
            .iter()
            .flat_map(|tiering| node.replicas.all().into_iter().map(move |it| (tiering, it)))
        {
            *remote.entry(&tenants.owner_of(&replica.name.topic).name).or_default() +=
                tiering.stored_bytes(replica.id);
        }
        let current: HashMap<&str, &Tenant> = tenants.all().map(|it| (&*it.name, &**it)).collect();
        current.values().for_each(|tenant| drop(self.account(node, tenant)));
        for entry in &self.accounts {
            let (name, account) = (&**entry.key(), entry.value());
            for budget in Budget::ALL {
                let limit =
                    current.get(name).and_then(|it| it.budget(budget)).map_or(f64::INFINITY, |it| it as f64);
                node.meters
                    .gauge(key("klamm_tenant_budget", name, Some(budget)), "What a tenant may use.")
                    .set(limit);
                let used = match budget {
                    Budget::MemoryBytes => account.memory_bytes(),
                    Budget::Connections => account.connections.load(Relaxed),
                    Budget::ProducerIds => account.live_producers(expiration_ms, node.replicas.now_ms()),
                    Budget::Partitions => partitions.get(name).copied().unwrap_or(0),
                    Budget::StorageBytes => stored.get(name).copied().unwrap_or(0),
                    Budget::ProduceByteRate | Budget::FetchByteRate => continue,
                };
                node.meters
                    .gauge(key("klamm_tenant_used", name, Some(budget)), "What a tenant uses.")
                    .set(used as f64);
            }
            let help = "Bytes of a tenant's remote segments, in the partitions that this broker leads.";
            node.meters
                .gauge(key("klamm_tenant_remote_bytes", name, None), help)
                .set(remote.get(name).copied().unwrap_or(0) as f64);
            let help = "How long a tenant's connections were made to pause, by any quota or budget.";
            let throttled =
                node.meters.counter(key("klamm_tenant_throttled_seconds_total", name, None), help);
            throttled.absolute(account.throttled_ms.load(Relaxed) / 1000);
        }
    }

    /// The logs may have grown while nobody counted.
    pub(super) fn forget_survey(&self) {
        self.surveyed_ms.store(i64::MIN, Relaxed);
    }
}

fn stored_bytes<'a>(node: &Node, tenants: &'a Tenants) -> HashMap<&'a str, u64> {
    let mut stored = HashMap::new();
    for replica in node.replicas.all() {
        *stored.entry(&*tenants.owner_of(&replica.name.topic).name).or_default() += replica.cell.size_bytes();
    }
    stored
}
