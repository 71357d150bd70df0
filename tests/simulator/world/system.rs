//! Takes the place of the C library's entropy, wall clock and count of processors, for one thread.
//!
//! A program's own symbols win over a shared library's. So UUIDs, the order of hash maps, the choices of
//! `select!` and every timestamp follow the seed, in the node and in its dependencies alike.

use std::cell::Cell;
use std::time::Duration;

use libc::{c_int, c_uint, c_void};
use tokio::time::Instant;

/// The wall clock when a simulation begins.
const EPOCH: Duration = Duration::from_secs(1_800_000_000);

thread_local! {
    static ENTROPY: Cell<Option<u64>> = const { Cell::new(None) };
    static STARTED: Cell<Option<Instant>> = const { Cell::new(None) };
    static LEAPT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// It must come before the thread's first hash map.
pub fn seed_this_thread(seed: u64) {
    let mut random = fastrand::Rng::with_seed(!seed);
    ENTROPY.set(Some(random.u64(..)));
    fastrand::seed(random.u64(..));
}

/// From now on the wall clock follows this runtime's.
pub fn start_clock() {
    STARTED.set(Some(Instant::now()));
}

/// Sets the wall clock forward, and no timer.
pub fn leap(by: Duration) {
    LEAPT.set(LEAPT.get() + by);
}

pub fn elapsed() -> Duration {
    STARTED.get().map_or(Duration::ZERO, |started| started.elapsed())
}

// SAFETY: it has the C library's signature and contract, as have the two below.
#[unsafe(no_mangle)]
unsafe extern "C" fn getrandom(buffer: *mut c_void, length: usize, flags: c_uint) -> isize {
    let Some(state) = ENTROPY.get().filter(|_| length > 0) else {
        // SAFETY: the caller's arguments go to the call that they were meant for.
        return unsafe { libc::syscall(libc::SYS_getrandom, buffer, length, flags) } as isize;
    };
    let mut random = fastrand::Rng::with_seed(state);
    for index in 0..length {
        // SAFETY: the caller gives `length` bytes to write to.
        unsafe { buffer.cast::<u8>().add(index).write(random.u8(..)) };
    }
    ENTROPY.set(Some(random.get_seed()));
    length as isize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    if clock != libc::CLOCK_REALTIME || STARTED.get().is_none() {
        // SAFETY: the caller's arguments go to the call that they were meant for.
        return unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) } as c_int;
    }
    let now = EPOCH + LEAPT.get() + elapsed();
    // SAFETY: the caller gives a `timespec` to write to.
    unsafe { time.write(libc::timespec { tv_sec: now.as_secs() as _, tv_nsec: now.subsec_nanos().into() }) };
    0
}

/// One processor, since a node and its maps size themselves by the count.
#[unsafe(no_mangle)]
unsafe extern "C" fn sched_getaffinity(thread: libc::pid_t, size: usize, set: *mut libc::cpu_set_t) -> c_int {
    // SAFETY: the caller gives `size` bytes to write to, and the kernel writes no more.
    unsafe {
        set.cast::<u8>().write_bytes(0, size);
        if ENTROPY.get().is_none() {
            return libc::syscall(libc::SYS_sched_getaffinity, thread, size, set).min(0) as c_int;
        }
        libc::CPU_SET(0, &mut *set);
    }
    0
}
