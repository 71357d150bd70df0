//! Three brokers and a controller of their own, each on a disk with switches.

mod brokers;
mod directories;
mod isr;
mod reading;
mod restarts;
mod stalls;
