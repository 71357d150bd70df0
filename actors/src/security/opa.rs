//! Asks Open Policy Agent, and remembers its answers for a while.

use std::time::Duration;

use klamm_config::limits::authorization::{MAX_OPA_CALLS, OPA_PAUSE, OPA_TIMEOUT};
use klamm_config::{Secret, Settings, broker};
use klamm_security::SetupError;
use klamm_security::acl::Ground;
use klamm_security::opa::{self, Fingerprint, Query};
use klamm_security::tls::{Store, trusted_by_default};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use reqwest::{Client, Url};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::web;

/// Java's, which the plug-in takes over.
const DEFAULT_STORE_PASSWORD: &str = "changeit";

pub(crate) struct Agent {
    client: Client,
    url: Url,
    allows_on_error: bool,
    /// Each with the time at which it was given.
    answers: Cache<Fingerprint, (bool, Instant)>,
    answer_life: Duration,
    turns: Semaphore,
    /// While it has not answered since.
    failed_at: Mutex<Option<Instant>>,
}

impl Agent {
    pub fn open(settings: &Settings) -> Result<Self, SetupError> {
        let (key, url) = (broker::OPA_AUTHORIZER_URL.name(), settings.get(&broker::OPA_AUTHORIZER_URL));
        let url = web::parse_url(
            key,
            url.ok_or_else(|| SetupError(format!("The OpaAuthorizer needs {key}.")))?.expose(),
        )?;
        let trusted = match settings.get(&broker::OPA_AUTHORIZER_TRUSTSTORE_PATH) {
            Some(path) => {
                let password = settings.get(&broker::OPA_AUTHORIZER_TRUSTSTORE_PASSWORD);
                let password = password.as_ref().map_or(DEFAULT_STORE_PASSWORD, Secret::expose);
                let store = Store::open(
                    &path,
                    &settings.get(&broker::OPA_AUTHORIZER_TRUSTSTORE_TYPE),
                    Some(password),
                );
                store.and_then(|it| it.certificates()).map_err(|fault| {
                    SetupError(format!("opa.authorizer.truststore.path ({path:?}) {fault}."))
                })?
            }
            None => trusted_by_default(settings)?,
        };
        Ok(Self {
            client: web::client(trusted, OPA_TIMEOUT, OPA_TIMEOUT)?,
            url,
            allows_on_error: settings.get(&broker::OPA_AUTHORIZER_ALLOW_ON_ERROR),
            answers: Cache::new(settings.get(&broker::OPA_AUTHORIZER_CACHE_MAXIMUM_SIZE) as usize),
            answer_life: Duration::from_secs(
                settings.get(&broker::OPA_AUTHORIZER_CACHE_EXPIRE_AFTER_SECONDS) as u64,
            ),
            turns: Semaphore::new(MAX_OPA_CALLS),
            failed_at: Mutex::default(),
        })
    }

    pub async fn decide(&self, query: &Query<'_>) -> Ground<'static> {
        let fingerprint = query.fingerprint();
        let known =
            self.answers.get(&fingerprint).filter(|(_, given_at)| given_at.elapsed() < self.answer_life);
        let answer = match known {
            Some((allows, _)) => Some(allows),
            None => Box::pin(self.ask(query))
                .await
                .inspect(|&allows| self.answers.insert(fingerprint, (allows, Instant::now()))),
        };
        match answer {
            Some(allows) => Ground::Other { allows, reason: "the policy of Open Policy Agent" },
            None => Ground::Other {
                allows: self.allows_on_error,
                reason: "the lack of an answer from Open Policy Agent",
            },
        }
    }

    async fn ask(&self, query: &Query<'_>) -> Option<bool> {
        let _turn = self.turns.acquire().await;
        if self.failed_at.lock().is_some_and(|at| at.elapsed() < OPA_PAUSE) {
            return None;
        }
        let request = self
            .client
            .post(self.url.clone())
            .header("Content-Type", "application/json")
            .body(query.document());
        let body = timeout(OPA_TIMEOUT, web::body_of(request))
            .await
            .unwrap_or(Err("it did not answer in time".into()));
        let answer = body.and_then(|body| opa::allows(&body));
        match (std::mem::replace(&mut *self.failed_at.lock(), answer.is_err().then(Instant::now)), &answer) {
            (None, Err(cause)) => {
                tracing::warn!(cause, "Open Policy Agent cannot be asked at opa.authorizer.url")
            }
            (Some(_), Ok(_)) => tracing::info!("Open Policy Agent answers again"),
            _ => {}
        }
        answer.ok()
    }
}
