//! Shows and changes the levels of features.

use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_protocol::messages::UpdateFeaturesRequest;
use klamm_protocol::messages::update_features_request::FeatureUpdateKey;

use crate::client::Client;
use crate::failure::{Failure, check_said};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted, pairs};

const UPGRADE: i8 = 1;
const SAFE_DOWNGRADE: i8 = 2;

pub(super) fn list(client: &mut Client) -> Result<Table, Failure> {
    client.brokers()?;
    let mut versions = client.any()?.versions.clone();
    versions.supported_features.sort_by(|a, b| a.name.cmp(&b.name));
    let rows = versions.supported_features.iter().map(|feature| {
        let finalized = versions.finalized_features.iter().find(|it| it.name == feature.name);
        let level = finalized.map_or(0, |it| it.max_version_level);
        row![
            feature.name.as_str(),
            level,
            release(&feature.name, level),
            feature.min_version,
            feature.max_version
        ]
    });
    Ok(Table::of(&["feature", "level", "release", "lowest", "highest"], rows))
}

pub(super) fn upgrade(
    client: &mut Client,
    terminal: &Terminal,
    levels: &[String],
    downgrade: bool,
    dry_run: bool,
) -> Result<Table, Failure> {
    let update = |(name, level): (String, String)| {
        let level = match level.trim().parse() {
            Ok(level) => level,
            Err(_) if name == METADATA_VERSION => {
                level.trim().parse::<MetadataVersion>().map_err(Failure::usage)?.level()
            }
            Err(_) => return Err(Failure::usage(format!("The level of {name} is a whole number."))),
        };
        let update = FeatureUpdateKey::default().with_feature(name.into()).with_max_version_level(level);
        Ok(update.with_upgrade_type(if downgrade { SAFE_DOWNGRADE } else { UPGRADE }))
    };
    let updates: Vec<_> = pairs(levels)?.into_iter().map(update).collect::<Result<_, _>>()?;
    if !dry_run {
        terminal.confirm(&format!(
            "change the level of {}, which may not be undone",
            counted(updates.len(), "feature")
        ))?;
    }
    let request = UpdateFeaturesRequest::default()
        .with_feature_updates(updates)
        .with_timeout_ms(client.timeout_ms())
        .with_validate_only(dry_run);
    client.order(&request, |response| {
        check_said(response.error_code, &response.error_message)?;
        response.results.iter().try_for_each(|it| check_said(it.error_code, &it.error_message))
    })?;
    let rows = request.feature_updates.iter().map(|it| {
        row![it.feature.as_str(), it.max_version_level, release(&it.feature, it.max_version_level)]
    });
    Ok(Table::of(&["feature", "level", "release"], rows))
}

fn release(feature: &str, level: i16) -> Option<String> {
    MetadataVersion::from_level(level).filter(|_| feature == METADATA_VERSION).map(|it| it.to_string())
}
