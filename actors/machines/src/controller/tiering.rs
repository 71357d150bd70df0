//! Refuses the changes elsewhere that would cost a tiered topic its records.

use klamm_config::{broker, topic};
use klamm_protocol::{ApiError, KafkaError, REMOTE_METADATA_TOPIC};

use crate::image::Image;

/// For a topic that is to be deleted or to grow. Brokers find a partition's records by the number of partitions.
pub(super) fn check_reshaping(image: &Image, name: &str) -> Result<(), ApiError> {
    match name == REMOTE_METADATA_TOPIC && image.tiered_topics().next().is_some() {
        true => Err(ApiError::new(
            KafkaError::PolicyViolation,
            format!(
                "{name} cannot be deleted or grow while a topic is tiered: its remote segments would be lost."
            ),
        )),
        false => Ok(()),
    }
}

/// For a broker's setting.
pub(super) fn check_default(image: &Image, key: &str, value: Option<&str>) -> Result<(), ApiError> {
    let compacts = key == broker::LOG_CLEANUP_POLICY.name() && value.is_some_and(|it| it.contains("compact"));
    let inherits = |name: &str| image.topic_overrides(name).get(topic::CLEANUP_POLICY.name()).is_none();
    if compacts && image.tiered_topics().any(|it| inherits(&it.name)) {
        let why =
            format!("{key} would compact a tiered topic. Give each of those cleanup.policy=delete first.");
        return Err(ApiError::new(KafkaError::InvalidConfig, why));
    }
    Ok(())
}
