//! What is wrong with a node's settings, and where it was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Everything that stops a start, one problem to a line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct SettingsError(pub Vec<Problem>);

/// An error or a warning. It never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub origin: Origin,
    pub message: String,
}

/// Where a setting was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// Nowhere that a user could edit.
    BuiltIn,
    File(Arc<Path>),
    Line(Arc<Path>, usize),
    Variable(String),
    Override,
}

impl Origin {
    pub(crate) fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { origin: self.clone(), message: message.into() }
    }
}

impl From<Problem> for SettingsError {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::BuiltIn => {}
            Origin::File(path) => write!(f, "{}: ", path.display())?,
            Origin::Line(path, line) => write!(f, "{}:{line}: ", path.display())?,
            Origin::Variable(name) => write!(f, "${}: ", name.escape_debug())?,
            Origin::Override => f.write_str("--override: ")?,
        }
        f.write_str(&self.message)
    }
}
