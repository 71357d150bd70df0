//! What the folders in a log directory are called.

use std::path::Path;

use klamm_protocol::{FullName, METADATA_TOPIC, TopicPartition};
use uuid::Uuid;

pub const DELETE_SUFFIX: &str = "-delete";
pub const FUTURE_SUFFIX: &str = "-future";
pub const STRAY_SUFFIX: &str = "-stray";

const MAX_NAME_BYTES: usize = 255;

/// The partition whose folder has this name.
pub fn partition_of(folder: &str) -> Option<TopicPartition> {
    let (topic, digits) = folder.rsplit_once('-')?;
    let index: i32 = digits.parse().ok()?;
    (is_safe_topic(topic) && index.to_string() == digits)
        .then(|| TopicPartition { topic: FullName::new(topic), index })
}

/// The same for a folder's path.
pub fn partition_at(path: &Path) -> Option<TopicPartition> {
    partition_of(path.file_name()?.to_str()?)
}

pub fn is_metadata_log(name: &TopicPartition) -> bool {
    name.topic.as_str() == METADATA_TOPIC
}

/// Whether the name has only the characters that Kafka allows, and so cannot lead out of the directory.
pub fn is_safe_topic(topic: &str) -> bool {
    !topic.is_empty() && topic.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Whether [`retired`] could have made this name. Nothing else is ever removed.
pub fn is_retired(folder: &str, suffix: &str) -> bool {
    retired_partition(folder, suffix).is_some()
}

pub fn retired_partition(folder: &str, suffix: &str) -> Option<TopicPartition> {
    let (partition, _unique) = folder.strip_suffix(suffix)?.rsplit_once('.')?;
    partition_of(partition)
}

/// Folders that are expected, though they hold no log for us.
pub fn is_ignored(folder: &str) -> bool {
    folder == "lost+found" || is_kafkas(folder)
}

/// Kafka does not start on a directory that has any other folder.
pub fn is_kafkas(folder: &str) -> bool {
    folder == "remote-log-index-cache"
        || partition_of(folder).is_some()
        || [DELETE_SUFFIX, FUTURE_SUFFIX, STRAY_SUFFIX].iter().any(|it| is_retired(folder, it))
}

/// A name that is never used again: `orders-3.<32 hex digits>-delete`.
pub fn retired(name: &TopicPartition, suffix: &str) -> String {
    let tail = format!("-{}.{}{suffix}", name.index, Uuid::new_v4().simple());
    format!("{}{tail}", &name.topic[..name.topic.len().min(MAX_NAME_BYTES - tail.len())])
}
