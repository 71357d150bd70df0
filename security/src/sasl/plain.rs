//! PLAIN: a name and a password, checked against the `user_NAME` options of the JAAS text.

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
pub struct Users(Arc<HashMap<String, Digest>>);

/// This node's one message.
#[derive(Clone)]
pub struct Password(Option<Vec<u8>>);

impl Users {
    pub fn of(module: &Module) -> Self {
        let users = module.options_after("user_");
        Self(Arc::new(
            users.map(|(name, password)| (name.to_owned(), digest(&SHA256, password.as_bytes()))).collect(),
        ))
    }

    fn check(&self, message: &[u8]) -> Result<Step, Refusal> {
        let parts: Vec<_> = str::from_utf8(message).unwrap_or_default().splitn(4, '\0').collect();
        let [acting_as, name, password] = parts[..] else {
            let fault = "the message does not have the three parts of PLAIN";
            return Err(Refusal::because(fault).telling(format!("Authentication failed: {fault}")));
        };
        let given = digest(&SHA256, password.as_bytes());
        let fault = match self.0.get(name) {
            // A client that mixes up its fields sends a password here, so an unknown name is not repeated.
            None => Refusal::because("the JAAS text has no user of that name"),
            Some(known) if password.is_empty() || !bool::from(known.as_ref().ct_eq(given.as_ref())) => {
                Refusal::because("the password is wrong").of(name)
            }
            Some(_) if !acting_as.is_empty() && acting_as != name => {
                Refusal::because("it asked to act as another user").of(name)
            }
            Some(_) => {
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
        at_once(self.check(message))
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
    use super::*;

    #[test]
    fn only_the_right_password_for_ones_own_name_passes() {
        let options = [("user_alice", "secret"), ("user_blank", ""), ("password", "own")];
        let users = Users::of(&Module {
            options: options.map(|(k, v)| (k.into(), v.into())).into(),
            ..Module::default()
        });
        let passes = |message: &str| users.check(message.as_bytes()).is_ok();
        assert!(passes("\0alice\0secret") && passes("alice\0alice\0secret"));
        for message in
            ["\0alice\0secre", "admin\0alice\0secret", "\0alice\0secret\0", "\0blank\0", "\0\0own", ""]
        {
            assert!(!passes(message), "{message:?}");
        }
    }
}
