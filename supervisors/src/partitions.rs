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
use klamm_config::Tenants;

pub(crate) fn partitions_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("partitions", &Handle::new(0), move || Partitions {
        node: node.clone(),
        tenants: node.settings().tenants().clone(),
        branches: HashMap::new(),
    })
}

struct ImageChanged;

struct Partitions {
    node: Arc<Node>,
    /// Those by which the replicas are placed.
    tenants: Arc<Tenants>,
    branches: HashMap<Arc<str>, Pool>,
}

impl Actor for Partitions {
    type Message = ImageChanged;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        for replica in self.node.replicas.children(&self.node) {
            self.branch_of(replica.name(), ctx).spawn(replica);
        }
        self.handle(ImageChanged, ctx)
    }

    fn handle(&mut self, _: ImageChanged, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (node, mut images) = (self.node.clone(), self.node.watch_image());
        self.follow_tenants(ctx);
        node.replicas.reconcile(&node, |changes| {
            changes.retired.iter().for_each(|name| self.branch_of(name, ctx).retire(name));
            changes.added.into_iter().for_each(|replica| self.branch_of(replica.name(), ctx).spawn(replica));
        });
        ctx.spawn(async move {
            let _the_node_holds_the_sender = images.changed().await;
            ImageChanged
        });
        Ok(())
    }
}

impl Partitions {
    /// A replica whose topic has another owner restarts in that one's branch.
    fn follow_tenants(&mut self, ctx: &mut Context<Self>) {
        let before = std::mem::replace(&mut self.tenants, self.node.settings().tenants().clone());
        if Arc::ptr_eq(&before, &self.tenants) {
            return;
        }
        for replica in self.node.replicas.children(&self.node) {
            let old = owner(&before, replica.name());
            if old != owner(&self.tenants, replica.name()) {
                self.branches[old].remove(replica.name());
                self.branch_of(replica.name(), ctx).spawn(replica);
            }
        }
    }

    fn branch_of(&mut self, replica: &str, ctx: &mut Context<Self>) -> &Pool {
        let tenant = owner(&self.tenants, replica);
        self.branches
            .entry(tenant.clone())
            .or_insert_with(|| ctx.adopt_pool(self.node.spawner.pool(tenant, Members::Restarted)))
    }
}

fn owner<'a>(tenants: &'a Tenants, replica: &str) -> &'a Arc<str> {
    let (topic, _index) = replica.rsplit_once('-').expect("a replica is named as its folder is");
    &tenants.owner_of(topic).name
}
