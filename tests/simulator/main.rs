//! Whole clusters on one thread, with time, chance, disks and the network drawn from a seed.
//!
//! docs/simulator.md says how to run more seeds, and how to follow one.

mod checkers;
mod clients;
mod cluster;
mod coverage;
mod faults;
mod plan;
mod seeds;
mod simulation;
mod trace;
mod workload;
mod world;

use seeds::Run;

#[test]
fn every_seed_keeps_every_invariant() {
    if let Some(seed) = seeds::of_this_process() {
        return simulation::run(seed);
    }
    let (failures, coverage) = seeds::run_all(seeds::chosen());
    assert!(failures.is_empty(), "these seeds failed: {failures:?}. KLAMM_SEEDS=N follows one of them.");
    coverage.check();
}

#[test]
fn a_seed_replays_exactly_whether_or_not_it_is_traced() {
    let digests: Vec<_> = (0..4)
        .map(|seed| {
            let (first, second) = (Run::of(seed, Some("wire")), Run::of(seed, Some("wire")));
            let parting = first.trace().zip(second.trace()).find(|(first, second)| first != second);
            assert_eq!(parting, None, "seed {seed}");
            assert_eq!(first.digest(), second.digest(), "seed {seed}");
            assert_eq!(first.digest(), Run::of(seed, None).digest(), "seed {seed}");
            first.digest().to_owned()
        })
        .collect();
    assert!(digests.windows(2).all(|pair| pair[0] != pair[1]));
}
