//! Has partitions elect their leaders.

use std::collections::BTreeSet;

use klamm_protocol::messages::ElectLeadersRequest;
use klamm_protocol::messages::elect_leaders_request::TopicPartitions;
use klamm_protocol::{KafkaError, TopicPartition};

use crate::client::{Client, Partition, by_topic, partition_of, text};
use crate::failure::{Failure, check, check_said, unless};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted};

type Elected = Vec<(TopicPartition, Result<(), Failure>)>;

pub(super) fn elect(
    client: &mut Client,
    terminal: &Terminal,
    topics: &[String],
    unclean: bool,
) -> Result<Table, Failure> {
    let is_due = |it: &Partition| {
        if unclean { it.leader.is_none() } else { it.leader != it.replicas.first().copied() }
    };
    let due: BTreeSet<_> =
        client.partitions_of(topics)?.into_iter().filter(is_due).map(|it| it.name).collect();
    if unclean && !due.is_empty() {
        terminal.confirm(&format!(
            "elect leaders for {} that may lack acknowledged records",
            counted(due.len(), "partition")
        ))?;
    }
    let mut table = Table::new(&["topic", "partition", "outcome"]);
    for (it, outcome) in hold_elections(client, &due, unclean)? {
        table.add(&it.to_string(), outcome.map(|()| [row![it.topic.as_str(), it.index, "elected"]]));
    }
    Ok(table)
}

pub(super) fn hold_elections(
    client: &mut Client,
    partitions: &BTreeSet<TopicPartition>,
    unclean: bool,
) -> Result<Elected, Failure> {
    let topics = by_topic(partitions.iter().map(|it| (it, it.index)), |name, indexes| {
        TopicPartitions::default().with_topic(text(name)).with_partitions(indexes)
    });
    let request =
        ElectLeadersRequest::default().with_election_type(unclean.into()).with_topic_partitions(Some(topics));
    let results = client.order(&request.with_timeout_ms(client.timeout_ms()), |it| {
        check(it.error_code).map(|()| it.replica_election_results)
    })?;
    let elected = results.iter().flat_map(|topic| {
        topic.partition_result.iter().map(|it| {
            (
                partition_of(&topic.topic, it.partition_id),
                unless(KafkaError::ElectionNotNeeded, check_said(it.error_code, &it.error_message)),
            )
        })
    });
    Ok(elected.collect())
}
