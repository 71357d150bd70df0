//! Gathers the text of a node's settings: a file, then variables, then overrides.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use crate::advice::quoted;
use crate::files::{decode_text, read_bytes};
use crate::layers::Layer;
use crate::problem::{Origin, Problem, SettingsError};
use crate::properties::{self, BadEscape};
use crate::value::trim;
use crate::{ResourceKind, Settings, broker};

/// What a node without a file starts from. Its only voter is worked out from the listeners.
pub(crate) const STANDALONE: &[(&str, &str)] = &[
    ("process.roles", "broker,controller"),
    ("listeners", "PLAINTEXT://127.0.0.1:9092,CONTROLLER://127.0.0.1:9093"),
    ("controller.listener.names", "CONTROLLER"),
    ("log.dir", "klamm-data"),
    ("offsets.topic.replication.factor", "1"),
    ("transaction.state.log.replication.factor", "1"),
    ("transaction.state.log.min.isr", "1"),
    ("share.coordinator.state.topic.replication.factor", "1"),
    ("share.coordinator.state.topic.min.isr", "1"),
    ("group.initial.rebalance.delay.ms", "0"),
];

/// `KAFKA_` variables that are meant for Java or for Kafka's scripts, and name no setting.
const LAUNCHER_VARIABLES: &[&str] = &[
    "VERSION",
    "HOME",
    "OPTS",
    "HEAP_OPTS",
    "GC_LOG_OPTS",
    "JVM_PERFORMANCE_OPTS",
    "JMX_OPTS",
    "JMX_HOSTNAME",
    "JMX_PORT",
    "LOG4J_OPTS",
    "LOG4J_LOGGERS",
    "TOOLS_LOG4J_LOGLEVEL",
];

/// Settings as they were written. What is added later wins.
pub struct Sources {
    pub(crate) written: BTreeMap<String, Written>,
    /// The `-D` options of `KAFKA_OPTS`.
    pub(crate) java_properties: Layer,
    /// The whole environment, for config providers.
    pub(crate) variables: BTreeMap<String, String>,
    /// What to blame for a setting that is missing.
    pub(crate) home: Origin,
    pub(crate) warnings: Vec<Problem>,
    /// Whether the node is its own quorum, unless it is told of another.
    pub(crate) is_standalone: bool,
}

pub(crate) struct Written {
    pub text: String,
    pub origin: Origin,
}

impl Sources {
    /// One combined node on the loopback interface.
    pub fn standalone() -> Self {
        Self { is_standalone: true, ..Self::pairs(STANDALONE) }
    }

    pub fn file(path: &Path) -> Result<Self, SettingsError> {
        let bytes = read_bytes(path).map_err(|fault| Origin::File(path.into()).problem(fault))?;
        Self::properties(path.into(), &bytes)
    }

    /// Adds the `KAFKA_` variables, named as for Kafka's container image.
    #[must_use]
    pub fn with_environment(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.variables.extend(variables);
        // Kafka's scripts split it at white space, and take no notice of quotes.
        let options = self.variables.get("KAFKA_OPTS").into_iter().flat_map(|text| text.split_whitespace());
        let properties = options.filter_map(|option| option.strip_prefix("-D")?.split_once('='));
        self.java_properties.0.extend(properties.map(|(name, text)| (name.to_owned(), text.to_owned())));
        // Sorted backwards, so that KAFKA_KLAMM_LOG_LEVEL wins over Kafka's name for it.
        for (name, text) in self.variables.clone().into_iter().rev() {
            let key = match name.strip_prefix("KAFKA_") {
                Some("LOG4J_ROOT_LOGLEVEL") if text.is_empty() => continue,
                Some("LOG4J_ROOT_LOGLEVEL") => broker::KLAMM_LOG_LEVEL.name().to_owned(),
                Some(rest) if !LAUNCHER_VARIABLES.contains(&rest) => {
                    rest.to_lowercase().replace('_', ".").replace("...", "-").replace("..", "_")
                }
                _ => continue,
            };
            self.set(&key, &text, Origin::Variable(name));
        }
        self
    }

    /// The variables from which a setting has its value.
    pub fn variables_in_use(&self) -> impl Iterator<Item = &str> {
        self.written.values().filter_map(|written| match &written.origin {
            Origin::Variable(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// Adds `KEY=VALUE` arguments.
    pub fn with_overrides(mut self, overrides: &[String]) -> Result<Self, SettingsError> {
        for (argument, position) in overrides.iter().zip(1..) {
            // The argument is not repeated: it may be a secret that has lost its key.
            let (key, text) = argument
                .split_once('=')
                .ok_or_else(|| Origin::Override.problem(format!("number {position} is not KEY=VALUE.")))?;
            self.set(trim(key), text, Origin::Override);
        }
        Ok(self)
    }

    /// Adds values that a program has chosen.
    #[must_use]
    pub fn with_values(mut self, values: &[(String, String)]) -> Self {
        values.iter().for_each(|(key, text)| self.set(trim(key), text, Origin::BuiltIn));
        self
    }

    /// Adds a value, unless the key has one.
    #[must_use]
    pub fn or_else(mut self, key: &str, text: &str) -> Self {
        if !self.written.contains_key(key) {
            self.set(key, text, Origin::BuiltIn);
        }
        self
    }

    /// Checks everything. What is doubtful but no reason to stop is in [`Settings::warnings`].
    pub fn load(self) -> Result<Settings, SettingsError> {
        crate::load::load(self, None)
    }

    /// Gives what would stop a start, and the settings without the wrong values, if they still describe a node.
    pub fn load_past_errors(self) -> (Vec<Problem>, Option<Settings>) {
        let mut errors = Vec::new();
        let loaded = crate::load::load(self, Some(&mut errors));
        let settings = loaded.map_err(|SettingsError(more)| errors.extend(more)).ok();
        (errors, settings)
    }

    pub(crate) fn pairs(pairs: &[(&str, &str)]) -> Self {
        let (written, java_properties, variables, warnings) = Default::default();
        let mut sources = Self {
            written,
            java_properties,
            variables,
            home: Origin::BuiltIn,
            warnings,
            is_standalone: false,
        };
        for (key, text) in pairs {
            sources.set(key, text, Origin::BuiltIn);
        }
        sources
    }

    pub(crate) fn properties(path: Arc<Path>, bytes: &[u8]) -> Result<Self, SettingsError> {
        let at = |line| Origin::Line(path.clone(), line);
        let properties = properties::parse(&decode_text(bytes)).map_err(|BadEscape(line)| {
            at(line).problem(r"\u must be followed by four hexadecimal digits. For a backslash, write \\.")
        })?;
        let mut sources = Self { home: Origin::File(path.clone()), ..Self::pairs(&[]) };
        for property in properties {
            if let Some(Written { text, origin: Origin::Line(_, earlier) }) =
                sources.written.get(&property.key)
                && text != trim(&property.value)
                && ResourceKind::Broker.find(&property.key).is_some()
            {
                let message = format!("{} replaces the value on line {earlier}.", quoted(&property.key));
                sources.warnings.push(at(property.line).problem(message));
            }
            sources.set(&property.key, &property.value, at(property.line));
        }
        Ok(sources)
    }

    pub(crate) fn set(&mut self, key: &str, text: &str, origin: Origin) {
        self.written.insert(key.to_owned(), Written { text: trim(text).to_owned(), origin });
    }

    pub(crate) fn origin(&self, key: &str) -> &Origin {
        self.written.get(key).map_or(&self.home, |written| &written.origin)
    }
}
