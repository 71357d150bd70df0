//! OAUTHBEARER (RFC 7628): a client shows a token from an identity provider.

mod assertion;
mod grant;
mod keys;
mod unsigned;
mod validation;

use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
pub use grant::{Grant, Token, TokenRequest};
pub use keys::{KeySet, KeySource};
use klamm_config::{ClassName, ListenerSettings, Setting};
use serde_json::{Map, Value};
pub use unsigned::{UnsignedRules, UnsignedToken};
pub use validation::Rules;

use super::scram::unescape;
use super::{Acceptor, Exchange, Initiator, Login, Proof, Refusal, Step, Stepping};
use crate::SetupError;

const PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer.";
const ALLOWED_URLS: &str = "org.apache.kafka.sasl.oauthbearer.allowed.urls";
const ALLOWED_FILES: &str = "org.apache.kafka.sasl.oauthbearer.allowed.files";

const SEPARATOR: char = '\x01';
const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;

type Object = Map<String, Value>;

/// How tokens are checked.
#[derive(Clone)]
pub enum Check {
    Signed(Arc<Rules>, Arc<dyn KeySource>),
    Unsigned(Arc<UnsignedRules>),
}

/// Where this node's own token comes from.
pub trait TokenSource: Send + Sync {
    fn token(&self) -> Stepping<'_, Result<String, String>>;
}

#[derive(Clone)]
pub struct Bearer {
    source: Arc<dyn TokenSource>,
    is_sent: bool,
}

/// A URL that the node's own file allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Web(String),
}

struct Checking {
    check: Check,
    /// A client is first told why, and is refused once it has answered.
    refused: Option<Refusal>,
}

/// The parts of a JSON Web Token, of which nothing is verified yet.
struct Jwt<'a> {
    header: Object,
    claims: Object,
    signed: &'a str,
    signature: &'a str,
}

impl Acceptor for Check {
    fn begin(&self) -> Box<dyn Exchange> {
        Box::new(Checking { check: self.clone(), refused: None })
    }
}

impl Exchange for Checking {
    fn step<'a>(&'a mut self, message: &'a [u8], now_ms: i64) -> Stepping<'a, Result<Step, Refusal>> {
        Box::pin(async move {
            if let Some(refusal) = self.refused.take() {
                return Err(refusal);
            }
            let (acting_as, token) =
                parse(message).ok_or_else(|| Refusal::because("the message is malformed"))?;
            match self.check.login(token, now_ms).await {
                Ok(login) if acting_as.is_empty() || acting_as == login.principal.name() => {
                    Ok(Step::Done { reply: Vec::new(), login })
                }
                Ok(login) => {
                    Err(Refusal::because("it asked to act as another user").of(login.principal.name()))
                }
                Err(cause) => {
                    self.refused = Some(Refusal::because(cause).telling(INVALID_TOKEN));
                    Ok(Step::Challenge(INVALID_TOKEN.into()))
                }
            }
        })
    }

    fn pending_refusal(&mut self) -> Option<Refusal> {
        self.refused.take()
    }
}

impl Check {
    async fn login(&self, token: &str, now_ms: i64) -> Result<Login, &'static str> {
        let token = Jwt::parse(token).ok_or("the token is no JSON Web Token")?;
        match self {
            Self::Signed(rules, keys) => {
                keys::verify(&token, &**keys).await?;
                rules.login(&token.claims, now_ms)
            }
            Self::Unsigned(rules) => rules.login(&token, now_ms),
        }
    }
}

impl Bearer {
    pub fn new(source: Arc<dyn TokenSource>) -> Self {
        Self { source, is_sent: false }
    }
}

impl Initiator for Bearer {
    fn begin(&self, _: &str) -> Box<dyn Proof> {
        Box::new(self.clone())
    }
}

impl Proof for Bearer {
    fn step<'a>(&'a mut self, challenge: &'a [u8]) -> Stepping<'a, Result<Option<Vec<u8>>, String>> {
        Box::pin(async move {
            if std::mem::replace(&mut self.is_sent, true) {
                // A challenge is a refusal, which wants to be acknowledged.
                return Ok((!challenge.is_empty()).then(|| SEPARATOR.to_string().into()));
            }
            let token = self.source.token().await?;
            Ok(Some(format!("n,,{SEPARATOR}auth=Bearer {token}{SEPARATOR}{SEPARATOR}").into()))
        })
    }
}

impl Location {
    pub fn of(
        listener: &ListenerSettings,
        setting: &Setting<Option<String>>,
    ) -> Result<Option<Self>, SetupError> {
        let Some(url) = listener.get(setting).filter(|url| !url.is_empty()) else { return Ok(None) };
        let key = listener.key_of(setting);
        check_listed(listener, ALLOWED_URLS, &key, &url)?;
        match url.split_once(':').map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, path)) if scheme == "file" => {
                Ok(Some(Self::File(path.strip_prefix("//").unwrap_or(path).into())))
            }
            Some((scheme, _)) if scheme == "http" || scheme == "https" => Ok(Some(Self::Web(url))),
            _ => Err(SetupError(format!("{key} must begin with https:, http: or file:."))),
        }
    }
}

impl<'a> Jwt<'a> {
    fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part: &str| {
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?).ok()
        };
        Some(Self { header: object(header)?, claims: object(claims)?, signed, signature })
    }

    /// The text that a signature covers.
    fn unsigned(header: &Value, claims: &Value) -> String {
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
    }
}

/// The name that the client wants to act under, which may be empty, and its token.
fn parse(message: &[u8]) -> Option<(String, &str)> {
    let (acting_as, pairs) = str::from_utf8(message).ok()?.strip_prefix("n,")?.split_once(',')?;
    let acting_as =
        if acting_as.is_empty() { String::new() } else { unescape(acting_as.strip_prefix("a=")?)? };
    let (scheme, token) =
        pairs.split(SEPARATOR).find_map(|pair| pair.strip_prefix("auth="))?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some((acting_as, token.trim_start()))
}

/// A time in a claim is in seconds, and may have a fraction.
fn time_ms(claims: &Object, name: &str) -> Result<Option<i64>, &'static str> {
    let seconds = claims.get(name).map(|time| time.as_f64().ok_or("a time in the token is not a number"));
    Ok(seconds.transpose()?.map(|seconds| (seconds * 1000.0) as i64))
}

/// A URL may hold a password, so the error names its key instead.
fn check_listed(
    listener: &ListenerSettings,
    property: &str,
    key: &str,
    value: &str,
) -> Result<(), SetupError> {
    let allowed = listener.node().java_property(property).unwrap_or_default();
    match allowed.split(',').any(|it| it.trim() == value) {
        true => Ok(()),
        false => Err(SetupError(format!(
            "{key} is not listed in {property}. List it there, in the node's file or in KAFKA_OPTS."
        ))),
    }
}

/// Which of Kafka's own classes a setting names.
fn class_among(
    listener: &ListenerSettings,
    setting: &Setting<ClassName>,
    known: &[&'static str],
) -> Result<&'static str, SetupError> {
    let ClassName(class) = listener.get(setting);
    known.iter().copied().find(|it| class.strip_prefix(PACKAGE) == Some(it)).ok_or_else(|| {
        SetupError(format!(
            "{} must be one of Kafka's {}: Klamm loads no Java classes.",
            listener.key_of(setting),
            known.join(", ")
        ))
    })
}
