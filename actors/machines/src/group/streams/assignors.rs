//! Who should run which tasks.

use std::collections::{BTreeMap, BTreeSet};

use super::tasks::{Duty, Role, Task};

/// To add one, implement this, and name it in [`named`] and in the form of `group.streams.assignors`.
pub trait TaskAssignor {
    /// One set for each worker, in their order. Each task must be active once, and no process may have a task twice.
    fn assign(&self, application: &Application) -> Vec<BTreeSet<Duty>>;
}

pub struct Application<'a> {
    pub workers: Vec<Worker<'a>>,
    /// Each with whether it has state. Those that do come first.
    pub tasks: Vec<(Task, bool)>,
    /// For each task that has state.
    pub standbys: usize,
}

/// One member, which is one thread of a process.
pub struct Worker<'a> {
    pub process: &'a str,
    /// Its values for the tags over which copies of a task are spread.
    pub zones: Vec<Option<&'a str>>,
    pub last_target: &'a BTreeSet<Duty>,
    /// The tasks of which it says that it has state on its disk.
    pub stored: Vec<Task>,
}

/// Keeps every task where it was, or where its state is, as far as an even load allows.
struct Sticky;

/// Deals the tasks out afresh, so that each subtopology is spread evenly, at the price of moving state.
struct Balanced;

pub fn named(name: &str) -> &'static dyn TaskAssignor {
    if name == "balanced" { &Balanced } else { &Sticky }
}

impl TaskAssignor for Sticky {
    fn assign(&self, application: &Application) -> Vec<BTreeSet<Duty>> {
        let (mut had, mut copied) = (Familiar::new(), Familiar::new());
        for (at, worker) in application.workers.iter().enumerate() {
            for Duty { role, task } in worker.last_target {
                if *role == Role::Active { &mut had } else { &mut copied }.entry(task).or_default().push(at);
            }
        }
        for (at, worker) in application.workers.iter().enumerate() {
            worker.stored.iter().for_each(|task| copied.entry(task).or_default().push(at));
        }
        let mut deal = Deal::new(application);
        deal.actives(&[&had, &copied]);
        deal.standbys(&[&copied, &had]);
        deal.targets
    }
}

impl TaskAssignor for Balanced {
    fn assign(&self, application: &Application) -> Vec<BTreeSet<Duty>> {
        let mut deal = Deal::new(application);
        deal.actives(&[]);
        deal.standbys(&[]);
        deal.targets
    }
}

/// The workers that have something of each task.
type Familiar<'a> = BTreeMap<&'a Task, Vec<usize>>;

struct Deal<'a> {
    application: &'a Application<'a>,
    targets: Vec<BTreeSet<Duty>>,
    /// Workers by their number of duties, and then by their place in their process: so that a new process gets work
    /// before another thread of a busy one.
    by_load: BTreeSet<(usize, usize, usize)>,
    places: Vec<usize>,
    /// The workers that have each task so far.
    copies: Familiar<'a>,
}

impl<'a> Deal<'a> {
    fn new(application: &'a Application<'a>) -> Self {
        let mut threads = BTreeMap::<&str, usize>::new();
        let place =
            |worker: &Worker<'a>| *threads.entry(worker.process).and_modify(|count| *count += 1).or_default();
        let places: Vec<_> = application.workers.iter().map(place).collect();
        let by_load = places.iter().enumerate().map(|(at, &place)| (0, place, at)).collect();
        Self {
            application,
            targets: vec![BTreeSet::new(); places.len()],
            by_load,
            places,
            copies: Familiar::new(),
        }
    }

    /// Loads end up within one of each other.
    fn actives(&mut self, preferences: &[&Familiar]) {
        let (tasks, workers) = (&self.application.tasks, self.targets.len().max(1));
        let (quota, mut extras) = (tasks.len() / workers, tasks.len() % workers);
        // A worker that must give some away keeps a part of every subtopology.
        let mut interleaved: Vec<_> = tasks.iter().map(|(task, _)| task).collect();
        interleaved.sort_by_key(|task| task.partition);
        for familiar in preferences {
            for &task in &interleaved {
                let has_room = |at: &&usize| self.targets[**at].len() < quota + usize::from(extras > 0);
                let known = familiar.get(task).filter(|_| !self.copies.contains_key(task));
                if let Some(&at) = known.into_iter().flatten().find(has_room) {
                    extras -= usize::from(self.targets[at].len() == quota);
                    self.give(at, Role::Active, task);
                }
            }
        }
        for (task, _) in tasks {
            if let Some(&(.., at)) = self.by_load.first().filter(|_| !self.copies.contains_key(task)) {
                self.give(at, Role::Active, task);
            }
        }
    }

    fn standbys(&mut self, preferences: &[&Familiar]) {
        let Application { workers, tasks, standbys } = self.application;
        let processes = self.places.iter().filter(|&&place| place == 0).count();
        let stateful: Vec<_> =
            tasks.iter().filter(|(_, has_state)| *has_state).map(|(task, _)| task).collect();
        let rounds = (*standbys).min(processes.saturating_sub(1));
        let quota = (tasks.len() + stateful.len() * rounds).div_ceil(workers.len().max(1));
        for _ in 0..rounds {
            let mut unplaced = Vec::new();
            for &task in &stateful {
                let mut known = preferences.iter().flat_map(|familiar| familiar.get(task)).flatten();
                match known.find(|&&at| self.targets[at].len() < quota && self.clashes(at, task) == Some(0)) {
                    Some(&at) => self.give(at, Role::Standby, task),
                    None => unplaced.push(task),
                }
            }
            for task in unplaced {
                let fits = || self.by_load.iter().filter_map(|&(.., at)| Some((self.clashes(at, task)?, at)));
                let best = fits()
                    .find(|(clashes, _)| *clashes == 0)
                    .or_else(|| fits().min_by_key(|(clashes, _)| *clashes));
                self.give(best.expect("a process is without the task").1, Role::Standby, task);
            }
        }
    }

    /// How many zones the worker shares with the task's copies. `None` if its process has one.
    fn clashes(&self, at: usize, task: &Task) -> Option<usize> {
        let workers = &self.application.workers;
        let shared = |&other: &usize| {
            let zones = workers[at].zones.iter().zip(&workers[other].zones);
            (workers[at].process != workers[other].process)
                .then(|| zones.filter(|(a, b)| a.is_some() && a == b).count())
        };
        self.copies[task].iter().map(shared).sum()
    }

    fn give(&mut self, at: usize, role: Role, task: &'a Task) {
        self.by_load.remove(&(self.targets[at].len(), self.places[at], at));
        self.targets[at].insert(Duty { role, task: task.clone() });
        self.by_load.insert((self.targets[at].len(), self.places[at], at));
        self.copies.entry(task).or_default().push(at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assign(
        name: &str,
        processes: &[(&str, &str)],
        last: &[BTreeSet<Duty>],
        count: i32,
    ) -> Vec<BTreeSet<Duty>> {
        let nothing = BTreeSet::new();
        let workers = processes.iter().enumerate().map(|(at, &(process, zone))| Worker {
            process,
            zones: vec![Some(zone)],
            last_target: last.get(at).unwrap_or(&nothing),
            stored: Vec::new(),
        });
        let tasks = (0..count).map(|partition| (Task { subtopology: "0".into(), partition }, true)).collect();
        named(name).assign(&Application { workers: workers.collect(), tasks, standbys: 1 })
    }

    fn partitions(target: &BTreeSet<Duty>, role: Role) -> BTreeSet<i32> {
        target.iter().filter(|duty| duty.role == role).map(|duty| duty.task.partition).collect()
    }

    #[test]
    fn every_task_is_active_once_and_has_its_standby_in_another_zone() {
        let processes = [("a", "east"), ("a", "east"), ("b", "east"), ("c", "west")];
        for name in ["sticky", "balanced"] {
            let targets = assign(name, &processes, &[], 10);
            for partition in 0..10 {
                let zones = |role| {
                    Vec::from_iter(
                        (0..4)
                            .filter(|&at| partitions(&targets[at], role).contains(&partition))
                            .map(|at| processes[at].1),
                    )
                };
                let (active, standby) = (zones(Role::Active), zones(Role::Standby));
                assert!(active.len() == 1 && standby.len() == 1 && active != standby, "{name}: {targets:?}");
            }
            assert!(targets.iter().all(|target| (2..=3).contains(&partitions(target, Role::Active).len())));
        }
    }

    #[test]
    fn a_newcomer_takes_only_its_share_and_a_standby_takes_over_from_one_who_left() {
        let processes = [("a", "1"), ("b", "2"), ("c", "3")];
        let two = assign("sticky", &processes[..2], &[], 12);
        let three = assign("sticky", &processes, &two, 12);
        assert!((0..2).all(|at| partitions(&three[at], Role::Active).is_subset(&partitions(&two[at], Role::Active))));
        assert_eq!(partitions(&three[2], Role::Active).len(), 4);
        assert_eq!(assign("sticky", &processes, &three, 12), three);

        let copied = partitions(&three[0], Role::Standby);
        let orphans = partitions(&three[2], Role::Active);
        let left = assign("sticky", &processes[..2], &three, 12);
        let promoted = partitions(&left[0], Role::Active).intersection(&copied).count();
        assert_eq!(promoted, orphans.intersection(&copied).count().min(2));
    }

    #[test]
    fn a_single_process_has_no_standbys() {
        assert!(
            assign("sticky", &[("a", "1"), ("a", "1")], &[], 4).iter().all(|it| partitions(
                it,
                Role::Standby
            )
            .is_empty())
        );
    }
}
