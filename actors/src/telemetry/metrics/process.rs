//! The metrics that Prometheus expects of any process.

use std::fs;

use rustix::param::page_size;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use super::{Page, metric};

/// What `/proc` would tell is left out where that is not mounted.
pub(super) fn describe(page: &mut Page, started_ms: i64) {
    let spent = clock_gettime(ClockId::ProcessCPUTime);
    page.add(&metric::BUILD_INFO, [env!("CARGO_PKG_VERSION")], 1);
    page.add(&metric::PROCESS_START_TIME_SECONDS, [], started_ms / 1000);
    page.add(&metric::PROCESS_CPU_SECONDS, [], spent.tv_sec as f64 + spent.tv_nsec as f64 / 1e9);
    if let Some(pages) = resident_pages() {
        page.add(&metric::PROCESS_RESIDENT_MEMORY_BYTES, [], pages * page_size());
    }
    if let Ok(open) = fs::read_dir("/proc/self/fd") {
        page.add(&metric::PROCESS_OPEN_FDS, [], open.count());
    }
    if let Some(limit) = getrlimit(Resource::Nofile).current {
        page.add(&metric::PROCESS_MAX_FDS, [], limit);
    }
}

fn resident_pages() -> Option<usize> {
    fs::read_to_string("/proc/self/statm").ok()?.split(' ').nth(1)?.parse().ok()
}
