//! The keys that an identity provider signs with.

use std::sync::Arc;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};
use serde_json::Value;

use super::jwt::Jwt;
use crate::sasl::Stepping;

#[derive(Default)]
pub struct KeySet(Vec<Key>);

pub trait KeySource: Send + Sync {
    fn current(&self) -> Arc<KeySet>;
    /// Looks for newer keys, within a deadline, unless that was done a moment ago.
    fn renew(&self) -> Stepping<'_, ()>;
}

struct Key {
    id: Option<String>,
    algorithm: Option<String>,
    key: DecodingKey,
}

impl KeySet {
    /// From a JWKS document. Keys that are for encryption, shared secrets and kinds that are unknown are left out.
    pub fn parse(document: &[u8]) -> Result<Self, String> {
        let document = document.strip_prefix("\u{feff}".as_bytes()).unwrap_or(document);
        let document: Value = serde_json::from_slice(document).map_err(|_| "it is not JSON")?;
        let listed = document["keys"].as_array().ok_or("it has no list of keys")?;
        let usable =
            listed.iter().filter(|key| key["use"].is_null() || key["use"] == "sig").filter_map(|listed| {
                let key = DecodingKey::from_jwk(&serde_json::from_value::<Jwk>(listed.clone()).ok()?).ok()?;
                let text = |name| listed[name].as_str().map(str::to_owned);
                (key.family() != AlgorithmFamily::Hmac).then(|| Key {
                    id: text("kid"),
                    algorithm: text("alg"),
                    key,
                })
            });
        Ok(Self(usable.collect()))
    }

    fn have_signed(&self, token: &Jwt, name: &str, algorithm: Algorithm) -> bool {
        let id = token.header.get("kid").and_then(Value::as_str);
        self.0.iter().any(|it| {
            (id.is_none() || it.id.as_deref() == id)
                && it.algorithm.as_deref().is_none_or(|own| own == name)
                && it.key.family() == algorithm.family()
                && jsonwebtoken::crypto::verify(token.signature, token.signed.as_bytes(), &it.key, algorithm)
                    .unwrap_or(false)
        })
    }
}

/// Nothing in the token's header can bring a key, or say where one is.
pub(super) async fn verify(token: &Jwt<'_>, keys: &dyn KeySource) -> Result<(), &'static str> {
    let name = token.header.get("alg").and_then(Value::as_str).unwrap_or_default();
    let algorithm = name.parse::<Algorithm>().ok().filter(|it| it.family() != AlgorithmFamily::Hmac);
    let algorithm = algorithm.ok_or("the token is not signed with RSA, ECDSA or EdDSA")?;
    if token.header.contains_key("crit") {
        return Err("the token has a critical header");
    }
    if keys.current().have_signed(token, name, algorithm) {
        return Ok(());
    }
    // The provider may have turned to a new key.
    keys.renew().await;
    keys.current()
        .have_signed(token, name, algorithm)
        .then_some(())
        .ok_or("no key of the provider has signed the token")
}
