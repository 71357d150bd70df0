//! The control records that Raft writes into its log and snapshots.

use bytes::Bytes;
use uuid::Uuid;

use super::{take_prefix, unreadable};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, Malformed, StrBytes};

#[derive(Debug, Clone, PartialEq)]
pub enum ControlRecord {
    LeaderChange(LeaderChangeMessage),
    SnapshotHeader(SnapshotHeaderRecord),
    SnapshotFooter(SnapshotFooterRecord),
    KRaftVersion(KRaftVersionRecord),
    Voters(VotersRecord),
}

impl ControlRecord {
    /// Two bytes of version, which is 0, and two of type. Types 0 and 1 end transactions.
    pub fn key(&self) -> [u8; 4] {
        let type_id = match self {
            Self::LeaderChange(_) => 2,
            Self::SnapshotHeader(_) => 3,
            Self::SnapshotFooter(_) => 4,
            Self::KRaftVersion(_) => 5,
            Self::Voters(_) => 6,
        };
        [0, 0, 0, type_id]
    }

    /// # Panics
    /// If the record's `version` is not one that it has.
    pub fn value(&self) -> Bytes {
        match self {
            Self::LeaderChange(record) => wire::encode(record, record.version),
            Self::SnapshotHeader(record) => wire::encode(record, record.version),
            Self::SnapshotFooter(record) => wire::encode(record, record.version),
            Self::KRaftVersion(record) => wire::encode(record, record.version),
            Self::Voters(record) => wire::encode(record, record.version),
        }
        .expect("a control record fits its own schema")
    }

    pub fn decode(key: &[u8], mut value: Bytes) -> Result<Self, DecodeError> {
        const WHAT: &str = "a control record";
        let [_, _, high, low, ..] = *key else {
            return Err(unreadable(WHAT, Malformed::Truncated));
        };
        // Each value begins with its own version, as an ordinary field.
        let version = take_prefix(&mut value.clone(), WHAT)?;
        match i16::from_be_bytes([high, low]) {
            2 => wire::decode(&mut value, version).map(Self::LeaderChange),
            3 => wire::decode(&mut value, version).map(Self::SnapshotHeader),
            4 => wire::decode(&mut value, version).map(Self::SnapshotFooter),
            5 => wire::decode(&mut value, version).map(Self::KRaftVersion),
            6 => wire::decode(&mut value, version).map(Self::Voters),
            other => Err(unreadable(WHAT, Malformed::UnknownType(other.into()))),
        }
    }
}

schema! {
    /// The first record of a leader in its epoch.
    record LeaderChangeMessage (versions 0..=1, flexible 0..) {
        version: i16;
        leader_id: i32;
        voters: Vec<LeaderChangeVoter>;
        granting_voters: Vec<LeaderChangeVoter>;
    }

    struct LeaderChangeVoter {
        voter_id: i32;
        voter_directory_id: Uuid, in(1..);
    }

    /// Opens a snapshot.
    record SnapshotHeaderRecord (versions 0..=0, flexible 0..) {
        version: i16;
        last_contained_log_timestamp: i64;
    }

    /// Closes a snapshot, and so proves it whole.
    record SnapshotFooterRecord (versions 0..=0, flexible 0..) {
        version: i16;
    }

    /// The level of `kraft.version` from here on.
    record KRaftVersionRecord (versions 0..=0, flexible 0..) {
        version: i16;
        k_raft_version: i16;
    }

    /// The voters from here on.
    record VotersRecord (versions 0..=0, flexible 0..) {
        version: i16;
        voters: Vec<Voter>;
    }

    struct Voter {
        voter_id: i32;
        voter_directory_id: Uuid;
        endpoints: Vec<Endpoint>;
        k_raft_version_feature: KRaftVersionFeature;
    }

    struct Endpoint {
        name: StrBytes;
        host: StrBytes;
        port: u16;
    }

    struct KRaftVersionFeature {
        min_supported_version: i16;
        max_supported_version: i16;
    }
}

pub(super) const LAYOUTS: &[&Layout] = &[
    LeaderChangeMessage::LAYOUT,
    SnapshotHeaderRecord::LAYOUT,
    SnapshotFooterRecord::LAYOUT,
    KRaftVersionRecord::LAYOUT,
    VotersRecord::LAYOUT,
];
