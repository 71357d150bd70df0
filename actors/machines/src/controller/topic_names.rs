//! What a topic may be called, and finding one by its name.

use std::sync::Arc;

use klamm_config::limits::controller::MAX_TOPIC_NAME_BYTES;
use klamm_protocol::{ApiError, KafkaError};

use crate::image::{Image, PartitionImage, TopicImage};

/// A name that passes is safe as the start of a folder's name.
pub fn check_topic_name(name: &str) -> Result<(), ApiError> {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || ".-_".contains(character);
    let problem = if matches!(name, "" | "." | "..") {
        format!("A topic cannot be called {name:?}.")
    } else if name.len() > MAX_TOPIC_NAME_BYTES {
        format!(
            "A topic's name has at most {MAX_TOPIC_NAME_BYTES} characters, and this one has {}.",
            name.len()
        )
    } else if let Some(character) = name.chars().find(|&character| !is_allowed(character)) {
        format!(
            "The topic name {name:?} holds {character:?}. Use only ASCII letters, digits, '.', '_' and '-'."
        )
    } else {
        return Ok(());
    };
    Err(ApiError::new(KafkaError::InvalidTopicException, problem))
}

pub(super) fn unknown_topic(name: &str) -> ApiError {
    ApiError::new(KafkaError::UnknownTopicOrPartition, format!("There is no topic {name:?}."))
}

/// The partition that an operator names, with its topic.
pub(super) fn find_partition(
    image: &Image,
    name: &str,
    index: i32,
) -> Result<(Arc<TopicImage>, Arc<PartitionImage>), ApiError> {
    let topic = image.topic(name).ok_or_else(|| unknown_topic(name))?;
    let partition = topic.partitions.get(&index).ok_or_else(|| {
        ApiError::new(KafkaError::UnknownTopicOrPartition, format!("The topic has no partition {index}."))
    })?;
    Ok((topic.clone(), partition.clone()))
}
