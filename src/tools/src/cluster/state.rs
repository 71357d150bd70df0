//! Brokers, the quorum, features and leaders.

use std::collections::BTreeSet;

use klamm_config::Address;
use klamm_protocol::features::{METADATA_VERSION, MetadataVersion};
use klamm_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use klamm_protocol::messages::describe_quorum_request::{PartitionData, TopicData};
use klamm_protocol::messages::elect_leaders_request::TopicPartitions;
use klamm_protocol::messages::update_features_request::FeatureUpdateKey;
use klamm_protocol::messages::{
    DescribeClusterRequest, DescribeQuorumRequest, ElectLeadersRequest, UpdateFeaturesRequest,
};
use klamm_protocol::{DirectoryId, KafkaError, TopicPartition};

use crate::client::{Client, Partition, by_topic, partition_of, text};
use crate::config::is_klamm;
use crate::failure::{Failure, check, check_said, only, unless};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted, pairs};

const METADATA_TOPIC: &str = "__cluster_metadata";
const FIRST_VERSION_WITH_FENCED_BROKERS: i16 = 2;
const UPGRADE: i8 = 1;
const SAFE_DOWNGRADE: i8 = 2;

pub(super) fn brokers(client: &mut Client) -> Result<Table, Failure> {
    let partitions = partitions_of(client, &[])?;
    let mut table =
        Table::new(&["broker", "address", "rack", "state", "software", "replicas", "leaders", "out_of_sync"]);
    for broker in registered(client)? {
        let (id, address) =
            (broker.broker_id.0, Address { host: broker.host.to_string(), port: broker.port as u16 });
        let is_up = !broker.is_fenced && client.broker(id).is_ok();
        let held = || partitions.iter().filter(|it| it.replicas.contains(&id));
        table.push(row![
            id,
            address.to_string(),
            broker.rack.as_deref(),
            if broker.is_fenced {
                "fenced"
            } else if is_up {
                "active"
            } else {
                "unreachable"
            },
            is_up.then(|| is_klamm(client, id).ok()).flatten().map(|it| if it { "klamm" } else { "kafka" }),
            held().count(),
            held().filter(|it| it.leader == Some(id)).count(),
            held().filter(|it| !it.isr.contains(&id)).count(),
        ]);
    }
    Ok(table)
}

/// In order of id. Before Kafka 4.0 the fenced ones are missing.
pub(super) fn registered(client: &mut Client) -> Result<Vec<DescribeClusterBroker>, Failure> {
    client.brokers()?;
    let lists_fenced =
        client.any()?.version_of::<DescribeClusterRequest>()? >= FIRST_VERSION_WITH_FENCED_BROKERS;
    let request = DescribeClusterRequest::default().with_include_fenced_brokers(lists_fenced);
    let mut brokers =
        client.ask(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.brokers))?;
    brokers.sort_by_key(|it| it.broker_id);
    Ok(brokers)
}

/// Of these topics, or of all.
pub(super) fn partitions_of(client: &mut Client, topics: &[String]) -> Result<Vec<Partition>, Failure> {
    let topics = if topics.is_empty() { client.all_topics()? } else { client.topics(topics)? };
    Ok(topics.into_iter().flat_map(|it| it.partitions).collect())
}

pub(super) fn quorum(client: &mut Client) -> Result<Table, Failure> {
    let log = TopicData::default()
        .with_topic_name(text(METADATA_TOPIC))
        .with_partitions(vec![PartitionData::default()]);
    let log = client.ask(&DescribeQuorumRequest::default().with_topics(vec![log]), |response| {
        check_said(response.error_code, &response.error_message)?;
        let log = only(only(response.topics)?.partitions)?;
        check_said(log.error_code, &log.error_message).map(|()| log)
    })?;
    let leader =
        log.current_voters.iter().find(|it| it.replica_id == log.leader_id).cloned().unwrap_or_default();
    let voters = log
        .current_voters
        .iter()
        .map(|it| (it, if it.replica_id == log.leader_id { "leader" } else { "follower" }));
    let mut all: Vec<_> = voters.chain(log.observers.iter().map(|it| (it, "observer"))).collect();
    all.sort_by_key(|(it, _)| it.replica_id);
    let rows = all.into_iter().map(|(it, role)| {
        let behind = |ahead: i64, own: i64| (own >= 0).then(|| (ahead - own).max(0));
        row![
            it.replica_id.0,
            role,
            log.leader_epoch,
            Some(it.log_end_offset).filter(|&it| it >= 0),
            behind(leader.log_end_offset, it.log_end_offset),
            behind(leader.last_caught_up_timestamp, it.last_caught_up_timestamp),
            Some(it.replica_directory_id).filter(|it| !it.is_nil()).map(|it| DirectoryId(it).to_string()),
        ]
    });
    Ok(Table::of(&["node", "role", "epoch", "end", "lag", "lag_ms", "directory"], rows))
}

pub(super) fn features(client: &mut Client) -> Result<Table, Failure> {
    client.brokers()?;
    let mut versions = client.any()?.versions.clone();
    versions.supported_features.sort_by(|a, b| a.name.cmp(&b.name));
    let rows = versions.supported_features.iter().map(|feature| {
        let finalized = versions.finalized_features.iter().find(|it| it.name == feature.name);
        let level = finalized.map_or(0, |it| it.max_version_level);
        row![
            feature.name.as_str(),
            level,
            release(&feature.name, level),
            feature.min_version,
            feature.max_version
        ]
    });
    Ok(Table::of(&["feature", "level", "release", "lowest", "highest"], rows))
}

pub(super) fn upgrade(
    client: &mut Client,
    terminal: &Terminal,
    levels: &[String],
    downgrade: bool,
    dry_run: bool,
) -> Result<Table, Failure> {
    let update = |(name, level): (String, String)| {
        let level = match level.trim().parse() {
            Ok(level) => level,
            Err(_) if name == METADATA_VERSION => {
                level.trim().parse::<MetadataVersion>().map_err(Failure::usage)?.level()
            }
            Err(_) => return Err(Failure::usage(format!("The level of {name} is a whole number."))),
        };
        let update = FeatureUpdateKey::default().with_feature(name.into()).with_max_version_level(level);
        Ok(update.with_upgrade_type(if downgrade { SAFE_DOWNGRADE } else { UPGRADE }))
    };
    let updates: Vec<_> = pairs(levels)?.into_iter().map(update).collect::<Result<_, _>>()?;
    if !dry_run {
        terminal.confirm(&format!(
            "change the level of {}, which may not be undone",
            counted(updates.len(), "feature")
        ))?;
    }
    let request = UpdateFeaturesRequest::default()
        .with_feature_updates(updates)
        .with_timeout_ms(client.timeout_ms())
        .with_validate_only(dry_run);
    client.order(&request, |response| {
        check_said(response.error_code, &response.error_message)?;
        response.results.iter().try_for_each(|it| check_said(it.error_code, &it.error_message))
    })?;
    let rows = request.feature_updates.iter().map(|it| {
        row![it.feature.as_str(), it.max_version_level, release(&it.feature, it.max_version_level)]
    });
    Ok(Table::of(&["feature", "level", "release"], rows))
}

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
        partitions_of(client, topics)?.into_iter().filter(is_due).map(|it| it.name).collect();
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

type Elected = Vec<(TopicPartition, Result<(), Failure>)>;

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

fn release(feature: &str, level: i16) -> Option<String> {
    MetadataVersion::from_level(level).filter(|_| feature == METADATA_VERSION).map(|it| it.to_string())
}
