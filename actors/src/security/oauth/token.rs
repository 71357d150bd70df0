//! The token with which this node logs in to others.

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::identity::MIN_RENEWAL_INTERVAL;
use klamm_config::{ListenerSettings, broker, read_text};
use klamm_security::sasl::Stepping;
use klamm_security::sasl::oauth::{Grant, Token, TokenSource};
use parking_lot::Mutex;

use super::{Origin, back_off, millis};
use crate::Node;
use crate::runtime::now_ms;
use crate::security::renewer::{Renewable, Rounds};
use crate::security::web;

pub(super) struct OwnToken {
    pub listener: ListenerSettings,
    origin: Origin<Arc<Grant>>,
    /// Or why there is none.
    current: Mutex<Result<Token, String>>,
    rounds: Rounds,
}

impl OwnToken {
    pub fn new(listener: &ListenerSettings, origin: Origin<Arc<Grant>>) -> Self {
        let current = Mutex::new(Err("the provider has not answered yet".into()));
        Self { listener: listener.clone(), origin, current, rounds: Rounds::default() }
    }

    async fn fetch(&self, node: &Node) -> Result<Token, String> {
        match &self.origin {
            Origin::File(path) => {
                let path = path.clone();
                node.security
                    .on_files(move || {
                        Token::new(&read_text(&path).map_err(|fault| format!("{path:?} {fault}"))?)
                    })
                    .await
            }
            Origin::Web(client, url, grant) => {
                let grant = grant.clone();
                let form = node.security.on_files(move || grant.request(now_ms())).await?;
                let mut request =
                    client.post(url.clone()).header("Content-Type", "application/x-www-form-urlencoded");
                if let Some(authorization) = form.authorization {
                    request = request.header("Authorization", authorization);
                }
                Token::from_answer(&web::body_of(request.body(form.body)).await?)
            }
        }
    }

    fn unexpired(&self) -> Result<String, String> {
        let current = self.current.lock();
        let token = current.as_ref().map_err(Clone::clone)?;
        (token.expires_ms > now_ms()).then(|| token.text.clone()).ok_or("it has expired".into())
    }
}

impl Renewable for OwnToken {
    fn rounds(&self) -> &Rounds {
        &self.rounds
    }

    async fn renew(&self, node: &Arc<Node>, failures: &mut u32) -> Duration {
        match self.fetch(node).await {
            Ok(token) => {
                let delay_ms = token.renewal_delay_ms(&self.listener, fastrand::f64(), now_ms());
                (*self.current.lock(), *failures) = (Ok(token), 0);
                MIN_RENEWAL_INTERVAL.max(millis(delay_ms))
            }
            Err(cause) => {
                if self.unexpired().is_err() {
                    *self.current.lock() = Err(cause.clone());
                }
                let pauses = [&broker::SASL_LOGIN_RETRY_BACKOFF_MS, &broker::SASL_LOGIN_RETRY_BACKOFF_MAX_MS];
                back_off(
                    &self.listener,
                    "a token from sasl.oauthbearer.token.endpoint.url",
                    &cause,
                    pauses,
                    failures,
                )
            }
        }
    }
}

impl TokenSource for OwnToken {
    fn token(&self) -> Stepping<'_, Result<String, String>> {
        Box::pin(async {
            if self.unexpired().is_err() {
                self.rounds.ask().await;
            }
            self.unexpired().map_err(|cause| format!("this node has no OAuth token: {cause}"))
        })
    }
}
