//! Values of a node that are each valid, but contradict one another.

use std::fmt::Display;

use crate::advice::quoted;
use crate::broker::*;
use crate::definition::{Definition, Setting};
use crate::layers::Values;
use crate::value::Value;

/// The key to blame, and a sentence.
pub(crate) type Conflict = (&'static str, String);

/// Pairs of which the first may not be above the second.
static ORDERED: &[(&Definition, &Definition)] = &[
    (GROUP_MIN_SESSION_TIMEOUT_MS.definition(), GROUP_MAX_SESSION_TIMEOUT_MS.definition()),
    (LOG_CLEANER_MIN_COMPACTION_LAG_MS.definition(), LOG_CLEANER_MAX_COMPACTION_LAG_MS.definition()),
    (REPLICA_FETCH_WAIT_MAX_MS.definition(), REPLICA_SOCKET_TIMEOUT_MS.definition()),
    (REPLICA_FETCH_WAIT_MAX_MS.definition(), REPLICA_LAG_TIME_MAX_MS.definition()),
];

/// `fault` is the rest of a sentence that begins with the setting's key.
pub(crate) fn conflict<T, R>(setting: &Setting<T>, fault: impl Display) -> Result<R, Conflict> {
    Err((setting.name(), format!("{} {fault}", setting.name())))
}

pub(crate) fn check(values: &Values) -> Result<(), Conflict> {
    let (node_id, broker_id) = (values.get(&NODE_ID), values.get(&BROKER_ID));
    if node_id != broker_id {
        return conflict(&BROKER_ID, format!("is {broker_id}, but node.id is {node_id}. Keep only node.id."));
    }
    for (low, high) in ORDERED {
        let (below, above) = (whole(values, low), whole(values, high));
        if below > above {
            // Blame the one that someone changed.
            let key = if *values.value(low) == low.default_value() { high.name } else { low.name };
            return Err((key, format!("{} is {below}, which is above {}, {above}.", low.name, high.name)));
        }
    }
    check_times(values)?;
    check_group_defaults(values)?;
    check_cordons(values)?;
    let (queued, largest) = (values.get(&QUEUED_MAX_REQUEST_BYTES), values.get(&SOCKET_REQUEST_MAX_BYTES));
    if queued > 0 && queued < largest.into() {
        let fault =
            format!("is {queued}, which is less than one request of socket.request.max.bytes, {largest}.");
        return conflict(&QUEUED_MAX_REQUEST_BYTES, fault);
    }
    if values.get(&MAX_CONNECTIONS_PER_IP) == 0 && values.get(&MAX_CONNECTIONS_PER_IP_OVERRIDES).is_empty() {
        let fault = "is 0, so nobody could connect. Name who may in max.connections.per.ip.overrides.";
        return conflict(&MAX_CONNECTIONS_PER_IP, fault);
    }
    let (idle, delay) =
        (values.get(&CONNECTIONS_MAX_IDLE_MS), values.get(&CONNECTION_FAILED_AUTHENTICATION_DELAY_MS));
    if (0..=delay.into()).contains(&idle) {
        let fault =
            format!("is {idle}, which is not above connection.failed.authentication.delay.ms, {delay}.");
        return conflict(&CONNECTIONS_MAX_IDLE_MS, fault);
    }
    if !values.get(&GROUP_COORDINATOR_REBALANCE_PROTOCOLS).iter().any(|protocol| protocol == "classic") {
        return conflict(
            &GROUP_COORDINATOR_REBALANCE_PROTOCOLS,
            "lacks classic, which cannot be turned off.",
        );
    }
    for codec in [&OFFSETS_TOPIC_COMPRESSION_CODEC, &SHARE_COORDINATOR_STATE_TOPIC_COMPRESSION_CODEC] {
        if !(0..=4).contains(&values.get(codec)) {
            return conflict(codec, "is not the number of a codec, from 0 to 4.");
        }
    }
    Ok(())
}

/// A broker cannot keep more of a log than there is to keep. Kafka asks this only of live changes.
pub(crate) fn check_local_retention(values: &Values) -> Result<(), Conflict> {
    let pairs = [
        (&LOG_LOCAL_RETENTION_MS, LOG_RETENTION_MS.definition()),
        (&LOG_LOCAL_RETENTION_BYTES, LOG_RETENTION_BYTES.definition()),
    ];
    for (setting, total) in pairs {
        let (local, all) = (values.get(setting), whole(values, total));
        if all >= 0 && (local == -1 || local > all) {
            return conflict(setting, format!("is {local}, which keeps more than {}, {all}.", total.name));
        }
    }
    Ok(())
}

/// The broker settings between which a group's own value for `setting` must lie.
pub(crate) fn group_bounds(setting: &Definition) -> [Option<&'static Definition>; 2] {
    let (protocol, rest) = setting.name.split_once('.').unwrap_or_default();
    let rest = rest.strip_prefix("num.").unwrap_or(rest);
    ["min", "max"].map(|end| crate::ResourceKind::Broker.find(&format!("group.{protocol}.{end}.{rest}")))
}

/// Why `amount`, the value of `key`, is outside the bounds of the group setting `setting`.
pub(crate) fn outside_group_bounds(
    values: &Values,
    setting: &Definition,
    key: &str,
    amount: i64,
) -> Option<String> {
    let [lowest, highest] = group_bounds(setting).map(|end| end.map(|end| (end.name, whole(values, end))));
    let below = lowest.filter(|(_, limit)| amount < *limit).map(|end| ("below", end));
    let above = highest.filter(|(_, limit)| amount > *limit).map(|end| ("above", end));
    below
        .or(above)
        .map(|(side, (name, limit))| format!("{key} is {amount}, which is {side} {name}, {limit}."))
}

pub(crate) fn within_group_bounds(values: &Values, setting: &Definition, amount: i64) -> i64 {
    let [lowest, highest] = group_bounds(setting).map(|end| end.map(|end| whole(values, end)));
    amount.max(lowest.unwrap_or(i64::MIN)).min(highest.unwrap_or(i64::MAX))
}

fn check_group_defaults(values: &Values) -> Result<(), Conflict> {
    for setting in crate::group::ALL {
        if let Some(parent) = setting.parent
            && let Value::Whole(amount) = *values.value(parent)
            && let Some(message) = outside_group_bounds(values, setting, parent.name, amount)
        {
            return Err((parent.name, message));
        }
    }
    Ok(())
}

fn check_times(values: &Values) -> Result<(), Conflict> {
    if whole(values, LOG_ROLL_MS.definition()) < 1 {
        return conflict(&LOG_ROLL_MS, "must be at least 1.");
    }
    if whole(values, LOG_ROLL_JITTER_MS.definition()) < 0 {
        return conflict(&LOG_ROLL_JITTER_MS, "must be at least 0.");
    }
    let retention = LOG_RETENTION_MS.definition().with_fallbacks().find(|s| *values.value(s) != Value::Null);
    match retention.filter(|setting| whole(values, setting) == 0) {
        Some(Definition { name, .. }) => Err((name, format!("{name} is 0. For no limit, write -1."))),
        None => Ok(()),
    }
}

fn check_cordons(values: &Values) -> Result<(), Conflict> {
    let cordoned = values.get(&CORDONED_LOG_DIRS);
    let known = values.get(&LOG_DIRS).unwrap_or_else(|| values.get(&LOG_DIR));
    match cordoned.iter().find(|path| !known.contains(path)) {
        Some(path) if cordoned != ["*"] => {
            conflict(&CORDONED_LOG_DIRS, format!("has {}, which is not a log directory.", quoted(path)))
        }
        _ => Ok(()),
    }
}

fn whole(values: &Values, setting: &Definition) -> i64 {
    values.or_fallback(setting).typed()
}
