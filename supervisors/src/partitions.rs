//! The supervisor of partition replicas. It reconciles its children with the metadata; nobody asks it.
//!
//! Owns: the replicas' actors, and their records of faults.
//! Bounded by: the partitions that are assigned to this node.
//! A restart loses: those records. Every replica restarts with it.

use std::sync::Arc;

use klamm_actors::Node;
use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle, Members, Pool};

/// Principals in no tenant share this one.
const DEFAULT_TENANT: &str = "default";

pub(crate) fn partitions_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("partitions", &Handle::new(0), move || Partitions { node: node.clone(), replicas: None })
}

struct ImageChanged;

struct Partitions {
    node: Arc<Node>,
    replicas: Option<Pool>,
}

impl Actor for Partitions {
    type Message = ImageChanged;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let pool =
            self.replicas.insert(ctx.adopt_pool(self.node.spawner.pool(DEFAULT_TENANT, Members::Restarted)));
        self.node.replicas.children(&self.node).into_iter().for_each(|replica| pool.spawn(replica));
        self.handle(ImageChanged, ctx)
    }

    fn handle(&mut self, _: ImageChanged, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (pool, mut images) = (self.replicas.as_ref().expect("it has started"), self.node.watch_image());
        self.node.replicas.reconcile(&self.node, |changes| {
            changes.retired.iter().for_each(|name| pool.retire(name));
            changes.added.into_iter().for_each(|replica| pool.spawn(replica));
        });
        ctx.spawn(async move {
            let _the_node_holds_the_sender = images.changed().await;
            ImageChanged
        });
        Ok(())
    }
}
