//! `klamm config`.

use clap::{Args, Subcommand};
use klamm_config::{ResourceKind, quoted};

use crate::Failure;
use crate::client::{Client, DEFAULT_SOURCE, Resource, source_name};
use crate::table::{Table, row};
use crate::terminal::{Terminal, pairs, remark};

pub const EXAMPLES: &str = "Examples:
  klamm config get --topic orders
  klamm config set --topic orders retention.ms=86400000 cleanup.policy=compact,delete
  klamm config set --all-brokers message.max.bytes=2000000
  klamm config set --logger 1 klamm.replica=DEBUG
  klamm config unset --group billing consumer.session.timeout.ms";

#[derive(Subcommand)]
pub enum Command {
    /// The settings that differ from their defaults, or these keys.
    #[command(alias = "describe", after_help = "Example:\n  klamm config get --broker 1 --all")]
    Get {
        #[command(flatten)]
        subject: Subject,
        keys: Vec<String>,
        /// Show the defaults too.
        #[arg(short, long)]
        all: bool,
    },
    /// Give settings live values, all or none.
    #[command(
        after_help = "Example:\n  klamm config set --client-metrics producers metrics=org.apache.kafka.producer. interval.ms=10000"
    )]
    Set {
        #[command(flatten)]
        subject: Subject,
        #[arg(required = true, value_name = "KEY=VALUE")]
        values: Vec<String>,
    },
    /// Take live values away.
    #[command(after_help = "Example:\n  klamm config unset --topic orders retention.ms")]
    Unset {
        #[command(flatten)]
        subject: Subject,
        #[arg(required = true)]
        keys: Vec<String>,
    },
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// A topic.
    #[arg(short, long, value_name = "NAME")]
    topic: Option<String>,
    /// One broker.
    #[arg(long, value_name = "ID")]
    broker: Option<i32>,
    /// The default of all brokers.
    #[arg(long)]
    all_brokers: bool,
    /// A consumer, share or streams group.
    #[arg(short, long, value_name = "NAME")]
    group: Option<String>,
    /// A subscription to clients' metrics.
    #[arg(long, value_name = "NAME")]
    client_metrics: Option<String>,
    /// The levels of one broker's log, until it stops.
    #[arg(long, value_name = "ID")]
    logger: Option<i32>,
}

pub fn run(command: Command, client: &mut Client, _: &Terminal) -> Result<Table, Failure> {
    let (subject, changes): (_, Vec<_>) = match command {
        Command::Get { subject, keys, all } => return get(client, &subject.resource(), &keys, all),
        Command::Set { subject, values } => {
            (subject, pairs(&values)?.into_iter().map(|(key, value)| (key, Some(value))).collect())
        }
        Command::Unset { subject, keys } => (subject, keys.into_iter().map(|key| (key, None)).collect()),
    };
    let resource = subject.resource();
    // A broker deletes any key without a word, so a slip would pass for success.
    let is_known = |key: &str| resource.0.find(key).is_some();
    for (key, _) in changes.iter().filter(|(key, value)| value.is_none() && !is_known(key)) {
        if resource.settings(client)?.iter().all(|it| *it.name != **key) {
            return Err(Failure::new(format!(
                "{} is not set, and is no setting that is known.",
                quoted(key)
            )));
        }
    }
    resource.change(client, &changes)?;
    if resource.0 != ResourceKind::BrokerLogger {
        let given = changes.iter().filter(|(_, value)| value.is_some());
        given.filter_map(|(key, _)| resource.0.caveat(key)).for_each(|it| remark(&format!("In Klamm, {it}")));
    }
    // A value is not repeated, since it may be a secret.
    Ok(Table::of(
        &["key", "outcome"],
        changes.iter().map(|(key, value)| row![key, if value.is_some() { "set" } else { "unset" }]),
    ))
}

fn get(client: &mut Client, resource: &Resource, keys: &[String], all: bool) -> Result<Table, Failure> {
    let (mut settings, mut table) =
        (resource.settings(client)?, Table::new(&["key", "value", "source", "secret"]));
    settings.sort_by(|a, b| a.name.cmp(&b.name));
    for it in &settings {
        if if keys.is_empty() {
            all || it.config_source != DEFAULT_SOURCE
        } else {
            keys.iter().any(|key| **key == *it.name)
        } {
            table.push(row![
                it.name.as_str(),
                it.value.as_deref(),
                source_name(it.config_source),
                it.is_sensitive
            ]);
        }
    }
    for key in keys.iter().filter(|key| settings.iter().all(|it| ***key != *it.name)) {
        table.fail(Failure::new("no such setting is listed").about(key));
    }
    Ok(table)
}

impl Subject {
    fn resource(self) -> Resource {
        let named = [
            (ResourceKind::Topic, self.topic),
            (ResourceKind::Broker, self.broker.map(|id| id.to_string())),
            (ResourceKind::Group, self.group),
            (ResourceKind::ClientMetrics, self.client_metrics),
            (ResourceKind::BrokerLogger, self.logger.map(|id| id.to_string())),
        ];
        named
            .into_iter()
            .find_map(|(kind, name)| Some(Resource(kind, name?)))
            .unwrap_or_else(Resource::all_brokers)
    }
}
