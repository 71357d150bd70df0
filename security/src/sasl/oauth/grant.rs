//! How this node asks an identity provider for its own token, and when it asks again.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::{ListenerSettings, broker};
use serde_json::Value;

use super::allowed::class_among;
use super::assertion::Assertion;
use super::jwt::{Jwt, time_ms};
use crate::SetupError;
use crate::sasl::jaas::Module;

const CLIENT_CREDENTIALS: &str = "client_credentials";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub struct Grant {
    way: Way,
    client_id: Option<String>,
    scope: Option<String>,
}

/// A form to post.
pub struct TokenRequest {
    pub authorization: Option<String>,
    pub body: String,
}

pub struct Token {
    pub text: String,
    pub expires_ms: i64,
}

enum Way {
    Secret(String),
    /// RFC 7523: an assertion in place of the client's secret, or as the grant itself.
    ClientAssertion(Assertion),
    Bearer(Assertion),
}

impl Grant {
    pub fn of(listener: &ListenerSettings, module: &Module) -> Result<Self, SetupError> {
        let retrievers = [
            "DefaultJwtRetriever",
            "ClientCredentialsJwtRetriever",
            "JwtBearerJwtRetriever",
            "FileJwtRetriever",
        ];
        let is_bearer = class_among(listener, &broker::SASL_OAUTHBEARER_JWT_RETRIEVER_CLASS, &retrievers)?
            == retrievers[2];
        let given = |set: Option<String>, option| {
            set.or(module.option(option).map(str::to_owned)).filter(|it| !it.is_empty())
        };
        let client_id =
            given(listener.get(&broker::SASL_OAUTHBEARER_CLIENT_CREDENTIALS_CLIENT_ID), "clientId");
        let secret = listener.get(&broker::SASL_OAUTHBEARER_CLIENT_CREDENTIALS_CLIENT_SECRET);
        let way = match (&client_id, given(secret.map(|it| it.expose().to_owned()), "clientSecret")) {
            _ if is_bearer => Way::Bearer(Assertion::of(listener)?),
            _ if Assertion::is_wanted(listener) => Way::ClientAssertion(Assertion::of(listener)?),
            (Some(_), Some(secret)) => Way::Secret(secret),
            _ => {
                return Err(SetupError(format!(
                    "To get a token for the listener {}, this node needs sasl.oauthbearer.client.credentials.client.id and .secret, or the JAAS options clientId and clientSecret.",
                    listener.name()
                )));
            }
        };
        Ok(Self { way, client_id, scope: given(listener.get(&broker::SASL_OAUTHBEARER_SCOPE), "scope") })
    }

    /// It may read files.
    pub fn request(&self, now_ms: i64) -> Result<TokenRequest, String> {
        let (mut form, mut authorization) = (form_urlencoded::Serializer::new(String::new()), None);
        match &self.way {
            Way::Secret(secret) => {
                let pair = format!("{}:{secret}", self.client_id.as_deref().unwrap_or_default());
                authorization = Some(format!("Basic {}", BASE64_STANDARD.encode(pair)));
                form.append_pair("grant_type", CLIENT_CREDENTIALS)
            }
            Way::ClientAssertion(assertion) => form
                .append_pair("grant_type", CLIENT_CREDENTIALS)
                .append_pair("client_assertion_type", CLIENT_ASSERTION)
                .append_pair("client_assertion", &assertion.make(now_ms)?)
                .extend_pairs(self.client_id.iter().map(|id| ("client_id", id))),
            Way::Bearer(assertion) => {
                form.append_pair("grant_type", JWT_BEARER).append_pair("assertion", &assertion.make(now_ms)?)
            }
        };
        Ok(TokenRequest {
            authorization,
            body: form.extend_pairs(self.scope.iter().map(|it| ("scope", it))).finish(),
        })
    }
}

impl Token {
    pub fn from_answer(answer: &[u8]) -> Result<Self, String> {
        let answer: Value = serde_json::from_slice(answer).map_err(|_| "the answer is not JSON")?;
        Self::new(
            answer["access_token"]
                .as_str()
                .or(answer["id_token"].as_str())
                .ok_or("the answer has no access_token")?,
        )
    }

    pub fn new(text: &str) -> Result<Self, String> {
        let claims = Jwt::parse(text.trim()).ok_or("the token is no JSON Web Token")?.claims;
        let expires_ms = time_ms(&claims, "exp")?.ok_or("the token does not say when it expires")?;
        Ok(Self { text: text.trim().to_owned(), expires_ms })
    }

    /// How long from now it is kept. `chance` is from 0 to 1.
    pub fn renewal_delay_ms(&self, listener: &ListenerSettings, chance: f64, now_ms: i64) -> i64 {
        let seconds = |setting| i64::from(listener.get::<i16>(setting)) * 1000;
        let (least_ms, buffer_ms) = (
            seconds(&broker::SASL_LOGIN_REFRESH_MIN_PERIOD_SECONDS),
            seconds(&broker::SASL_LOGIN_REFRESH_BUFFER_SECONDS),
        );
        let part = listener.get(&broker::SASL_LOGIN_REFRESH_WINDOW_FACTOR)
            + chance * listener.get(&broker::SASL_LOGIN_REFRESH_WINDOW_JITTER);
        let left_ms = self.expires_ms.saturating_sub(now_ms).max(0);
        let delay_ms = (left_ms as f64 * part.min(1.0)) as i64;
        // A token that is too short for both bounds has neither.
        if least_ms + buffer_ms > left_ms { delay_ms } else { delay_ms.clamp(least_ms, left_ms - buffer_ms) }
    }
}
