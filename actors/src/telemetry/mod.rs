//! How an operator watches a node: the admin listener, the watchdog, and the levels of the log.

mod actor;
mod admin;
pub(crate) mod clients;
mod console;
mod health;
mod http;
mod lag_survey;
mod lags;
mod log_levels;
mod metrics;
mod restart_probes;
mod restart_safety;
mod route;
mod watchdog;

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use klamm_config::limits::admin::METRICS_UPKEEP_INTERVAL;
use klamm_config::{Address, Settings, broker};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

pub use self::metrics::Meters;
pub(crate) use self::metrics::{ActorMeters, ApiMeters, Page, Stage, metric};
pub use actor::telemetry_child;
pub use log_levels::LogLevels;
pub(crate) use log_levels::{AUTHORIZER_LOGGER, LogLevel, ROOT_LOGGER};
pub use restart_safety::restart_obstacles;

use crate::Node;
use crate::runtime::now_ms;

/// What outlives the telemetry actor. It holds the socket, so that a restart cannot lose the port.
pub struct Telemetry {
    listener: Option<TcpListener>,
    log_levels: watch::Sender<LogLevels>,
    sightings: Mutex<watchdog::Sightings>,
    lags: lag_survey::Lags,
    pub(crate) clients: clients::Clients,
    started_ms: i64,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}. Give klamm.admin.listener another address, or an empty one.")]
pub struct AdminListenerError {
    address: Address,
    cause: io::Error,
}

impl Telemetry {
    /// Takes the admin listener's port. Only an address that someone asked for is worth stopping the start.
    pub fn bind(settings: &Settings) -> Result<Self, AdminListenerError> {
        let listener = match settings.admin_listener().map(listen).transpose() {
            Err(error) if !settings.is_set(&broker::KLAMM_ADMIN_LISTENER) => {
                tracing::warn!("running without the admin listener: {error}");
                None
            }
            listener => listener?,
        };
        Ok(Self {
            listener,
            log_levels: watch::Sender::new(LogLevels::of(settings)),
            sightings: Mutex::default(),
            lags: Default::default(),
            clients: Default::default(),
            started_ms: now_ms(),
        })
    }

    pub fn admin_address(&self) -> Option<SocketAddr> {
        self.listener.as_ref()?.local_addr().ok()
    }

    /// Names an actor or a worker that is stuck, if any is.
    pub(crate) fn stall(&self) -> Option<String> {
        self.sightings.lock().stall()
    }

    /// Whether every worker is stuck.
    pub(crate) fn is_frozen(&self) -> bool {
        self.sightings.lock().is_frozen()
    }

    /// Serves the admin listener and keeps the metrics in order, until it is dropped.
    async fn run(&self, node: Arc<Node>, tls: impl Fn() -> Option<TlsAcceptor>) -> io::Result<Infallible> {
        let upkeep = async {
            loop {
                tokio::time::sleep(METRICS_UPKEEP_INTERVAL).await;
                node.meters.tend();
            }
        };
        let Some(listener) = &self.listener else { return upkeep.await };
        let listener = tokio::net::TcpListener::from_std(listener.try_clone()?)?;
        let (observed, console) = (node.clone(), Arc::<console::Console>::default());
        tokio::select! {
            never = http::serve(&listener, tls, move |request| admin::respond(observed.clone(), console.clone(), request)) => Ok(never),
            never = upkeep => never,
        }
    }

    /// Takes over `klamm.log.level` if it has changed. Call it with every new [`Settings`].
    pub fn follow(&self, settings: &Settings) {
        self.log_levels.send_if_modified(|levels| levels.follow(settings));
    }

    pub fn watch_log_levels(&self) -> watch::Receiver<LogLevels> {
        self.log_levels.subscribe()
    }

    pub(crate) fn log_levels(&self) -> LogLevels {
        self.log_levels.borrow().clone()
    }

    pub(crate) fn set_log_level(&self, logger: &'static str, level: Option<LogLevel>) {
        self.log_levels.send_modify(|levels| levels.set(logger, level));
    }
}

fn listen(address: Address) -> Result<TcpListener, AdminListenerError> {
    let host = if address.host.is_empty() { "0.0.0.0" } else { &address.host };
    TcpListener::bind((host, address.port))
        .and_then(|listener| listener.set_nonblocking(true).map(|()| listener))
        .map_err(|cause| AdminListenerError { address, cause })
}

/// Compares a page of the manual with what the code makes of it.
#[cfg(test)]
pub(crate) fn assert_page_is_current(name: &str, page: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, page).unwrap();
    }
    let update = "UPDATE_DOCS=1 cargo test --workspace --lib reference";
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/{name} is out of date. Run: {update}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_was_asked_for_and_is_taken_stops_the_start() {
        let at = |address: &str| {
            Telemetry::bind(&Settings::from_pairs(&[("klamm.admin.listener", address)]).unwrap())
        };
        let first = at("127.0.0.1:0").unwrap();
        let address = first.admin_address().unwrap().to_string();
        assert!(at(&address).err().unwrap().to_string().contains(&address));
        assert_eq!(at("").unwrap().admin_address(), None);
    }
}
