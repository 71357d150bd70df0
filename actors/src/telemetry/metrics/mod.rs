//! A node's metrics: what they are, how they are kept, and the page that a scrape gets.

mod declare;
mod meters;
pub(crate) mod metric;
mod page;
mod process;
#[cfg(test)]
mod reference;

use klamm_config::broker;

pub(crate) use declare::{Kind, Metric};
pub use meters::Meters;
pub(crate) use meters::{ActorMeters, ApiMeters, Stage};
pub(crate) use page::Page;

use crate::Node;

impl Node {
    /// In Prometheus's text format, with the groups' lags as of the last survey. It waits for no actor.
    pub fn render_metrics(&self) -> String {
        self.actors.measure();
        self.replicas.measure(self);
        self.tenancy.measure(self);
        let (mut page, by_partition) =
            (Page::after(self.meters.render()), self.settings().get(&broker::KLAMM_METRICS_PARTITIONS));
        process::describe(&mut page, self.telemetry.started_ms);
        self.telemetry.lags.describe(&mut page);
        self.telemetry.clients.describe(&mut page, self.replicas.now_ms());
        if by_partition {
            self.replicas.describe_each(&mut page);
        }
        page.into_text()
    }
}
