//! The steps of a SASL login, on the side that checks it and on the side that makes it.

pub mod gssapi;
pub mod jaas;
pub mod oauth;
pub mod plain;
pub mod scram;

use std::pin::Pin;

use crate::Principal;

pub type Stepping<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(scram::Hash),
    OAuthBearer,
    Gssapi,
}

/// One mechanism on one listener.
pub trait Acceptor: Send + Sync {
    fn begin(&self) -> Box<dyn Exchange>;
}

/// One client's login. It is dropped after a refusal, so nothing can follow one.
pub trait Exchange: Send {
    /// `now_ms` is of the wall clock.
    fn step<'a>(&'a mut self, message: &'a [u8], now_ms: i64) -> Stepping<'a, Result<Step, Refusal>>;

    /// The refusal that was decided, if the client left before it could be given.
    fn pending_refusal(&mut self) -> Option<Refusal> {
        None
    }
}

pub enum Step {
    Challenge(Vec<u8>),
    Done { reply: Vec<u8>, login: Login },
}

/// A verified identity.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Login {
    pub principal: Principal,
    /// When its credential ends, by the wall clock.
    pub expires_ms: Option<i64>,
}

/// No part of it holds a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal {
    /// For the operator.
    pub cause: String,
    /// For the client. Without it, the client hears only that its credentials are invalid.
    pub told: Option<String>,
    /// The name that the client gave, which nobody has verified.
    pub claimed: Option<String>,
}

/// This node's credentials for one mechanism.
pub trait Initiator: Send + Sync {
    fn begin(&self, host: &str) -> Box<dyn Proof>;
}

/// One login of this node to another.
pub trait Proof: Send {
    /// Takes an empty challenge, and then each answer of the server. `None` ends the login with success.
    fn step<'a>(&'a mut self, challenge: &'a [u8]) -> Stepping<'a, Result<Option<Vec<u8>>, String>>;
}

impl Mechanism {
    pub const ALL: [Self; 5] = [
        Self::Plain,
        Self::Scram(scram::Hash::Sha256),
        Self::Scram(scram::Hash::Sha512),
        Self::OAuthBearer,
        Self::Gssapi,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(scram::Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(scram::Hash::Sha512) => "SCRAM-SHA-512",
            Self::OAuthBearer => "OAUTHBEARER",
            Self::Gssapi => "GSSAPI",
        }
    }

    /// The classes under which JAAS text gives its options.
    fn modules(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["org.apache.kafka.common.security.plain.PlainLoginModule"],
            Self::Scram(_) => &["org.apache.kafka.common.security.scram.ScramLoginModule"],
            Self::OAuthBearer => &["org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"],
            Self::Gssapi => &[
                "com.sun.security.auth.module.Krb5LoginModule",
                "com.ibm.security.auth.module.Krb5LoginModule",
            ],
        }
    }

    pub fn has_passwords(self) -> bool {
        matches!(self, Self::Plain | Self::Scram(_))
    }
}

/// The outcome of a step that waits for nothing.
fn at_once<'a, T: Send + 'a>(outcome: T) -> Stepping<'a, T> {
    Box::pin(std::future::ready(outcome))
}

impl Refusal {
    pub fn because(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), told: None, claimed: None }
    }

    #[must_use]
    pub fn telling(self, told: impl Into<String>) -> Self {
        Self { told: Some(told.into()), ..self }
    }

    #[must_use]
    pub fn of(self, claimed: &str) -> Self {
        Self { claimed: Some(claimed.to_owned()), ..self }
    }
}
