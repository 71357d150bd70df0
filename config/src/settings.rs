//! The settings of a node, as an immutable snapshot.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use klamm_protocol::NodeId;

use crate::definition::{Scope, Setting};
use crate::endpoint::{Address, Listener, SecurityProtocol, Voter};
use crate::layers::{Layer, Values, pairs};
use crate::listener::ListenerSettings;
use crate::problem::{Problem, SettingsError};
use crate::sources::Sources;
use crate::topology::Topology;
use crate::value::SettingType;
use crate::{ResourceKind, Tenants, broker};

/// A node's settings at one moment. A clone is cheap.
///
/// From weakest to strongest: the defaults, what the node was started with, the live values for all
/// brokers, and the live values for this one.
#[derive(Clone)]
pub struct Settings {
    start: Arc<Start>,
    pub(crate) cluster_default: Arc<Layer>,
    pub(crate) per_broker: Arc<Layer>,
    pub(crate) values: Arc<Values>,
    pub(crate) topic_defaults: Arc<Values>,
    pub(crate) group_defaults: Arc<Values>,
    tenants: Arc<Tenants>,
}

/// What does not change while a node runs.
struct Start {
    layer: Layer,
    java_properties: Layer,
    topology: Topology,
    warnings: Vec<Problem>,
}

impl Settings {
    /// A standalone node, as [`Sources::standalone`] has it, with these values on top.
    pub fn from_pairs(pairs: &[(&str, &str)]) -> Result<Self, SettingsError> {
        let mut sources = Sources::standalone();
        for (key, text) in pairs {
            sources.set(key, text, crate::Origin::BuiltIn);
        }
        sources.load()
    }

    pub fn get<T: SettingType>(&self, setting: &Setting<T>) -> T {
        self.values.get(setting)
    }

    /// Also for a controller listener that this node only calls.
    pub fn of_listener(&self, name: &str) -> ListenerSettings {
        let protocol = self.start.topology.protocols.get(&name.to_uppercase());
        ListenerSettings::new(self, name, protocol.copied().unwrap_or(SecurityProtocol::Plaintext))
    }

    /// The value that one listener has of its own, under `listener.name.NAME.`.
    pub fn get_for_listener<T: SettingType>(&self, listener: &str, setting: &Setting<T>) -> Option<T> {
        self.of_listener(listener).own(setting)
    }

    /// What Kafka reads from a Java system property: a key of the node's own file, or else a `-D` of `KAFKA_OPTS`.
    ///
    /// No live change can set one.
    pub fn java_property(&self, name: &str) -> Option<String> {
        self.start.layer.0.get(name).or_else(|| self.start.java_properties.0.get(name)).cloned()
    }

    /// The options of the remote store, without their prefix. They may be secrets.
    pub fn remote_options(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = self.start.layer.0.iter();
        all.filter_map(|(key, text)| Some((key.strip_prefix(broker::REMOTE_OPTION_PREFIX)?, text.trim())))
    }

    /// Whether anyone gave it a value, even one equal to its default.
    pub fn is_set<T>(&self, setting: &Setting<T>) -> bool {
        self.layers().iter().any(|layer| layer.0.contains_key(setting.name()))
    }

    /// The keys that anyone gave a value, known or not.
    pub fn written_keys(&self) -> BTreeSet<&str> {
        self.layers().into_iter().flat_map(|layer| layer.0.keys()).map(String::as_str).collect()
    }

    /// Replaces both live layers. A value that is malformed, or that cannot be live, is passed over.
    #[must_use]
    pub fn with_dynamic<'a>(
        &self,
        cluster_default: impl IntoIterator<Item = (&'a str, &'a str)>,
        per_broker: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        let cluster_default = Arc::new(Layer::live(cluster_default, &[Scope::Cluster]));
        let per_broker = Arc::new(Layer::live(per_broker, &[Scope::Cluster, Scope::Broker]));
        if cluster_default == self.cluster_default && per_broker == self.per_broker {
            return self.clone();
        }
        let values = Arc::new(Values::resolve(&[&per_broker, &cluster_default, &self.start.layer]));
        let topic_defaults = Arc::new(values.inherited_by(ResourceKind::Topic));
        let group_defaults = Arc::new(values.inherited_by(ResourceKind::Group));
        let tenants = Tenants::read(&[&self.start.layer, &cluster_default]);
        Self {
            tenants: if tenants == *self.tenants { self.tenants.clone() } else { tenants.into() },
            start: self.start.clone(),
            cluster_default,
            per_broker,
            values,
            topic_defaults,
            group_defaults,
        }
    }

    /// What the node was started with that is misspelt, repeated or without effect.
    pub fn warnings(&self) -> &[Problem] {
        &self.start.warnings
    }

    /// The same allocation for as long as no tenant changes.
    pub fn tenants(&self) -> &Arc<Tenants> {
        &self.tenants
    }

    /// The keys of the node's own file that say whose names are whose, and how many partitions they may have.
    pub fn namespaces_in_file(&self) -> impl Iterator<Item = (&str, &str)> {
        pairs(&self.start.layer.0).filter(|(key, _)| crate::tenants::concerns_controller(key))
    }

    pub fn node_id(&self) -> NodeId {
        self.start.topology.node_id
    }

    pub fn is_broker(&self) -> bool {
        self.start.topology.is_broker
    }

    pub fn is_controller(&self) -> bool {
        self.start.topology.is_controller
    }

    /// Absolute paths; at least one.
    pub fn log_dirs(&self) -> &[PathBuf] {
        &self.start.topology.log_dirs
    }

    pub fn metadata_log_dir(&self) -> &PathBuf {
        &self.start.topology.metadata_log_dir
    }

    /// What to bind. An empty host is every interface.
    pub fn listeners(&self) -> &[Listener] {
        &self.start.topology.listeners
    }

    /// What others are told: the broker's listeners, then the controller's. Each has a host.
    pub fn advertised_listeners(&self) -> &[Listener] {
        &self.start.topology.advertised
    }

    pub fn inter_broker_listener_name(&self) -> &str {
        &self.start.topology.inter_broker_listener
    }

    /// The listener on which nodes call the controllers: the first of `controller.listener.names`.
    pub fn controller_listener_name(&self) -> String {
        self.get(&broker::CONTROLLER_LISTENER_NAMES)[0].to_uppercase()
    }

    /// Empty if the quorum's members are in its log instead.
    pub fn voters(&self) -> &[Voter] {
        &self.start.topology.voters
    }

    pub fn bootstrap_controllers(&self) -> &[Address] {
        &self.start.topology.bootstrap_controllers
    }

    /// `None` if it is turned off.
    pub fn admin_listener(&self) -> Option<Address> {
        crate::endpoint::split_address(&self.get(&broker::KLAMM_ADMIN_LISTENER))
    }

    pub(crate) fn new(
        [layer, java_properties]: [Layer; 2],
        values: Values,
        topology: Topology,
        warnings: Vec<Problem>,
    ) -> Self {
        Self {
            tenants: Tenants::read(&[&layer]).into(),
            start: Arc::new(Start { layer, java_properties, topology, warnings }),
            cluster_default: Arc::default(),
            per_broker: Arc::default(),
            topic_defaults: Arc::new(values.inherited_by(ResourceKind::Topic)),
            group_defaults: Arc::new(values.inherited_by(ResourceKind::Group)),
            values: Arc::new(values),
        }
    }

    /// All that have a protocol, whether or not this node listens on them.
    pub(crate) fn listener_names(&self) -> impl Iterator<Item = String> {
        self.start.topology.protocols.keys().cloned()
    }

    pub(crate) fn warn(&mut self, warning: Problem) {
        Arc::get_mut(&mut self.start).expect("they are not shared yet").warnings.push(warning);
    }

    /// Strongest first.
    pub(crate) fn layers(&self) -> [&Layer; 3] {
        [&self.per_broker, &self.cluster_default, &self.start.layer]
    }
}

impl PartialEq for Settings {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.values, &other.values) || self.layers() == other.layers()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("node_id", &self.node_id()).finish_non_exhaustive()
    }
}
