//! Turns what was written into [`Settings`], or into everything that is wrong with it.

use crate::advice::{nearest, quoted};
use crate::definition::Effect;
use crate::layers::{Layer, Values};
use crate::listener::{Misdirection, misdirection};
use crate::problem::{Origin, Problem, SettingsError};
use crate::resource::{node_setting, unenforced_guard};
use crate::sources::{Sources, Written};
use crate::topology::Topology;
use crate::{ResourceKind, Settings, broker, consistency, java, providers};

/// Keys that Kafka's plug-ins read, that are Java's properties there, or that older versions read, by how they begin.
pub(crate) const FOREIGN_KEYS: &[(&str, Effect)] = &[
    ("rsm.config.", Effect::NoEffect("the store's options begin with klamm.remote.option.")),
    (
        "rlmm.config.",
        Effect::NoEffect(
            "brokers read and write remote metadata over their own connections, and keep trying",
        ),
    ),
    (broker::REMOTE_OPTION_PREFIX, Effect::Honoured),
    (providers::KEY_PREFIX, Effect::Honoured),
    (providers::ALLOWED_CLASSES, Effect::Honoured),
    (java::JAAS_FILE, Effect::Honoured),
    (java::KERBEROS_CONFIG, Effect::Honoured),
    (java::TRUST_STORE, Effect::Honoured),
    (java::ALLOWED_MODULES, Effect::Honoured),
    (java::DISALLOWED_MODULES, Effect::Honoured),
    ("org.apache.kafka.sasl.oauthbearer.allowed.", Effect::Honoured),
    ("zookeeper.", Effect::NoEffect("metadata is kept by the controllers, as in Kafka 4")),
];

/// With `refused`, a value that is wrong goes there, and the rest is loaded without it.
pub(crate) fn load(
    mut sources: Sources,
    refused: Option<&mut Vec<Problem>>,
) -> Result<Settings, SettingsError> {
    let filled =
        providers::fill_in(&mut sources).map_err(|problems| SettingsError(in_file_order(problems)))?;
    share_node_id(&mut sources);
    let mut warnings = std::mem::take(&mut sources.warnings);
    let mut errors = Vec::new();
    let mut layer = Layer::default();
    for (key, Written { text, origin }) in &sources.written {
        if let Err(message) = check(key, text, filled.contains(key)) {
            errors.push(origin.problem(message));
            continue;
        }
        if !can_be_shown(key, text) {
            warnings.push(origin.problem("this names no setting. Should the line above end in a backslash?"));
            continue;
        }
        if *origin != Origin::BuiltIn {
            warnings.extend(caveat(key).map(|message| origin.problem(message)));
        }
        layer.0.insert(key.clone(), text.clone());
    }
    for setting in ResourceKind::Broker.definitions() {
        if setting.is_required() && !sources.written.contains_key(setting.name) {
            errors.push(sources.home.problem(missing(setting.name, setting.help, &layer)));
        }
    }
    let is_complete =
        ResourceKind::Broker.definitions().all(|it| !it.is_required() || layer.0.contains_key(it.name));
    match refused {
        _ if errors.is_empty() => {}
        Some(refused) if is_complete => *refused = in_file_order(errors),
        _ => return Err(SettingsError(in_file_order(errors))),
    }

    let values = Values::resolve(&[&layer]);
    let blame = |(key, message): (&str, String)| sources.origin(key).problem(message);
    consistency::check(&values).map_err(blame)?;
    let topology = Topology::of(&values, &layer, sources.is_standalone).map_err(blame)?;
    let mut settings =
        Settings::new([layer, sources.java_properties], values, topology, in_file_order(warnings));
    if let Some((key, fault)) = settings.tenants().faults().first() {
        return Err(sources.written[key].origin.problem(fault.clone()).into());
    }
    for (key, Written { origin, .. }) in &sources.written {
        match misdirection(key, &settings) {
            Some(Misdirection::Slip(message)) => return Err(origin.problem(message).into()),
            Some(Misdirection::Stray(message)) => settings.warn(origin.problem(message)),
            None => {}
        }
    }
    Ok(settings)
}

/// `broker.id` and `node.id` are one setting.
fn share_node_id(sources: &mut Sources) {
    let names = [broker::NODE_ID.name(), broker::BROKER_ID.name()];
    if sources.is_standalone && !names.iter().any(|name| sources.written.contains_key(*name)) {
        sources.set(names[0], "1", Origin::BuiltIn);
    }
    for [given, other] in [names, [names[1], names[0]]] {
        if let Some(Written { text, origin }) = sources.written.get(given)
            && !sources.written.contains_key(other)
            && (other == names[0] || text.parse::<i32>().is_ok())
        {
            sources.set(other, &text.clone(), origin.clone());
        }
    }
}

fn check(key: &str, text: &str, is_provided: bool) -> Result<(), String> {
    if let Some(refusal) = unenforced_guard(key, text) {
        return Err(refusal);
    }
    let Some(setting) = node_setting(key) else { return Ok(()) };
    setting.parse(&key.escape_debug().to_string(), text).map(drop).map_err(|complaint| match is_provided {
        true => {
            format!("{} cannot take the value that its config provider gives. {}", quoted(key), setting.help)
        }
        false => complaint,
    })
}

/// A secret that spans lines and lacks a backslash leaves its other lines to be read as keys.
pub(crate) fn can_be_shown(key: &str, text: &str) -> bool {
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    let looks_like_a_key = is_plain && !text.is_empty() && (key.contains('.') || is_short_word(key));
    looks_like_a_key
        || node_setting(key).is_some()
        || crate::tenants::check_key(key).is_ok()
        || nearest(key, ResourceKind::Broker.definitions()).is_some()
}

/// Such as `port`; a line of base64 is longer, or has capitals.
fn is_short_word(key: &str) -> bool {
    key.len() <= 16 && key.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn caveat(key: &str) -> Option<String> {
    match FOREIGN_KEYS.iter().find(|(start, _)| key.starts_with(start) && node_setting(key).is_none()) {
        Some((_, effect)) => effect.caveat().map(|caveat| format!("{} {caveat}.", quoted(key))),
        None => ResourceKind::Broker.caveat(key),
    }
}

/// The warning about a misspelt key is never seen when the start stops, so the error repeats it.
fn missing(name: &str, help: &str, layer: &Layer) -> String {
    let is_slip = |key: &&String| nearest(key, ResourceKind::Broker.definitions()) == Some(name);
    match layer.0.keys().find(is_slip) {
        Some(slip) => format!("{name} is required. Is {} meant to be it?", quoted(slip)),
        None => format!("{name} is required. {help}"),
    }
}

fn in_file_order(mut problems: Vec<Problem>) -> Vec<Problem> {
    problems.sort_by_key(|problem| match problem.origin {
        Origin::Line(_, line) => line,
        _ => usize::MAX,
    });
    problems
}
