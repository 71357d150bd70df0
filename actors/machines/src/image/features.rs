//! The feature levels that the cluster has finalized.

use imbl::OrdMap;
use klamm_protocol::features::{ELIGIBLE_LEADER_REPLICAS_VERSION, METADATA_VERSION, MetadataVersion};
use klamm_protocol::{FullName, Offset};

#[derive(Debug, Clone, Copy)]
pub struct Features<'a> {
    levels: &'a OrdMap<FullName, i16>,
    offset: Offset,
}

impl<'a> Features<'a> {
    /// Every feature above level 0, `metadata.version` included. The Raft log holds `kraft.version`.
    pub fn levels(self) -> impl Iterator<Item = (&'a str, i16)> {
        self.levels.iter().map(|(name, level)| (name.as_str(), *level))
    }

    /// A feature that was never finalized is at level 0.
    pub fn level(self, feature: &str) -> i16 {
        self.levels.get(feature).copied().unwrap_or(0)
    }

    /// `None` until the bootstrap records have been replayed, and at a level too old for Klamm.
    pub fn metadata_version(self) -> Option<MetadataVersion> {
        MetadataVersion::from_level(self.level(METADATA_VERSION))
    }

    /// Whether the controller tracks the replicas that could lead without being in the ISR.
    pub fn has_eligible_leaders(self) -> bool {
        self.level(ELIGIBLE_LEADER_REPLICAS_VERSION) > 0
    }

    /// Lets a client tell which of two answers is newer. As in Kafka, it is the image's offset.
    pub fn epoch(self) -> i64 {
        self.offset.0
    }

    pub(super) fn new(levels: &'a OrdMap<FullName, i16>, offset: Offset) -> Self {
        Self { levels, offset }
    }
}
