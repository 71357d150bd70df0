//! Why a node's directories cannot be formatted, or started from.

use std::path::PathBuf;

use klamm_protocol::features::{Feature, SUPPORTED, UnsupportedRelease};
use klamm_protocol::{ClusterId, DirectoryId, NodeId};
use klamm_storage::StorageError;

#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("{0:?} is already formatted. To format only the blank directories, add --ignore-formatted.")]
    AlreadyFormatted(PathBuf),
    #[error("{path:?} has no meta.properties. {}", how_to_format(cluster_id.as_ref()))]
    Unformatted { path: PathBuf, cluster_id: Option<ClusterId> },
    #[error(
        "{path:?} belongs to cluster {:?}, not to cluster {:?}. Check the directories and the cluster id.",
        found.as_str(),
        expected.as_str()
    )]
    OtherCluster { path: PathBuf, found: ClusterId, expected: ClusterId },
    #[error(
        "{path:?} belongs to node {found}, but node.id is {expected}. Check the directories and node.id."
    )]
    OtherNode { path: PathBuf, found: NodeId, expected: NodeId },
    #[error(
        "{first:?} and {second:?} have the same directory id, {id}. One is a copy of the other, or a link to it."
    )]
    SameDirectoryId { first: PathBuf, second: PathBuf, id: DirectoryId },
    #[error(
        "{found:?} holds a metadata log, but this node keeps its metadata in {expected:?}. \
         Set metadata.log.dir to the directory that has the log; by default it is the first of log.dirs."
    )]
    MisplacedMetadata { found: PathBuf, expected: PathBuf },

    #[error("The cluster id is empty. Every node of a cluster must be formatted with the same one.")]
    EmptyClusterId,
    #[error("{0}.")]
    Release(#[from] UnsupportedRelease),
    #[error(
        "--release-version and --feature metadata.version both set the metadata version. Give one of them."
    )]
    TwoReleases,
    #[error("There is no feature {0:?}. The features are {names}.", names = feature_names())]
    UnknownFeature(String),
    #[error("Klamm does not implement {}={level}. It has levels {} to {}.", feature.name, feature.min, feature.max)]
    UnsupportedLevel { feature: Feature, level: i16 },
    #[error("{}={level} needs metadata.version {} or later.", feature.name, feature.needed_metadata_version(*level))]
    ReleaseTooOld { feature: Feature, level: i16 },
    #[error(
        "kraft.version cannot be {0} here: it is 0 with controller.quorum.voters, and 1 without. \
         Leave --feature kraft.version out."
    )]
    KRaftVersion(i16),
    #[error(
        "controller.quorum.voters already names the voters. Leave out --standalone and --initial-controllers, \
         or replace that setting with controller.quorum.bootstrap.servers."
    )]
    VotersTwice,
    #[error(
        "Nothing names the first voters. Give --standalone, --initial-controllers or \
         --no-initial-controllers, or set controller.quorum.voters."
    )]
    NoVoters,
    #[error(
        "{0:?} holds partitions, so this node has been in a cluster, and as the only voter it would begin a second \
         one. To rejoin, format with --no-initial-controllers. To begin anew, empty that directory."
    )]
    SecondCluster(PathBuf),
    #[error("--standalone makes this node a voter, but process.roles lacks controller.")]
    StandaloneBroker,
    #[error("--initial-controllers has {0:?}, which is not ID@HOST:PORT:DIRECTORY_ID.")]
    BadVoter(String),
    #[error("--initial-controllers has node {0} twice.")]
    RepeatedVoter(NodeId),

    #[error(transparent)]
    Storage(#[from] StorageError),
}

fn how_to_format(cluster_id: Option<&ClusterId>) -> String {
    match cluster_id {
        Some(id) => format!(
            "If its disk is mounted and it is meant to be new, run `klamm format` with --cluster-id {:?} \
             and --ignore-formatted.",
            id.as_str()
        ),
        None => "Run `klamm format` first, or set CLUSTER_ID in the environment.".to_owned(),
    }
}

fn feature_names() -> String {
    SUPPORTED.map(|feature| feature.name).join(", ")
}
