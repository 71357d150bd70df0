//! Counts connections against `max.connections` and `max.connections.per.ip`.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use klamm_config::{Settings, broker};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct Admission {
    counts: Mutex<Counts>,
    /// The text of `max.connections.per.ip.overrides`, and what its hosts resolved to.
    overrides: tokio::sync::Mutex<(String, HashMap<IpAddr, usize>)>,
    pub freed: Notify,
}

#[derive(Default)]
struct Counts {
    by_listener: HashMap<Arc<str>, usize>,
    by_address: HashMap<IpAddr, usize>,
}

/// A connection's place in the counts, if it is counted.
pub(super) struct Admitted(Option<(Arc<Admission>, Arc<str>, IpAddr)>);

impl Admission {
    pub fn is_full(&self, listener: &str, settings: &Settings) -> bool {
        let (limit, counts) = (&broker::MAX_CONNECTIONS, &self.counts.lock().by_listener);
        let own = counts.get(listener).copied().unwrap_or(0);
        counts.values().sum::<usize>() >= settings.get(limit) as usize && !is_protected(listener, settings)
            || settings.get_for_listener(listener, limit).is_some_and(|limit| own >= limit as usize)
    }

    /// An error gives the limit that the address has reached.
    pub async fn admit(
        self: &Arc<Self>,
        listener: &Arc<str>,
        address: IpAddr,
        settings: &Settings,
    ) -> Result<Admitted, usize> {
        let limit = self.limit_of(address, settings).await;
        let mut counts = self.counts.lock();
        if counts.by_address.get(&address).copied().unwrap_or(0) >= limit {
            return Err(limit);
        }
        *counts.by_listener.entry(listener.clone()).or_default() += 1;
        *counts.by_address.entry(address).or_default() += 1;
        Ok(Admitted(Some((self.clone(), listener.clone(), address))))
    }

    async fn limit_of(&self, address: IpAddr, settings: &Settings) -> usize {
        let (text, mut overrides) =
            (settings.get(&broker::MAX_CONNECTIONS_PER_IP_OVERRIDES), self.overrides.lock().await);
        if overrides.0 != text {
            *overrides = (text.clone(), resolve(&text).await);
        }
        overrides.1.get(&address).copied().unwrap_or(settings.get(&broker::MAX_CONNECTIONS_PER_IP) as usize)
    }
}

impl Admitted {
    pub const UNCOUNTED: Self = Self(None);
}

impl Drop for Admitted {
    fn drop(&mut self) {
        let Some((admission, listener, address)) = &self.0 else { return };
        let mut counts = admission.counts.lock();
        counts.by_listener.entry(listener.clone()).and_modify(|count| *count -= 1);
        match counts.by_address.get_mut(address) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.by_address.remove(address)),
        }
        admission.freed.notify_waiters();
    }
}

/// As in Kafka, the limits of the whole broker spare a listener that only brokers use.
pub(super) fn is_protected(listener: &str, settings: &Settings) -> bool {
    listener == settings.inter_broker_listener_name()
        && settings.listeners().iter().filter(|it| !it.is_controller).count() > 1
}

async fn resolve(overrides: &str) -> HashMap<IpAddr, usize> {
    let mut limits = HashMap::new();
    for (host, count) in overrides.split(',').filter_map(|pair| pair.rsplit_once(':')) {
        let (host, count) = (host.trim().trim_matches(['[', ']']), count.trim().parse().unwrap_or(0));
        match tokio::net::lookup_host((host, 0)).await {
            Ok(found) => limits.extend(found.map(|address| (address.ip().to_canonical(), count))),
            Err(error) => {
                tracing::warn!(?host, %error, "a host in max.connections.per.ip.overrides has no address")
            }
        }
    }
    limits
}
