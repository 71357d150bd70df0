//! JAAS text as data. A module's class only says whose options follow, and nothing is ever loaded by it.

mod syntax;

use std::collections::BTreeMap;
use std::path::Path;

use klamm_config::java::{ALLOWED_MODULES, DISALLOWED_MODULES, JAAS_FILE};
use klamm_config::{ListenerSettings, Settings, broker, quoted, read_text};
use rustls::pki_types::CertificateDer;

use super::Mechanism;
use crate::SetupError;
use crate::tls::{Store, trusted_by_default};

pub use syntax::{parse_file, parse_modules};

const SECTION: &str = "KafkaServer";
const CLIENT_SECTION: &str = "KafkaClient";

/// It has no `Debug`, because its options are secrets.
#[derive(Clone, Default)]
pub struct Module {
    pub class: String,
    pub options: BTreeMap<String, String>,
}

impl Module {
    /// The module for one mechanism of a listener: from its own setting, or else from the file. It blocks.
    pub fn find(listener: &ListenerSettings, mechanism: Mechanism) -> Result<Option<Self>, SetupError> {
        let (origin, modules) = match listener.own(&broker::SASL_JAAS_CONFIG).flatten() {
            Some(text) => {
                let key = listener.key_of(&broker::SASL_JAAS_CONFIG);
                let modules =
                    parse_modules(text.expose()).map_err(|fault| SetupError(format!("{key}: {fault}.")))?;
                if modules.len() != 1 {
                    return Err(SetupError(format!(
                        "{key} has {} login modules, and needs one.",
                        modules.len()
                    )));
                }
                (key, modules)
            }
            None => from_file(listener)?,
        };
        for module in &modules {
            module
                .check(listener.node())
                .map_err(|fault| SetupError(format!("{origin}: {} {fault}.", quoted(&module.class))))?;
        }
        // As in Kafka, the two that hold a name and a password can stand in for each other.
        let has_password =
            |module: &&Module| mechanism.has_passwords() && module.option("password").is_some();
        let own = modules.iter().find(|module| mechanism.modules().contains(&module.class.as_str()));
        Ok(own.or_else(|| modules.iter().find(has_password)).cloned())
    }

    pub fn option(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str)
    }

    /// The options whose keys begin so, by the rest of their keys.
    pub fn options_after<'a>(&'a self, start: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.options.iter().filter_map(move |(key, value)| Some((key.strip_prefix(start)?, value.as_str())))
    }

    /// As in Kafka, its `ssl.` options say who may vouch for an identity provider. It blocks.
    pub fn trusted(&self, node: &Settings) -> Result<Vec<CertificateDer<'static>>, SetupError> {
        if let Some((key, _)) = self.options_after("ssl.").find(|(key, _)| key.starts_with("key")) {
            return Err(SetupError(format!(
                "The JAAS option ssl.{key} cannot be honoured: Klamm shows an identity provider no certificate."
            )));
        }
        let option = |ending| self.option(&format!("ssl.truststore.{ending}"));
        let store = match (option("location"), option("certificates")) {
            (Some(path), _) => Some(Store::open(path, option("type").unwrap_or("JKS"), option("password"))),
            (None, text) => text.map(|text| Ok(Store::Pem(text.to_owned()))),
        };
        Ok(match store.map(|store| store?.certificates()) {
            Some(own) => {
                own.map_err(|fault| SetupError(format!("The trust store in the JAAS options {fault}.")))?
            }
            None => trusted_by_default(node)?,
        })
    }

    fn check(&self, node: &Settings) -> Result<(), String> {
        let lists =
            |property| Some(node.java_property(property)?.split(',').any(|class| class.trim() == self.class));
        match (lists(ALLOWED_MODULES), lists(DISALLOWED_MODULES)) {
            (Some(false), _) => Err(format!("is not listed in {ALLOWED_MODULES}")),
            (None, Some(true)) => Err(format!("is listed in {DISALLOWED_MODULES}")),
            _ if Mechanism::ALL.iter().any(|it| it.modules().contains(&self.class.as_str())) => Ok(()),
            _ => Err("is not one of Kafka's modules for PLAIN, SCRAM, OAUTHBEARER or Kerberos, and Klamm loads no Java classes".into()),
        }
    }
}

/// Says where a module that is needed should be written.
pub fn missing(listener: &ListenerSettings, mechanism: Mechanism, what: &str) -> SetupError {
    if listener.is_of_client() {
        return SetupError(format!("{} needs {what}. Give it in sasl.jaas.config.", mechanism.name()));
    }
    SetupError(format!(
        "{} on the listener {} needs {what}. Give it in {}, or in the section {SECTION} of the file that {JAAS_FILE} names.",
        mechanism.name(),
        listener.name(),
        listener.narrowest_key(&broker::SASL_JAAS_CONFIG),
    ))
}

fn from_file(listener: &ListenerSettings) -> Result<(String, Vec<Module>), SetupError> {
    let Some(path) = listener.node().java_property(JAAS_FILE) else { return Ok(Default::default()) };
    // Java takes a URL too, and a second `=` to mean that no other file counts.
    let path = Path::new(path.trim_start_matches('=').trim_start_matches("file:"));
    let origin = format!("the JAAS file {path:?}");
    let text = read_text(path).map_err(|fault| SetupError(format!("{origin} {fault}")))?;
    let mut sections = parse_file(&text).map_err(|fault| SetupError(format!("{origin}: {fault}.")))?;
    let own = sections.remove(&format!("{}.{SECTION}", listener.name().to_lowercase()));
    let mut modules = own
        .or_else(|| sections.remove(if listener.is_of_client() { CLIENT_SECTION } else { SECTION }))
        .unwrap_or_default();
    for (key, value) in modules.iter_mut().flat_map(|module| &mut module.options) {
        let unset = || {
            SetupError(format!(
                "{origin}: {} refers to a property that KAFKA_OPTS does not set.",
                quoted(key)
            ))
        };
        *value = expand(value, listener.node()).ok_or_else(unset)?;
    }
    Ok((origin, modules))
}

/// In a file, `${NAME}` is a Java property.
fn expand(mut text: &str, node: &Settings) -> Option<String> {
    let mut result = String::new();
    while let Some((before, (name, after))) =
        text.split_once("${").and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    {
        result += before;
        result += &if name == "/" { name.to_owned() } else { node.java_property(name)? };
        text = after;
    }
    Some(result + text)
}
