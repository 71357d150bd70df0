//! Runs each seed in a process of its own.
//!
//! tokio and ractor number their tasks and actors for the whole process, and order things by those
//! numbers. Only a fresh process makes a seed's run independent of the runs before it.

use std::env;
use std::ops::Range;
use std::process::Command;
use std::sync::Mutex;

use crate::coverage::Coverage;
use crate::plan::{has_groups, is_tiered};

const TEST: &str = "every_seed_keeps_every_invariant";
const OWN_SEED: &str = "KLAMM_SIMULATED_SEED";
const USUAL_SEEDS: Range<u64> = 0..200;

/// After so many, the other seeds are not run.
const MAX_FAILURES: usize = 10;

/// What one seed's process printed.
pub struct Run {
    passed: bool,
    output: String,
}

pub fn of_this_process() -> Option<u64> {
    env::var(OWN_SEED).ok().map(|seed| seed.parse().expect("a seed is a number"))
}

pub fn chosen() -> Range<u64> {
    let Ok(text) = env::var("KLAMM_SEEDS") else { return USUAL_SEEDS };
    let number = |text: &str| text.parse().expect("KLAMM_SEEDS is a number, or a range such as 0..1000");
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Gives the seeds that failed. A seed that is run alone prints its trace.
pub fn run_all(seeds: Range<u64>) -> (Vec<u64>, Coverage) {
    assert!(!seeds.is_empty(), "there is no seed in {seeds:?}");
    if seeds.end - seeds.start == 1 {
        let level = env::var("KLAMM_TRACE").unwrap_or_else(|_| "info".into());
        let passed = command(seeds.start, Some(&level)).status().expect("this program starts").success();
        return (seeds.filter(|_| !passed).collect(), Coverage::default());
    }
    let (seeds, failures) =
        (Mutex::new(seeds.filter(|&seed| has_chosen_workload(seed))), Mutex::new(Vec::new()));
    let coverage = Mutex::new(Coverage::default());
    let next = || seeds.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < MAX_FAILURES);
    let work = || {
        while let Some(seed) = next() {
            let run = Run::of(seed, None);
            coverage.lock().unwrap().add(&run.output);
            if !run.passed {
                println!("seed {seed}: {}", run.verdict());
                failures.lock().unwrap().push(seed);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    (failures.into_inner().unwrap(), coverage.into_inner().unwrap())
}

impl Run {
    pub fn of(seed: u64, level: Option<&str>) -> Self {
        let output = command(seed, level).output().expect("this program starts");
        let mut text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        text.push_str(&output.status.to_string());
        Self { passed: output.status.success() && text.contains("\nDIGEST "), output: text }
    }

    /// The lines that bear a simulated time.
    pub fn trace(&self) -> impl Iterator<Item = &str> {
        self.output.lines().filter(|line| line.starts_with('['))
    }

    pub fn digest(&self) -> &str {
        self.output
            .lines()
            .find_map(|line| line.strip_prefix("DIGEST "))
            .unwrap_or_else(|| panic!("{}", self.output))
    }

    fn verdict(&self) -> &str {
        self.output.lines().find(|line| line.contains("BROKEN")).unwrap_or(&self.output)
    }
}

fn has_chosen_workload(seed: u64) -> bool {
    match env::var("KLAMM_WORKLOAD").unwrap_or_default().as_str() {
        "" => true,
        "groups" => has_groups(seed),
        "transactions" => !has_groups(seed),
        "tiered" => is_tiered(seed),
        other => panic!("KLAMM_WORKLOAD is {other:?}, and must be groups, transactions or tiered"),
    }
}

fn command(seed: u64, level: Option<&str>) -> Command {
    let mut command = Command::new(env::current_exe().expect("this program has a path"));
    command.args(["--exact", TEST, "--nocapture", "--quiet"]).env(OWN_SEED, seed.to_string());
    command.env("KLAMM_TRACE", level.unwrap_or_default());
    command
}
