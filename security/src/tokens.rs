//! Delegation tokens. The metadata log holds only their ids: a token's secret follows from its id and the cluster's key.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::{Settings, broker};
use klamm_protocol::records::metadata::DelegationTokenRecord;

use crate::Principal;

pub struct TokenKey(hmac::Key);

impl TokenKey {
    /// `None` while tokens are turned off.
    pub fn of(settings: &Settings) -> Option<Self> {
        let secret =
            settings.get(&broker::DELEGATION_TOKEN_SECRET_KEY).filter(|it| !it.expose().is_empty())?;
        Some(Self(hmac::Key::new(hmac::HMAC_SHA512, secret.expose().as_bytes())))
    }

    pub fn hmac(&self, token_id: &str) -> Vec<u8> {
        hmac::sign(&self.0, token_id.as_bytes()).as_ref().to_vec()
    }

    /// It takes the same time wherever they differ.
    pub fn matches(&self, token_id: &str, claimed: &[u8]) -> bool {
        hmac::verify(&self.0, token_id.as_bytes(), claimed).is_ok()
    }

    /// What its holder logs in with, by SCRAM.
    pub fn password(&self, token_id: &str) -> String {
        BASE64_STANDARD.encode(self.hmac(token_id))
    }
}

pub fn end_ms(token: &DelegationTokenRecord) -> i64 {
    token.expiration_timestamp.min(token.max_timestamp)
}

pub fn may_renew(token: &DelegationTokenRecord, principal: &Principal) -> bool {
    token.renewers.iter().chain([&token.owner]).any(|it| it.as_str() == principal.as_str())
}

pub fn concerns(token: &DelegationTokenRecord, principal: &Principal) -> bool {
    may_renew(token, principal) || token.requester.as_str() == principal.as_str()
}
