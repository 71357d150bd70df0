//! What the `meta.properties` of a node's directories say.

use std::path::PathBuf;
use std::sync::Arc;

use klamm_config::Settings;
use klamm_protocol::{ClusterId, DirectoryId, NodeId};
use klamm_storage::quorum::QuorumFiles;
use klamm_storage::{DirEntry, Disk, MetaProperties, StorageError};

use super::FormatError;

/// The metadata directory comes first in whichever list it is in.
#[derive(Default)]
pub(super) struct Survey {
    pub formatted: Vec<(PathBuf, MetaProperties)>,
    pub blank: Vec<PathBuf>,
    /// A node starts without these, but cannot be formatted.
    pub unreadable: Vec<(PathBuf, StorageError)>,
}

impl Survey {
    pub fn take(files: &Arc<dyn Disk>, settings: &Settings) -> Result<Self, FormatError> {
        let metadata = settings.metadata_log_dir();
        let others = settings.log_dirs().iter().filter(|path| *path != metadata);
        let mut survey = Self::default();
        for path in [metadata].into_iter().chain(others.clone()) {
            match MetaProperties::read(&**files, path) {
                Ok(Some(meta)) => survey.formatted.push((path.clone(), meta)),
                Ok(None) => survey.blank.push(path.clone()),
                Err(error) if error.is_io() && path != metadata => {
                    survey.unreadable.push((path.clone(), error))
                }
                Err(error) => return Err(error.into()),
            }
        }
        // Starting on an empty log instead would disown every topic. Another cluster's has an error of its own.
        let cluster_id = survey.cluster_id();
        let is_foreign = |path| {
            survey
                .formatted
                .iter()
                .any(|(own, meta)| own == path && Some(&meta.cluster_id) != cluster_id.as_ref())
        };
        let is_readable = |path: &PathBuf| survey.unreadable.iter().all(|(other, _)| other != path);
        for path in others.filter(|path| !is_foreign(*path) && is_readable(path)) {
            if QuorumFiles::new(files.clone(), path).exist()? {
                return Err(FormatError::MisplacedMetadata {
                    found: path.clone(),
                    expected: metadata.clone(),
                });
            }
        }
        Ok(survey)
    }

    pub fn cluster_id(&self) -> Option<ClusterId> {
        self.formatted.first().map(|(_, meta)| meta.cluster_id.clone())
    }

    pub fn first_with_partitions(&self, files: &Arc<dyn Disk>) -> Option<&PathBuf> {
        let is_partition =
            |entry: &DirEntry| entry.is_dir && entry.name.ends_with(|it: char| it.is_ascii_digit());
        let mut paths = self.formatted.iter().map(|(path, _)| path);
        paths.find(|path| files.list(path).is_ok_and(|entries| entries.iter().any(is_partition)))
    }

    pub fn check_ids(&self, cluster_id: &ClusterId, node_id: NodeId) -> Result<(), FormatError> {
        for (index, (path, meta)) in self.formatted.iter().enumerate() {
            let path = path.clone();
            if meta.cluster_id != *cluster_id {
                let (found, expected) = (meta.cluster_id.clone(), cluster_id.clone());
                return Err(FormatError::OtherCluster { path, found, expected });
            }
            if meta.node_id != node_id {
                return Err(FormatError::OtherNode { path, found: meta.node_id, expected: node_id });
            }
            let id = meta.directory_id;
            let twin = self.formatted[..index].iter().find(|(_, meta)| meta.directory_id == id);
            if let Some((first, _)) = twin.filter(|_| id != DirectoryId::MIGRATING) {
                return Err(FormatError::SameDirectoryId { first: first.clone(), second: path, id });
            }
        }
        Ok(())
    }
}
