//! Changing a broker's loggers. Their levels are kept in memory, by that broker alone.

use klamm_config::{Edit, quoted};
use klamm_protocol::{ApiError, KafkaError};

use super::screening::Edits;
use super::{Local, invalid_request};
use crate::telemetry::{LogLevel, LogLevels, ROOT_LOGGER};

/// Makes all of the edits, or none.
pub(super) fn change(
    local: Local<'_>,
    node: &str,
    edits: &Edits,
    validate_only: bool,
) -> Result<(), ApiError> {
    local.check_is_named(node)?;
    let levels = local.telemetry.log_levels();
    let changes =
        edits.iter().map(|(name, edit)| check(&levels, name, *edit)).collect::<Result<Vec<_>, _>>()?;
    for (logger, level) in changes.into_iter().filter(|_| !validate_only) {
        tracing::info!(
            "the logger {logger} is now at {}",
            level.map_or("the root's level", |level| level.name)
        );
        local.telemetry.set_log_level(logger, level);
    }
    Ok(())
}

fn check(levels: &LogLevels, name: &str, edit: Edit) -> Result<(&'static str, Option<LogLevel>), ApiError> {
    let invalid = |message| ApiError::new(KafkaError::InvalidConfig, message);
    let logger = levels.loggers().map(|(logger, _)| logger).find(|logger| *logger == name);
    let logger = logger
        .ok_or_else(|| invalid(format!("There is no logger {}. Describe them for a list.", quoted(name))));
    match edit {
        Edit::Set(level) => {
            let levels = || LogLevel::ALL.map(|level| level.name).join(", ");
            let unknown = || invalid(format!("{} is not one of {}.", quoted(level), levels()));
            Ok((logger?, Some(LogLevel::named(level).ok_or_else(unknown)?)))
        }
        Edit::Delete if name == ROOT_LOGGER => Err(invalid_request("The root logger always has a level.")),
        Edit::Delete => Ok((logger?, None)),
        Edit::Append(_) | Edit::Subtract(_) => {
            Err(invalid_request("A logger's level can only be set or deleted."))
        }
    }
}
