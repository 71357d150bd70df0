//! Why an actor ended.

use std::any::Any;
use std::fmt;

use super::Unanswered;

#[derive(Debug, Clone)]
pub struct Fault {
    pub severity: Severity,
    cause: String,
}

/// What the actor knows of its own fault. Its supervisor draws the conclusions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    /// Another actor's end caused it.
    Collateral,
    Ordinary,
    /// Starting again at once would meet the same fault.
    Lasting,
    /// The node cannot go on.
    Fatal,
}

impl Fault {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { severity: Severity::Ordinary, cause: cause.to_string() }
    }

    pub fn collateral(cause: impl fmt::Display) -> Self {
        Self { severity: Severity::Collateral, ..Self::new(cause) }
    }

    pub fn lasting(cause: impl fmt::Display) -> Self {
        Self { severity: Severity::Lasting, ..Self::new(cause) }
    }

    pub fn fatal(cause: impl fmt::Display) -> Self {
        Self { severity: Severity::Fatal, ..Self::new(cause) }
    }

    pub(crate) fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Self::new(format_args!("it panicked: {}", text.unwrap_or("no message")))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl From<Unanswered> for Fault {
    fn from(unanswered: Unanswered) -> Self {
        Self::new(unanswered)
    }
}
