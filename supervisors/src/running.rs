//! A node whose tree is running.

use std::sync::Arc;
use std::time::Duration;

use klamm_actors::extensions::Installer;
use klamm_actors::host::Host;
use klamm_actors::{Node, OpenError};
use klamm_config::{Settings, broker};

use crate::root::Root;
use crate::{Alarm, tree};

/// Dropping it kills every actor, as a crash would.
pub struct RunningNode {
    node: Arc<Node>,
    alarm: Alarm,
    root: Root,
}

impl RunningNode {
    /// Takes the node's directories and ports, which blocks briefly, and launches its actors on this runtime.
    pub fn start(settings: Settings, extensions: &[Installer]) -> Result<Self, OpenError> {
        let alarm = Alarm::default();
        Ok(Self::launch(Node::open(Host::os(), settings, extensions, Arc::new(alarm.clone()))?, alarm))
    }

    /// `alarm` must be the node's spawner.
    pub fn launch(node: Arc<Node>, alarm: Alarm) -> Self {
        let root = Root::launch(tree::of(&node, &alarm), node.actors.clone(), &alarm);
        Self { node, alarm, root }
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    /// Waits until clients are served. An error says why they never will be.
    pub async fn ready(&self) -> Result<(), String> {
        let limit = &broker::SERVER_MAX_STARTUP_TIME_MS;
        let patience = Duration::from_millis(self.node.settings().get(limit) as u64);
        tokio::select! {
            cause = self.failed() => Err(cause),
            serving = tokio::time::timeout(patience, self.node.serving()) => {
                serving.map_err(|_| format!("it was not ready within {}", limit.name()))
            }
        }
    }

    /// Waits for a fault that the node cannot outlive, and gives its cause.
    pub async fn failed(&self) -> String {
        self.alarm.raised().await
    }

    /// Gives up leadership, closes the logs and marks the directories as cleanly stopped.
    pub async fn stop(self) {
        self.node.begin_stopping().await;
        self.root.stop().await;
    }
}
