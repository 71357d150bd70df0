//! A provider's signing keys, against which one listener checks tokens.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_config::limits::identity::MIN_RENEWAL_INTERVAL;
use klamm_config::{ListenerSettings, broker, read_bytes};
use klamm_security::SetupError;
use klamm_security::sasl::Stepping;
use klamm_security::sasl::oauth::{KeySet, KeySource};

use super::{Origin, back_off, millis};
use crate::Node;
use crate::security::renewer::{Renewable, Rounds};
use crate::security::web;

pub(super) struct Keys {
    pub listener: ListenerSettings,
    origin: Origin<()>,
    current: ArcSwap<KeySet>,
    rounds: Rounds,
}

impl Keys {
    /// A file is read at once, so that a bad one stops the start.
    pub fn open(listener: &ListenerSettings, origin: Origin<()>) -> Result<Self, SetupError> {
        let key = listener.key_of(&broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_URL);
        let current = match &origin {
            Origin::File(path) => read_keys(path).map_err(|fault| SetupError(format!("{key}: {fault}")))?,
            Origin::Web(..) => KeySet::default(),
        };
        let current = ArcSwap::from_pointee(current);
        Ok(Self { listener: listener.clone(), origin, current, rounds: Rounds::default() })
    }
}

impl Renewable for Keys {
    fn rounds(&self) -> &Rounds {
        &self.rounds
    }

    async fn renew(&self, node: &Arc<Node>, failures: &mut u32) -> Duration {
        let fetched = match &self.origin {
            Origin::File(path) => {
                let path = path.clone();
                node.security.on_files(move || read_keys(&path)).await
            }
            Origin::Web(client, url, ()) => {
                web::body_of(client.get(url.clone())).await.and_then(|it| KeySet::parse(&it))
            }
        };
        match fetched {
            Ok(keys) => {
                self.current.store(keys.into());
                *failures = 0;
                MIN_RENEWAL_INTERVAL
                    .max(millis(self.listener.get(&broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_REFRESH_MS)))
            }
            Err(cause) => {
                let pauses = [
                    &broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_RETRY_BACKOFF_MS,
                    &broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_RETRY_BACKOFF_MAX_MS,
                ];
                back_off(
                    &self.listener,
                    "signing keys from sasl.oauthbearer.jwks.endpoint.url",
                    &cause,
                    pauses,
                    failures,
                )
            }
        }
    }
}

impl KeySource for Keys {
    fn current(&self) -> Arc<KeySet> {
        self.current.load_full()
    }

    fn renew(&self) -> Stepping<'_, ()> {
        Box::pin(self.rounds.ask())
    }
}

fn read_keys(path: &Path) -> Result<KeySet, String> {
    let bytes = read_bytes(path).map_err(|fault| format!("{path:?} {fault}"))?;
    KeySet::parse(&bytes).map_err(|fault| format!("{path:?} is no key set: {fault}."))
}
