//! How brokers and controllers join the cluster.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_protocol::features::{KRAFT_VERSION, METADATA_VERSION};
use klamm_protocol::messages::{
    BrokerRegistrationRequest, BrokerRegistrationResponse, ControllerRegistrationRequest,
    ControllerRegistrationResponse,
};
use klamm_protocol::records::metadata::{
    BrokerEndpoint, BrokerFeature, ControllerEndpoint, ControllerFeature, RegisterBrokerRecord,
    RegisterControllerRecord,
};
use klamm_protocol::{ApiError, DirectoryId, KafkaError, NodeId};

use super::answers::code_and_message;
use super::{Draft, Operation, elections};
use crate::image::{BrokerImage, Image};

/// Copies a request's listeners or features into the types that a record has for them.
macro_rules! copied {
    ($items:expr => $record:ident { $($field:ident),* }) => {
        $items.iter().map(|item| $record { $($field: Clone::clone(&item.$field)),* }).collect()
    };
}

impl Operation for BrokerRegistrationRequest {
    const ATOMIC: bool = false;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<BrokerRegistrationResponse, ApiError> {
        let id = NodeId(self.broker_id.0);
        if let Err(error) = check_broker(self, draft) {
            // The response has no room for the reason, so the log is the only place to find it.
            draft.warn(format!(
                "broker {id} may not register: {}",
                error.message.as_deref().unwrap_or_default()
            ));
            return Ok(self.refusal(&error));
        }
        let same_run =
            draft.image.broker(id).filter(|known| known.incarnation.0 == self.incarnation_id).cloned();
        if same_run.is_none() {
            // A run that stopped cleanly left its epoch on the disk, with all that it had been sent.
            let stopped_cleanly =
                draft.image.broker(id).is_some_and(|known| known.epoch.0 == self.previous_broker_epoch);
            if stopped_cleanly || !draft.image.features().has_eligible_leaders() {
                elections::withdraw(draft, id);
            } else {
                elections::distrust(draft, id);
            }
            draft.sessions.end(id);
        }
        let broker_epoch = same_run.as_ref().map_or(draft.next_offset().0, |known| known.epoch.0);
        draft.write(RegisterBrokerRecord {
            broker_id: id.0,
            incarnation_id: self.incarnation_id,
            broker_epoch,
            end_points: copied!(self.listeners => BrokerEndpoint { name, host, port, security_protocol }),
            features: copied!(self.features => BrokerFeature { name, min_supported_version, max_supported_version }),
            rack: self.rack.clone(),
            fenced: same_run.as_ref().is_none_or(|known| known.fenced),
            in_controlled_shutdown: same_run.is_some_and(|known| known.in_controlled_shutdown),
            log_dirs: self.log_dirs.clone(),
            ..Default::default()
        });
        draft.inform(format!("broker {id} is registered, at epoch {broker_epoch}"));
        Ok(BrokerRegistrationResponse::default().with_broker_epoch(broker_epoch))
    }

    fn refusal(&self, error: &ApiError) -> BrokerRegistrationResponse {
        BrokerRegistrationResponse::default().with_error_code(error.code())
    }
}

impl Operation for ControllerRegistrationRequest {
    const ATOMIC: bool = true;

    fn decide(&self, _version: i16, draft: &mut Draft) -> Result<ControllerRegistrationResponse, ApiError> {
        check_listeners(self.listeners.iter().map(|listener| (&*listener.name, listener.security_protocol)))?;
        draft.write(RegisterControllerRecord {
            controller_id: self.controller_id,
            incarnation_id: self.incarnation_id,
            zk_migration_ready: false,
            end_points: copied!(self.listeners => ControllerEndpoint { name, host, port, security_protocol }),
            features: copied!(self.features => ControllerFeature { name, min_supported_version, max_supported_version }),
        });
        Ok(ControllerRegistrationResponse::default())
    }

    fn refusal(&self, error: &ApiError) -> ControllerRegistrationResponse {
        let (code, message) = code_and_message::<()>(Err(error));
        ControllerRegistrationResponse::default().with_error_code(code).with_error_message(message)
    }
}

/// The registration that a broker's request claims to come from.
pub(super) fn registered(image: &Image, id: i32, epoch: i64) -> Result<Arc<BrokerImage>, ApiError> {
    let broker = image.broker(NodeId(id)).filter(|broker| broker.epoch.0 == epoch);
    broker.cloned().ok_or_else(|| KafkaError::StaleBrokerEpoch.into())
}

fn check_broker(request: &BrokerRegistrationRequest, draft: &Draft) -> Result<(), ApiError> {
    let (id, cluster) = (NodeId(request.broker_id.0), &draft.identity.cluster);
    if *request.cluster_id != *cluster.as_str() {
        let message = format!("it is of cluster {:?}, and this is {cluster}", request.cluster_id.as_str());
        return Err(ApiError::new(KafkaError::InconsistentClusterId, message));
    }
    let is_another_run =
        draft.image.broker(id).is_some_and(|known| known.incarnation.0 != request.incarnation_id);
    if is_another_run && draft.sessions.is_alive(id, draft.now_ms) {
        let message = "another process has that id, or had it less than broker.session.timeout.ms ago";
        return Err(ApiError::new(KafkaError::DuplicateBrokerRegistration, message));
    }
    if request.is_migrating_zk_broker {
        return Err(ApiError::new(KafkaError::BrokerIdNotRegistered, "it is still run by ZooKeeper"));
    }
    if id < NodeId::ZERO {
        return Err(invalid("its id is negative"));
    }
    check_directories(request, &draft.image)?;
    check_listeners(request.listeners.iter().map(|listener| (&*listener.name, listener.security_protocol)))?;
    check_features(request, &draft.image)
}

fn check_directories(request: &BrokerRegistrationRequest, image: &Image) -> Result<(), ApiError> {
    let directories: BTreeSet<DirectoryId> = request.log_dirs.iter().copied().map(DirectoryId).collect();
    if directories.is_empty() {
        return Err(invalid("it names no log directory"));
    }
    if directories.len() < request.log_dirs.len() {
        return Err(invalid("two of its log directories have the same id"));
    }
    if let Some(reserved) = directories.iter().find(|directory| directory.is_reserved()) {
        return Err(invalid(format!("its directory id {reserved} is a reserved one")));
    }
    for other in image.brokers().filter(|other| other.id.0 != request.broker_id.0) {
        if let Some(taken) = other.directories.iter().find(|directory| directories.contains(directory)) {
            return Err(invalid(format!("its directory id {taken} belongs to broker {}", other.id)));
        }
    }
    Ok(())
}

/// Kafka's nodes could not replay a record with a listener that fails this.
fn check_listeners<'a>(listeners: impl Iterator<Item = (&'a str, i16)>) -> Result<(), ApiError> {
    const SECURITY_PROTOCOLS: std::ops::RangeInclusive<i16> = 0..=3;
    let mut names = BTreeSet::new();
    for (name, security_protocol) in listeners {
        if name.is_empty() || !names.insert(name) {
            return Err(invalid(format!("the listener name {name:?} is empty or repeated")));
        }
        if !SECURITY_PROTOCOLS.contains(&security_protocol) {
            return Err(invalid(format!(
                "listener {name:?} has the unknown security protocol {security_protocol}"
            )));
        }
    }
    Ok(())
}

/// A broker must support the finalized level of every feature. One that it does not name, it lacks.
fn check_features(request: &BrokerRegistrationRequest, image: &Image) -> Result<(), ApiError> {
    let finalized = image.features();
    let check = |name: &str, min: i16, max: i16| match finalized.level(name) {
        // Raft admits or refuses a node by this one itself.
        _ if name == KRAFT_VERSION => Ok(()),
        level if (min..=max).contains(&level) => Ok(()),
        level => Err(ApiError::new(
            KafkaError::UnsupportedVersion,
            format!("the cluster has {name:?} at level {level}, and the broker supports {min} to {max}"),
        )),
    };
    for feature in &request.features {
        check(&feature.name, feature.min_supported_version, feature.max_supported_version)?;
    }
    let names = |name: &str| request.features.iter().any(|feature| *feature.name == *name);
    if !names(METADATA_VERSION) {
        return Err(invalid("it does not say which levels of metadata.version it supports"));
    }
    finalized.levels().filter(|(name, _)| !names(name)).try_for_each(|(name, _)| check(name, 0, 0))
}

fn invalid(reason: impl Into<String>) -> ApiError {
    ApiError::new(KafkaError::InvalidRegistration, reason)
}
