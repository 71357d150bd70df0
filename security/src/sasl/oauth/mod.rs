//! OAUTHBEARER (RFC 7628): a client shows a token from an identity provider.

mod allowed;
mod assertion;
mod grant;
mod jwt;
mod keys;
mod unsigned;
mod validation;

use std::sync::Arc;

use self::jwt::Jwt;
use super::scram::unescape;
use super::{Acceptor, Exchange, Initiator, Login, Proof, Refusal, Step, Stepping};

pub use allowed::Location;
pub use grant::{Grant, Token, TokenRequest};
pub use keys::{KeySet, KeySource};
pub use unsigned::{UnsignedRules, UnsignedToken};
pub use validation::Rules;

const SEPARATOR: char = '\x01';
const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;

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

struct Checking {
    check: Check,
    /// A client is first told why, and is refused once it has answered.
    refused: Option<Refusal>,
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

/// The name that the client wants to act under, which may be empty, and its token.
fn parse(message: &[u8]) -> Option<(String, &str)> {
    let (acting_as, pairs) = str::from_utf8(message).ok()?.strip_prefix("n,")?.split_once(',')?;
    let acting_as =
        if acting_as.is_empty() { String::new() } else { unescape(acting_as.strip_prefix("a=")?)? };
    let (scheme, token) =
        pairs.split(SEPARATOR).find_map(|pair| pair.strip_prefix("auth="))?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some((acting_as, token.trim_start()))
}
