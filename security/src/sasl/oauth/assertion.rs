//! The signed statement with which this node proves itself to an identity provider.

use std::path::PathBuf;

use jsonwebtoken::{Algorithm, EncodingKey};
use klamm_config::java::ALLOWED_FILES;
use klamm_config::{ListenerSettings, Secret, Setting, broker, read_text};
use rustls::pki_types::PrivateKeyDer;
use serde_json::{Value, json};

use super::allowed::check_listed;
use super::jwt::Jwt;
use crate::{SetupError, tls};

/// Its files are read each time, so that they can be replaced.
pub(super) enum Assertion {
    Ready(PathBuf),
    Signed { key: PathBuf, template: Option<PathBuf>, settings: Box<ListenerSettings> },
}

impl Assertion {
    pub fn is_wanted(listener: &ListenerSettings) -> bool {
        [&broker::SASL_OAUTHBEARER_ASSERTION_FILE, &broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_ISS]
            .into_iter()
            .any(|it| listener.get(it).is_some())
    }

    pub fn of(listener: &ListenerSettings) -> Result<Self, SetupError> {
        let file = |setting: &Setting<Option<String>>| {
            let check = |path: String| {
                check_listed(listener, ALLOWED_FILES, &listener.key_of(setting), &path)
                    .map(|()| PathBuf::from(path))
            };
            listener.get(setting).map(check).transpose()
        };
        if let Some(path) = file(&broker::SASL_OAUTHBEARER_ASSERTION_FILE)? {
            return Ok(Self::Ready(path));
        }
        let key = file(&broker::SASL_OAUTHBEARER_ASSERTION_PRIVATE_KEY_FILE)?.ok_or_else(|| {
            SetupError::new("An assertion needs sasl.oauthbearer.assertion.private.key.file.")
        })?;
        let template = file(&broker::SASL_OAUTHBEARER_ASSERTION_TEMPLATE_FILE)?;
        let assertion = Self::Signed { key, template, settings: listener.clone().into() };
        assertion.make(0).map_err(|fault| SetupError(format!("No assertion can be signed: {fault}")))?;
        Ok(assertion)
    }

    pub fn make(&self, now_ms: i64) -> Result<String, String> {
        let read = |path: &PathBuf| read_text(path).map_err(|fault| format!("{path:?} {fault}"));
        let (key, template, settings) = match self {
            Self::Ready(path) => return Ok(read(path)?.trim().to_owned()),
            Self::Signed { key, template, settings } => {
                (read(key)?, template.as_ref().map(read).transpose()?, settings)
            }
        };
        let template: Value = serde_json::from_str(template.as_deref().unwrap_or("{}"))
            .map_err(|_| "the template is not JSON.")?;
        let (mut header, mut claims) = (json!({}), json!({}));
        for (name, setting) in [
            ("aud", &broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_AUD),
            ("iss", &broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_ISS),
            ("sub", &broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_SUB),
        ] {
            settings.get(setting).into_iter().for_each(|value| claims[name] = value.into());
        }
        for (part, name) in [(&mut header, "header"), (&mut claims, "payload")] {
            template[name]
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| part[key] = value.clone());
        }
        let now_seconds = now_ms / 1000;
        claims["iat"] = now_seconds.into();
        claims["exp"] = (now_seconds
            + i64::from(settings.get(&broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_EXP_SECONDS)))
        .into();
        claims["nbf"] = (now_seconds
            - i64::from(settings.get(&broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_NBF_SECONDS)))
        .into();
        if settings.get(&broker::SASL_OAUTHBEARER_ASSERTION_CLAIM_JTI_INCLUDE) {
            claims["jti"] = uuid::Uuid::new_v4().to_string().into();
        }
        let name = settings.get(&broker::SASL_OAUTHBEARER_ASSERTION_ALGORITHM).to_uppercase();
        (header["alg"], header["typ"]) = (name.as_str().into(), "JWT".into());

        let passphrase = settings.get(&broker::SASL_OAUTHBEARER_ASSERTION_PRIVATE_KEY_PASSPHRASE);
        let key = tls::pem_key(&key, passphrase.as_ref().map(Secret::expose))
            .map_err(|fault| format!("the key's file {fault}."))?;
        let text = Jwt::unsigned(&header, &claims);
        let signature = sign(&text, &key, &name).ok_or_else(|| format!("the key is not one for {name}."))?;
        Ok(format!("{text}.{signature}"))
    }
}

fn sign(text: &str, key: &PrivateKeyDer, algorithm: &str) -> Option<String> {
    let (algorithm, key) = match (algorithm, key) {
        ("ES256", key) => (Algorithm::ES256, EncodingKey::from_ec_der(key.secret_der())),
        (_, PrivateKeyDer::Pkcs8(key)) => {
            let wrapped = pkcs8::PrivateKeyInfoRef::try_from(key.secret_pkcs8_der()).ok()?;
            (Algorithm::RS256, EncodingKey::from_rsa_der(wrapped.private_key.as_bytes()))
        }
        (_, key) => (Algorithm::RS256, EncodingKey::from_rsa_der(key.secret_der())),
    };
    jsonwebtoken::crypto::sign(text.as_bytes(), &key, algorithm).ok()
}
