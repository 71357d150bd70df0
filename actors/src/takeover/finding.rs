//! One thing that an operator should know before a swap.

use std::fmt::{self, Display};

/// The most names that one finding lists.
const MAX_NAMES: usize = 5;

/// It holds no secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    /// Otherwise it is a warning.
    pub is_obstacle: bool,
    pub kind: Kind,
    pub what: String,
    pub remedy: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Settings,
    LiveSettings,
    Directories,
    Metadata,
    Features,
    MessageFormat,
    RecordVersion,
    RemoteTier,
    Tenants,
    Extensions,
}

#[derive(Debug, thiserror::Error)]
#[error("Klamm cannot take this node over, and has changed nothing.{}", .0.iter().map(|it| format!("\n{it}")).collect::<String>())]
pub struct Obstacles(pub(super) Vec<Finding>);

impl Finding {
    pub fn obstacle(kind: Kind, what: impl Display, remedy: impl Into<String>) -> Self {
        Self { is_obstacle: true, kind, what: what.to_string(), remedy: remedy.into() }
    }

    pub fn warning(kind: Kind, what: impl Display, remedy: impl Into<String>) -> Self {
        Self { is_obstacle: false, ..Self::obstacle(kind, what, remedy) }
    }

    /// A value in the node's file that stops a start.
    pub fn setting(what: impl Display) -> Self {
        let remedy = "Correct or remove the setting, in a copy of the file if Kafka still needs it. If it names a \
                      Java plug-in that you need, write an extension in its place, or leave this node on Kafka.";
        Self::obstacle(Kind::Settings, what, remedy)
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weight = if self.is_obstacle { "Obstacle" } else { "Warning" };
        write!(f, "{weight} ({}): {}", self.kind.name(), self.what)?;
        if self.remedy.is_empty() { Ok(()) } else { write!(f, "\n  Remedy: {}", self.remedy) }
    }
}

impl Kind {
    /// Scripts rely on these.
    pub fn name(self) -> &'static str {
        match self {
            Self::Settings => "settings",
            Self::LiveSettings => "live-settings",
            Self::Directories => "directories",
            Self::Metadata => "metadata",
            Self::Features => "features",
            Self::MessageFormat => "message-format",
            Self::RecordVersion => "record-version",
            Self::RemoteTier => "remote-tier",
            Self::Tenants => "tenants",
            Self::Extensions => "extensions",
        }
    }
}

/// The first few in quotes, and how many more there are. `None` if there is none.
pub fn some_of(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(MAX_NAMES).map(|name| format!("{:?}", name.as_ref())).collect();
    match (shown.join(", "), names.count()) {
        _ if shown.is_empty() => None,
        (all, 0) => Some(all),
        (first, more) => Some(format!("{first} and {more} more")),
    }
}
