//! What a run has exercised. A checker proves nothing in runs that never give it work.

use std::collections::BTreeMap;

use klamm_actors::coordinator::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};

use crate::checkers::Checkers;
use crate::workload::TABLE;

const PREFIX: &str = "COVERS ";

const COMMITS: &str = "commits";
const ABORTS: &str = "aborts";
const COMPACTED: [&str; 3] = [TABLE, OFFSETS_TOPIC, TRANSACTIONS_TOPIC];

/// Fewer runs may lack something by chance.
const MIN_RUNS: usize = 50;

/// In how many runs each thing has happened.
#[derive(Default)]
pub struct Coverage {
    runs: usize,
    counts: BTreeMap<String, usize>,
}

/// In the process of a run.
pub fn print(checkers: &Checkers) {
    let (history, replicas) = (checkers.history.lock(), checkers.replicas.lock());
    let ends = [(COMMITS, history.commits), (ABORTS, history.aborts)];
    let ends = ends.into_iter().filter(|(_, count)| *count > 0).map(|(what, _)| what);
    let compacted = COMPACTED.into_iter().filter(|topic| replicas.has_seen_gaps_in(topic));
    ends.chain(compacted).for_each(|what| println!("{PREFIX}{what}"));
}

impl Coverage {
    pub fn add(&mut self, printed: &str) {
        self.runs += 1;
        for what in printed.lines().filter_map(|line| line.strip_prefix(PREFIX)) {
            *self.counts.entry(what.to_owned()).or_default() += 1;
        }
    }

    pub fn check(&self) {
        println!(
            "of {} runs, so many had transactions end and topics compacted: {:?}",
            self.runs, self.counts
        );
        for what in [COMMITS, ABORTS].into_iter().chain(COMPACTED) {
            let count = self.counts.get(what).copied().unwrap_or(0);
            assert!(self.runs < MIN_RUNS || 3 * count >= 2 * self.runs, "too few runs exercise {what}");
        }
    }
}
