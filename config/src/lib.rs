//! Every setting and limit, declared once as typed data.
//!
//! A setting is a `static` in [`broker`], [`topic`], [`group`], [`client_metrics`] or [`tenant`], named as
//! its key in capitals. [`Sources`] gathers what a node is started with into [`Settings`]. Nothing here knows
//! of running state.

pub mod broker;
pub mod client_metrics;
pub mod group;
pub mod java;
pub mod limits;
pub mod tenant;
pub mod topic;

mod advice;
mod change;
mod client;
mod consistency;
mod declare;
mod definition;
mod describe;
mod edit;
mod endpoint;
mod files;
mod forms;
mod inherited;
mod layers;
mod listener;
mod load;
mod problem;
mod properties;
mod providers;
mod resource;
mod settings;
mod sources;
mod stored;
mod tenants;
mod tiering;
mod topology;
mod value;

pub use advice::quoted;
pub use change::{Overrides, validate_broker_change, validate_change};
pub use client::ClientSettings;
pub use definition::{Definition, Effect, Setting, of};
pub use describe::{
    Described, Source, Synonym, describe_broker, describe_client_metrics, describe_cluster_default,
    describe_group, describe_topic,
};
pub use edit::Edit;
pub use endpoint::{Address, Listener, SecurityProtocol, Voter};
pub use files::{decode_text, read_bytes, read_text};
pub use forms::{assignor_name, duration_ms};
pub use inherited::{GroupSettings, SubscriptionSettings, TopicSettings};
pub use listener::ListenerSettings;
pub use problem::{Origin, Problem, SettingsError};
pub use resource::{KLAMM_PREFIX, ResourceKind, is_shown};
pub use settings::Settings;
pub use sources::Sources;
pub use stored::{Departure, departure};
pub use tenants::{Budget, DEFAULT_TENANT, KEY_PREFIX as TENANT_KEY_PREFIX, Tenant, Tenants};
pub use tiering::{Extent, Tier, check_tiering_stays};
pub use value::{ClassName, Secret, SettingType, Value, ValueKind};

#[cfg(test)]
mod tests;
