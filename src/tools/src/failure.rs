//! Why a command failed.

use std::{fmt, io};

use klamm_config::SettingsError;
use klamm_protocol::wire::{DecodeError, EncodeError, StrBytes};
use klamm_protocol::{KafkaError, error_name};
use klamm_security::SetupError;

use crate::terminal::printable;

#[derive(Debug, Clone)]
pub struct Failure {
    text: String,
    kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Lasting,
    Usage,
    /// Another attempt may succeed.
    Passing,
    Refused(KafkaError),
    /// A refusal that would be repeated, whatever its code says.
    Settled(KafkaError),
    /// Whoever read the output has left, as `head` does.
    Unheard,
}

impl Failure {
    pub(crate) fn new(text: impl fmt::Display) -> Self {
        Self { text: text.to_string(), kind: Kind::Lasting }
    }

    pub(crate) fn usage(text: impl fmt::Display) -> Self {
        Self { kind: Kind::Usage, ..Self::new(text) }
    }

    pub(crate) fn passing(text: impl fmt::Display) -> Self {
        Self { kind: Kind::Passing, ..Self::new(text) }
    }

    pub(crate) fn of_output(error: io::Error) -> Self {
        let kind = if error.kind() == io::ErrorKind::BrokenPipe { Kind::Unheard } else { Kind::Lasting };
        Self { text: format!("cannot write the output: {error}"), kind }
    }

    /// Whether the arguments or the client's file are at fault.
    pub fn is_usage(&self) -> bool {
        self.kind == Kind::Usage
    }

    /// Whether the only fault is that nobody reads the output any more.
    pub fn is_unheard(&self) -> bool {
        self.kind == Kind::Unheard
    }

    pub(crate) fn is(&self, error: KafkaError) -> bool {
        [Kind::Refused(error), Kind::Settled(error)].contains(&self.kind)
    }

    pub(crate) fn may_pass(&self) -> bool {
        match self.kind {
            Kind::Refused(KafkaError::CorruptMessage) => false,
            Kind::Refused(KafkaError::ConcurrentTransactions) => true,
            Kind::Refused(error) => error.is_retriable(),
            kind => kind == Kind::Passing,
        }
    }

    #[must_use]
    pub(crate) fn lasting(self) -> Self {
        let kind = match self.kind {
            Kind::Refused(error) | Kind::Settled(error) => Kind::Settled(error),
            _ => Kind::Lasting,
        };
        Self { kind, ..self }
    }

    #[must_use]
    pub(crate) fn lasting_as(self, text: String) -> Self {
        Self { text, ..self.lasting() }
    }

    #[must_use]
    pub(crate) fn about(self, subject: impl fmt::Display) -> Self {
        Self { text: format!("{subject}: {}", self.text), ..self }
    }
}

/// For an error code that comes without a sentence.
pub(crate) fn check(code: i16) -> Result<(), Failure> {
    check_said(code, &None)
}

pub(crate) fn check_said(code: i16, sentence: &Option<StrBytes>) -> Result<(), Failure> {
    let Some(error) = KafkaError::try_from_code(code) else { return Ok(()) };
    let text = match sentence.as_deref().filter(|it| !it.is_empty()) {
        Some(sentence) => format!("{sentence} ({})", error_name(code)),
        None => error_name(code),
    };
    Err(Failure { text, kind: Kind::Refused(error) })
}

/// The one item that a response must have for the one that was asked about.
pub(crate) fn only<T>(items: impl IntoIterator<Item = T>) -> Result<T, Failure> {
    items.into_iter().next().ok_or_else(|| Failure::new("the response has no answer in it"))
}

/// Takes one refusal for success.
pub(crate) fn unless(error: KafkaError, outcome: Result<(), Failure>) -> Result<(), Failure> {
    outcome.or_else(|failure| if failure.is(error) { Ok(()) } else { Err(failure) })
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.text.lines().map(printable)).join("\n"))
    }
}

impl std::error::Error for Failure {}

macro_rules! from {
    ($($error:ty => $make:ident),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                Self::$make(error)
            }
        }
    )*};
}
from!(SettingsError => usage, SetupError => usage, DecodeError => new, EncodeError => new);
