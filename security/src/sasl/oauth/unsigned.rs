//! Tokens without a signature, which anyone can write. They are for trying things out.

use serde_json::{Value, json};

use super::TokenSource;
use super::jwt::{Jwt, Object};
use super::validation::timely_login;
use crate::SetupError;
use crate::sasl::jaas::Module;
use crate::sasl::{Login, Stepping, at_once};

const DEFAULT_LIFETIME_SECONDS: f64 = 3600.0;

/// From the `unsecuredValidator` options of the JAAS text.
pub struct UnsignedRules {
    subject_claim: String,
    scope_claim: String,
    required_scopes: Vec<String>,
    skew_ms: i64,
}

/// From its `unsecuredLogin` options.
pub struct UnsignedToken {
    claims: Object,
    lifetime_seconds: f64,
    clock_ms: fn() -> i64,
}

impl UnsignedRules {
    pub fn of(module: &Module) -> Result<Self, SetupError> {
        let option = |name: &str, default| {
            module.option(&format!("unsecuredValidator{name}")).unwrap_or(default).trim()
        };
        Ok(Self {
            subject_claim: option("PrincipalClaimName", "sub").to_owned(),
            scope_claim: option("ScopeClaimName", "scope").to_owned(),
            required_scopes: option("RequiredScope", "").split_whitespace().map(str::to_owned).collect(),
            skew_ms: number("unsecuredValidatorAllowableClockSkewMs", option("AllowableClockSkewMs", "0"))?
                as i64,
        })
    }

    pub(super) fn login(&self, token: &Jwt, now_ms: i64) -> Result<Login, &'static str> {
        if token.header.get("alg").is_none_or(|it| it != "none") || !token.signature.is_empty() {
            return Err(
                "the token is signed, and no sasl.oauthbearer.jwks.endpoint.url gives the keys to check it",
            );
        }
        let has_scope = |scope: &String| match token.claims.get(&self.scope_claim) {
            Some(Value::String(scopes)) => scopes.split_whitespace().any(|it| it == scope),
            Some(Value::Array(scopes)) => scopes.iter().any(|it| it == scope),
            _ => false,
        };
        if !self.required_scopes.iter().all(has_scope) {
            return Err("the token lacks a required scope");
        }
        timely_login(&token.claims, &self.subject_claim, self.skew_ms, now_ms)
    }
}

impl UnsignedToken {
    /// `None` if the options give no claim.
    pub fn of(module: &Module, clock_ms: fn() -> i64) -> Result<Option<Self>, SetupError> {
        let mut claims = Object::new();
        for (name, text) in module.options_after("unsecuredLoginStringClaim_") {
            claims.insert(name.into(), text.into());
        }
        for (name, text) in module.options_after("unsecuredLoginNumberClaim_") {
            claims.insert(name.into(), number(name, text)?.into());
        }
        for (name, text) in module.options_after("unsecuredLoginListClaim_") {
            // Its first character separates the items.
            let items = text.chars().next().map(|separator| text.split(separator).skip(1));
            claims.insert(name.into(), items.into_iter().flatten().collect());
        }
        let key = "unsecuredLoginLifetimeSeconds";
        let lifetime_seconds =
            module.option(key).map_or(Ok(DEFAULT_LIFETIME_SECONDS), |text| number(key, text))?;
        Ok((!claims.is_empty()).then_some(Self { claims, lifetime_seconds, clock_ms }))
    }
}

impl TokenSource for UnsignedToken {
    fn token(&self) -> Stepping<'_, Result<String, String>> {
        let (mut claims, now_seconds) = (Value::from(self.claims.clone()), ((self.clock_ms)() / 1000) as f64);
        (claims["iat"], claims["exp"]) = (now_seconds.into(), (now_seconds + self.lifetime_seconds).into());
        at_once(Ok(Jwt::unsigned(&json!({ "alg": "none" }), &claims) + "."))
    }
}

fn number(option: &str, text: &str) -> Result<f64, SetupError> {
    text.trim().parse().map_err(|_| SetupError(format!("The JAAS option {option:?} is not a number.")))
}
