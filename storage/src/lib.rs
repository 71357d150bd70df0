//! Kafka's files on disk: segments, indexes, producer state and checkpoints.
//!
//! An actor owns a [`Log`] and never blocks on it. Whatever touches the disk is an owned job with a blocking
//! `run`, for a disk thread to execute.

pub mod quorum;
pub mod remote;

mod checkpoint;
mod dir;
mod disk;
mod epochs;
mod error;
mod folder;
mod framing;
mod log;
mod producers;
mod segment;
#[cfg(test)]
mod tests;

pub use dir::repair::{Damage, Examination, partition_folders};
pub use dir::view::{LogView, OldMessages, foreign_folders};
pub use dir::{CheckpointEntry, FoundLog, LogCopy, LogDir, MetaProperties, RemoveJob, arriving_partitions};
pub use disk::{
    DirEntry, Disk, DiskFile, MemoryDisk, OpenMode, OsDisk, create_dirs, read_file, replace_file, sync_dir,
};
pub use error::StorageError;
pub use log::{
    AbortedJob, AppendError, Appended, Cleaned, Cleaning, CleaningLimits, Flush, FlushDue, Flushed, Log,
    LogConfig, Progress, Read, ReadJob, RecoveryHints, Region, Scrub, Scrubbed, Spared, Swap, TimeJob,
    TimeQuery, TimedOffset, TrimJob, UnfitBatch, Upload, Write,
};
pub use producers::{History, HistoryJob, ProducerSummary};
pub use segment::Aborted;
