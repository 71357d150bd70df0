//! What the claims of a token must say.

use klamm_config::{ListenerSettings, broker};
use serde_json::Value;

use super::allowed::class_among;
use super::jwt::{Object, time_ms};
use crate::sasl::Login;
use crate::{Principal, SetupError};

pub struct Rules {
    issuer: Option<String>,
    audiences: Vec<String>,
    subject_claim: String,
    skew_ms: i64,
}

impl Rules {
    pub fn of(listener: &ListenerSettings) -> Result<Self, SetupError> {
        class_among(
            listener,
            &broker::SASL_OAUTHBEARER_JWT_VALIDATOR_CLASS,
            &["DefaultJwtValidator", "BrokerJwtValidator"],
        )?;
        let (issuer, audience) =
            (&broker::SASL_OAUTHBEARER_EXPECTED_ISSUER, &broker::SASL_OAUTHBEARER_EXPECTED_AUDIENCE);
        let rules = Self {
            issuer: listener.get(issuer).filter(|it| !it.is_empty()),
            audiences: listener.get(audience),
            subject_claim: listener.get(&broker::SASL_OAUTHBEARER_SUB_CLAIM_NAME),
            skew_ms: i64::from(listener.get(&broker::SASL_OAUTHBEARER_CLOCK_SKEW_SECONDS)) * 1000,
        };
        for (is_unset, key, waiver) in [
            (rules.issuer.is_none(), issuer.name(), &broker::SASL_OAUTHBEARER_ALLOW_UNVERIFIED_ISSUER),
            (
                rules.audiences.is_empty(),
                audience.name(),
                &broker::SASL_OAUTHBEARER_ALLOW_UNVERIFIED_AUDIENCE,
            ),
        ] {
            match (is_unset, listener.get(waiver)) {
                (true, false) => {
                    let (listener, waiver) = (listener.name(), waiver.name());
                    return Err(SetupError(format!(
                        "OAUTHBEARER on the listener {listener} needs {key}. To take tokens without that check, set {waiver}."
                    )));
                }
                (true, true) => tracing::warn!(
                    listener = listener.name(),
                    "tokens are taken without a check against {key}"
                ),
                (false, _) => {}
            }
        }
        Ok(rules)
    }

    pub(super) fn login(&self, claims: &Object, now_ms: i64) -> Result<Login, &'static str> {
        let login = timely_login(claims, &self.subject_claim, self.skew_ms, now_ms)?;
        time_ms(claims, "iat")?.ok_or("the token does not say when it was issued")?;
        if self.issuer.as_ref().is_some_and(|issuer| claims.get("iss").is_none_or(|it| it != issuer)) {
            return Err("the token is from another issuer");
        }
        let audiences = claims
            .get("aud")
            .map_or(&[][..], |it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
        if !self.audiences.is_empty()
            && !audiences.iter().any(|it| self.audiences.iter().any(|own| it == own))
        {
            return Err("the token is for another audience");
        }
        Ok(login)
    }
}

pub(super) fn timely_login(
    claims: &Object,
    subject_claim: &str,
    skew_ms: i64,
    now_ms: i64,
) -> Result<Login, &'static str> {
    let expires_ms = time_ms(claims, "exp")?.ok_or("the token does not say when it expires")?;
    if now_ms - skew_ms >= expires_ms {
        return Err("the token has expired");
    }
    if time_ms(claims, "nbf")?.is_some_and(|start_ms| now_ms + skew_ms < start_ms) {
        return Err("the token is not valid yet");
    }
    let subject =
        claims.get(subject_claim).and_then(Value::as_str).map(str::trim).filter(|it| !it.is_empty());
    Ok(Login {
        principal: Principal::user(subject.ok_or("the token names no subject")?),
        expires_ms: Some(expires_ms),
    })
}
