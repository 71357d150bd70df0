//! The rules for `min.insync.replicas` while eligible leaders are tracked.
//!
//! A replica is eligible because the high watermark stands still below the minimum. That holds only
//! if every leader and the controller have the same minimum, so none may take it from its own settings.

use klamm_config::{ResourceKind, Settings, broker};
use klamm_protocol::records::metadata::{ClearElrRecord, ConfigRecord};
use klamm_protocol::{ApiError, KafkaError};

use super::{Draft, text};
use crate::image::{Image, ResourceType};

/// Whether a change of `key` must obey [`check`], and be followed by [`forget_eligible`].
pub(super) fn concerns(image: &Image, key: &str) -> bool {
    key == name() && image.features().has_eligible_leaders()
}

pub(super) fn check(kind: ResourceKind, resource: &str, value: Option<&str>) -> Result<(), ApiError> {
    let rule = match (kind, resource, value) {
        (ResourceKind::Broker, "", None) => "cannot be removed from the cluster's defaults",
        (ResourceKind::Broker, "", Some(_)) => return Ok(()),
        (ResourceKind::Broker, ..) => "is set for a topic or for the whole cluster, and never for one broker",
        _ => return Ok(()),
    };
    let message = format!("While eligible.leader.replicas.version is on, {} {rule}.", name());
    Err(ApiError::new(KafkaError::InvalidConfig, message))
}

/// Under another minimum the high watermark may pass the replicas that were eligible.
pub(super) fn forget_eligible(draft: &mut Draft, kind: ResourceKind, resource: &str) {
    draft.write(ClearElrRecord { topic_name: text(if kind == ResourceKind::Topic { resource } else { "" }) });
}

/// Makes the minimum in this controller's settings file the cluster's.
pub(super) fn cluster_default(settings: &Settings) -> ConfigRecord {
    let minimum = settings.with_dynamic([], []).get(&broker::MIN_INSYNC_REPLICAS);
    ResourceType::BROKER.record("", name(), Some(&minimum.to_string()))
}

/// Gives the cluster a minimum if it has none, and takes away those of single brokers.
pub(super) fn make_uniform(draft: &mut Draft) {
    let image = draft.image.clone();
    if image.broker_overrides(None).get(name()).is_none() {
        draft.write(cluster_default(draft.settings));
    }
    for broker in image.configured(ResourceType::BROKER).filter(|broker| !broker.is_empty()) {
        if image.overrides(ResourceType::BROKER, broker).get(name()).is_some() {
            draft.write(ResourceType::BROKER.record(broker, name(), None));
            draft.warn(format!("broker {broker:?} has lost its own {}: the cluster's applies", name()));
        }
    }
}

fn name() -> &'static str {
    broker::MIN_INSYNC_REPLICAS.name()
}
