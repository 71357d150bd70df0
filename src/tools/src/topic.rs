//! `klamm topic`.

use clap::Subcommand;
use klamm_config::quoted;
use klamm_protocol::KafkaError;
use klamm_protocol::codes::{EARLIEST, LATEST};
use klamm_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use klamm_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use klamm_protocol::messages::delete_records_request::{DeleteRecordsPartition, DeleteRecordsTopic};
use klamm_protocol::messages::{
    CreatePartitionsRequest, CreateTopicsRequest, DeleteRecordsRequest, DeleteTopicsRequest,
};

use crate::client::{Client, Topic, text};
use crate::failure::{Failure, check, check_said, only, unless};
use crate::position::{self, Position};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted, pairs};

pub const EXAMPLES: &str = "Examples:
  klamm topic create orders --partitions 6 --replicas 3 --config retention.ms=86400000
  klamm topic list
  klamm topic describe --under-replicated
  klamm topic trim orders --before 7d
  klamm topic delete orders";

#[derive(Subcommand)]
pub enum Command {
    /// One row for each topic.
    #[command(after_help = "Example:\n  klamm topic list --internal --json")]
    List {
        /// Show Kafka's own topics too.
        #[arg(long)]
        internal: bool,
    },
    /// One row for each partition, of these topics or of all.
    #[command(after_help = "Example:\n  klamm topic describe orders")]
    Describe {
        topics: Vec<String>,
        /// Only those that lack a leader, or have a replica out of sync.
        #[arg(long)]
        under_replicated: bool,
    },
    /// Create topics, and wait until every broker knows them.
    #[command(after_help = "Example:\n  klamm topic create users -p 12 -r 3 -c cleanup.policy=compact")]
    Create {
        #[arg(required = true)]
        topics: Vec<String>,
        /// [default: the cluster's num.partitions]
        #[arg(short, long, value_parser = clap::value_parser!(i32).range(1..))]
        partitions: Option<i32>,
        /// [default: the cluster's default.replication.factor]
        #[arg(short, long, alias = "replication-factor", value_parser = clap::value_parser!(i16).range(1..))]
        replicas: Option<i16>,
        /// A setting of the topic. May be repeated.
        #[arg(short, long, value_name = "KEY=VALUE")]
        config: Vec<String>,
        /// Leave a topic that exists as it is, and succeed.
        #[arg(long)]
        if_not_exists: bool,
    },
    /// Add partitions. Keys then go to other partitions than before.
    #[command(after_help = "Example:\n  klamm topic grow orders --partitions 12")]
    Grow {
        topic: String,
        /// How many it has afterwards.
        #[arg(short, long)]
        partitions: i32,
    },
    /// Delete the records before a position.
    #[command(after_help = format!("{}\n\nExample:\n  klamm topic trim orders --before latest --partition 0", position::HELP))]
    Trim {
        topic: String,
        /// The first record that stays.
        #[arg(long, value_name = "POSITION", allow_negative_numbers = true)]
        before: Position,
        /// Only these partitions.
        #[arg(short, long, value_delimiter = ',')]
        partition: Vec<i32>,
    },
    /// Delete topics with all their records.
    #[command(after_help = "Example:\n  klamm topic delete orders refunds --yes")]
    Delete {
        #[arg(required = true)]
        topics: Vec<String>,
    },
}

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    let mut outcomes = Table::new(&["topic", "outcome"]);
    match command {
        Command::List { internal } => return list(client, internal),
        Command::Describe { topics, under_replicated } => return describe(client, &topics, under_replicated),
        Command::Trim { topic, before, partition } => {
            return trim(client, terminal, &topic, before, &partition);
        }
        Command::Create { topics, partitions, replicas, config, if_not_exists } => {
            let configs = pairs(&config)?.into_iter().map(|(key, value)| {
                CreatableTopicConfig::default().with_name(key.into()).with_value(Some(value.into()))
            });
            let shape = CreatableTopic::default()
                .with_num_partitions(partitions.unwrap_or(-1))
                .with_replication_factor(replicas.unwrap_or(-1))
                .with_configs(configs.collect());
            for name in &topics {
                let outcome = match create(client, shape.clone().with_name(text(name))) {
                    Err(failure) if if_not_exists && failure.is(KafkaError::TopicAlreadyExists) => {
                        Ok("exists")
                    }
                    outcome => outcome.map(|()| "created"),
                };
                outcomes.add(name, outcome.map(|it| [row![name, it]]));
            }
        }
        Command::Grow { topic, partitions } => {
            let grown = CreatePartitionsTopic::default()
                .with_name(text(&topic))
                .with_count(partitions)
                .with_assignments(None);
            let request = CreatePartitionsRequest::default()
                .with_topics(vec![grown])
                .with_timeout_ms(client.timeout_ms());
            client.topics([&topic])?;
            client.order(&request, |it| {
                only(it.results).and_then(|it| check_said(it.error_code, &it.error_message))
            })?;
            client.await_topic(&topic, |it| it.is_some_and(|it| it.partitions.len() >= partitions as usize));
            outcomes.push(row![topic, "grown"]);
        }
        Command::Delete { topics } => {
            let names = Vec::from_iter(client.topics(&topics)?.into_iter().map(|it| it.name));
            let listed = Vec::from_iter(names.iter().map(|it| quoted(it))).join(", ");
            terminal
                .confirm(&format!("delete {} with all records: {listed}", counted(names.len(), "topic")))?;
            for name in &names {
                outcomes.add(name, delete(client, name).map(|()| [row![name.as_str(), "deleted"]]));
            }
        }
    }
    Ok(outcomes)
}

/// A topic that is gone already counts as deleted: an earlier attempt may have lost only its answer.
pub fn delete(client: &mut Client, name: &str) -> Result<(), Failure> {
    let request = DeleteTopicsRequest::default()
        .with_topic_names(vec![text(name)])
        .with_timeout_ms(client.timeout_ms());
    client.order(&request, |response| {
        let result = only(response.responses)?;
        unless(KafkaError::UnknownTopicOrPartition, check_said(result.error_code, &result.error_message))
    })?;
    client.await_topic(name, |it| it.is_none());
    Ok(())
}

fn list(client: &mut Client, internal: bool) -> Result<Table, Failure> {
    let rows = client.all_topics()?.into_iter().filter(|it| internal || !it.is_internal).map(
        |Topic { name, id, partitions, .. }| {
            row![
                name.as_str(),
                partitions.len(),
                partitions.iter().map(|it| it.replicas.len()).min(),
                partitions.iter().filter(|it| it.is_under_replicated()).count(),
                partitions.iter().filter(|it| it.leader.is_none()).count(),
                id.to_string(),
            ]
        },
    );
    Ok(Table::of(&["topic", "partitions", "replicas", "under_replicated", "offline", "id"], rows))
}

fn describe(client: &mut Client, names: &[String], only_troubled: bool) -> Result<Table, Failure> {
    let mut partitions = client.partitions_of(names)?;
    partitions.retain(|it| !only_troubled || it.is_under_replicated() || it.leader.is_none());
    let names: Vec<_> = partitions.iter().map(|it| it.name.clone()).collect();
    let (starts, ends) =
        (client.available_offsets(&names, EARLIEST)?, client.available_offsets(&names, LATEST)?);
    let rows = partitions.iter().map(|it| {
        row![
            it.name.topic.as_str(),
            it.name.index,
            it.leader,
            it.replicas,
            it.isr,
            starts.get(&it.name),
            ends.get(&it.name)
        ]
    });
    Ok(Table::of(&["topic", "partition", "leader", "replicas", "isr", "start", "end"], rows))
}

fn create(client: &mut Client, topic: CreatableTopic) -> Result<(), Failure> {
    let request =
        CreateTopicsRequest::default().with_topics(vec![topic]).with_timeout_ms(client.timeout_ms());
    client
        .order(&request, |it| only(it.topics).and_then(|it| check_said(it.error_code, &it.error_message)))?;
    client.await_topic(&request.topics[0].name, |it| it.is_some_and(|it| !it.partitions.is_empty()));
    Ok(())
}

fn trim(
    client: &mut Client,
    terminal: &Terminal,
    topic: &str,
    before: Position,
    indexes: &[i32],
) -> Result<Table, Failure> {
    let partitions = client.partitions(topic, indexes)?;
    let (starts, cuts) = (client.offsets(&partitions, EARLIEST)?, before.find(client, &partitions)?);
    if before.beyond(&cuts).is_some() {
        return Err(Failure::new("Nothing was deleted. To delete every record, say --before latest."));
    }
    let doomed: i64 = cuts.iter().map(|(partition, cut)| (cut - starts[partition]).max(0)).sum();
    terminal.confirm(&format!("delete up to {} of {}", counted(doomed as usize, "record"), quoted(topic)))?;
    let mut table = Table::new(&["topic", "partition", "start"]);
    for (partition, &offset) in &cuts {
        let cut = DeleteRecordsPartition::default().with_partition_index(partition.index).with_offset(offset);
        let topics = vec![DeleteRecordsTopic::default().with_name(text(topic)).with_partitions(vec![cut])];
        let request =
            DeleteRecordsRequest::default().with_topics(topics).with_timeout_ms(client.timeout_ms());
        let start = client.persist(|client| {
            let leader = client.leader_of(partition)?;
            let result = only(only(client.broker(leader)?.call(&request)?.topics)?.partitions)?;
            check(result.error_code).map(|()| result.low_watermark)
        });
        table.add(&partition.to_string(), start.map(|start| [row![topic, partition.index, start]]));
    }
    Ok(table)
}
