//! What a topic's settings mean for the remote tier, and which of them contradict each other.

use klamm_protocol::{ApiError, KafkaError};

use crate::layers::pairs;
use crate::topic::*;
use crate::{Overrides, Setting, Settings, TopicSettings, broker, of};

/// Of local retention: it is the same as the total.
const AS_TOTAL: i64 = -2;
/// Of a copy's lag: it is the same as local retention.
const AS_LOCAL: i64 = -1;

type Amount = Setting<i64, of::Topic>;

/// How a topic uses the remote tier.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Tier {
    /// False once `remote.log.copy.disable` is set.
    pub copies: bool,
    pub local_retention: Extent,
    pub copy_lag: Extent,
}

/// A stretch at the end of a log, which is passed by age or by size, whichever comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub ms: Option<i64>,
    pub bytes: Option<u64>,
}

impl Tier {
    pub fn of(settings: &TopicSettings) -> Option<Self> {
        let extent =
            |[ms, bytes]: [i64; 2]| Extent { ms: (ms >= 0).then_some(ms), bytes: bytes.try_into().ok() };
        let amounts = || dimensions().map(|it| resolve(settings, it));
        settings.get(&REMOTE_STORAGE_ENABLE).then(|| Self {
            copies: !settings.get(&REMOTE_LOG_COPY_DISABLE),
            local_retention: extent(amounts().map(|[_, local, _]| local)),
            copy_lag: extent(amounts().map(|[_, _, lag]| lag)),
        })
    }
}

/// Turning the tier off deletes what it holds, which the same topic must then allow.
pub fn check_tiering_stays(was_on: bool, resulting: &Overrides, node: &Settings) -> Result<(), ApiError> {
    let settings = TopicSettings::resolve(node, pairs(resulting));
    if was_on && !settings.get(&REMOTE_STORAGE_ENABLE) && !settings.get(&REMOTE_LOG_DELETE_ON_DISABLE) {
        return Err(ApiError::new(
            KafkaError::InvalidConfig,
            "Turning remote.storage.enable off deletes the remote segments, so it needs \
             remote.log.delete.on.disable=true. To keep them and only stop copying, set remote.log.copy.disable=true.",
        ));
    }
    Ok(())
}

pub(crate) fn check(settings: &TopicSettings, node: &Settings) -> Result<(), String> {
    let Some(tier) = Tier::of(settings) else { return Ok(()) };
    if !node.get(&broker::REMOTE_LOG_STORAGE_SYSTEM_ENABLE) {
        return Err("remote.storage.enable is true, but remote.log.storage.system.enable is not.".to_owned());
    }
    if settings.get(&CLEANUP_POLICY).iter().any(|policy| policy == "compact") {
        return Err("remote.storage.enable is true, but a compacted topic cannot be tiered.".to_owned());
    }
    for dimension in dimensions() {
        let ([total, local, lag], [total_key, local_key, lag_key]) =
            (resolve(settings, dimension), dimension.map(Setting::name));
        if total >= 0 && !(0..=total).contains(&local) {
            return Err(format!("{local_key} is {local}, which keeps more than {total_key}, {total}."));
        } else if local >= 0 && lag > local {
            return Err(format!("{lag_key} is {lag}, which is above {local_key}, {local}."));
        } else if !tier.copies && local != total {
            return Err(format!(
                "With remote.log.copy.disable, {local_key} must be -2 or equal to {total_key}."
            ));
        }
    }
    Ok(())
}

/// The total retention, the local one and the lag of a copy: by time, and by size.
fn dimensions() -> [[&'static Amount; 3]; 2] {
    [
        [&RETENTION_MS, &LOCAL_RETENTION_MS, &REMOTE_COPY_LAG_MS],
        [&RETENTION_BYTES, &LOCAL_RETENTION_BYTES, &REMOTE_COPY_LAG_BYTES],
    ]
}

fn resolve(settings: &TopicSettings, dimension: [&Amount; 3]) -> [i64; 3] {
    let [total, local, lag] = dimension.map(|setting| settings.get(setting));
    let local = if local == AS_TOTAL { total } else { local };
    [total, local, if lag == AS_LOCAL { local } else { lag }]
}
