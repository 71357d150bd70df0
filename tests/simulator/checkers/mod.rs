//! One checker for each invariant. The first that finds its invariant broken ends the process.

mod atomicity;
mod convergence;
mod deliveries;
pub mod hanging;
mod history;
mod keys;
mod leaders;
mod logs;
mod metadata;
mod owners;
mod records;
pub mod recovery;
mod replicas;
pub mod tier;
mod votes;

use std::fmt::Display;

use klamm_actors::Node;
use parking_lot::Mutex;

pub use atomicity::Fetched;
pub use convergence::{CONVERGES, Description};
pub use deliveries::{ALL_END, Acknowledgement, Ticket, Verdict};
pub use history::Fate;
pub use owners::{Standing, Unit};
pub use records::Records;
pub use recovery::RECOVERS;

use crate::cluster::Cluster;
use crate::trace::note;
use crate::world::Frame;

#[derive(Default)]
pub struct Checkers {
    pub leaders: Mutex<leaders::Leaders>,
    pub votes: Mutex<votes::Votes>,
    pub metadata: Mutex<metadata::Metadata>,
    pub records: Mutex<Records>,
    pub history: Mutex<history::History>,
    pub replicas: Mutex<replicas::Replicas>,
    pub tier: Mutex<tier::Tier>,
    pub owners: Mutex<owners::Owners>,
    pub deliveries: Mutex<deliveries::Deliveries>,
}

pub fn broken(invariant: &str, how: impl Display) -> ! {
    note(format_args!("BROKEN {invariant}: {how}"));
    std::process::exit(1)
}

impl Checkers {
    pub fn overhear(&self, frame: &Frame) {
        self.leaders.lock().overhear(frame);
        self.votes.lock().overhear(frame);
    }

    /// It never returns.
    pub async fn follow_images(&self, node: &Node) {
        let (mut images, mut last) = (node.watch_image(), node.image());
        while images.changed().await.is_ok() {
            let image = images.borrow_and_update().clone();
            self.metadata.lock().see_image(node.id, &last, &image);
            self.leaders.lock().see_image(&last, &image);
            last = image;
        }
    }

    /// Reads what the running nodes have on their disks.
    pub fn compare_logs(&self, cluster: &Cluster) {
        for member in &cluster.members {
            let Some(run) = member.run() else { continue };
            let disk = member.disks.seen_from_outside();
            self.metadata.lock().see_log(&run.node, &*disk);
            self.replicas.lock().see(&run.node, &*disk);
            self.tier.lock().see(&run.node, &*disk, &cluster.store);
        }
    }
}
