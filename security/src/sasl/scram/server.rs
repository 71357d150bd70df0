//! The side of SCRAM that checks.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use klamm_protocol::records::metadata::UserScramCredentialRecord;
use subtle::ConstantTimeEq;

use super::{Hash, attribute, new_nonce, unescape};
use crate::sasl::{Acceptor, Exchange, Login, Refusal, Step, Stepping, at_once};

/// Where credentials are kept.
pub trait Accounts: Send + Sync {
    /// `name` is a user's, or with `is_token` the id of a delegation token. An error says why there is none.
    fn find(&self, hash: Hash, name: &str, is_token: bool, now_ms: i64) -> Result<Account, &'static str>;
}

#[derive(Clone)]
pub struct Account {
    pub keys: UserScramCredentialRecord,
    pub login: Login,
}

#[derive(Clone)]
pub struct Server {
    hash: Hash,
    accounts: Arc<dyn Accounts>,
    challenged: Option<Challenged>,
}

#[derive(Clone)]
struct Challenged {
    account: Account,
    /// The start of the first message, in the form in which the last one must repeat it.
    binding: String,
    client_nonce: String,
    /// The client's, and then ours. Ours is new each time, so a recorded exchange is of no use.
    nonce: String,
    transcript: String,
}

struct FirstMessage<'a> {
    header: &'a str,
    bare: &'a str,
    name: String,
    nonce: &'a str,
    is_token: bool,
}

impl Server {
    pub fn new(hash: Hash, accounts: Arc<dyn Accounts>) -> Self {
        Self { hash, accounts, challenged: None }
    }

    pub fn advance(&mut self, message: &[u8], now_ms: i64) -> Result<Step, Refusal> {
        let message = str::from_utf8(message).map_err(|_| Refusal::because("the message is not UTF-8"))?;
        match self.challenged.take() {
            None => self.challenge(message, now_ms),
            Some(challenged) => {
                let reply = challenged.verify(self.hash, message);
                let reply =
                    reply.map_err(|cause| Refusal::because(cause).of(&challenged.account.keys.name))?;
                Ok(Step::Done { reply: reply.into(), login: challenged.account.login })
            }
        }
    }

    fn challenge(&mut self, message: &str, now_ms: i64) -> Result<Step, Refusal> {
        let first = FirstMessage::parse(message).ok_or_else(|| {
            Refusal::because("the first message is malformed, or asks to act as another user")
        })?;
        let account =
            self.accounts.find(self.hash, &first.name, first.is_token, now_ms).map_err(Refusal::because)?;
        let nonce = format!("{}{}", first.nonce, new_nonce());
        let challenge = format!(
            "r={nonce},s={},i={}",
            BASE64_STANDARD.encode(&account.keys.salt),
            account.keys.iterations
        );
        self.challenged = Some(Challenged {
            account,
            binding: BASE64_STANDARD.encode(first.header),
            client_nonce: first.nonce.to_owned(),
            nonce,
            transcript: format!("{},{challenge}", first.bare),
        });
        Ok(Step::Challenge(challenge.into()))
    }
}

impl<'a> FirstMessage<'a> {
    fn parse(message: &'a str) -> Option<Self> {
        // `y` is a client that could bind to the channel, and has seen that we cannot.
        let (acting_as, bare) = message.strip_prefix(['n', 'y'])?.strip_prefix(',')?.split_once(',')?;
        let mut attributes = bare.split(',');
        let (name, nonce) = (attribute(&mut attributes, "n")?, attribute(&mut attributes, "r")?);
        let is_sound = !nonce.is_empty()
            && nonce.bytes().all(|it| it.is_ascii_graphic())
            && (acting_as.is_empty() || acting_as.strip_prefix("a=") == Some(name));
        is_sound.then_some(Self {
            header: &message[..message.len() - bare.len()],
            bare,
            name: unescape(name)?,
            nonce,
            is_token: attributes.any(|extension| extension.eq_ignore_ascii_case("tokenauth=true")),
        })
    }
}

impl Challenged {
    fn verify(&self, hash: Hash, message: &str) -> Result<String, &'static str> {
        const MALFORMED: &str = "the last message is malformed";
        let (signed, proof) = message.rsplit_once(",p=").ok_or(MALFORMED)?;
        let (mut attributes, proof) =
            (signed.split(','), BASE64_STANDARD.decode(proof).map_err(|_| MALFORMED)?);
        let (binding, nonce) =
            attribute(&mut attributes, "c").zip(attribute(&mut attributes, "r")).ok_or(MALFORMED)?;
        // librdkafka before 2.6.1 puts its own nonce before the whole one.
        let is_fresh = nonce == self.nonce || nonce.strip_prefix(&self.client_nonce) == Some(&self.nonce);
        if !is_fresh || binding != self.binding {
            return Err("the last message belongs to another exchange");
        }
        let (keys, transcript) = (&self.account.keys, format!("{},{signed}", self.transcript));
        let signature = hash.hmac(&keys.stored_key, &transcript);
        let is_right = proof.len() == signature.len()
            && bool::from(hash.digest(&sasl::common::xor(&proof, &signature)).ct_eq(&keys.stored_key));
        match is_right {
            true => Ok(format!("v={}", BASE64_STANDARD.encode(hash.hmac(&keys.server_key, &transcript)))),
            false => Err("the password is wrong"),
        }
    }
}

impl Acceptor for Server {
    fn begin(&self) -> Box<dyn Exchange> {
        Box::new(self.clone())
    }
}

impl Exchange for Server {
    fn step<'a>(&'a mut self, message: &'a [u8], now_ms: i64) -> Stepping<'a, Result<Step, Refusal>> {
        at_once(self.advance(message, now_ms))
    }
}
