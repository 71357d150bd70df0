//! What a node logs: one level for everything, and others for the parts that an operator singles out.

use std::collections::BTreeMap;

use klamm_config::{Settings, broker};
use tracing::level_filters::LevelFilter;

/// The logger that all others follow.
pub(crate) const ROOT_LOGGER: &str = "root";

/// Has denials at INFO and grants at DEBUG, as in Kafka.
pub(crate) const AUTHORIZER_LOGGER: &str = "kafka.authorizer.logger";

/// The other loggers, each with the module whose events it covers.
const LOGGERS: &[(&str, &str)] = &[
    (AUTHORIZER_LOGGER, AUTHORIZER_LOGGER),
    ("klamm.api", "klamm_actors::api"),
    ("klamm.connection", "klamm_actors::connection"),
    ("klamm.controller", "klamm_actors::controller"),
    ("klamm.coordinator", "klamm_actors::coordinator"),
    ("klamm.disk", "klamm_actors::disk"),
    ("klamm.lifecycle", "klamm_actors::lifecycle"),
    ("klamm.peers", "klamm_actors::peers"),
    ("klamm.quorum", "klamm_actors::quorum"),
    ("klamm.replica", "klamm_actors::replica"),
    ("klamm.security", "klamm_actors::security"),
    ("klamm.storage", "klamm_storage"),
    ("klamm.supervisors", "klamm_supervisors"),
    ("klamm.telemetry", "klamm_actors::telemetry"),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogLevels {
    root: LogLevel,
    /// What `klamm.log.level` last was. The root logger may have been set since.
    configured: LogLevel,
    own: BTreeMap<&'static str, LogLevel>,
}

/// A level under Kafka's name for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LogLevel {
    pub name: &'static str,
    filter: LevelFilter,
}

impl LogLevels {
    pub fn of(settings: &Settings) -> Self {
        let configured = LogLevel::of(settings);
        Self { root: configured, configured, own: BTreeMap::new() }
    }

    pub fn root(&self) -> LevelFilter {
        self.root.filter
    }

    /// The modules that do not follow the root.
    pub fn by_target(&self) -> impl Iterator<Item = (&'static str, LevelFilter)> {
        LOGGERS.iter().filter_map(|(logger, target)| Some((*target, self.own.get(logger)?.filter)))
    }

    /// Every logger, with the level that is in force for it.
    pub(crate) fn loggers(&self) -> impl Iterator<Item = (&'static str, LogLevel)> {
        let level = |logger| self.own.get(logger).copied().unwrap_or(self.root);
        LOGGERS
            .iter()
            .map(|(logger, _)| *logger)
            .chain([ROOT_LOGGER])
            .map(move |logger| (logger, level(logger)))
    }

    /// Returns whether `klamm.log.level` has changed.
    pub(super) fn follow(&mut self, settings: &Settings) -> bool {
        let level = LogLevel::of(settings);
        let has_changed = level != self.configured;
        if has_changed {
            (self.root, self.configured) = (level, level);
        }
        has_changed
    }

    /// Without a level, the logger follows the root again.
    pub(crate) fn set(&mut self, logger: &'static str, level: Option<LogLevel>) {
        match level {
            Some(level) if logger == ROOT_LOGGER => self.root = level,
            Some(level) => drop(self.own.insert(logger, level)),
            None => drop(self.own.remove(logger)),
        }
    }
}

impl LogLevel {
    const OFF: Self = Self { name: "OFF", filter: LevelFilter::OFF };

    /// Those that a logger may be given. Whatever is fatal is also reported as the process exits.
    pub(crate) const ALL: [Self; 6] = [
        Self { name: "FATAL", filter: LevelFilter::OFF },
        Self { name: "ERROR", filter: LevelFilter::ERROR },
        Self { name: "WARN", filter: LevelFilter::WARN },
        Self { name: "INFO", filter: LevelFilter::INFO },
        Self { name: "DEBUG", filter: LevelFilter::DEBUG },
        Self { name: "TRACE", filter: LevelFilter::TRACE },
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.name == name)
    }

    fn of(settings: &Settings) -> Self {
        Self::named(&settings.get(&broker::KLAMM_LOG_LEVEL).to_uppercase()).unwrap_or(Self::OFF)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_logger_follows_the_root_until_it_has_a_level_of_its_own() {
        let mut levels = LogLevels::of(&Settings::from_pairs(&[("klamm.log.level", "Warn")]).unwrap());
        levels.set("klamm.disk", LogLevel::named("TRACE"));
        assert_eq!(levels.root(), LevelFilter::WARN);
        assert_eq!(levels.by_target().collect::<Vec<_>>(), [("klamm_actors::disk", LevelFilter::TRACE)]);

        levels.set("klamm.disk", None);
        levels.set(ROOT_LOGGER, LogLevel::named("DEBUG"));
        assert!(levels.loggers().all(|(_, level)| level.name == "DEBUG"));
    }

    #[test]
    fn the_root_loggers_level_holds_until_the_setting_changes() {
        let settings = Settings::from_pairs(&[]).unwrap();
        let mut levels = LogLevels::of(&settings);
        levels.set(ROOT_LOGGER, LogLevel::named("DEBUG"));
        levels.follow(&settings.with_dynamic([("message.max.bytes", "5")], []));
        assert_eq!(levels.root(), LevelFilter::DEBUG);
        levels.follow(&settings.with_dynamic([("klamm.log.level", "off")], []));
        assert_eq!(levels.root(), LevelFilter::OFF);
    }
}
