//! The connections that have logged in: counted against their tenants' budgets, and listed for operators.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use klamm_config::limits::tenants::RECENT_BYTES_WINDOW;
use klamm_config::{Budget, DEFAULT_TENANT, Tenant};
use klamm_security::Principal;
use parking_lot::Mutex;
use serde::Serialize;

use super::{Account, Standing, Tenancy, is_same_place};
use crate::Node;
use crate::runtime::now_ms;
use crate::security::audit::clipped;

/// By the path of the connection's actor.
pub(super) type Seats = Arc<DashMap<Arc<str>, Arc<Entry>>>;

pub(crate) struct Sitter {
    pub path: Arc<str>,
    pub listener: Arc<str>,
    pub address: SocketAddr,
    pub principal: Principal,
    pub software: Arc<OnceLock<(String, String)>>,
}

/// Dropping it frees the place.
pub(crate) struct Seat {
    seats: Seats,
    entry: Arc<Entry>,
    account: Arc<Account>,
}

pub(super) struct Entry {
    sitter: Sitter,
    tenant: Arc<Tenant>,
    activity: Mutex<Activity>,
    is_peer: AtomicBool,
}

/// Bytes are counted in pairs: in, and out.
#[derive(Default)]
struct Activity {
    client_id: Option<String>,
    window: i64,
    current: [u64; 2],
    previous: [u64; 2],
    total: [u64; 2],
}

#[derive(Debug, Serialize)]
pub struct ConnectionReport {
    path: String,
    listener: String,
    address: SocketAddr,
    principal: String,
    pub tenant: String,
    client_id: Option<String>,
    software_name: Option<String>,
    software_version: Option<String>,
    bytes_in: u64,
    bytes_out: u64,
    recent_bytes_in: u64,
    recent_bytes_out: u64,
}

impl Tenancy {
    /// An error says why the connection must close.
    pub fn seat(&self, sitter: Sitter, standing: &Standing) -> Result<Seat, String> {
        let Standing { tenant, account, .. } = standing;
        if tenant.is_faulty {
            return Err(format!(
                "The settings of the tenant {} are faulty, so none of its principals may log in.",
                tenant.name
            ));
        }
        let budget = standing.budget(Budget::Connections).unwrap_or(u64::MAX);
        if account
            .connections
            .fetch_update(Relaxed, Relaxed, |open| (open < budget).then_some(open + 1))
            .is_err()
        {
            return Err(account.refuse(
                tenant,
                Budget::Connections,
                "it has that many connections to this node",
            ));
        }
        let entry = Arc::new(Entry {
            sitter,
            tenant: tenant.clone(),
            activity: Mutex::default(),
            is_peer: AtomicBool::new(false),
        });
        self.seats.insert(entry.sitter.path.clone(), entry.clone());
        Ok(Seat { seats: self.seats.clone(), entry, account: account.clone() })
    }

    /// The busiest first.
    pub fn report_connections(&self) -> Vec<ConnectionReport> {
        let mut reports: Vec<_> = self.seats.iter().map(|entry| entry.report()).collect();
        reports.sort_by_key(|it| std::cmp::Reverse(it.recent_bytes_in + it.recent_bytes_out));
        reports
    }

    pub(super) fn peers(&self) -> Vec<Principal> {
        self.seats
            .iter()
            .filter(|it| it.is_peer.load(Relaxed))
            .map(|it| it.sitter.principal.clone())
            .collect()
    }

    pub(super) fn close_the_reassigned(&self, node: &Node) {
        let settings = node.settings();
        let has_moved =
            |it: &Entry| !is_same_place(&it.tenant, self.tenant_of(settings.tenants(), &it.sitter.principal));
        let paths: Vec<_> = self.seats.iter().filter(|it| has_moved(it)).map(|it| it.key().clone()).collect();
        if !paths.is_empty() {
            tracing::info!(
                connections = paths.len(),
                "closing connections whose tenant or namespace has changed"
            );
        }
        paths.iter().for_each(|path| _ = node.actors.kill(path));
    }
}

impl Seat {
    /// It has made a call that only nodes make. A tenant that does so must not stand in the way of its own budgets.
    pub fn note_peer(&self) {
        self.entry.is_peer.store(*self.entry.tenant.name == *DEFAULT_TENANT, Relaxed);
    }

    pub fn note_client_id(&self, client_id: Option<&str>) {
        self.entry.activity.lock().client_id = client_id.map(|it| clipped(it).to_owned());
    }

    pub fn note_bytes(&self, bytes: [usize; 2]) {
        let mut activity = self.entry.activity.lock();
        activity.advance(now_ms());
        for (direction, bytes) in bytes.into_iter().enumerate() {
            activity.current[direction] += bytes as u64;
            activity.total[direction] += bytes as u64;
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.account.connections.fetch_sub(1, Relaxed);
        self.seats.remove_if(&self.entry.sitter.path, |_, listed| Arc::ptr_eq(listed, &self.entry));
    }
}

impl Entry {
    fn report(&self) -> ConnectionReport {
        let (Sitter { path, listener, address, principal, software }, mut activity) =
            (&self.sitter, self.activity.lock());
        activity.advance(now_ms());
        let (software_name, software_version) = software.get().cloned().unzip();
        ConnectionReport {
            path: path.to_string(),
            listener: listener.to_string(),
            address: *address,
            principal: clipped(principal.as_str()).to_owned(),
            tenant: self.tenant.name.to_string(),
            client_id: activity.client_id.clone(),
            software_name,
            software_version,
            bytes_in: activity.total[0],
            bytes_out: activity.total[1],
            recent_bytes_in: activity.current[0] + activity.previous[0],
            recent_bytes_out: activity.current[1] + activity.previous[1],
        }
    }
}

impl Activity {
    fn advance(&mut self, now_ms: i64) {
        let window = now_ms / RECENT_BYTES_WINDOW.as_millis() as i64;
        if window != self.window {
            let ended = std::mem::take(&mut self.current);
            self.previous = if window == self.window + 1 { ended } else { [0; 2] };
            self.window = window;
        }
    }
}
