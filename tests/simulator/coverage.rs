//! What a run has exercised. A checker proves nothing in runs that never give it work.

use std::collections::BTreeMap;

use klamm_protocol::{OFFSETS_TOPIC, SHARE_STATE_TOPIC, TRANSACTIONS_TOPIC};

use crate::cluster::Cluster;
use crate::workload::{Family, TABLE};

const COVERS: &str = "COVERS ";
const LACKS: &str = "LACKS ";

/// Fewer runs may lack something by chance.
const MIN_RUNS: usize = 25;

/// For each thing, in how many runs it has happened, and in how many it could have.
#[derive(Default)]
pub struct Coverage(BTreeMap<String, (usize, usize)>);

/// In the process of a run.
pub fn print(cluster: &Cluster) {
    let checkers = &cluster.checkers;
    let report = |what: &str, has_happened| println!("{}{what}", if has_happened { COVERS } else { LACKS });
    let report_compaction =
        |topic| report(&format!("compaction of {topic}"), checkers.replicas.lock().has_seen_gaps_in(topic));
    report_compaction(OFFSETS_TOPIC);
    if cluster.plan.workload.is_tiered {
        report("records that only the store has", checkers.tier.lock().has_seen_a_remote_part);
    }
    let Some(groups) = &cluster.plan.workload.groups else {
        let history = checkers.history.lock();
        report("commits", history.commits > 0);
        report("aborts", history.aborts > 0);
        return [TABLE, TRANSACTIONS_TOPIC].into_iter().for_each(report_compaction);
    };
    let (owners, deliveries) = (checkers.owners.lock(), checkers.deliveries.lock());
    report("partitions that change hands", owners.handovers.contains(&Family::Consumer));
    report("tasks that change hands", owners.handovers.contains(&Family::Streams));
    report("accepted records", deliveries.acceptances > 0);
    report("records that are delivered again", deliveries.redeliveries > 0);
    report("renewed locks", deliveries.renewals > 0);
    if groups.has_dead_letters {
        report("dead letters", deliveries.letters > 0);
    }
    if groups.prunes {
        let replicas = cluster.runs().flat_map(|run| run.node.replicas.all());
        let mut states = replicas.filter(|replica| replica.name.topic.as_str() == SHARE_STATE_TOPIC);
        report("pruned share state", states.any(|replica| replica.cell.log_start().0 > 0));
    }
}

impl Coverage {
    pub fn add(&mut self, printed: &str) {
        for line in printed.lines() {
            let Some(what) = line.strip_prefix(COVERS).or(line.strip_prefix(LACKS)) else { continue };
            let (happened, runs) = self.0.entry(what.to_owned()).or_default();
            (*happened, *runs) = (*happened + usize::from(line.starts_with(COVERS)), *runs + 1);
        }
    }

    pub fn check(&self) {
        for (what, &(happened, runs)) in &self.0 {
            println!("{happened} of {runs} runs have {what}");
            assert!(runs < MIN_RUNS || 3 * happened >= 2 * runs, "too few runs have {what}");
        }
    }
}
