//! Adds up what tenants hold, for their budgets of storage and for their metrics.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use klamm_config::limits::tenants::STORAGE_SURVEY_INTERVAL_MS;
use klamm_config::{Budget, Tenant, Tenants, broker};
use serde::Serialize;

use super::Tenancy;
use super::account::Account;
use crate::Node;
use crate::telemetry::metric;

/// One tenant against its budgets, on this node.
#[derive(Serialize)]
pub(crate) struct Usage {
    pub name: String,
    namespace: Option<String>,
    budgets: [Spending; Budget::ALL.len()],
    /// False once it has been removed from the settings.
    #[serde(skip)]
    pub is_current: bool,
    #[serde(skip)]
    throttled_ms: u64,
    #[serde(skip)]
    moved_bytes: [u64; 2],
}

#[derive(Serialize)]
struct Spending {
    name: &'static str,
    used: Option<u64>,
    limit: Option<u64>,
}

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
        let (meters, mut remote) = (&node.meters, HashMap::<Arc<str>, u64>::new());
        if let Some(tiering) = &node.tiering {
            for replica in node.replicas.unordered() {
                *remote.entry(replica.terms().tenant.clone()).or_default() +=
                    tiering.stored_bytes(replica.id);
            }
        }
        for Usage { name, budgets, moved_bytes, throttled_ms, .. } in self.usage(node) {
            for Spending { name: budget, used, limit } in budgets {
                let limit = limit.map_or(f64::INFINITY, |it| it as f64);
                meters.labelled(&metric::TENANT_BUDGET, [&name, budget]).set(limit);
                meters.labelled(&metric::TENANT_USED, [&name, budget]).set(used.unwrap_or(0) as f64);
            }
            let [produced, fetched] = moved_bytes;
            meters.labelled(&metric::TENANT_PRODUCED_BYTES, [&name]).absolute(produced);
            meters.labelled(&metric::TENANT_FETCHED_BYTES, [&name]).absolute(fetched);
            let remote_bytes = remote.get(&*name).copied().unwrap_or(0);
            meters.labelled(&metric::TENANT_REMOTE_BYTES, [&name]).set(remote_bytes as f64);
            meters.labelled(&metric::TENANT_THROTTLED_SECONDS, [&name]).absolute(throttled_ms / 1000);
        }
    }

    /// Of each tenant that this node has known since its start, in order of name.
    pub fn usage(&self, node: &Node) -> Vec<Usage> {
        let (settings, image) = (node.settings(), node.image());
        let (tenants, expiration_ms) =
            (settings.tenants(), settings.get(&broker::PRODUCER_ID_EXPIRATION_MS).into());
        let (stored, mut partitions) = (stored_bytes(node, tenants), HashMap::<&str, u64>::new());
        for topic in image.topics() {
            *partitions.entry(&tenants.owner_of(&topic.name).name).or_default() +=
                topic.partitions.len() as u64;
        }
        let current: HashMap<&str, &Tenant> = tenants.all().map(|it| (&*it.name, &**it)).collect();
        current.values().for_each(|tenant| drop(self.account(node, tenant)));
        let usage_of = |name: &str, account: &Account| {
            let (tenant, [produced, fetched]) =
                (current.get(name), account.byte_rates(node.replicas.now_ms()));
            let limit = |budget| tenant.and_then(|it| it.budget(budget));
            let spending = |budget: Budget| Spending {
                name: budget.key(),
                limit: limit(budget),
                used: match budget {
                    Budget::MemoryBytes | Budget::ProducerIds if limit(budget).is_none() => None,
                    Budget::MemoryBytes => Some(account.memory_bytes()),
                    Budget::Connections => Some(account.connections.load(Relaxed)),
                    Budget::ProducerIds => {
                        Some(account.live_producers(expiration_ms, node.replicas.now_ms()))
                    }
                    Budget::Partitions => Some(partitions.get(name).copied().unwrap_or(0)),
                    Budget::StorageBytes => Some(stored.get(name).copied().unwrap_or(0)),
                    Budget::ProduceByteRate => produced,
                    Budget::FetchByteRate => fetched,
                },
            };
            Usage {
                name: name.to_owned(),
                namespace: tenant.and_then(|it| it.namespace.as_deref()).map(str::to_owned),
                budgets: Budget::ALL.map(spending),
                is_current: tenant.is_some(),
                moved_bytes: account.moved_bytes(),
                throttled_ms: account.throttled_ms.load(Relaxed),
            }
        };
        let mut all: Vec<_> =
            self.accounts.iter().map(|entry| usage_of(entry.key(), entry.value())).collect();
        all.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// The logs may have grown while nobody counted.
    pub(super) fn forget_survey(&self) {
        self.surveyed_ms.store(i64::MIN, Relaxed);
    }
}

fn stored_bytes<'a>(node: &Node, tenants: &'a Tenants) -> HashMap<&'a str, u64> {
    let mut stored = HashMap::new();
    for replica in node.replicas.unordered() {
        *stored.entry(&*tenants.owner_of(&replica.name.topic).name).or_default() += replica.cell.size_bytes();
    }
    stored
}
