//! Whether a resource's settings may be changed as someone asks.

use std::collections::BTreeMap;

use klamm_protocol::{ApiError, KafkaError};

use crate::advice::{nearest, quoted};
use crate::consistency::{self, outside_group_bounds};
use crate::definition::{Definition, Scope};
use crate::layers::pairs;
use crate::limits::settings::MAX_LIVE_VALUE_BYTES;
use crate::listener::{Misdirection, misdirection};
use crate::resource::{KLAMM_PREFIX, node_setting, unenforced_guard};
use crate::value::{Value, trim};
use crate::{
    ResourceKind, Settings, TopicSettings, broker, client_metrics, group, providers, tenants, tiering, topic,
};

/// The keys and values that a resource has of its own.
pub type Overrides = BTreeMap<String, String>;

/// The controller's check. `resulting` is all that the resource would have, and `changed` the keys that
/// were set or deleted. Returns what to store: the same, with the new values trimmed.
///
/// Only changed keys are read, so that a value from another version never blocks an unrelated change.
pub fn validate_change(
    kind: ResourceKind,
    mut resulting: Overrides,
    changed: impl IntoIterator<Item = impl AsRef<str>>,
    node: &Settings,
) -> Result<Overrides, ApiError> {
    for key in changed {
        let key = key.as_ref();
        if let Some(text) = resulting.get_mut(key) {
            check_value(kind, key, text, node)?;
            *text = trim(text).to_owned();
        }
    }
    match kind {
        ResourceKind::Topic => check_topic(&TopicSettings::resolve(node, pairs(&resulting)), node),
        ResourceKind::Group => check_heartbeats(&resulting, node),
        _ => Ok(()),
    }
    .map_err(invalid_config)?;
    Ok(resulting)
}

/// A broker's check, before it forwards a change of its own live values or of those of all brokers.
/// Returns the settings that it would then have.
pub fn validate_broker_change(
    resulting: &Overrides,
    changed: impl IntoIterator<Item = impl AsRef<str>>,
    is_cluster_default: bool,
    node: &Settings,
) -> Result<Settings, ApiError> {
    for key in changed {
        if let Some((key, text)) = resulting.get_key_value(key.as_ref()) {
            check_live(key, text, is_cluster_default, node).map_err(invalid_request)?;
        }
    }
    let after = if is_cluster_default {
        node.with_dynamic(pairs(resulting), pairs(&node.per_broker.0))
    } else {
        node.with_dynamic(pairs(&node.cluster_default.0), pairs(resulting))
    };
    if let Some((_, fault)) = after.tenants().faults().iter().find(|it| !node.tenants().faults().contains(it))
    {
        return Err(invalid_request(fault.clone()));
    }
    consistency::check(&after.values)
        .and_then(|()| consistency::check_local_retention(&after.values))
        .map_err(|(_, message)| invalid_request(message))?;
    Ok(after)
}

fn check_live(key: &str, text: &str, is_cluster_default: bool, node: &Settings) -> Result<(), String> {
    if let Some(refusal) = unenforced_guard(key, trim(text)) {
        return Err(refusal);
    }
    if let Some(Misdirection::Slip(refusal)) = misdirection(key, node) {
        return Err(refusal);
    }
    let shown = quoted(key);
    // Or whoever may change settings could read the node's files and variables.
    if providers::is_referred_to(text, node) {
        return Err(format!("{shown} refers to a config provider, which only the node's own file may do."));
    }
    if key.starts_with(tenants::KEY_PREFIX) && !is_cluster_default {
        return Err(format!("{shown} is the same on all nodes. Set it as the default of all brokers."));
    }
    if key.starts_with(broker::REMOTE_OPTION_PREFIX) {
        return Err(format!(
            "{shown} cannot change while a node runs. Set it in the node's file and restart."
        ));
    }
    let Some(setting) = node_setting(key) else {
        // Other keys may be meant for a plug-in or a later version, but a slip in ours could expose a secret.
        let is_slip =
            key.starts_with(KLAMM_PREFIX) && nearest(key, ResourceKind::Broker.definitions()).is_some();
        return if is_slip { Err(ResourceKind::Broker.unknown(key)) } else { Ok(()) };
    };
    let is_for_all_listeners = setting.name == key;
    let value = setting.parse(setting.name, text)?;
    match setting.scope {
        Scope::Start if is_for_all_listeners => {
            Err(format!("{key} cannot change while a node runs. Set it in the node's file and restart."))
        }
        Scope::Listener if is_for_all_listeners => {
            Err(format!("{key} can change only for one listener, as listener.name.NAME.{key}."))
        }
        Scope::Start | Scope::Broker | Scope::Listener if is_cluster_default => {
            Err(format!("{shown} can change only for one broker. Name that broker."))
        }
        _ if is_read_once(key, setting)
            && (!is_for_all_listeners || value != *node.values.value(setting)) =>
        {
            Err(format!("{shown} cannot change while Klamm runs. Set it in the node's file and restart."))
        }
        _ => Ok(()),
    }
}

/// Kafka can change these while it runs, and Klamm takes them from its file alone.
pub(crate) fn is_read_once(key: &str, setting: &Definition) -> bool {
    let fixed = [
        broker::LISTENERS.name(),
        broker::LISTENER_SECURITY_PROTOCOL_MAP.name(),
        broker::CONFIG_PROVIDERS.name(),
    ];
    fixed.contains(&key)
        || ["sasl.", "connection", "ssl.principal.", "ssl.allow."]
            .iter()
            .any(|it| setting.name.starts_with(it))
}

fn check_value(kind: ResourceKind, key: &str, text: &str, node: &Settings) -> Result<(), ApiError> {
    if text.len() > MAX_LIVE_VALUE_BYTES {
        return Err(invalid_config(format!("{} is longer than {MAX_LIVE_VALUE_BYTES} bytes.", quoted(key))));
    }
    let setting = match (kind, kind.find(key)) {
        (_, Some(setting)) => setting,
        (ResourceKind::Broker, None) => return Ok(()),
        (ResourceKind::Topic | ResourceKind::Group, None) => return Err(invalid_config(kind.unknown(key))),
        (ResourceKind::ClientMetrics | ResourceKind::BrokerLogger, None) => {
            return Err(invalid_request(kind.unknown(key)));
        }
    };
    let value = setting.parse(key, text).map_err(invalid_config)?;
    match (kind, value) {
        (ResourceKind::ClientMetrics, Value::Whole(..100 | 3_600_001..)) => Err(invalid_request(format!(
            "{} must be from 100 to 3600000.",
            client_metrics::INTERVAL_MS.name()
        ))),
        (ResourceKind::Group, Value::Whole(amount)) => {
            outside_group_bounds(&node.values, setting, key, amount).map(invalid_config).map_or(Ok(()), Err)
        }
        (ResourceKind::Group, value) => {
            check_group_words(key, text, value.words(), node).map_err(invalid_config)
        }
        _ => Ok(()),
    }
}

fn check_group_words(key: &str, text: &str, words: &[String], node: &Settings) -> Result<(), String> {
    let assignors = node.get(&broker::GROUP_STREAMS_ASSIGNORS);
    let fault = if key == group::STREAMS_ASSIGNOR_NAME.name() && !words.iter().all(|w| assignors.contains(w))
    {
        "is not in group.streams.assignors"
    } else if key == group::ERRORS_DEADLETTERQUEUE_TOPIC_NAME.name() && trim(text).starts_with("__") {
        "begins with __, as only internal topics do"
    } else if key == group::STREAMS_RACK_AWARE_ASSIGNMENT_TAGS.name()
        && text.split(',').count() > words.len().max(1)
    {
        "has a tag twice"
    } else {
        return Ok(());
    };
    Err(format!("{key} is {}, which {fault}.", quoted(text)))
}

fn check_heartbeats(own: &Overrides, node: &Settings) -> Result<(), String> {
    let defaults = node.values.inherited_by(ResourceKind::Group);
    for pair in [
        [&group::CONSUMER_HEARTBEAT_INTERVAL_MS, &group::CONSUMER_SESSION_TIMEOUT_MS],
        [&group::SHARE_HEARTBEAT_INTERVAL_MS, &group::SHARE_SESSION_TIMEOUT_MS],
        [&group::STREAMS_HEARTBEAT_INTERVAL_MS, &group::STREAMS_SESSION_TIMEOUT_MS],
    ] {
        let [heartbeat, session] = pair.map(|setting| {
            own.get(setting.name())
                .and_then(|text| text.parse().ok())
                .unwrap_or_else(|| defaults.get(setting))
        });
        if session <= heartbeat {
            return Err(format!(
                "{} is {session}, which is not above {}, {heartbeat}.",
                pair[1].name(),
                pair[0].name()
            ));
        }
    }
    Ok(())
}

fn check_topic(settings: &TopicSettings, node: &Settings) -> Result<(), String> {
    let (least, most) =
        (settings.get(&topic::MIN_COMPACTION_LAG_MS), settings.get(&topic::MAX_COMPACTION_LAG_MS));
    if least > most {
        return Err(format!(
            "min.compaction.lag.ms is {least}, which is above max.compaction.lag.ms, {most}."
        ));
    }
    tiering::check(settings, node)
}

fn invalid_config(message: String) -> ApiError {
    ApiError::new(KafkaError::InvalidConfig, message)
}

fn invalid_request(message: String) -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, message)
}
