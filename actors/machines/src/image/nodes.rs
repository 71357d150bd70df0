//! The registrations of brokers and controllers.

use klamm_protocol::records::metadata::{
    BrokerEndpoint, BrokerFeature, BrokerRegistrationChangeRecord, ControllerEndpoint, ControllerFeature,
    RegisterBrokerRecord, RegisterControllerRecord,
};
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{BrokerEpoch, DirectoryId, IncarnationId, NodeId};
use uuid::Uuid;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BrokerImage {
    pub id: NodeId,
    pub epoch: BrokerEpoch,
    pub incarnation: IncarnationId,
    pub endpoints: Vec<Endpoint>,
    pub features: Vec<SupportedFeature>,
    pub rack: Option<String>,
    pub fenced: bool,
    pub in_controlled_shutdown: bool,
    /// Its log directories that are online. Empty if it registered before directories had ids.
    pub directories: Vec<DirectoryId>,
    /// The directories that take no new replicas, or `None` if the broker has not said.
    pub cordoned_directories: Option<Vec<DirectoryId>>,
    migrating_from_zookeeper: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ControllerImage {
    pub id: NodeId,
    pub incarnation: IncarnationId,
    pub endpoints: Vec<Endpoint>,
    pub features: Vec<SupportedFeature>,
    ready_for_zookeeper_migration: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub listener: String,
    pub host: String,
    pub port: u16,
    pub security_protocol: i16,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SupportedFeature {
    pub name: String,
    pub min_level: i16,
    pub max_level: i16,
}

impl BrokerImage {
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }

    /// Whether it may lead, or join an ISR.
    pub fn is_active(&self) -> bool {
        !self.fenced && !self.in_controlled_shutdown
    }

    /// Whether a replica that is assigned to `directory` can be served.
    pub fn is_online(&self, directory: DirectoryId) -> bool {
        match directory {
            DirectoryId::MIGRATING | DirectoryId::UNASSIGNED => true,
            DirectoryId::LOST => false,
            _ => self.directories.is_empty() || self.directories.contains(&directory),
        }
    }

    /// Whether some directory of it is not cordoned.
    pub fn takes_new_replicas(&self) -> bool {
        let cordoned = self.cordoned_directories.as_deref().unwrap_or_default();
        self.directories.is_empty() || self.directories.iter().any(|directory| !cordoned.contains(directory))
    }

    pub(super) fn from_record(record: &RegisterBrokerRecord) -> Self {
        Self {
            id: NodeId(record.broker_id),
            epoch: BrokerEpoch(record.broker_epoch),
            incarnation: IncarnationId(record.incarnation_id),
            endpoints: record.end_points.iter().map(Endpoint::from).collect(),
            features: record.features.iter().map(SupportedFeature::from).collect(),
            rack: record.rack.as_ref().map(ToString::to_string),
            fenced: record.fenced,
            in_controlled_shutdown: record.in_controlled_shutdown,
            directories: directories(&record.log_dirs),
            cordoned_directories: record.cordoned_log_dirs.as_deref().map(directories),
            migrating_from_zookeeper: record.is_migrating_zk_broker,
        }
    }

    pub(super) fn to_record(&self) -> RegisterBrokerRecord {
        let uuids = |directories: &[DirectoryId]| directories.iter().map(|directory| directory.0).collect();
        RegisterBrokerRecord {
            broker_id: self.id.0,
            is_migrating_zk_broker: self.migrating_from_zookeeper,
            incarnation_id: self.incarnation.0,
            broker_epoch: self.epoch.0,
            end_points: self.endpoints.iter().map(Into::into).collect(),
            features: self.features.iter().map(Into::into).collect(),
            rack: self.rack.clone().map(StrBytes::from_string),
            fenced: self.fenced,
            in_controlled_shutdown: self.in_controlled_shutdown,
            log_dirs: uuids(&self.directories),
            cordoned_log_dirs: self.cordoned_directories.as_deref().map(uuids),
        }
    }

    pub(super) fn change(&mut self, change: &BrokerRegistrationChangeRecord) {
        // 1 fences, -1 unfences and 0 leaves it as it is.
        if change.fenced != 0 {
            self.fenced = change.fenced > 0;
        }
        self.in_controlled_shutdown |= change.in_controlled_shutdown > 0;
        if !change.log_dirs.is_empty() {
            self.directories = directories(&change.log_dirs);
        }
        if let Some(cordoned) = &change.cordoned_log_dirs {
            self.cordoned_directories = Some(directories(cordoned));
        }
    }
}

impl ControllerImage {
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }

    pub(super) fn from_record(record: &RegisterControllerRecord) -> Self {
        Self {
            id: NodeId(record.controller_id),
            incarnation: IncarnationId(record.incarnation_id),
            endpoints: record.end_points.iter().map(Endpoint::from).collect(),
            features: record.features.iter().map(SupportedFeature::from).collect(),
            ready_for_zookeeper_migration: record.zk_migration_ready,
        }
    }

    pub(super) fn to_record(&self) -> RegisterControllerRecord {
        RegisterControllerRecord {
            controller_id: self.id.0,
            incarnation_id: self.incarnation.0,
            zk_migration_ready: self.ready_for_zookeeper_migration,
            end_points: self.endpoints.iter().map(Into::into).collect(),
            features: self.features.iter().map(Into::into).collect(),
        }
    }
}

/// Brokers and controllers list their endpoints and features in types that differ only in name.
macro_rules! convert_to_and_from {
    ($endpoint:ident, $feature:ident) => {
        impl From<&$endpoint> for Endpoint {
            fn from(endpoint: &$endpoint) -> Self {
                Self {
                    listener: endpoint.name.to_string(),
                    host: endpoint.host.to_string(),
                    port: endpoint.port,
                    security_protocol: endpoint.security_protocol,
                }
            }
        }

        impl From<&Endpoint> for $endpoint {
            fn from(endpoint: &Endpoint) -> Self {
                Self {
                    name: StrBytes::from_string(endpoint.listener.clone()),
                    host: StrBytes::from_string(endpoint.host.clone()),
                    port: endpoint.port,
                    security_protocol: endpoint.security_protocol,
                }
            }
        }

        impl From<&$feature> for SupportedFeature {
            fn from(feature: &$feature) -> Self {
                Self {
                    name: feature.name.to_string(),
                    min_level: feature.min_supported_version,
                    max_level: feature.max_supported_version,
                }
            }
        }

        impl From<&SupportedFeature> for $feature {
            fn from(feature: &SupportedFeature) -> Self {
                Self {
                    name: StrBytes::from_string(feature.name.clone()),
                    min_supported_version: feature.min_level,
                    max_supported_version: feature.max_level,
                }
            }
        }
    };
}

convert_to_and_from!(BrokerEndpoint, BrokerFeature);
convert_to_and_from!(ControllerEndpoint, ControllerFeature);

fn directories(uuids: &[Uuid]) -> Vec<DirectoryId> {
    uuids.iter().copied().map(DirectoryId).collect()
}
