//! Who votes: a list from the settings, or from `kraft.version` 1 on, whatever the log last said.

use std::sync::Arc;

use klamm_protocol::features::{Feature, KRAFT_VERSION};
use klamm_protocol::records::control::{
    self, ControlRecord, KRaftVersionFeature, KRaftVersionRecord, VotersRecord,
};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{DirectoryId, NodeId};

use super::ReplicaKey;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Membership {
    pub kraft_version: i16,
    pub voters: VoterSet,
    /// False while only this node's settings or its bootstrap checkpoint name the voters.
    replicated: bool,
}

/// Voters in order of id.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct VoterSet(Arc<[Voter]>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Voter {
    pub key: ReplicaKey,
    pub endpoints: Vec<Endpoint>,
    /// The lowest and the highest `kraft.version` that it can run.
    pub kraft_versions: (i16, i16),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub listener: String,
    pub host: String,
    pub port: u16,
}

impl Membership {
    /// The voters of `controller.quorum.voters`.
    pub fn configured(voters: VoterSet) -> Self {
        Self { kraft_version: 0, voters, replicated: false }
    }

    /// The first voters of a dynamic quorum.
    pub fn initial(voters: VoterSet) -> Self {
        Self { kraft_version: 1, voters, replicated: false }
    }

    /// Follows a control record of the bootstrap checkpoint, which other replicas never fetch.
    pub fn apply_bootstrap(&mut self, record: &ControlRecord) {
        self.apply(record);
        self.replicated = false;
    }

    /// Follows a control record of the log, or of one of its snapshots.
    pub fn apply(&mut self, record: &ControlRecord) {
        match record {
            ControlRecord::KRaftVersion(version) => self.kraft_version = version.k_raft_version,
            ControlRecord::Voters(voters) => {
                self.voters = voters.voters.iter().map(Voter::from_record).collect();
                self.replicated = true;
            }
            _ => {}
        }
    }

    /// The control records that say all this, for a snapshot. A static quorum has none.
    pub fn records(&self) -> Vec<ControlRecord> {
        if self.kraft_version == 0 {
            return Vec::new();
        }
        let version = KRaftVersionRecord { k_raft_version: self.kraft_version, ..Default::default() };
        vec![ControlRecord::KRaftVersion(version), self.voters.to_record()]
    }

    /// What a new leader must append, so that the log names the voters and its own address is current.
    pub(super) fn restate(&self, leader: &Voter) -> Vec<ControlRecord> {
        let restated = Self { voters: self.voters.with(leader), replicated: true, ..*self };
        if restated == *self { Vec::new() } else { restated.records() }
    }
}

impl VoterSet {
    pub fn iter(&self) -> impl Iterator<Item = &Voter> {
        self.0.iter()
    }

    pub fn get(&self, id: NodeId) -> Option<&Voter> {
        self.iter().find(|voter| voter.key.id == id)
    }

    pub fn includes(&self, replica: ReplicaKey) -> bool {
        self.iter().any(|voter| voter.key.names(replica))
    }

    /// Whether `replica` is a voter, and there is no other.
    pub fn is_only(&self, replica: ReplicaKey) -> bool {
        matches!(&*self.0, [only] if only.key.names(replica))
    }

    pub(super) fn majority(&self) -> usize {
        self.0.len() / 2 + 1
    }

    /// With `current` in the place of the entry that names it, if there is one.
    pub(super) fn with(&self, current: &Voter) -> Self {
        self.iter().map(|voter| if voter.key.names(current.key) { current } else { voter }.clone()).collect()
    }

    pub(super) fn to_record(&self) -> ControlRecord {
        let voters = self.iter().map(Voter::to_record).collect();
        ControlRecord::Voters(VotersRecord { voters, ..Default::default() })
    }
}

impl FromIterator<Voter> for VoterSet {
    fn from_iter<I: IntoIterator<Item = Voter>>(voters: I) -> Self {
        let mut voters: Vec<Voter> = voters.into_iter().collect();
        voters.sort_by_key(|voter| voter.key);
        Self(voters.into())
    }
}

impl Voter {
    /// A voter that runs the same versions as Klamm.
    pub fn new(key: ReplicaKey, endpoints: Vec<Endpoint>) -> Self {
        let kraft = Feature::named(KRAFT_VERSION).expect("Klamm implements kraft.version");
        Self { key, endpoints, kraft_versions: (kraft.min, kraft.max) }
    }

    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener.eq_ignore_ascii_case(listener))
    }

    pub(super) fn runs(&self, kraft_version: i16) -> bool {
        (self.kraft_versions.0..=self.kraft_versions.1).contains(&kraft_version)
    }

    fn from_record(voter: &control::Voter) -> Self {
        let endpoints = voter.endpoints.iter().map(|endpoint| Endpoint {
            listener: endpoint.name.to_string(),
            host: endpoint.host.to_string(),
            port: endpoint.port,
        });
        let versions = &voter.k_raft_version_feature;
        Self {
            key: ReplicaKey::new(NodeId(voter.voter_id), DirectoryId(voter.voter_directory_id)),
            endpoints: endpoints.collect(),
            kraft_versions: (versions.min_supported_version, versions.max_supported_version),
        }
    }

    fn to_record(&self) -> control::Voter {
        let endpoints = self.endpoints.iter().map(|endpoint| control::Endpoint {
            name: StrBytes::from_string(endpoint.listener.clone()),
            host: StrBytes::from_string(endpoint.host.clone()),
            port: endpoint.port,
        });
        control::Voter {
            voter_id: self.key.id.0,
            voter_directory_id: self.key.directory_id_or_zero().0,
            endpoints: endpoints.collect(),
            k_raft_version_feature: KRaftVersionFeature {
                min_supported_version: self.kraft_versions.0,
                max_supported_version: self.kraft_versions.1,
            },
        }
    }
}
