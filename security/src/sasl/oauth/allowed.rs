//! The URLs, files and classes that a setting of OAUTHBEARER may name.

use std::path::PathBuf;

use klamm_config::java::ALLOWED_URLS;
use klamm_config::{ClassName, ListenerSettings, Setting};

use crate::SetupError;

const PACKAGE: &str = "org.apache.kafka.common.security.oauthbearer.";

/// A URL that the node's own file allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Web(String),
}

impl Location {
    pub fn of(
        listener: &ListenerSettings,
        setting: &Setting<Option<String>>,
    ) -> Result<Option<Self>, SetupError> {
        let Some(url) = listener.get(setting).filter(|url| !url.is_empty()) else { return Ok(None) };
        let key = listener.key_of(setting);
        check_listed(listener, ALLOWED_URLS, &key, &url)?;
        match url.split_once(':').map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, path)) if scheme == "file" => {
                Ok(Some(Self::File(path.strip_prefix("//").unwrap_or(path).into())))
            }
            Some((scheme, _)) if scheme == "http" || scheme == "https" => Ok(Some(Self::Web(url))),
            _ => Err(SetupError(format!("{key} must begin with https:, http: or file:."))),
        }
    }
}

/// A URL may hold a password, so the error names its key instead.
pub(super) fn check_listed(
    listener: &ListenerSettings,
    property: &str,
    key: &str,
    value: &str,
) -> Result<(), SetupError> {
    let allowed = listener.node().java_property(property).unwrap_or_default();
    match allowed.split(',').any(|it| it.trim() == value) {
        true => Ok(()),
        false => Err(SetupError(format!(
            "{key} is not listed in {property}. List it there, in the node's file or in KAFKA_OPTS."
        ))),
    }
}

/// Which of Kafka's own classes a setting names.
pub(super) fn class_among(
    listener: &ListenerSettings,
    setting: &Setting<ClassName>,
    known: &[&'static str],
) -> Result<&'static str, SetupError> {
    let ClassName(class) = listener.get(setting);
    known.iter().copied().find(|it| class.strip_prefix(PACKAGE) == Some(it)).ok_or_else(|| {
        SetupError(format!(
            "{} must be one of Kafka's {}: Klamm loads no Java classes.",
            listener.key_of(setting),
            known.join(", ")
        ))
    })
}
