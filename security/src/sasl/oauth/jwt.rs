//! The form of a JSON Web Token.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Map, Value};

pub(super) type Object = Map<String, Value>;

/// The parts of a JSON Web Token, of which nothing is verified yet.
pub(super) struct Jwt<'a> {
    pub header: Object,
    pub claims: Object,
    pub signed: &'a str,
    pub signature: &'a str,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let object = |part: &str| {
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(part.trim_end_matches('=')).ok()?).ok()
        };
        Some(Self { header: object(header)?, claims: object(claims)?, signed, signature })
    }

    /// The text that a signature covers.
    pub fn unsigned(header: &Value, claims: &Value) -> String {
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
    }
}

/// A time in a claim is in seconds, and may have a fraction.
pub(super) fn time_ms(claims: &Object, name: &str) -> Result<Option<i64>, &'static str> {
    let seconds = claims.get(name).map(|time| time.as_f64().ok_or("a time in the token is not a number"));
    Ok(seconds.transpose()?.map(|seconds| (seconds * 1000.0) as i64))
}
