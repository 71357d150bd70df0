//! The supervisor of partition replicas, with a branch for each tenant. It reconciles its children with the metadata;
//! nobody asks it.
//!
//! Owns: the replicas' actors, and their records of faults.
//! Bounded by: the partitions that are assigned to this node.
//! A restart loses: those records. Every replica restarts with it.

use std::collections::HashMap;
use std::sync::Arc;

use klamm_actors::Node;
use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle, Members, Pool};

pub(crate) fn partitions_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("partitions", &Handle::new(0), move || Partitions {
        node: node.clone(),
        branches: HashMap::new(),
    })
}

struct ImageChanged;

struct Partitions {
    node: Arc<Node>,
    branches: HashMap<Arc<str>, Pool>,
}

impl Actor for Partitions {
    type Message = ImageChanged;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        for (tenant, replica) in self.node.replicas.children(&self.node) {
            self.branch(tenant, ctx).spawn(replica);
        }
        self.handle(ImageChanged, ctx)
    }

    fn handle(&mut self, _: ImageChanged, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (node, mut images) = (self.node.clone(), self.node.watch_image());
        node.replicas.reconcile(&node, |changes| {
            changes.retired.into_iter().for_each(|(tenant, name)| self.branch(tenant, ctx).retire(&name));
            changes.displaced.into_iter().for_each(|(tenant, name)| self.branch(tenant, ctx).remove(&name));
            changes.added.into_iter().for_each(|(tenant, replica)| self.branch(tenant, ctx).spawn(replica));
        });
        ctx.spawn(async move {
            let _the_node_holds_the_sender = images.changed().await;
            ImageChanged
        });
        Ok(())
    }
}

impl Partitions {
    fn branch(&mut self, tenant: Arc<str>, ctx: &mut Context<Self>) -> &Pool {
        let adopt = |tenant: &Arc<str>| ctx.adopt_pool(self.node.spawner.pool(tenant, Members::Restarted));
        self.branches.entry(tenant).or_insert_with_key(adopt)
    }
}
