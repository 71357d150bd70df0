//! Reads and changes the live settings of a cluster.

use klamm_config::{KLAMM_PREFIX, ResourceKind};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::describe_configs_request::DescribeConfigsResource;
use klamm_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use klamm_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use klamm_protocol::messages::{
    DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
    IncrementalAlterConfigsResponse,
};
use klamm_protocol::wire::{Request, StrBytes};

use super::{Client, text};
use crate::failure::{Failure, check_said, only};

/// Where a value comes from, by Kafka's code.
const SOURCES: [&str; 9] =
    ["unknown", "topic", "broker", "all-brokers", "file", "default", "logger", "subscription", "group"];
pub const FILE_SOURCE: i8 = 4;
pub const DEFAULT_SOURCE: i8 = 5;
pub const GROUP_SOURCE: i8 = 8;

const SET: i8 = 0;
const DELETE: i8 = 1;

/// Something that has settings.
pub struct Resource(pub ResourceKind, pub String);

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
        self.ask(client, &request, read)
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
        self.ask(client, &request, read)
    }

    /// Only a broker itself can speak for its own settings and loggers.
    fn ask<R: Request, T>(
        &self,
        client: &mut Client,
        request: &R,
        read: impl FnMut(R::Response) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let is_brokers = matches!(self.0, ResourceKind::Broker | ResourceKind::BrokerLogger);
        match self.1.parse::<i32>().ok().filter(|_| is_brokers) {
            Some(id) if client.brokers()?.iter().all(|it| it.id != id) => {
                Err(Failure::new(format!("Broker {id} is not running.")))
            }
            Some(id) => client.ask_broker(id, request, read),
            None => client.ask(request, read),
        }
    }
}

pub fn source_name(code: i8) -> &'static str {
    SOURCES.get(code as usize).unwrap_or(&SOURCES[0])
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
