//! Logs in with SASL, as a client's file says.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use jiff::Timestamp;
use klamm_config::limits::identity::PROVIDER_TIMEOUT;
use klamm_config::limits::logins::{MAX_LOGIN_STEPS, RELOGIN_SESSION_FRACTION};
use klamm_config::{ClientSettings, ListenerSettings, broker, quoted, read_text};
use klamm_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use klamm_security::sasl::jaas::{Module, missing};
use klamm_security::sasl::oauth::{Bearer, Grant, Location, Token, TokenSource, UnsignedToken};
use klamm_security::sasl::{Initiator, Mechanism, Stepping, gssapi, plain, scram};
use klamm_security::tls;
use rustls::ClientConfig;

use super::{Connection, text};
use crate::failure::{Failure, check_said};
use crate::web::Web;

pub(super) struct Credential {
    pub user_name: Option<String>,
    mechanism: Mechanism,
    way: Way,
}

enum Way {
    Stepwise(Box<dyn Initiator>),
    Kerberos(gssapi::Client),
}

/// Gets a token for each login, so that none has expired.
enum Provider {
    File(std::path::PathBuf),
    Web(String, Box<Grant>, Box<ClientConfig>),
}

impl Credential {
    pub fn of(settings: &ClientSettings) -> Result<Self, Failure> {
        let (security, known) = (&settings.security, Mechanism::ALL.map(Mechanism::name).join(", "));
        let mechanism = Mechanism::named(&settings.mechanism).ok_or_else(|| {
            Failure::usage(format!(
                "sasl.mechanism is {}, which is not one of {known}.",
                quoted(&settings.mechanism)
            ))
        })?;
        let module = Module::find(security, mechanism)?.unwrap_or_default();
        let is_token = module.option("tokenauth").is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let stepwise = Way::Stepwise;
        let way = match (mechanism, module.option("username").zip(module.option("password"))) {
            (Mechanism::Plain, Some((name, password))) => {
                stepwise(Box::new(plain::Password::new(name, password)))
            }
            (Mechanism::Scram(hash), Some((name, password))) => {
                stepwise(Box::new(scram::Password::new(hash, name, password, is_token)))
            }
            (Mechanism::Plain | Mechanism::Scram(_), None) => {
                return Err(missing(security, mechanism, "a username and a password").into());
            }
            (Mechanism::OAuthBearer, _) => stepwise(Box::new(Bearer::new(token_source(security, &module)?))),
            (Mechanism::Gssapi, _) => Way::Kerberos(gssapi::Client::open(security, &module)?),
        };
        Ok(Self {
            user_name: module.option("username").filter(|_| !is_token).map(str::to_owned),
            mechanism,
            way,
        })
    }

    /// Says from when on the connection should be replaced, if its session has an end.
    pub fn log_in(&self, connection: &mut Connection, host: &str) -> Result<Option<Instant>, Failure> {
        let (name, began) = (self.mechanism.name(), Instant::now());
        let offered = connection.call(&SaslHandshakeRequest::default().with_mechanism(text(name)))?;
        if offered.error_code != 0 {
            let others = Some(Vec::from_iter(offered.mechanisms.iter().map(|it| it.as_str())).join(", "))
                .filter(|it| !it.is_empty());
            return Err(Failure::new(format!(
                "The listener does not offer {name}. It has {}.",
                others.as_deref().unwrap_or("no SASL")
            )));
        }
        let (mut step, mut challenge, mut lifetime_ms) = (self.steps(host), Bytes::new(), 0);
        for _ in 0..MAX_LOGIN_STEPS {
            let Some(message) =
                step(&challenge).map_err(|cause| Failure::new(format!("cannot log in: {cause}")))?
            else {
                let usable = Duration::from_millis((lifetime_ms as f64 * RELOGIN_SESSION_FRACTION) as u64);
                return Ok(began.checked_add(usable).filter(|_| lifetime_ms > 0));
            };
            let answer =
                connection.call(&SaslAuthenticateRequest::default().with_auth_bytes(message.into()))?;
            check_said(answer.error_code, &answer.error_message)?;
            (challenge, lifetime_ms) = (answer.auth_bytes, answer.session_lifetime_ms);
        }
        Err(Failure::new("cannot log in: the broker's challenges have no end"))
    }

    fn steps<'a>(&'a self, host: &'a str) -> Box<Steps<'a>> {
        match &self.way {
            Way::Stepwise(initiator) => {
                let mut proof = initiator.begin(host);
                Box::new(move |challenge| {
                    proof.step(challenge).now_or_never().expect("these steps block, and never wait")
                })
            }
            Way::Kerberos(client) => {
                let mut state = gssapi::Initiating::New;
                Box::new(move |challenge| {
                    let message;
                    (state, message) = client.step(host, std::mem::take(&mut state), challenge)?;
                    Ok(message)
                })
            }
        }
    }
}

/// Answers each challenge, and gives nothing once the login is complete.
type Steps<'a> = dyn FnMut(&[u8]) -> Result<Option<Vec<u8>>, String> + 'a;

fn token_source(security: &ListenerSettings, module: &Module) -> Result<Arc<dyn TokenSource>, Failure> {
    Ok(match Location::of(security, &broker::SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL)? {
        Some(Location::File(path)) => Arc::new(Provider::File(path)),
        Some(Location::Web(url)) => {
            let trust = tls::web_client(module.trusted(security.node())?);
            Arc::new(Provider::Web(url, Grant::of(security, module)?.into(), trust.into()))
        }
        None => Arc::new(
            UnsignedToken::of(module, now_ms)?
                .ok_or_else(|| Failure::usage("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url."))?,
        ),
    })
}

impl TokenSource for Provider {
    fn token(&self) -> Stepping<'_, Result<String, String>> {
        Box::pin(std::future::ready(self.fetch().map(|token| token.text)))
    }
}

impl Provider {
    fn fetch(&self) -> Result<Token, String> {
        match self {
            Self::File(path) => Token::new(&read_text(path).map_err(|fault| format!("{path:?} {fault}"))?),
            Self::Web(url, grant, trust) => {
                let (form, failed) = (grant.request(now_ms())?, |cause| {
                    format!("the identity provider gave no token: {cause}")
                });
                let web = Web::new(ClientConfig::clone(trust), PROVIDER_TIMEOUT).map_err(failed)?;
                match web.post(url, form.authorization.as_deref(), form.body).map_err(failed)? {
                    (200, answer) => Token::from_answer(&answer),
                    (status, _) => Err(failed(format!("it answered {status}"))),
                }
            }
        }
    }
}

fn now_ms() -> i64 {
    Timestamp::now().as_millisecond()
}
