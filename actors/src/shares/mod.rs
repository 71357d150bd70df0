//! Share groups at a partition's leader: an actor for each share partition in use, and the sessions that use them.

mod dead_letters;
pub(crate) mod ends;
mod handle;
mod keeper;
mod meters;
mod partition;
mod reading;
pub(crate) mod sessions;
pub(crate) mod state_calls;
mod stored;

use std::sync::Arc;
use std::time::Duration;

use klamm_config::GroupSettings;
use klamm_config::limits::shares::{FIRST_SHARE_BACKOFF, MAX_SHARE_BACKOFF, SHARES_MAILBOX};
use klamm_machines::image::ResourceType;

pub(crate) use handle::{Acquired, Acquiring, Lease, Supply};
use meters::ShareMeters;
pub(crate) use reading::visible_end;
use sessions::Sessions;
use state_calls::StateCouriers;

use crate::Node;
use crate::peers::Courier;
use crate::runtime::{Child, Handle};
use crate::telemetry::Meters;

/// It outlives the actors.
pub(crate) struct Shares {
    pub sessions: Sessions,
    keeper: Handle<keeper::Message>,
    states: StateCouriers,
    letters: Courier<dead_letters::Posting>,
    ends: Courier<ends::Latest>,
    meters: ShareMeters,
}

impl Shares {
    pub fn new(meters: &Meters) -> Self {
        let meters = ShareMeters::new(meters);
        Self {
            sessions: Sessions::new(meters.sessions.clone()),
            keeper: Handle::new(SHARES_MAILBOX),
            states: StateCouriers::default(),
            letters: Courier::default(),
            ends: Courier::default(),
            meters,
        }
    }
}

/// The couriers, and then the parent of the share partitions.
pub fn share_children(node: &Arc<Node>) -> Vec<Child> {
    let shares = &node.shares;
    let others = [shares.letters.child(node), shares.ends.child(node), keeper::keeper_child(node)];
    shares.states.children(node).into_iter().chain(others).collect()
}

pub(crate) fn settings_of(node: &Node, group: &str) -> GroupSettings {
    GroupSettings::resolve(&node.settings(), node.image().overrides(ResourceType::GROUP, group).iter())
}

/// The pauses between attempts, without end.
fn pauses() -> impl Iterator<Item = Duration> {
    std::iter::successors(Some(FIRST_SHARE_BACKOFF), |&last| Some(MAX_SHARE_BACKOFF.min(last * 2)))
}
