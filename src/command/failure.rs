//! Why a command failed, and the exit code that says so.

use std::io;
use std::process::ExitCode;

use klamm_actors::OpenError;
use klamm_actors::format::FormatError;
use klamm_config::SettingsError;
use klamm_storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Start(#[from] OpenError),
    #[error(transparent)]
    Storage(#[from] StorageError),
    #[error(
        "If another replica of a damaged partition is in sync, the node copies it from there. If none is, stop the node and run `klamm repair FOLDER --apply`."
    )]
    Damaged,
    /// The report has named them.
    #[error("there are obstacles")]
    Obstacles,
    #[error(transparent)]
    Tool(#[from] klamm_tools::Failure),
    #[error("cannot {0}: {1}")]
    System(&'static str, io::Error),
    /// Of the cluster that `--nodes` runs.
    #[error("{0}")]
    Local(String),
    #[error("the node has stopped: {0}")]
    Stopped(String),
    #[error("interrupted again, so the stop was cut short. The next start will check the logs.")]
    Interrupted,
}

impl Failure {
    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Tool(failure) if failure.is_usage() => 2,
            Self::Tool(_)
            | Self::Format(_)
            | Self::Start(_)
            | Self::Storage(_)
            | Self::Damaged
            | Self::Obstacles
            | Self::System(..)
            | Self::Local(_)
            | Self::Stopped(_) => 1,
            Self::Usage(_) | Self::Settings(_) => 2,
            Self::Interrupted => 130,
        })
    }
}
