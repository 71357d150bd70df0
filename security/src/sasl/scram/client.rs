//! The side of SCRAM that proves.

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_config::limits::logins::{MAX_SCRAM_ITERATIONS, MIN_SCRAM_ITERATIONS};
use subtle::ConstantTimeEq;

use super::{Hash, attribute, escape, new_nonce};
use crate::sasl::{Initiator, Proof, Stepping, at_once};

#[derive(Clone)]
pub struct Password {
    hash: Hash,
    name: String,
    password: String,
    is_token: bool,
    stage: Stage,
}

#[derive(Clone)]
enum Stage {
    New,
    Asked {
        bare: String,
        nonce: String,
    },
    /// With the answer that only a holder of the server's key can give.
    Proved(String),
}

impl Password {
    pub fn new(hash: Hash, name: &str, password: &str, is_token: bool) -> Self {
        Self { hash, name: name.to_owned(), password: password.to_owned(), is_token, stage: Stage::New }
    }

    pub(super) fn advance(&mut self, challenge: &[u8]) -> Result<Option<Vec<u8>>, String> {
        let (message, stage) = match &self.stage {
            Stage::New => {
                let (nonce, extension) = (new_nonce(), if self.is_token { ",tokenauth=true" } else { "" });
                let bare = format!("n={},r={nonce}{extension}", escape(&self.name));
                (format!("n,,{bare}"), Stage::Asked { bare, nonce })
            }
            Stage::Asked { bare, nonce } => {
                let proved = str::from_utf8(challenge).ok().and_then(|it| self.prove(bare, nonce, it));
                proved.ok_or("the peer's SCRAM challenge is malformed, or has too few or too many rounds")?
            }
            Stage::Proved(expected) if bool::from(expected.as_bytes().ct_eq(challenge)) => return Ok(None),
            Stage::Proved(_) => {
                return Err("the peer could not prove that it knows this node's credential".into());
            }
        };
        self.stage = stage;
        Ok(Some(message.into()))
    }

    fn prove(&self, bare: &str, own_nonce: &str, challenge: &str) -> Option<(String, Stage)> {
        let (hash, mut attributes) = (self.hash, challenge.split(','));
        let nonce = attribute(&mut attributes, "r").filter(|nonce| nonce.starts_with(own_nonce))?;
        let salt = BASE64_STANDARD.decode(attribute(&mut attributes, "s")?).ok()?;
        let iterations = attribute(&mut attributes, "i")?.parse().ok();
        let iterations =
            iterations.filter(|it| (MIN_SCRAM_ITERATIONS..=MAX_SCRAM_ITERATIONS).contains(it))?;

        let (salted, signed) = (hash.salted(&self.password, &salt, iterations), format!("c=biws,r={nonce}"));
        let (key, transcript) = (hash.client_key(&salted), format!("{bare},{challenge},{signed}"));
        let proof = sasl::common::xor(&key, &hash.hmac(&hash.digest(&key), &transcript));
        let expected = BASE64_STANDARD.encode(hash.hmac(&hash.server_key(&salted), &transcript));
        Some((
            format!("{signed},p={}", BASE64_STANDARD.encode(proof)),
            Stage::Proved(format!("v={expected}")),
        ))
    }
}

impl Initiator for Password {
    fn begin(&self, _: &str) -> Box<dyn Proof> {
        Box::new(self.clone())
    }
}

impl Proof for Password {
    fn step<'a>(&'a mut self, challenge: &'a [u8]) -> Stepping<'a, Result<Option<Vec<u8>>, String>> {
        at_once(self.advance(challenge))
    }
}
