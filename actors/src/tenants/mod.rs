//! Who belongs to which tenant just now, and what each tenant uses of this node.

mod account;
mod operators;
mod seats;
mod slice;
mod survey;
mod turns;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::SeqCst};

use dashmap::DashMap;
use klamm_config::limits::tenants::CONTROLLER_TURNS;
use klamm_config::{Budget, Settings, Tenant, Tenants};
use klamm_security::quota::Kind;
use klamm_security::{Principal, Reach, SetupError};

pub(crate) use account::Account;
use operators::Operators;
pub(crate) use seats::{Seat, Sitter};
pub(crate) use slice::Slice;
pub(crate) use turns::Turns;

use crate::Node;
use crate::connection::Budgets;
use crate::security::Security;
use crate::security::quotas::{Meter, Owner};
use crate::sizing::Sizing;

pub(crate) struct Tenancy {
    /// It rises whenever a tenant has changed.
    edition: AtomicU64,
    operators: Operators,
    /// They outlast their tenants, as their metrics do.
    accounts: DashMap<Arc<str>, Arc<Account>>,
    seats: seats::Seats,
    surveyed_ms: AtomicI64,
    workers: usize,
    /// The time of those who are still logging in.
    pub strangers: Slice,
    pub decompression: Turns,
    /// For the connection to the controller, which makes one call at a time.
    pub forwarding: Turns,
    pub controller: Turns,
}

/// What follows from a principal's tenant, until a tenant changes.
pub(crate) struct Standing {
    edition: u64,
    pub tenants: Arc<Tenants>,
    pub tenant: Arc<Tenant>,
    pub account: Arc<Account>,
    pub reach: Reach,
    /// It is in no tenant, and held to no budget of the default one.
    pub is_operator: bool,
    /// What its requests draw on.
    pub budgets: Arc<Budgets>,
    /// For writing, and for reading.
    rates: Option<Box<[Option<Meter>; 2]>>,
}

impl Tenancy {
    pub fn open(settings: &Settings, security: &Security, sizing: &Sizing) -> Result<Self, SetupError> {
        let tenancy = Self {
            edition: AtomicU64::new(0),
            operators: Operators::of(settings, security)?,
            accounts: DashMap::new(),
            seats: seats::Seats::default(),
            surveyed_ms: AtomicI64::new(i64::MIN),
            workers: sizing.worker_threads,
            strangers: Slice::new(sizing.worker_threads),
            decompression: Turns::new(sizing.worker_threads),
            forwarding: Turns::new(1),
            controller: Turns::new(CONTROLLER_TURNS),
        };
        tenancy.check(settings.tenants()).map(|()| tenancy)
    }

    /// Whether the nodes could still reach each other with these tenants.
    pub fn check(&self, tenants: &Tenants) -> Result<(), SetupError> {
        self.operators.check(tenants, self.peers())
    }

    /// Once the node has the settings that follow `before`.
    pub fn follow(&self, node: &Node, before: &Settings) {
        if !Arc::ptr_eq(before.tenants(), node.settings().tenants()) {
            self.edition.fetch_add(1, SeqCst);
            self.forget_survey();
            self.close_the_reassigned(node);
        }
    }

    /// Who this broker is to the others, as far as its settings tell.
    pub fn own_principal(&self) -> Principal {
        self.operators.to_brokers.clone().unwrap_or_else(Principal::anonymous)
    }

    pub fn is_current(&self, standing: &Standing) -> bool {
        standing.edition == self.edition.load(SeqCst)
    }

    pub fn account(&self, node: &Node, tenant: &Tenant) -> Arc<Account> {
        if let Some(account) = self.accounts.get(&tenant.name) {
            return account.clone();
        }
        self.accounts
            .entry(tenant.name.clone())
            .or_insert_with(|| Account::new(&tenant.name, &node.meters, self.workers).into())
            .clone()
    }

    fn tenant_of<'a>(&self, tenants: &'a Tenants, principal: &Principal) -> &'a Arc<Tenant> {
        match self.operators.has_node(principal) {
            true => tenants.default_tenant(),
            false => tenants.of_principal(principal.as_str()),
        }
    }
}

impl Standing {
    pub fn of(node: &Node, principal: &Principal) -> Self {
        // The edition comes first, so that a change in between is not missed.
        let (tenancy, edition) = (&node.tenancy, node.tenancy.edition.load(SeqCst));
        let tenants = node.settings().tenants().clone();
        let tenant = tenancy.tenant_of(&tenants, principal).clone();
        let is_operator = Arc::ptr_eq(&tenant, tenants.default_tenant()) && tenancy.operators.has(principal);
        let reach = match tenant.hidden_prefix() {
            _ if tenant.is_faulty => Reach::Nothing,
            Some(prefix) => Reach::Within(prefix.clone()),
            None if tenants.hides_any() && !tenancy.operators.has(principal) => {
                Reach::Outside(tenants.clone())
            }
            None => Reach::All,
        };
        let budget = |budget| tenant.budget(budget).filter(|_| !is_operator);
        let (account, shared) = (tenancy.account(node, &tenant), &node.listeners.budgets);
        let budgets = match budget(Budget::MemoryBytes) {
            Some(bytes) => account.budgets(shared, bytes),
            None => shared.clone(),
        };
        let rates = [(Budget::ProduceByteRate, Kind::Produce), (Budget::FetchByteRate, Kind::Fetch)].map(
            |(rate, kind)| {
                Some(node.security.quotas.meter(
                    kind,
                    Owner::Tenant(tenant.name.clone()),
                    budget(rate)? as f64,
                ))
            },
        );
        let rates = rates.iter().any(Option::is_some).then(|| rates.into());
        Self { edition, tenants, tenant, account, reach, is_operator, budgets, rates }
    }

    /// Of the node itself, whatever it is called.
    pub fn own(node: &Node) -> Self {
        let standing = Self::of(node, &node.tenancy.own_principal());
        Self {
            reach: Reach::All,
            is_operator: true,
            budgets: node.listeners.budgets.clone(),
            rates: None,
            ..standing
        }
    }

    pub fn budget(&self, budget: Budget) -> Option<u64> {
        self.tenant.budget(budget).filter(|_| !self.is_operator)
    }

    /// `None` if it has nobody to share with, or is an operator, as the nodes are.
    pub fn slice(&self) -> Option<Arc<Slice>> {
        (self.tenants.has_any() && !self.is_operator).then(|| self.account.slice.clone())
    }

    pub fn rate(&self, kind: Kind) -> Option<&Meter> {
        let [produce, fetch] = self.rates.as_deref()?;
        match kind {
            Kind::Produce => produce.as_ref(),
            Kind::Fetch => fetch.as_ref(),
            _ => None,
        }
    }
}

/// Whether a connection can go on when its tenant turns from one into the other.
pub(crate) fn is_same_place(before: &Tenant, after: &Tenant) -> bool {
    before.name == after.name && before.hidden_prefix() == after.hidden_prefix() && !after.is_faulty
}
