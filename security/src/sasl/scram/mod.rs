//! SCRAM (RFC 5802), in which neither side learns what would let it pass for the other.

mod argument;
mod client;
mod server;
#[cfg(test)]
mod tests;

use std::num::NonZeroU32;

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use klamm_protocol::records::metadata::UserScramCredentialRecord;
use klamm_protocol::wire;
use sasl::common::scram::{ScramProvider, Sha256};

pub use argument::parse_argument;
pub use client::Password;
pub use server::{Account, Accounts, Server};

/// With the numbers that requests and records give the two mechanisms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Sha256 = 1,
    Sha512 = 2,
}

impl Hash {
    pub fn from_code(code: i8) -> Option<Self> {
        [Self::Sha256, Self::Sha512].into_iter().find(|it| *it as i8 == code)
    }

    /// What is kept of a password that a client has salted.
    pub fn credential(
        self,
        name: &str,
        salt: &[u8],
        iterations: u32,
        salted: &[u8],
    ) -> UserScramCredentialRecord {
        UserScramCredentialRecord {
            name: wire::text(name),
            mechanism: self as i8,
            salt: salt.to_vec().into(),
            stored_key: self.digest(&self.client_key(salted)).into(),
            server_key: self.server_key(salted).into(),
            iterations: iterations as i32,
        }
    }

    /// As in Kafka, the password is taken as its UTF-8 bytes, without SASLprep.
    pub fn salted(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let (algorithm, length) = match self {
            Self::Sha256 => (pbkdf2::PBKDF2_HMAC_SHA256, digest::SHA256_OUTPUT_LEN),
            Self::Sha512 => (pbkdf2::PBKDF2_HMAC_SHA512, digest::SHA512_OUTPUT_LEN),
        };
        let (mut salted, iterations) =
            (vec![0; length], NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN));
        pbkdf2::derive(algorithm, iterations, salt, password.as_bytes(), &mut salted);
        salted
    }

    fn client_key(self, salted: &[u8]) -> Vec<u8> {
        self.hmac(salted, "Client Key")
    }

    fn server_key(self, salted: &[u8]) -> Vec<u8> {
        self.hmac(salted, "Server Key")
    }

    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::hash(bytes),
            Self::Sha512 => digest::digest(&digest::SHA512, bytes).as_ref().to_vec(),
        }
    }

    fn hmac(self, key: &[u8], text: &str) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::hmac(text.as_bytes(), key).expect("a key may have any length"),
            Self::Sha512 => {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA512, key), text.as_bytes()).as_ref().to_vec()
            }
        }
    }
}

fn new_nonce() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(crate::random_bytes::<24>())
}

/// The value of the next attribute, which must be of this name.
fn attribute<'a>(attributes: &mut impl Iterator<Item = &'a str>, name: &str) -> Option<&'a str> {
    attributes.next()?.strip_prefix(name)?.strip_prefix('=')
}

fn escape(name: &str) -> String {
    name.replace('=', "=3D").replace(',', "=2C")
}

pub(super) fn unescape(escaped: &str) -> Option<String> {
    let name = escaped.replace("=2C", ",").replace("=3D", "=");
    (escape(&name) == escaped).then_some(name)
}
