//! Actors that users add, and the hooks through which the node asks them.
//!
//! [`face`] is what the root crate shows of this, and so must stay as it is.

mod access;
mod assigning;
mod batches;
mod client;
mod context;
mod events;
mod extension;
mod hook;
mod remote;
mod shell;
mod suspensions;
mod topics;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use klamm_config::limits::extensions::GROUP_EVENT_BACKLOG;
use klamm_config::{Settings, assignor_name, broker, quoted};
use parking_lot::Mutex;
use tokio::sync::broadcast;

pub(crate) use access::{AccessHook, LoginHook};
pub(crate) use assigning::propose;
use assigning::{AssigningHook, is_built_in};
pub(crate) use batches::{BatchHook, check_batch};
pub(crate) use client::NodeClient;
pub use client::client_of;
pub use extension::Installer;
use remote::{KeeperHook, StoreHook};
pub(crate) use topics::{TopicHook, check_topic};

use crate::Node;
use crate::runtime::Child;

pub mod face {
    pub use super::access::{Access, Authenticator, Authorizer, Login};
    pub use super::assigning::{Assignor, Group, Member};
    pub use super::batches::{Batch, BatchChecker};
    pub use super::client::{Client, ClientError, Partition, Record, Records};
    pub use super::context::{Context, Mailbox};
    pub use super::events::{Event, Follower};
    pub use super::extension::{Actor, Error, Extension};
    pub use super::hook::{Caller, OnFailure, Verdict};
    pub use super::remote::{RemoteKeeper, RemoteStore};
    pub use super::topics::{Change, TopicChange, TopicPolicy};
}

/// One node's.
pub struct Extensions {
    installed: Vec<Installed>,
    pub(crate) batch_hooks: Vec<BatchHook>,
    pub(crate) topic_hooks: Vec<TopicHook>,
    pub(crate) access_hook: Option<Arc<AccessHook>>,
    pub(crate) login_hook: Option<Arc<LoginHook>>,
    pub(crate) assignors: BTreeMap<String, Arc<AssigningHook>>,
    store_hook: Option<Arc<StoreHook>>,
    pub(crate) keeper_hook: Option<KeeperHook>,
    /// What each of their metrics is, and whether a misuse has been logged.
    metric_kinds: Mutex<BTreeMap<String, (&'static str, bool)>>,
    group_events: broadcast::Sender<face::Event>,
}

struct Installed {
    name: Arc<str>,
    restarts: Restarts,
    /// A [`face::Mailbox`].
    mailbox: Box<dyn Any + Send + Sync>,
    child: Box<MakeChild>,
}

type MakeChild = dyn Fn(&Arc<Node>) -> Child + Send + Sync;

/// So many within so long, as the extension has asked.
pub type Restarts = (usize, Duration);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InstallError(String);

pub fn extension_children(node: &Arc<Node>) -> impl Iterator<Item = (Child, Restarts)> {
    node.extensions.installed.iter().map(|it| ((it.child)(node), it.restarts))
}

impl Extensions {
    pub(crate) fn install(installers: &[Installer], settings: &Settings) -> Result<Self, InstallError> {
        let mut extensions = Self {
            installed: Vec::new(),
            batch_hooks: Vec::new(),
            topic_hooks: Vec::new(),
            access_hook: None,
            login_hook: None,
            store_hook: None,
            keeper_hook: None,
            metric_kinds: Mutex::default(),
            assignors: BTreeMap::new(),
            group_events: broadcast::Sender::new(if installers.is_empty() { 1 } else { GROUP_EVENT_BACKLOG }),
        };
        installers.iter().try_for_each(|installer| installer.install(&mut extensions))?;
        extensions.check_assignors(settings).map(|()| extensions)
    }

    /// `None` unless there is an extension of that name and type.
    pub fn mailbox<A: face::Actor>(&self, name: &str) -> Option<face::Mailbox<A>> {
        self.installed.iter().find(|it| *it.name == *name)?.mailbox.downcast_ref().cloned()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.installed.iter().map(|it| &*it.name)
    }

    fn check_assignors(&self, settings: &Settings) -> Result<(), InstallError> {
        let (key, listed) =
            (broker::GROUP_CONSUMER_ASSIGNORS.name(), settings.get(&broker::GROUP_CONSUMER_ASSIGNORS));
        let is_known = |name: &str| is_built_in(assignor_name(name)) || self.assignors.contains_key(name);
        if let Some(name) = listed.iter().find(|name| !is_known(name)) {
            return Err(InstallError(format!(
                "{key} has {}, which is not uniform, range or an extension that assigns.",
                quoted(name)
            )));
        }
        match self.assignors.keys().find(|name| !listed.contains(name)) {
            Some(name) => {
                Err(InstallError(format!("The extension {name} assigns, but {key} does not list it.")))
            }
            None => Ok(()),
        }
    }
}
