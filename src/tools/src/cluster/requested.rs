//! Reads the moves that an operator asks for, from arguments or from a file of Kafka's.

use std::path::Path;

use klamm_config::{quoted, read_text};
use klamm_protocol::TopicPartition;
use serde::Deserialize;

use super::plan::Layout;
use crate::Failure;
use crate::client::partition_of;

#[derive(Deserialize)]
struct File {
    partitions: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    topic: String,
    partition: i32,
    replicas: Vec<i32>,
    #[serde(default)]
    log_dirs: Vec<String>,
}

pub(super) fn parse_move(text: &str) -> Result<(TopicPartition, Vec<i32>), Failure> {
    let parse = || {
        let (partition, replicas) = text.split_once('=')?;
        let (topic, index) = partition.trim().rsplit_once('-')?;
        Some((
            partition_of(topic, index.parse().ok()?),
            replicas.split(',').map(|id| id.trim().parse().ok()).collect::<Option<_>>()?,
        ))
    };
    parse().ok_or_else(|| Failure::usage(format!("{} is not like orders-0=1,2,3.", quoted(text))))
}

pub(super) fn read_moves(path: &Path) -> Result<Layout, Failure> {
    let unfit = |fault: String| Failure::usage(format!("{path:?} {fault}"));
    let file: File = serde_json::from_str(&read_text(path).map_err(unfit)?)
        .map_err(|error| unfit(format!("is no reassignment: {error}.")))?;
    if file.partitions.iter().flat_map(|it| &it.log_dirs).any(|it| it != "any") {
        return Err(unfit(
            "names log_dirs, and this command moves replicas only between brokers.".to_owned(),
        ));
    }
    Ok(file.partitions.into_iter().map(|it| (partition_of(&it.topic, it.partition), it.replicas)).collect())
}
