//! The SASL mechanisms that each listener offers, and those with which this node logs in to others.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::{ClassName, DEFAULT_TENANT, ListenerSettings, Setting, Settings, broker, quoted};
use klamm_security::sasl::jaas::{Module, missing};
use klamm_security::sasl::{Acceptor, Initiator, Mechanism, Stepping, plain, scram};
use klamm_security::{Principal, SetupError};

use super::credentials::Credentials;
use super::kerberos;
use super::oauth::OAuth;
use crate::extensions::LoginHook;
use crate::host::Threads;
use crate::telemetry::Meters;

const PACKAGE: &str = "org.apache.kafka.common.security.";

/// Kafka's own, whose work is built in. Each is a class of that package.
const HANDLERS: [&str; 10] = [
    "authenticator.AbstractLogin$DefaultLoginCallbackHandler",
    "authenticator.SaslServerCallbackHandler",
    "plain.internals.PlainServerCallbackHandler",
    "scram.internals.ScramServerCallbackHandler",
    "oauthbearer.OAuthBearerLoginCallbackHandler",
    "oauthbearer.OAuthBearerValidatorCallbackHandler",
    "oauthbearer.secured.OAuthBearerLoginCallbackHandler",
    "oauthbearer.secured.OAuthBearerValidatorCallbackHandler",
    "oauthbearer.internals.unsecured.OAuthBearerUnsecuredLoginCallbackHandler",
    "oauthbearer.internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler",
];

pub(crate) struct Logins {
    pub credentials: Arc<Credentials>,
    pub(super) oauth: OAuth,
    hook: Option<(Arc<LoginHook>, Arc<Meters>)>,
    offers: HashMap<String, Arc<[Offer]>>,
    /// An error says what the settings lack.
    own: HashMap<String, Result<Own, String>>,
}

pub(crate) struct Offer {
    pub mechanism: Mechanism,
    pub acceptor: Arc<dyn Acceptor>,
    /// `connections.max.reauth.ms`
    pub longest_session: Option<Duration>,
}

#[derive(Clone)]
pub(crate) struct Own {
    pub mechanism: Mechanism,
    pub initiator: Arc<dyn Initiator>,
    /// Who that makes this node, if its settings tell.
    pub principal: Option<Principal>,
}

/// Has an extension check the passwords of one listener.
struct Delegate {
    hook: Arc<LoginHook>,
    meters: Arc<Meters>,
    listener: String,
}

impl plain::Verifier for Delegate {
    fn verify<'a>(&'a self, name: &'a str, password: &'a str) -> Stepping<'a, Result<(), String>> {
        Box::pin(async move {
            let claim = || [&self.listener, name, password].map(str::to_owned);
            // Nobody knows yet whose tenant it is.
            match self.hook.ask(&self.meters, &DEFAULT_TENANT.into(), claim).await {
                Some(true) => Ok(()),
                Some(false) => {
                    Err(format!("the extension {} does not know that name and password", self.hook.extension))
                }
                None => Err(format!("the extension {} gave no answer", self.hook.extension)),
            }
        })
    }
}

impl Logins {
    pub fn open(
        settings: &Settings,
        threads: &Threads,
        hook: Option<(Arc<LoginHook>, Arc<Meters>)>,
    ) -> Result<Self, SetupError> {
        let credentials = Arc::new(Credentials::new(settings));
        let mut logins =
            Self { credentials, oauth: OAuth::default(), hook, offers: HashMap::new(), own: HashMap::new() };
        if settings.is_set(&broker::SASL_JAAS_CONFIG) {
            tracing::warn!(
                "sasl.jaas.config has no effect on a node, as in Kafka. Write listener.name.NAME.MECHANISM. before it."
            );
        }
        for listener in super::served(settings).filter(|it| it.protocol().has_sasl()) {
            let setting = &broker::SASL_ENABLED_MECHANISMS;
            let names = Some(listener.get(setting)).filter(|names| !names.is_empty());
            let names = names.ok_or_else(|| SetupError(format!("{} is empty.", listener.key_of(setting))))?;
            let offers = names
                .iter()
                .map(|name| logins.offer(&listener, mechanism(&listener, setting, name)?, threads));
            let offers = offers.collect::<Result<_, _>>()?;
            logins.offers.insert(listener.name().to_owned(), offers);
        }

        let offers_plain =
            logins.offers.values().any(|all| all.iter().any(|it| it.mechanism == Mechanism::Plain));
        if let Some((hook, _)) = logins.hook.as_ref().filter(|_| settings.is_broker() && !offers_plain) {
            tracing::warn!(
                extension = &*hook.extension,
                "an extension checks passwords, but no listener offers PLAIN"
            );
        }
        let to_controller =
            (settings.controller_listener_name(), &broker::SASL_MECHANISM_CONTROLLER_PROTOCOL, true);
        let to_brokers = (
            settings.inter_broker_listener_name().to_owned(),
            &broker::SASL_MECHANISM_INTER_BROKER_PROTOCOL,
            false,
        );
        for (name, setting, is_essential) in
            settings.is_broker().then_some(to_brokers).into_iter().chain([to_controller])
        {
            let listener = settings.of_listener(&name);
            if !listener.protocol().has_sasl() {
                continue;
            }
            let mechanism = mechanism(&listener, setting, &listener.get(setting))?;
            if logins
                .offers
                .get(listener.name())
                .is_some_and(|all| all.iter().all(|it| it.mechanism != mechanism))
            {
                let (key, mechanism) = (listener.key_of(setting), mechanism.name());
                return Err(SetupError(format!(
                    "{key} is {mechanism}, which sasl.enabled.mechanisms of the listener {name} lacks."
                )));
            }
            let listener = listener.for_mechanism(mechanism.name());
            let named = module(&listener, mechanism)?
                .filter(|it| mechanism.has_passwords() && it.option("tokenauth").is_none());
            let principal = named.and_then(|it| it.option("username").map(Principal::user));
            let own = logins.initiator(&listener, mechanism, threads)?.map(|initiator| Own {
                mechanism,
                initiator,
                principal,
            });
            let own = own.ok_or_else(|| missing(&listener, mechanism, "this node's own credential"));
            match &own {
                Err(lack) if is_essential => return Err(lack.clone()),
                // A broker that is alone never calls another.
                Err(lack) => tracing::warn!("this broker cannot log in to others: {lack}"),
                Ok(_) => {}
            }
            logins.own.insert(listener.name().to_owned(), own.map_err(|lack| lack.0));
        }
        Ok(logins)
    }

    /// `None` for a listener without SASL.
    pub fn offers(&self, listener: &str) -> Option<Arc<[Offer]>> {
        self.offers.get(listener).cloned()
    }

    pub fn own(&self, listener: &str) -> Result<Option<Own>, String> {
        self.own.get(listener).cloned().transpose()
    }

    fn offer(
        &mut self,
        listener: &ListenerSettings,
        mechanism: Mechanism,
        threads: &Threads,
    ) -> Result<Offer, SetupError> {
        let listener = &listener.for_mechanism(mechanism.name());
        let module = module(listener, mechanism)?;
        let acceptor: Arc<dyn Acceptor> = match mechanism {
            Mechanism::Plain => {
                let module = module.or_else(|| self.hook.is_some().then(Module::default));
                let users = plain::Users::of(
                    &module.ok_or_else(|| missing(listener, mechanism, "a PlainLoginModule"))?,
                );
                let listener = listener.name().to_owned();
                Arc::new(
                    users.or_else(
                        self.hook
                            .clone()
                            .map(|(hook, meters)| Arc::new(Delegate { hook, meters, listener }) as _),
                    ),
                )
            }
            Mechanism::Scram(hash) => Arc::new(scram::Server::new(hash, self.credentials.clone())),
            Mechanism::OAuthBearer => self.oauth.acceptor(listener, &module.unwrap_or_default())?,
            Mechanism::Gssapi => kerberos::acceptor(listener, &module.unwrap_or_default(), threads)?,
        };
        let longest_ms =
            u64::try_from(listener.get(&broker::CONNECTIONS_MAX_REAUTH_MS)).ok().filter(|&it| it > 0);
        Ok(Offer { mechanism, acceptor, longest_session: longest_ms.map(Duration::from_millis) })
    }

    /// `None` if the settings hold no credential.
    fn initiator(
        &mut self,
        listener: &ListenerSettings,
        mechanism: Mechanism,
        threads: &Threads,
    ) -> Result<Option<Arc<dyn Initiator>>, SetupError> {
        let module = module(listener, mechanism)?.unwrap_or_default();
        let is_token = module.option("tokenauth").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        Ok(match (mechanism, module.option("username").zip(module.option("password"))) {
            (Mechanism::Plain, Some((name, password))) => {
                Some(Arc::new(plain::Password::new(name, password)))
            }
            (Mechanism::Scram(hash), Some((name, password))) => {
                Some(Arc::new(scram::Password::new(hash, name, password, is_token)))
            }
            (Mechanism::Plain | Mechanism::Scram(_), None) => None,
            (Mechanism::OAuthBearer, _) => self.oauth.initiator(listener, &module)?,
            (Mechanism::Gssapi, _) => Some(kerberos::initiator(listener, &module, threads)?),
        })
    }
}

fn mechanism<T>(
    listener: &ListenerSettings,
    setting: &Setting<T>,
    name: &str,
) -> Result<Mechanism, SetupError> {
    Mechanism::named(name).ok_or_else(|| {
        let known = Mechanism::ALL.map(Mechanism::name).join(", ");
        SetupError(format!("{} has {}, which is not one of {known}.", listener.key_of(setting), quoted(name)))
    })
}

fn module(listener: &ListenerSettings, mechanism: Mechanism) -> Result<Option<Module>, SetupError> {
    for setting in [&broker::SASL_SERVER_CALLBACK_HANDLER_CLASS, &broker::SASL_LOGIN_CALLBACK_HANDLER_CLASS] {
        let is_foreign = |ClassName(class): &ClassName| {
            class.strip_prefix(PACKAGE).is_none_or(|it| !HANDLERS.contains(&it))
        };
        if let Some(ClassName(class)) = listener.get(setting).filter(is_foreign) {
            let key = listener.key_of(setting);
            return Err(SetupError(format!(
                "{key} is {}. Klamm loads no Java classes, and has only Kafka's own handlers.",
                quoted(&class)
            )));
        }
    }
    Module::find(listener, mechanism)
}
