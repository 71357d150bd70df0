//! Keeps the top of a tree running. It is the one supervisor that is not an actor.

use std::sync::Arc;

use klamm_actors::runtime::{Child, Member, Registry, Site};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::alarm::Alarm;
use crate::family::{Family, Policy, Strategy};

/// Dropping it kills the tree, as a crash would.
pub(crate) struct Root {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Root {
    pub fn launch(top: Child, registry: Arc<Registry>, alarm: &Alarm) -> Self {
        let policy = Policy { essential: vec![top.name().into()], ..Policy::new(Strategy::OneForOne, alarm) };
        // It holds one notice for each incarnation or timer, and there is only one child.
        let (notify, mut notices) = mpsc::unbounded_channel();
        let mut family = Family::plan("", policy).supervision;
        family.add(Member::enlist(Site::root(registry, move |notice| drop(notify.send(notice))), top));

        let (stop, mut asked) = oneshot::channel();
        let task = tokio::spawn(async move {
            let in_good_order = loop {
                tokio::select! {
                    Some(notice) = notices.recv() => family.notice(notice),
                    asked = &mut asked => break asked.is_ok(),
                }
            };
            if in_good_order {
                family.stop().await;
            }
        });
        Self { stop, task }
    }

    pub async fn stop(self) {
        if self.stop.send(()).is_ok() {
            let _runtime_is_ending = self.task.await;
        }
    }
}
