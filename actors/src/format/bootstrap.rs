//! The feature levels, voters and credentials that a new cluster begins with.

use std::collections::BTreeMap;

use klamm_config::Settings;
use klamm_machines::raft::Membership;
use klamm_protocol::features::{Feature, KRAFT_VERSION, METADATA_VERSION, MetadataVersion, SUPPORTED};
use klamm_protocol::records::metadata::{FeatureLevelRecord, MetadataRecord, VersionedRecord};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{DirectoryId, NodeId};
use klamm_storage::quorum::{Snapshot, SnapshotId};

use super::{FormatError, FormatOptions, voters};

pub(super) struct Bootstrap {
    pub metadata_version: MetadataVersion,
    /// Without `metadata.version`, and without `kraft.version`, which Raft keeps.
    levels: BTreeMap<&'static str, i16>,
    membership: Option<Membership>,
    credentials: Vec<VersionedRecord>,
}

impl Bootstrap {
    pub fn plan(settings: &Settings, options: &FormatOptions) -> Result<Self, FormatError> {
        if options.cluster_id.as_str().trim().is_empty() {
            return Err(FormatError::EmptyClusterId);
        }

        let mut levels = BTreeMap::new();
        for &(ref name, level) in &options.features {
            let feature = Feature::named(name).ok_or_else(|| FormatError::UnknownFeature(name.clone()))?;
            if !feature.supports(level) {
                return Err(FormatError::UnsupportedLevel { feature, level });
            }
            levels.insert(feature.name, level);
        }
        let metadata_version = match (levels.remove(METADATA_VERSION), &options.release_version) {
            (Some(_), Some(_)) => return Err(FormatError::TwoReleases),
            (None, Some(release)) => release.parse()?,
            (level, None) => level.and_then(MetadataVersion::from_level).unwrap_or(MetadataVersion::LATEST),
        };
        let kraft_version = i16::from(settings.voters().is_empty());
        if let Some(level) = levels.remove(KRAFT_VERSION).filter(|level| *level != kraft_version) {
            return Err(FormatError::KRaftVersion(level));
        }
        for feature in
            SUPPORTED.iter().filter(|feature| ![METADATA_VERSION, KRAFT_VERSION].contains(&feature.name))
        {
            let level = *levels.entry(feature.name).or_insert(feature.default_level(metadata_version));
            if metadata_version < feature.needed_metadata_version(level) {
                return Err(FormatError::ReleaseTooOld { feature: *feature, level });
            }
        }

        let membership = voters::initial(settings, &options.initial_voters)?.map(Membership::initial);
        let credentials =
            options.credentials.iter().map(|it| VersionedRecord { record: it.clone().into(), version: 0 });
        Ok(Self { metadata_version, levels, membership, credentials: credentials.collect() })
    }

    /// The directory id under which the first voters list a node.
    pub fn directory_id_of(&self, node: NodeId) -> Option<DirectoryId> {
        self.membership.as_ref()?.voters.get(node)?.key.directory_id
    }

    pub fn checkpoint(&self, now_ms: i64) -> Snapshot {
        let levels = self.levels.iter().map(|(name, level)| (*name, *level)).filter(|(_, level)| *level > 0);
        let record = |(name, feature_level)| {
            let record = FeatureLevelRecord { name: StrBytes::from_static_str(name), feature_level };
            VersionedRecord { record: MetadataRecord::FeatureLevel(record), version: 0 }
        };
        let SnapshotId { end_offset, epoch } = SnapshotId::BOOTSTRAP;
        let first = (METADATA_VERSION, self.metadata_version.level());
        Snapshot {
            end_offset,
            epoch,
            timestamp_ms: now_ms,
            control: self.membership.iter().flat_map(Membership::records).collect(),
            records: [first].into_iter().chain(levels).map(record).chain(self.credentials.clone()).collect(),
        }
    }
}
