//! What OAUTHBEARER fetches: a provider's signing keys, and this node's own token.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use klamm_config::limits::identity::{MIN_RENEWAL_INTERVAL, PROVIDER_TIMEOUT};
use klamm_config::{ClassName, ListenerSettings, Setting, broker, read_bytes, read_text};
use klamm_security::SetupError;
use klamm_security::sasl::jaas::Module;
use klamm_security::sasl::oauth::{
    Bearer, Check, Grant, KeySet, KeySource, Location, Rules, Token, TokenSource, UnsignedRules,
    UnsignedToken,
};
use klamm_security::sasl::{Acceptor, Initiator, Stepping};
use parking_lot::Mutex;
use reqwest::{Client, Url};

use super::renewer::{self, Renewable, Rounds};
use super::web;
use crate::Node;
use crate::runtime::{Child, now_ms};

#[derive(Default)]
pub(super) struct OAuth {
    keys: Vec<Arc<Keys>>,
    tokens: Vec<Arc<OwnToken>>,
}

struct Keys {
    listener: ListenerSettings,
    origin: Origin<()>,
    current: ArcSwap<KeySet>,
    rounds: Rounds,
}

struct OwnToken {
    listener: ListenerSettings,
    origin: Origin<Arc<Grant>>,
    /// Or why there is none.
    current: Mutex<Result<Token, String>>,
    rounds: Rounds,
}

enum Origin<Request> {
    File(std::path::PathBuf),
    Web(Client, Url, Request),
}

impl OAuth {
    pub fn acceptor(
        &mut self,
        listener: &ListenerSettings,
        module: &Module,
    ) -> Result<Arc<dyn Acceptor>, SetupError> {
        let setting = &broker::SASL_OAUTHBEARER_JWKS_ENDPOINT_URL;
        let Some(origin) = Origin::of(listener, module, setting, || Ok(()))? else {
            return Ok(Arc::new(Check::Unsigned(unsigned_rules(listener, module)?.into())));
        };
        let (rules, mut current) = (Rules::of(listener)?, KeySet::default());
        if let Origin::File(path) = &origin {
            current = read_keys(path)
                .map_err(|fault| SetupError(format!("{}: {fault}", listener.key_of(setting))))?;
        }
        let keys = Arc::new(Keys {
            listener: listener.clone(),
            origin,
            current: ArcSwap::from_pointee(current),
            rounds: Rounds::default(),
        });
        self.keys.push(keys.clone());
        Ok(Arc::new(Check::Signed(rules.into(), keys)))
    }

    /// `None` if the settings give no way to a token.
    pub fn initiator(
        &mut self,
        listener: &ListenerSettings,
        module: &Module,
    ) -> Result<Option<Arc<dyn Initiator>>, SetupError> {
        let (setting, grant) =
            (&broker::SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL, || Grant::of(listener, module).map(Arc::new));
        let Some(origin) = Origin::of(listener, module, setting, grant)? else {
            return Ok(
                UnsignedToken::of(module, now_ms)?.map(|token| Arc::new(Bearer::new(Arc::new(token))) as _)
            );
        };
        let current = Mutex::new(Err("the provider has not answered yet".into()));
        let token =
            Arc::new(OwnToken { listener: listener.clone(), origin, current, rounds: Rounds::default() });
        self.tokens.push(token.clone());
        Ok(Some(Arc::new(Bearer::new(token))))
    }

    pub fn children(&self, node: &Arc<Node>) -> Vec<Child> {
        let keys =
            self.keys.iter().map(|it| renewer::child(&format!("keys-{}", it.listener.name()), node, it));
        keys.chain(
            self.tokens.iter().map(|it| renewer::child(&format!("token-{}", it.listener.name()), node, it)),
        )
        .collect()
    }
}

impl<Request> Origin<Request> {
    fn of(
        listener: &ListenerSettings,
        module: &Module,
        setting: &Setting<Option<String>>,
        request: impl FnOnce() -> Result<Request, SetupError>,
    ) -> Result<Option<Self>, SetupError> {
        Ok(match Location::of(listener, setting)? {
            None => None,
            Some(Location::File(path)) => Some(Self::File(path)),
            Some(Location::Web(url)) => Some(Self::Web(
                client(listener, module)?,
                web::parse_url(&listener.key_of(setting), &url)?,
                request()?,
            )),
        })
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

impl OwnToken {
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

fn unsigned_rules(listener: &ListenerSettings, module: &Module) -> Result<UnsignedRules, SetupError> {
    let (name, waiver) = (listener.name(), &broker::KLAMM_SASL_OAUTHBEARER_ALLOW_UNSIGNED);
    let handler = listener.get(&broker::SASL_SERVER_CALLBACK_HANDLER_CLASS);
    let wants_signatures =
        handler.is_some_and(|ClassName(class)| class.ends_with(".OAuthBearerValidatorCallbackHandler"));
    if wants_signatures || !listener.get(waiver) {
        let other_way =
            format!(" To try it out with tokens that anyone can forge, set {}=true.", waiver.name());
        let other_way = if wants_signatures { "" } else { &other_way };
        return Err(SetupError(format!(
            "OAUTHBEARER on the listener {name} needs sasl.oauthbearer.jwks.endpoint.url.{other_way}"
        )));
    }
    tracing::warn!(listener = name, "{} is set, so anyone can log in as anyone", waiver.name());
    UnsignedRules::of(module)
}

fn client(listener: &ListenerSettings, module: &Module) -> Result<Client, SetupError> {
    let trusted = module.trusted(listener.node())?;
    let patience = |setting| {
        listener
            .get::<Option<i32>>(setting)
            .filter(|&ms| ms > 0)
            .map_or(PROVIDER_TIMEOUT, |ms| millis(ms.into()))
    };
    web::client(
        trusted,
        patience(&broker::SASL_LOGIN_CONNECT_TIMEOUT_MS),
        patience(&broker::SASL_LOGIN_READ_TIMEOUT_MS),
    )
}

fn read_keys(path: &std::path::Path) -> Result<KeySet, String> {
    let bytes = read_bytes(path).map_err(|fault| format!("{path:?} {fault}"))?;
    KeySet::parse(&bytes).map_err(|fault| format!("{path:?} is no key set: {fault}."))
}

/// Only the first failure in a row is logged.
fn back_off(
    listener: &ListenerSettings,
    what: &str,
    cause: &str,
    pauses: [&Setting<i64>; 2],
    failures: &mut u32,
) -> Duration {
    if *failures == 0 {
        tracing::warn!(listener = listener.name(), cause, "cannot get {what}, and will keep trying");
    }
    let [first, longest] = pauses.map(|setting| millis(listener.get(setting).max(1)));
    *failures = failures.saturating_add(1);
    first.saturating_mul(2_u32.saturating_pow(*failures - 1)).min(longest)
}

fn millis(count: i64) -> Duration {
    Duration::from_millis(count.max(0) as u64)
}
