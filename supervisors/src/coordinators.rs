//! Keeps one shard running for each partition of an internal topic that this node leads.
//!
//! Owns: the pool of shards.
//! Bounded by: the partitions of the internal topics. It only ever looks at the latest image.
//! A restart loses: every shard, each of which loads its partition again.

use std::sync::Arc;

use klamm_actors::Node;
use klamm_actors::coordinator::{Assignment, ShardChange};
use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle, Members, Pool};

pub(crate) fn coordinators_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    let reconciler =
        move || Reconciler { node: node.clone(), shards: None, assignment: Assignment::default() };
    Child::new("coordinators", &Handle::new(0), reconciler)
}

/// The image has changed.
struct Reconcile;

struct Reconciler {
    node: Arc<Node>,
    shards: Option<Pool>,
    assignment: Assignment,
}

impl Actor for Reconciler {
    type Message = Reconcile;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.shards = Some(ctx.adopt_pool(self.node.spawner.pool("shards", Members::Restarted)));
        self.handle(Reconcile, ctx)
    }

    fn handle(&mut self, _: Reconcile, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let shards = self.shards.as_ref().expect("the pool is adopted at the start");
        let mut images = self.node.watch_image();
        let image = images.borrow_and_update().clone();
        for change in self.assignment.follow(&self.node, image) {
            match change {
                ShardChange::Start(child) => shards.spawn(child),
                ShardChange::Retire(name) => shards.retire(&name),
            }
        }
        ctx.spawn(async move {
            images.changed().await.expect("the node, which this actor holds, keeps the sender");
            Reconcile
        });
        Ok(())
    }
}
