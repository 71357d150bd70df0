//! The features that a cluster finalizes, and the levels of each that Klamm implements.

use std::fmt;
use std::str::FromStr;

pub const METADATA_VERSION: &str = "metadata.version";
pub const KRAFT_VERSION: &str = "kraft.version";
pub const GROUP_VERSION: &str = "group.version";
pub const TRANSACTION_VERSION: &str = "transaction.version";
pub const SHARE_VERSION: &str = "share.version";
pub const STREAMS_VERSION: &str = "streams.version";
pub const ELIGIBLE_LEADER_REPLICAS_VERSION: &str = "eligible.leader.replicas.version";

/// A feature, with the lowest and the highest level that Klamm implements. Level 0 means off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Feature {
    pub name: &'static str,
    pub min: i16,
    pub max: i16,
}

pub const SUPPORTED: [Feature; 7] = [
    Feature { name: METADATA_VERSION, min: MetadataVersion::LOWEST.0, max: MetadataVersion::LATEST.0 },
    Feature { name: KRAFT_VERSION, min: 0, max: 1 },
    Feature { name: GROUP_VERSION, min: 0, max: 1 },
    Feature { name: TRANSACTION_VERSION, min: 0, max: 2 },
    Feature { name: SHARE_VERSION, min: 0, max: 2 },
    Feature { name: STREAMS_VERSION, min: 0, max: 1 },
    Feature { name: ELIGIBLE_LEADER_REPLICAS_VERSION, min: 0, max: 1 },
];

impl Feature {
    pub fn named(name: &str) -> Option<Self> {
        SUPPORTED.into_iter().find(|feature| feature.name == name)
    }

    pub fn supports(self, level: i16) -> bool {
        (self.min..=self.max).contains(&level)
    }

    /// The lowest `metadata.version` at which a cluster can have this feature at `level`.
    pub fn needed_metadata_version(self, level: i16) -> MetadataVersion {
        match (self.name, level) {
            (ELIGIBLE_LEADER_REPLICAS_VERSION, 1..) => MetadataVersion::ELIGIBLE_LEADERS,
            _ => MetadataVersion::LOWEST,
        }
    }

    /// The level that a cluster gets when it is formatted at `version`.
    pub fn default_level(self, version: MetadataVersion) -> i16 {
        match self.name {
            ELIGIBLE_LEADER_REPLICAS_VERSION if version < MetadataVersion::ELIGIBLE_LEADERS_BY_DEFAULT => 0,
            TRANSACTION_VERSION if version < MetadataVersion::TRANSACTION_VERSIONS => 0,
            GROUP_VERSION if version < MetadataVersion::CONSUMER_GROUPS => 0,
            SHARE_VERSION if version < MetadataVersion::SHARE_GROUPS => 0,
            SHARE_VERSION if version < MetadataVersion::DEAD_LETTERS => 1,
            STREAMS_VERSION if version < MetadataVersion::STREAMS_GROUPS => 0,
            _ => self.max,
        }
    }
}

/// A level of `metadata.version` that Klamm supports. It prints and parses as `4.4-IV2`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetadataVersion(i16);

/// From [`MetadataVersion::LOWEST`] up, one a level.
const NAMES: [&str; 13] = [
    "3.9-IV0", "4.0-IV0", "4.0-IV1", "4.0-IV2", "4.0-IV3", "4.1-IV0", "4.1-IV1", "4.2-IV0", "4.2-IV1",
    "4.3-IV0", "4.4-IV0", "4.4-IV1", "4.4-IV2",
];

impl MetadataVersion {
    /// 3.9-IV0. From here on controllers register, and replicas are assigned to directories.
    pub const LOWEST: Self = Self(21);
    pub const LATEST: Self = Self(Self::LOWEST.0 + NAMES.len() as i16 - 1);
    const CONSUMER_GROUPS: Self = Self(22);
    const ELIGIBLE_LEADERS: Self = Self(23);
    const TRANSACTION_VERSIONS: Self = Self(24);
    const ELIGIBLE_LEADERS_BY_DEFAULT: Self = Self(26);
    const SHARE_GROUPS: Self = Self(28);
    const STREAMS_GROUPS: Self = Self(29);
    const CORDONED_DIRECTORIES: Self = Self(30);
    const DEAD_LETTERS: Self = Self(31);
    const NETWORKS_IN_ACLS: Self = Self(32);
    const UNREGISTERED_CONTROLLERS: Self = Self(33);

    pub fn from_level(level: i16) -> Option<Self> {
        (Self::LOWEST.0..=Self::LATEST.0).contains(&level).then_some(Self(level))
    }

    pub fn level(self) -> i16 {
        self.0
    }

    pub fn has_cordoned_directories(self) -> bool {
        self >= Self::CORDONED_DIRECTORIES
    }

    pub fn has_networks_in_acls(self) -> bool {
        self >= Self::NETWORKS_IN_ACLS
    }

    pub fn can_unregister_controllers(self) -> bool {
        self >= Self::UNREGISTERED_CONTROLLERS
    }

    /// Whether no level above `lower`, up to this one, changed what the metadata log can hold.
    pub fn has_the_records_of(self, lower: Self) -> bool {
        [
            Self::ELIGIBLE_LEADERS,
            Self::CORDONED_DIRECTORIES,
            Self::NETWORKS_IN_ACLS,
            Self::UNREGISTERED_CONTROLLERS,
        ]
        .iter()
        .all(|&changed| changed <= lower || changed > self)
    }

    pub fn register_broker_record_version(self) -> i16 {
        if self.has_cordoned_directories() { 4 } else { 3 }
    }

    /// Of both `PartitionRecord` and `PartitionChangeRecord`.
    pub fn partition_record_version(self) -> i16 {
        if self >= Self::ELIGIBLE_LEADERS { 2 } else { 1 }
    }
}

impl fmt::Display for MetadataVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES[(self.0 - Self::LOWEST.0) as usize])
    }
}

impl FromStr for MetadataVersion {
    type Err = UnsupportedRelease;

    /// A release alone, such as `4.1` or `4.1.2`, means its last level.
    fn from_str(text: &str) -> Result<Self, UnsupportedRelease> {
        let release = text.match_indices('.').nth(1).map_or(text, |(patch, _)| &text[..patch]);
        let is_meant = |name: &&str| *name == text || name.split('-').next() == Some(release);
        let index = NAMES.iter().rposition(is_meant).ok_or_else(|| UnsupportedRelease(text.to_owned()))?;
        Ok(Self(Self::LOWEST.0 + index as i16))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a metadata version that Klamm supports. Those run from {lowest} to {latest}",
    lowest = MetadataVersion::LOWEST,
    latest = MetadataVersion::LATEST
)]
pub struct UnsupportedRelease(String);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_releases_give_the_levels_that_kafka_has() {
        let level = |text: &str| text.parse().map(MetadataVersion::level).ok();
        assert_eq!(level("4.4-IV2"), Some(33));
        assert_eq!(level("4.0-IV1"), Some(23));
        assert_eq!(level("4.0"), Some(25));
        assert_eq!(level("4.1.2"), Some(27));
        assert_eq!(level("3.8"), None);
        assert_eq!(level("4.5-IV0"), None);
        assert_eq!(MetadataVersion::from_level(30).unwrap().to_string(), "4.3-IV0");
    }
}
