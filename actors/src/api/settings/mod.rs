//! Describing, listing and changing settings, as a broker answers them.
//!
//! A broker describes from its own image. Of a change it checks what only it can, sets log levels
//! itself, and hands the rest to the controller.

mod access;
mod alter_configs;
mod alteration;
mod describe_configs;
mod incremental_alter_configs;
mod list_config_resources;
mod loggers;
mod screening;
#[cfg(test)]
mod tests;

use klamm_config::{ResourceKind, Settings, quoted};
use klamm_machines::image::Image;
use klamm_protocol::wire::StrBytes;
use klamm_protocol::{ApiError, KafkaError};

pub use alter_configs::AlterConfigs;
pub(super) use alteration::Alteration;
pub use describe_configs::DescribeConfigs;
pub use incremental_alter_configs::{IncrementalAlterConfigs, IncrementalAlterConfigsOnController};
pub use list_config_resources::ListConfigResources;

use crate::Node;
use crate::telemetry::Telemetry;

/// What these calls see of the node that answers them.
#[derive(Clone, Copy)]
pub struct Local<'a> {
    pub settings: &'a Settings,
    pub image: &'a Image,
    pub telemetry: &'a Telemetry,
    /// Tries new certificates and tenants before they are stored.
    pub node: Option<&'a Node>,
}

impl<'a> Local<'a> {
    fn of(node: &'a Node, settings: &'a Settings, image: &'a Image) -> Self {
        Self { settings, image, telemetry: &node.telemetry, node: Some(node) }
    }

    /// A broker's settings and loggers are reached only through that broker.
    fn check_is_named(&self, name: &str) -> Result<(), ApiError> {
        let id = self.settings.node_id();
        match name.parse::<i32>() {
            Ok(named) if named == id.0 => Ok(()),
            Ok(named) => Err(invalid_request(format!("This is node {id}. Ask node {named} itself."))),
            Err(_) => Err(invalid_request(format!("{} is not the id of a node.", quoted(name)))),
        }
    }
}

fn resource_kind(code: i8) -> Result<ResourceKind, ApiError> {
    ResourceKind::from_code(code).ok_or_else(|| invalid_request(format!("No resource has the type {code}.")))
}

fn invalid_request(message: impl Into<String>) -> ApiError {
    ApiError::new(KafkaError::InvalidRequest, message)
}

fn text(text: impl Into<String>) -> StrBytes {
    StrBytes::from_string(text.into())
}
