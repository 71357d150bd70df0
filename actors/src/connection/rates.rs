//! How fast connections may come: to the broker, to one listener, and from one address.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use klamm_config::broker;
use klamm_security::quota::{IP, Kind};
use tokio::sync::Mutex;

use super::admission::is_protected;
use super::sockets::Endpoint;
use crate::Node;
use crate::security::quotas::Owner;

/// The quotas of addresses as of one edition, with their names resolved. `None` is the default.
#[derive(Default)]
pub(super) struct Rates(Mutex<(u64, HashMap<Option<IpAddr>, f64>)>);

impl Rates {
    /// Counts a connection, and holds up the listener if there have been too many. Nobody is refused for that.
    pub async fn pace(&self, node: &Node, endpoint: &Endpoint) {
        let (settings, setting) = (node.settings(), &broker::MAX_CONNECTION_CREATION_RATE);
        let of_node = Some(settings.get(setting)).filter(|_| !is_protected(&endpoint.name, &settings));
        let limits = [
            (Owner::Node, of_node),
            (Owner::Listener(endpoint.name.clone()), settings.get_for_listener(&endpoint.name, setting)),
        ];
        let pauses_ms = limits.into_iter().filter_map(|(owner, limit)| {
            Some(
                node.security
                    .quotas
                    .meter(Kind::Connections, owner, limit.filter(|&it| it < i32::MAX)?.into())
                    .charge(1.0),
            )
        });
        if let Some(pause_ms) = pauses_ms.max().filter(|&it| it > 0) {
            tokio::time::sleep(bounded(node, pause_ms)).await;
        }
    }

    /// If the address is over its quota, how long its connection is held before it is closed.
    pub async fn penalty(&self, node: &Node, address: IpAddr) -> Option<Duration> {
        let (quotas, mut known) = (&node.security.quotas, self.0.lock().await);
        if known.0 != quotas.edition() {
            *known = (quotas.edition(), resolve(node).await);
        }
        let per_second = *known.1.get(&Some(address)).or(known.1.get(&None))?;
        let (pause_ms, is_refused) =
            quotas.meter(Kind::Connections, Owner::Address(address), per_second).try_charge(1.0);
        is_refused.then(|| bounded(node, pause_ms))
    }
}

fn bounded(node: &Node, pause_ms: i64) -> Duration {
    Duration::from_millis(pause_ms.min(node.security.quotas.windows.length_ms) as u64)
}

async fn resolve(node: &Node) -> HashMap<Option<IpAddr>, f64> {
    let of_hosts: Vec<_> = (node.image().quotas())
        .filter(|(entity, key, _)| {
            *key == Kind::Connections.key() && matches!(&entity[..], [(kind, _)] if kind == IP)
        })
        .map(|(entity, _, per_second)| (entity[0].1.clone(), per_second))
        .collect();
    let mut quotas = HashMap::new();
    for (host, per_second) in of_hosts {
        let Some(host) = host else {
            quotas.insert(None, per_second);
            continue;
        };
        match tokio::net::lookup_host((host.trim_matches(['[', ']']), 0)).await {
            Ok(found) => quotas.extend(found.map(|address| (Some(address.ip().to_canonical()), per_second))),
            Err(error) => {
                tracing::warn!(?host, %error, "a host that has a connection_creation_rate has no address")
            }
        }
    }
    quotas
}
