//! Preparing a node's directories as `kafka-storage.sh format` does, and checking them at each start.
//!
//! Everything here blocks.

mod bootstrap;
mod directories;
mod error;
#[cfg(test)]
mod tests;
mod voters;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_config::Settings;
use klamm_protocol::features::MetadataVersion;
use klamm_protocol::records::metadata::UserScramCredentialRecord;
use klamm_protocol::{ClusterId, DirectoryId};
use klamm_storage::quorum::QuorumFiles;
use klamm_storage::{Disk, MetaProperties, OsDisk, create_dirs};
use uuid::Uuid;

use bootstrap::Bootstrap;
use directories::Survey;
pub use error::FormatError;

use crate::runtime::now_ms;

#[derive(Debug, Clone)]
pub struct FormatOptions {
    pub cluster_id: ClusterId,
    /// Such as `4.1` or `4.4-IV2`. By default the highest that Klamm implements, as for every feature.
    pub release_version: Option<String>,
    pub features: Vec<(String, i16)>,
    pub initial_voters: InitialVoters,
    /// SCRAM credentials that the cluster begins with.
    pub credentials: Vec<UserScramCredentialRecord>,
    /// Format the blank directories, even if others are formatted.
    pub ignore_formatted: bool,
}

/// How a quorum without `controller.quorum.voters` begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InitialVoters {
    Unstated,
    /// `--standalone`: with this node alone.
    Standalone,
    /// `--initial-controllers`: with these, as `ID@HOST:PORT:DIRECTORY_ID,...`.
    Listed(String),
    /// `--no-initial-controllers`: this node joins a quorum that others began.
    Nobody,
}

/// A directory that [`format`] has prepared. It prints as a line for the operator.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Formatted {
    pub path: PathBuf,
    pub holds_metadata: bool,
    pub metadata_version: MetadataVersion,
}

/// Formats the node's blank directories, and returns them. Nothing is written unless all is in order.
pub fn format(settings: &Settings, options: &FormatOptions) -> Result<Vec<Formatted>, FormatError> {
    format_on(&os_disk(), settings, options)
}

/// As [`format`], with another way to reach the files.
pub fn format_on(
    files: &Arc<dyn Disk>,
    settings: &Settings,
    options: &FormatOptions,
) -> Result<Vec<Formatted>, FormatError> {
    let bootstrap = Bootstrap::plan(settings, options)?;
    let survey = Survey::take(files, settings)?;
    survey.check_ids(&options.cluster_id, settings.node_id())?;
    if let Some((_, error)) = survey.unreadable.first() {
        return Err(error.clone().into());
    }
    if let (Some((path, _)), false) = (survey.formatted.first(), options.ignore_formatted) {
        return Err(FormatError::AlreadyFormatted(path.clone()));
    }
    if options.initial_voters == InitialVoters::Standalone
        && survey.blank.contains(settings.metadata_log_dir())
        && let Some(used) = survey.first_with_partitions(files)
    {
        return Err(FormatError::SecondCluster(used.clone()));
    }

    let now_ms = now_ms();
    let mut done = Vec::new();
    for path in survey.blank {
        let holds_metadata = path == *settings.metadata_log_dir();
        create_dirs(&**files, &path)?;
        // meta.properties comes last, so that a crash leaves a directory that still counts as blank.
        if holds_metadata && settings.is_controller() {
            QuorumFiles::new(files.clone(), &path).write_snapshot(&bootstrap.checkpoint(now_ms), now_ms)?;
        }
        let voter_directory_id = bootstrap.directory_id_of(settings.node_id()).filter(|_| holds_metadata);
        let meta = MetaProperties {
            cluster_id: options.cluster_id.clone(),
            node_id: settings.node_id(),
            directory_id: voter_directory_id.unwrap_or_else(|| DirectoryId::generate(Uuid::new_v4)),
        };
        meta.write(&**files, &path)?;
        done.push(Formatted { path, holds_metadata, metadata_version: bootstrap.metadata_version });
    }
    Ok(done)
}

/// The cluster that the node's directories belong to, or `None` if all of them are blank.
pub fn stored_cluster_id(settings: &Settings) -> Result<Option<ClusterId>, FormatError> {
    Ok(Survey::take(&os_disk(), settings)?.cluster_id())
}

/// Checks that every directory was formatted for this node, and for one cluster.
pub fn verify(files: &Arc<dyn Disk>, settings: &Settings) -> Result<ClusterId, FormatError> {
    let survey = Survey::take(files, settings)?;
    if let Some(path) = survey.blank.first() {
        return Err(FormatError::Unformatted { path: path.clone(), cluster_id: survey.cluster_id() });
    }
    let cluster_id = survey.cluster_id().expect("a node has a directory, and none is blank");
    survey.check_ids(&cluster_id, settings.node_id())?;
    Ok(cluster_id)
}

fn os_disk() -> Arc<dyn Disk> {
    Arc::new(OsDisk)
}

impl FormatOptions {
    pub fn new(cluster_id: ClusterId) -> Self {
        Self {
            cluster_id,
            release_version: None,
            features: Vec::new(),
            initial_voters: InitialVoters::Unstated,
            credentials: Vec::new(),
            ignore_formatted: false,
        }
    }
}

impl fmt::Display for Formatted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.holds_metadata { "metadata" } else { "data" };
        write!(
            f,
            "Formatted the {kind} directory {:?} at metadata.version {}.",
            self.path, self.metadata_version
        )
    }
}
