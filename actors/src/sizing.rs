//! How many threads and how much memory a node takes, from its settings or else from its cgroup.

use std::path::Path;

use klamm_config::limits::replicas::MAX_WRITE_LANES;
use klamm_config::{Settings, broker};

#[derive(Debug, Clone, Copy)]
pub struct Sizing {
    pub worker_threads: usize,
    /// For each log directory.
    pub write_lanes: usize,
    /// What all budgets draw on.
    pub memory_bytes: u64,
}

impl Sizing {
    pub fn of(settings: &Settings) -> Self {
        // Half run actors and half write: threads that share a processor only wake each other more often.
        let half = std::thread::available_parallelism().map_or(1, |processors| processors.get().div_ceil(2));
        Self {
            worker_threads: settings
                .get(&broker::KLAMM_WORKER_THREADS)
                .map_or(half, |threads| threads as usize),
            write_lanes: half.min(MAX_WRITE_LANES),
            memory_bytes: settings
                .get(&broker::KLAMM_MAX_MEMORY_BYTES)
                .map_or_else(memory_limit, |bytes| bytes as u64),
        }
    }
}

fn memory_limit() -> u64 {
    let system = rustix::system::sysinfo();
    let installed = system.totalram as u64 * u64::from(system.mem_unit);
    let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroup_limit(Path::new("/sys/fs/cgroup"), &membership).map_or(installed, |limit| limit.min(installed))
}

/// The lowest limit of this process's group and the groups above it, in either version of cgroups.
fn cgroup_limit(root: &Path, membership: &str) -> Option<u64> {
    let files = membership.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => Some((root.to_owned(), group, "memory.max")),
        [_, "memory", group] => Some((root.join("memory"), group, "memory.limit_in_bytes")),
        _ => None,
    });
    let limits = files.flat_map(|(mount, group, file)| {
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups.filter_map(move |group| {
            std::fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok()
        })
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_a_process_counts() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("pod/node")).unwrap();
        std::fs::write(root.path().join("pod/node/memory.max"), "max\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/pod/node\n"), None);
        std::fs::write(root.path().join("pod/memory.max"), "4096\n").unwrap();
        assert_eq!(cgroup_limit(root.path(), "0::/pod/node\n"), Some(4096));
    }
}
