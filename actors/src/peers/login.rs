//! Logs this node in to another with SASL.

use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use klamm_config::limits::logins::{MAX_LOGIN_STEPS, RELOGIN_SESSION_FRACTION};
use klamm_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use tokio::time::Instant;

use super::{PeerError, Socket};
use crate::security::audit::clipped;
use crate::security::logins::Own;

impl Socket {
    /// It is boxed, because any call may begin with it.
    pub(super) fn log_in(&mut self, own: Own) -> BoxFuture<'_, Result<(), PeerError>> {
        Box::pin(async move {
            let (name, began) = (own.mechanism.name(), Instant::now());
            let offered = self.call(&SaslHandshakeRequest::default().with_mechanism(name.into()), 1).await?;
            if offered.error_code != 0 {
                return Err(PeerError::Login(format!("the peer does not offer {name} on this listener")));
            }
            let (mut proof, mut challenge, mut lifetime_ms) =
                (own.initiator.begin(&self.address.host), Bytes::new(), 0);
            let version = self.version_of::<SaslAuthenticateRequest>(0..=2)?;
            for _ in 0..MAX_LOGIN_STEPS {
                let Some(message) = proof.step(&challenge).await.map_err(PeerError::Login)? else {
                    let usable =
                        Duration::from_millis((lifetime_ms as f64 * RELOGIN_SESSION_FRACTION) as u64);
                    self.relogin =
                        began.checked_add(usable).filter(|_| lifetime_ms > 0).map(|due| (own, due));
                    return Ok(());
                };
                let answer = self
                    .call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()), version)
                    .await?;
                if answer.error_code != 0 {
                    let told = clipped(answer.error_message.as_deref().unwrap_or_default());
                    return Err(PeerError::Login(format!(
                        "the peer refused its {name} credential: {told:?}"
                    )));
                }
                (challenge, lifetime_ms) = (answer.auth_bytes, answer.session_lifetime_ms);
            }
            Err(PeerError::Login("the peer's challenges had no end".into()))
        })
    }
}
