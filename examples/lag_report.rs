//! Reports in `/metrics` how far each group lags behind its topics.
//!
//!     cargo run --example lag_report -- start
//!     curl -s localhost:9404/metrics | grep klamm_extension_lag

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Duration;

use klamm::{Actor, Client, Context, Error, Extension, Node};

const INTERVAL: Duration = Duration::from_secs(1);

/// By group.
type Lags = BTreeMap<String, i64>;

/// With the lags that it reported last.
#[derive(Default)]
struct LagReport(Lags);

impl Actor for LagReport {
    type Message = Lags;

    async fn start(&mut self, ctx: &Context<Self>) -> Result<(), Error> {
        ctx.spawn(measure(ctx.client().clone()));
        Ok(())
    }

    async fn handle(&mut self, lags: Lags, ctx: &Context<Self>) -> Result<(), Error> {
        // A group that has gone, or has moved to another node, must not keep its last value here.
        for group in self.0.keys().chain(lags.keys()) {
            let labels = [("group", &**group), ("tenant", &ctx.owner_of(group))];
            let lag = lags.get(group).copied().unwrap_or(0);
            ctx.set_gauge("lag_records", "Records that a group has not committed.", &labels, lag as f64);
        }
        self.0 = lags;
        ctx.spawn(measure(ctx.client().clone()));
        Ok(())
    }
}

/// It may wait for a failover, so it runs beside the actor and not in one of its steps.
async fn measure(client: Client) -> Result<Lags, Error> {
    tokio::time::sleep(INTERVAL).await;
    let mut lags = Lags::new();
    for group in client.coordinated_groups().await? {
        let mut lag = 0;
        for (partition, committed) in client.committed(&group).await? {
            lag += (client.end_offset(&partition).await? - committed).max(0);
        }
        lags.insert(group, lag);
    }
    Ok(lags)
}

fn main() -> ExitCode {
    Node::builder().extension(Extension::new("lag-report", LagReport::default)).main()
}
