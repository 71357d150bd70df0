//! PLAIN: a name and a password, checked against the `user_NAME` options of the JAAS text, or by someone else.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest::{Digest, SHA256, digest};
use sasl::client::Mechanism as _;
use subtle::ConstantTimeEq;

use super::jaas::Module;
use super::{Acceptor, Exchange, Initiator, Login, Proof, Refusal, Step, Stepping, at_once};
use crate::Principal;

/// Passwords are compared by their digests, so that the time tells not even their length.
#[derive(Clone)]
pub struct Users {
    listed: Arc<HashMap<String, Digest>>,
    others: Option<Arc<dyn Verifier>>,
}

/// Knows the users that the JAAS text does not have.
pub trait Verifier: Send + Sync {
    /// An error says why the login fails, and holds no secret.
    fn verify<'a>(&'a self, name: &'a str, password: &'a str) -> Stepping<'a, Result<(), String>>;
}

/// This node's one message.
#[derive(Clone)]
pub struct Password(Option<Vec<u8>>);

impl Users {
    pub fn of(module: &Module) -> Self {
        let users = module.options_after("user_");
        let listed = users.map(|(name, password)| (name.to_owned(), digest(&SHA256, password.as_bytes())));
        Self { listed: Arc::new(listed.collect()), others: None }
    }

    #[must_use]
    pub fn or_else(self, others: Option<Arc<dyn Verifier>>) -> Self {
        Self { others, ..self }
    }

    async fn check(&self, message: &[u8]) -> Result<Step, Refusal> {
        let parts: Vec<_> = str::from_utf8(message).unwrap_or_default().splitn(4, '\0').collect();
        let [acting_as, name, password] = parts[..] else {
            let fault = "the message does not have the three parts of PLAIN";
            return Err(Refusal::because(fault).telling(format!("Authentication failed: {fault}")));
        };
        let given = digest(&SHA256, password.as_bytes());
        let verdict = match (self.listed.get(name), &self.others) {
            (Some(known), _) if !password.is_empty() && bool::from(known.as_ref().ct_eq(given.as_ref())) => {
                Ok(())
            }
            (Some(_), _) => Err(Refusal::because("the password is wrong").of(name)),
            // A client that mixes up its fields sends a password here, so an unknown name is not repeated.
            (None, Some(others)) if !name.is_empty() && !password.is_empty() => {
                others.verify(name, password).await.map_err(Refusal::because)
            }
            (None, _) => Err(Refusal::because("the JAAS text has no user of that name")),
        };
        let fault = match verdict {
            Err(fault) => fault,
            Ok(()) if !acting_as.is_empty() && acting_as != name => {
                Refusal::because("it asked to act as another user").of(name)
            }
            Ok(()) => {
                return Ok(Step::Done {
                    reply: Vec::new(),
                    login: Login { principal: Principal::user(name), expires_ms: None },
                });
            }
        };
        // Kafka's words, which clients and their users search for.
        Err(fault.telling("Authentication failed: Invalid username or password"))
    }
}

impl Acceptor for Users {
    fn begin(&self) -> Box<dyn Exchange> {
        Box::new(self.clone())
    }
}

impl Exchange for Users {
    fn step<'a>(&'a mut self, message: &'a [u8], _: i64) -> Stepping<'a, Result<Step, Refusal>> {
        Box::pin(self.check(message))
    }
}

impl Password {
    pub fn new(name: &str, password: &str) -> Self {
        Self(Some(sasl::client::mechanisms::Plain::new(name, password).initial()))
    }
}

impl Initiator for Password {
    fn begin(&self, _: &str) -> Box<dyn Proof> {
        Box::new(self.clone())
    }
}

impl Proof for Password {
    fn step<'a>(&'a mut self, _: &'a [u8]) -> Stepping<'a, Result<Option<Vec<u8>>, String>> {
        at_once(Ok(self.0.take()))
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    #[test]
    fn only_the_right_password_for_ones_own_name_passes() {
        let options = [("user_alice", "secret"), ("user_blank", ""), ("password", "own")];
        let users = Users::of(&Module {
            options: options.map(|(k, v)| (k.into(), v.into())).into(),
            ..Module::default()
        });
        let passes = |message: &str| {
            let step = pin!(users.check(message.as_bytes())).poll(&mut Context::from_waker(Waker::noop()));
            matches!(step, Poll::Ready(Ok(_)))
        };
        assert!(passes("\0alice\0secret") && passes("alice\0alice\0secret"));
        for message in
            ["\0alice\0secre", "admin\0alice\0secret", "\0alice\0secret\0", "\0blank\0", "\0\0own", ""]
        {
            assert!(!passes(message), "{message:?}");
        }
    }
}
