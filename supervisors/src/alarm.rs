//! What all of a node's supervisors share: the way to end the node. Actors get their pools from it too.

use klamm_actors::runtime::{Members, PoolPlan, Spawner};
use tokio::sync::watch;

use crate::family::{Family, Policy, Strategy};

/// Raised when the node must exit. It keeps the first cause.
#[derive(Clone, Default)]
pub struct Alarm(watch::Sender<Option<String>>);

impl Alarm {
    pub(crate) fn raise(&self, cause: String) {
        self.0.send_if_modified(|first| first.is_none() && first.replace(cause).is_none());
    }

    pub async fn raised(&self) -> String {
        let cause = self.0.subscribe().wait_for(Option::is_some).await.map(|cause| cause.clone());
        cause.ok().flatten().expect("the sender is borrowed, and has a cause")
    }
}

impl Spawner for Alarm {
    fn pool(&self, name: &str, members: Members) -> PoolPlan {
        let strategy = match members {
            Members::Restarted => Strategy::OneForOne,
            Members::Temporary => Strategy::Never,
        };
        let policy = Policy { ordered: false, ..Policy::new(strategy, self) };
        Family::plan(name, policy)
    }
}
