//! Follows reassignments, with a bar on the terminal.

use std::collections::{BTreeMap, BTreeSet};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use klamm_config::limits::tools::PROGRESS_INTERVAL;
use klamm_protocol::TopicPartition;
use klamm_protocol::messages::describe_log_dirs_request::DescribableLogDirTopic;
use klamm_protocol::messages::{DescribeLogDirsRequest, ListPartitionReassignmentsRequest};

use crate::client::{Client, broker_ids, by_topic, partition_of, text};
use crate::failure::{Failure, check_said};
use crate::terminal::Stop;

const TEMPLATE: &str = "[{bar:30}] {bytes} of {total_bytes}, {msg}, {eta} left";

pub(super) struct Move {
    /// Old and new together.
    pub replicas: Vec<i32>,
    pub adding: Vec<i32>,
    pub removing: Vec<i32>,
}

pub(super) fn under_way(client: &mut Client) -> Result<BTreeMap<TopicPartition, Move>, Failure> {
    let request =
        ListPartitionReassignmentsRequest::default().with_topics(None).with_timeout_ms(client.timeout_ms());
    let topics =
        client.order(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.topics))?;
    let moves = topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|it| {
            let moving = Move {
                replicas: broker_ids(&it.replicas),
                adding: broker_ids(&it.adding_replicas),
                removing: broker_ids(&it.removing_replicas),
            };
            (partition_of(&topic.name, it.partition_index), moving)
        })
    });
    Ok(moves.collect())
}

/// Waits until none of the partitions moves any more.
pub(super) fn follow(client: &mut Client, partitions: &BTreeSet<TopicPartition>) -> Result<(), Failure> {
    let style = ProgressStyle::with_template(TEMPLATE).expect("the template is sound").progress_chars("=> ");
    let (bar, stop) =
        (ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::Abandon), Stop::on_signals()?);
    let mut totals = BTreeMap::new();
    while !stop.is_asked() {
        let mut moves = under_way(client)?;
        moves.retain(|it, _| partitions.contains(it));
        let (sizes, mut left_bytes) =
            (if bar.is_hidden() { BTreeMap::new() } else { sizes(client, &moves) }, 0);
        for (partition, moving) in &moves {
            let size = |id: &i32| sizes.get(&(partition.clone(), *id)).copied().unwrap_or(0);
            let whole = moving.replicas.iter().map(size).max().unwrap_or(0);
            totals.insert(partition.clone(), whole * moving.adding.len() as u64);
            left_bytes += moving.adding.iter().map(|id| whole - size(id)).sum::<u64>();
        }
        bar.set_message(format!("{} of {} partitions", partitions.len() - moves.len(), partitions.len()));
        bar.set_length(totals.values().sum());
        bar.set_position(totals.values().sum::<u64>() - left_bytes);
        if moves.is_empty() {
            return Ok(());
        }
        std::thread::sleep(PROGRESS_INTERVAL);
    }
    Err(Failure::new("The moves go on, and so does any throttle. See `klamm cluster moves --help`."))
}

/// By partition and broker. A broker that does not answer only leaves the bar behind.
fn sizes(
    client: &mut Client,
    moves: &BTreeMap<TopicPartition, Move>,
) -> BTreeMap<(TopicPartition, i32), u64> {
    let mut sizes = BTreeMap::new();
    for &id in BTreeSet::from_iter(moves.values().flat_map(|it| &it.replicas)) {
        let held = moves.iter().filter(|(_, it)| it.replicas.contains(&id)).map(|(it, _)| (it, it.index));
        let topics =
            by_topic(held, |name, partitions| DescribableLogDirTopic { topic: text(name), partitions });
        let response =
            client.broker(id).and_then(|it| it.call(&DescribeLogDirsRequest { topics: Some(topics) }));
        for topic in response.unwrap_or_default().results.into_iter().flat_map(|it| it.topics) {
            let logs = topic.partitions.iter().filter(|it| !it.is_future_key);
            sizes.extend(logs.map(|it| {
                ((partition_of(&topic.name, it.partition_index), id), it.partition_size.max(0) as u64)
            }));
        }
    }
    sizes
}
