//! Keeps fetchers running for each broker that leads a partition of this one.
//!
//! Owns: the pool of fetchers.
//! Bounded by: `num.replica.fetchers` for each other broker.
//! A restart loses: every fetcher's connection.

use std::collections::BTreeSet;
use std::sync::Arc;

use klamm_actors::Node;
use klamm_actors::fetcher::{FetcherId, fetcher_child};
use klamm_actors::runtime::{Actor, Child, Context, Fault, Handle, Members, Pool};

pub(crate) fn fetchers_child(node: &Arc<Node>) -> Child {
    let node = node.clone();
    Child::new("fetchers", &Handle::new(0), move || Fetchers {
        node: node.clone(),
        pool: None,
        running: BTreeSet::new(),
    })
}

struct ReplicasChanged;

struct Fetchers {
    node: Arc<Node>,
    pool: Option<Pool>,
    running: BTreeSet<FetcherId>,
}

impl Actor for Fetchers {
    type Message = ReplicasChanged;
    const KIND: &'static str = "reconciler";

    async fn start(&mut self, ctx: &mut Context<Self>) -> Result<(), Fault> {
        self.pool = Some(ctx.adopt_pool(self.node.spawner.pool("", Members::Restarted)));
        self.handle(ReplicasChanged, ctx)
    }

    fn handle(&mut self, _: ReplicasChanged, ctx: &mut Context<Self>) -> Result<(), Fault> {
        let (pool, mut settled) =
            (self.pool.as_ref().expect("it has started"), self.node.replicas.watch_settled());
        let needed = FetcherId::needed(&self.node);
        self.running.difference(&needed).for_each(|id| pool.retire(&id.name()));
        needed.difference(&self.running).for_each(|&id| pool.spawn(fetcher_child(&self.node, id)));
        self.running = needed;
        ctx.spawn(async move {
            let _the_node_holds_the_sender = settled.changed().await;
            ReplicasChanged
        });
        Ok(())
    }
}
