//! What OAUTHBEARER fetches: a provider's signing keys, and this node's own token.

mod keys;
mod token;

use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::identity::PROVIDER_TIMEOUT;
use klamm_config::{ClassName, ListenerSettings, Setting, broker};
use klamm_security::SetupError;
use klamm_security::sasl::jaas::Module;
use klamm_security::sasl::oauth::{Bearer, Check, Grant, Location, Rules, UnsignedRules, UnsignedToken};
use klamm_security::sasl::{Acceptor, Initiator};
use reqwest::{Client, Url};

use self::keys::Keys;
use self::token::OwnToken;
use super::{renewer, web};
use crate::Node;
use crate::runtime::{Child, now_ms};

#[derive(Default)]
pub(super) struct OAuth {
    keys: Vec<Arc<Keys>>,
    tokens: Vec<Arc<OwnToken>>,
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
        let (rules, keys) = (Rules::of(listener)?, Arc::new(Keys::open(listener, origin)?));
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
        let token = Arc::new(OwnToken::new(listener, origin));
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
