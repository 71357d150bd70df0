//! Raises and lowers the cluster's feature levels.

use klamm_config::quoted;
use klamm_protocol::features::{
    ELIGIBLE_LEADER_REPLICAS_VERSION, Feature, KRAFT_VERSION, METADATA_VERSION, MetadataVersion,
};
use klamm_protocol::messages::update_features_request::FeatureUpdateKey;
use klamm_protocol::messages::update_features_response::UpdatableFeatureResult;
use klamm_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};
use klamm_protocol::records::metadata::{FeatureLevelRecord, NoOpRecord};
use klamm_protocol::{ApiError, KafkaError};

use super::answers::code_and_message;
use super::{Draft, Operation, min_isr, text};
use crate::image::SupportedFeature;

const UPGRADE: i8 = 1;
const SAFE_DOWNGRADE: i8 = 2;
const UNSAFE_DOWNGRADE: i8 = 3;
const LAST_VERSION_WITH_RESULTS: i16 = 1;

/// All of a request's updates are made, or none. Raft keeps `kraft.version`, so that one is only checked.
impl Operation for UpdateFeaturesRequest {
    const ATOMIC: bool = true;

    fn decide(&self, version: i16, draft: &mut Draft) -> Result<UpdateFeaturesResponse, ApiError> {
        let asked = self.feature_updates.iter().rev().find(|update| *update.feature == *METADATA_VERSION);
        let metadata_level =
            asked.map_or(draft.metadata_version().level(), |update| update.max_version_level);
        // Of several updates of one feature, the last counts.
        let mut updates: Vec<&FeatureUpdateKey> = Vec::new();
        for update in self.feature_updates.iter().rev() {
            if updates.iter().all(|later| later.feature != update.feature) {
                check(draft, update, metadata_level).map_err(|reason| {
                    let (name, level) = (quoted(&update.feature), update.max_version_level);
                    let message =
                        format!("No feature was changed. {name} cannot go to level {level}: {reason}.");
                    ApiError::new(KafkaError::InvalidUpdateVersion, message)
                })?;
                updates.push(update);
            }
        }
        if !self.validate_only {
            // The others may depend on it.
            updates.sort_by_key(|update| *update.feature != *METADATA_VERSION);
            updates.into_iter().for_each(|update| write(draft, update));
        }

        let results =
            self.feature_updates.iter().filter(|_| version <= LAST_VERSION_WITH_RESULTS).map(|update| {
                UpdatableFeatureResult::default()
                    .with_feature(update.feature.clone())
                    .with_error_message(Some(text("NONE")))
            });
        Ok(UpdateFeaturesResponse::default().with_error_message(None).with_results(results.collect()))
    }

    fn refusal(&self, error: &ApiError) -> UpdateFeaturesResponse {
        let (code, message) = code_and_message::<()>(Err(error));
        UpdateFeaturesResponse::default().with_error_code(code).with_error_message(message)
    }

    fn timeout_ms(&self) -> Option<i32> {
        Some(self.timeout_ms)
    }
}

/// `metadata_level` is that of `metadata.version` once the request is carried out.
fn check(draft: &Draft, update: &FeatureUpdateKey, metadata_level: i16) -> Result<(), String> {
    let level = update.max_version_level;
    let feature = Feature::named(&update.feature).ok_or("there is no such feature")?;
    let current = match feature.name {
        KRAFT_VERSION => draft.asked.kraft_version,
        name => draft.image.features().level(name),
    };
    check_support(draft, feature, level)?;
    match update.upgrade_type {
        UPGRADE if level < current => {
            return Err(format!("it is at level {current}, so that is a downgrade"));
        }
        SAFE_DOWNGRADE | UNSAFE_DOWNGRADE if level > current => {
            return Err(format!("it is at level {current}, so that is an upgrade"));
        }
        UPGRADE | SAFE_DOWNGRADE | UNSAFE_DOWNGRADE => {}
        other => return Err(format!("there is no update of type {other}")),
    }

    let needed = feature.needed_metadata_version(level);
    let is_lossy = |lower| !draft.metadata_version().has_the_records_of(lower);
    match feature.name {
        KRAFT_VERSION if level < current => Err("it can never be lowered".into()),
        METADATA_VERSION if level < current && MetadataVersion::from_level(level).is_some_and(is_lossy) => {
            Err(format!("level {current} has metadata that would be lost, which no kind of downgrade may do"))
        }
        METADATA_VERSION => Ok(()),
        _ if metadata_level < needed.level() => Err(format!("that needs metadata.version {needed} or later")),
        _ => Ok(()),
    }
}

/// A node that is registered counts even while it is down: it would not be able to return.
fn check_support(draft: &Draft, feature: Feature, level: i16) -> Result<(), String> {
    let check = |node: String, (min, max): (i16, i16)| match max {
        _ if (min..=max).contains(&level) => Ok(()),
        0 => Err(format!("{node} does not support it")),
        _ => Err(format!("{node} supports only the levels {min} to {max}")),
    };
    let range = |supported: &[SupportedFeature]| {
        let listed = supported.iter().find(|listed| listed.name == feature.name);
        listed.map_or((0, 0), |listed| (listed.min_level, listed.max_level))
    };
    let local = draft.identity.node;
    check(format!("Klamm, which runs controller {local},"), (feature.min, feature.max))?;
    for broker in draft.image.brokers() {
        check(format!("broker {}", broker.id), range(&broker.features))?;
    }
    for controller in draft.image.controllers().filter(|controller| controller.id != local) {
        check(format!("controller {}", controller.id), range(&controller.features))?;
    }
    let mut voters = draft.settings.voters().iter().map(|voter| voter.id);
    match voters.find(|&id| id != local && draft.image.controller(id).is_none()) {
        Some(id) => Err(format!("controller {id} has not registered, so what it supports is unknown")),
        None => Ok(()),
    }
}

fn write(draft: &mut Draft, update: &FeatureUpdateKey) {
    let (name, feature_level) = (update.feature.as_str(), update.max_version_level);
    if name == KRAFT_VERSION {
        // It follows Raft's own record, so the answer waits until that is committed.
        return draft.write(NoOpRecord::default());
    }
    if name == ELIGIBLE_LEADER_REPLICAS_VERSION && feature_level > 0 {
        min_isr::make_uniform(draft);
    }
    draft.write(FeatureLevelRecord { name: text(name), feature_level });
    draft.inform(format!("the feature {name} is at level {feature_level}"));
}
