//! `klamm config`, and the calls for settings that other commands share.

use clap::{Args, Subcommand};
use klamm_config::{KLAMM_PREFIX, ResourceKind, quoted};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use klamm_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use klamm_protocol::messages::{
    DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};
use klamm_protocol::wire::StrBytes;

use crate::client::{Client, text};
use crate::failure::{Failure, check_said, only};
use crate::table::{Table, row};
use crate::terminal::{Terminal, pairs};

pub const EXAMPLES: &str = "Examples:
  klamm config get --topic orders
  klamm config set --topic orders retention.ms=86400000 cleanup.policy=compact,delete
  klamm config set --all-brokers message.max.bytes=2000000
  klamm config set --logger 1 klamm.replica=DEBUG
  klamm config unset --group billing consumer.session.timeout.ms";

/// By Kafka's code.
const SOURCES: [&str; 9] =
    ["unknown", "topic", "broker", "all-brokers", "file", "default", "logger", "subscription", "group"];
pub const FILE_SOURCE: i8 = 4;
const DEFAULT_SOURCE: i8 = 5;
const SET: i8 = 0;
const DELETE: i8 = 1;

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

/// Something that has settings.
pub struct Resource(pub ResourceKind, pub String);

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
            let source = SOURCES.get(it.config_source as usize).unwrap_or(&SOURCES[0]);
            table.push(row![it.name.as_str(), it.value.as_deref(), source, it.is_sensitive]);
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

impl Resource {
    pub fn all_brokers() -> Self {
        Self(ResourceKind::Broker, String::new())
    }

    pub fn broker(id: i32) -> Self {
        Self(ResourceKind::Broker, id.to_string())
    }

    /// Each with its synonyms.
    pub fn settings(&self, client: &mut Client) -> Result<Vec<DescribeConfigsResourceResult>, Failure> {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(self.0.code())
            .with_resource_name(text(&self.1));
        let request = DescribeConfigsRequest::default()
            .with_resources(vec![resource.with_configuration_keys(None)])
            .with_include_synonyms(true);
        let read = |response: DescribeConfigsResponse| {
            let result = only(response.results)?;
            outcome(result.error_code, &result.error_message).map(|()| result.configs)
        };
        match self.keeper(client)? {
            Some(id) => client.ask_broker(id, &request, read),
            None => client.ask(&request, read),
        }
    }

    /// Sets each key, or without a value deletes it.
    pub fn change(
        &self,
        client: &mut Client,
        changes: &[(impl AsRef<str>, Option<String>)],
    ) -> Result<(), Failure> {
        let configs = changes.iter().map(|(key, value)| {
            let config = AlterableConfig::default()
                .with_name(text(key.as_ref()))
                .with_value(value.as_deref().map(text));
            config.with_config_operation(if value.is_some() { SET } else { DELETE })
        });
        let resource = AlterConfigsResource::default()
            .with_resource_type(self.0.code())
            .with_resource_name(text(&self.1));
        let request = IncrementalAlterConfigsRequest::default()
            .with_resources(vec![resource.with_configs(configs.collect())]);
        let read = |response: IncrementalAlterConfigsResponse| {
            only(response.responses).and_then(|it| outcome(it.error_code, &it.error_message))
        };
        match self.keeper(client)? {
            Some(id) => client.ask_broker(id, &request, read),
            None => client.ask(&request, read),
        }
    }

    /// The broker that alone can speak for it.
    fn keeper(&self, client: &mut Client) -> Result<Option<i32>, Failure> {
        match self
            .1
            .parse()
            .ok()
            .filter(|_| matches!(self.0, ResourceKind::Broker | ResourceKind::BrokerLogger))
        {
            Some(id) if client.brokers()?.iter().all(|it| it.id != id) => {
                Err(Failure::new(format!("Broker {id} is not running.")))
            }
            keeper => Ok(keeper),
        }
    }
}

/// Whether a broker is Klamm, which only the names of its loggers tell.
pub fn is_klamm(client: &mut Client, broker: i32) -> Result<bool, Failure> {
    let loggers = Resource(ResourceKind::BrokerLogger, broker.to_string()).settings(client)?;
    Ok(loggers.iter().any(|it| it.name.starts_with(KLAMM_PREFIX)))
}

/// A topic that does not exist is not waited for.
fn outcome(code: i16, sentence: &Option<StrBytes>) -> Result<(), Failure> {
    check_said(code, sentence)
        .map_err(|it| if it.is(KafkaError::UnknownTopicOrPartition) { it.lasting() } else { it })
}
