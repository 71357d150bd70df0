//! Which principals and names belong to which tenant, and what each may use.

mod prefixes;
mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::prefixes::Prefixes;
use crate::{Setting, tenant};

pub use reading::KEY_PREFIX;
pub(crate) use reading::{check_key, concerns_controller};

/// Of the principals and names that no other tenant has.
pub const DEFAULT_TENANT: &str = "default";

#[derive(Debug, Default, PartialEq)]
pub struct Tenants {
    default: Arc<Tenant>,
    declared: Vec<Arc<Tenant>>,
    by_principal: BTreeMap<String, Arc<Tenant>>,
    by_prefix: Prefixes<Arc<Tenant>>,
    hidden: Prefixes<()>,
    /// The hidden prefixes with `_` for each `.`, since no two topics may differ only in those.
    lookalikes: Prefixes<()>,
    /// Each with the key to blame.
    faults: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Tenant {
    pub name: Arc<str>,
    pub namespace: Option<Arc<str>>,
    pub is_visible: bool,
    /// Its settings make no sense, so its principals get nothing.
    pub is_faulty: bool,
    budgets: [Option<u64>; Budget::ALL.len()],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Budget {
    MemoryBytes,
    Connections,
    ProducerIds,
    ProduceByteRate,
    FetchByteRate,
    Partitions,
    StorageBytes,
}

impl Tenants {
    /// The default one comes first.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Tenant>> {
        std::iter::once(&self.default).chain(&self.declared)
    }

    pub fn default_tenant(&self) -> &Arc<Tenant> {
        &self.default
    }

    /// `principal` is as in `super.users`.
    pub fn of_principal(&self, principal: &str) -> &Arc<Tenant> {
        self.by_principal.get(principal).unwrap_or(&self.default)
    }

    /// Of a topic, a group or a transactional id.
    pub fn owner_of(&self, full_name: &str) -> &Arc<Tenant> {
        self.by_prefix.of(full_name).unwrap_or(&self.default)
    }

    /// Whether there is any besides the default one.
    pub fn has_any(&self) -> bool {
        !self.declared.is_empty()
    }

    pub fn hides_any(&self) -> bool {
        !self.hidden.is_empty()
    }

    pub fn hides(&self, full_name: &str) -> bool {
        self.hidden.of(full_name).is_some()
    }

    /// Whether some name that begins so is hidden.
    pub fn hides_some_under(&self, start: &str) -> bool {
        self.hides(start) || self.hidden.has_longer(start)
    }

    /// Whether a topic of this name would keep a tenant from creating one in its hidden namespace.
    pub fn reserves(&self, topic: &str) -> bool {
        self.lookalikes.of(&topic.replace('.', "_")).is_some()
    }

    /// The name as its owner's clients know it.
    pub fn short_name<'a>(&self, full_name: &'a str) -> &'a str {
        self.owner_of(full_name)
            .hidden_prefix()
            .and_then(|it| full_name.strip_prefix(&**it))
            .unwrap_or(full_name)
    }

    pub(crate) fn faults(&self) -> &[(String, String)] {
        &self.faults
    }
}

impl Tenant {
    pub fn budget(&self, budget: Budget) -> Option<u64> {
        self.budgets[budget as usize]
    }

    pub fn hidden_prefix(&self) -> Option<&Arc<str>> {
        self.namespace.as_ref().filter(|_| !self.is_visible)
    }

    /// For the client that is refused.
    pub fn says_spent(&self, budget: Budget) -> String {
        let amount = self.budget(budget).unwrap_or_default();
        format!("The tenant's budget {KEY_PREFIX}{}.{} is {amount}", self.name, budget.key())
    }
}

impl Default for Tenant {
    fn default() -> Self {
        Self {
            name: DEFAULT_TENANT.into(),
            namespace: None,
            is_visible: false,
            is_faulty: false,
            budgets: Default::default(),
        }
    }
}

impl Budget {
    pub const ALL: [Self; 7] = [
        Self::MemoryBytes,
        Self::Connections,
        Self::ProducerIds,
        Self::ProduceByteRate,
        Self::FetchByteRate,
        Self::Partitions,
        Self::StorageBytes,
    ];

    pub fn key(self) -> &'static str {
        self.setting().name()
    }

    fn setting(self) -> &'static Setting<Option<i64>> {
        match self {
            Self::MemoryBytes => &tenant::MAX_MEMORY_BYTES,
            Self::Connections => &tenant::MAX_CONNECTIONS,
            Self::ProducerIds => &tenant::MAX_PRODUCER_IDS,
            Self::ProduceByteRate => &tenant::PRODUCE_BYTE_RATE,
            Self::FetchByteRate => &tenant::FETCH_BYTE_RATE,
            Self::Partitions => &tenant::MAX_PARTITIONS,
            Self::StorageBytes => &tenant::MAX_STORAGE_BYTES,
        }
    }
}
