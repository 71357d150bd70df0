//! Claims about logs and directories, tried on a disk in memory.

mod aborts;
mod appending;
mod bookmarks;
mod compaction;
mod compaction_model;
mod directory;
mod flushing;
mod following;
mod foreign;
mod keyed;
mod model;
mod producers;
mod reading;
mod recovery;
mod retention;
mod rot;
mod tier;

use std::io::IoSlice;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use klamm_protocol::batch::{Batch, BatchBuilder, ValidBatch, batches};
use klamm_protocol::{
    BrokerEpoch, ClusterId, DirectoryId, FullName, LeaderEpoch, NodeId, Offset, ProducerEpoch, ProducerId,
    TopicId, TopicPartition,
};
use uuid::Uuid;

use crate::folder::LogFile;
use crate::*;

const ROOT: &str = "/data";
const TOPIC_ID: TopicId = TopicId(Uuid::from_u128(1_000));
const EPOCH: LeaderEpoch = LeaderEpoch(0);
const NOW_MS: i64 = 1_700_000_000_000;
const NO_BOUND: Offset = Offset(i64::MAX);

/// The size of what [`one`] makes.
const BATCH_BYTES: usize = 100;

/// Five batches of [`one`] to a segment, with an index entry for every other one.
fn small_segments() -> LogConfig {
    LogConfig { segment_bytes: 500, index_interval_bytes: 150, ..LogConfig::default() }
}

fn name() -> TopicPartition {
    TopicPartition { topic: FullName::new("orders"), index: 3 }
}

fn meta() -> MetaProperties {
    MetaProperties {
        cluster_id: ClusterId::new("cluster"),
        node_id: NodeId(1),
        directory_id: DirectoryId(Uuid::from_u128(500)),
    }
}

fn filled(mut builder: BatchBuilder, records: usize, value_bytes: usize) -> ValidBatch {
    (0..records).for_each(|_| builder.push(None, Some(&vec![b'x'; value_bytes])));
    builder.build()
}

/// A batch of one record.
fn one(timestamp_ms: i64) -> ValidBatch {
    filled(BatchBuilder::new(timestamp_ms), 1, 32)
}

fn sequenced(id: i64, epoch: i16, sequence: i32) -> ValidBatch {
    filled(BatchBuilder::new(NOW_MS).with_producer(ProducerId(id), ProducerEpoch(epoch), sequence), 1, 32)
}

/// Appends, and looks up the producer's history if the log asks for that.
fn append(
    log: &mut Log,
    batch: ValidBatch,
    epoch: LeaderEpoch,
) -> Result<Appended, klamm_protocol::KafkaError> {
    match log.append(batch, epoch, NOW_MS) {
        Ok(appended) => Ok(appended),
        Err(AppendError::Refused(refusal)) => Err(refusal.error),
        Err(AppendError::NeedsHistory(job, batch)) => {
            log.absorb_history(job.run().unwrap());
            append(log, batch, epoch)
        }
    }
}

fn write(log: &mut Log) {
    if let Some(mut write) = log.take_write() {
        write.run().unwrap();
        log.complete(write);
    }
}

fn flush(log: &mut Log) {
    if let Some(flush) = log.take_flush() {
        log.flushed(flush.run().unwrap());
    }
}

fn store(log: &mut Log, batches: impl IntoIterator<Item = ValidBatch>) {
    for batch in batches {
        append(log, batch, EPOCH).unwrap();
    }
    write(log);
}

/// Batches of one record, a millisecond apart.
fn ticking(count: i64) -> impl Iterator<Item = ValidBatch> {
    (0..count).map(|nth| one(NOW_MS + nth))
}

fn region(log: &Log, from: Offset, below: Offset, max_bytes: usize) -> Result<Option<Region>, StorageError> {
    log.read(from, below, max_bytes).run()
}

fn batches_in(region: &Region) -> Vec<Batch> {
    let found: Vec<Batch> = batches(region.read_all().unwrap()).map(Result::unwrap).collect();
    assert_eq!(found.iter().map(|batch| batch.size_bytes()).sum::<usize>(), region.len());
    assert_eq!(found[0].size_bytes(), region.first_batch_bytes());
    found
}

fn contents(log: &Log) -> Vec<Batch> {
    let (mut from, mut all) = (log.start_offset(), Vec::new());
    while let Some(region) = region(log, from, NO_BOUND, usize::MAX).unwrap() {
        all.extend(batches_in(&region));
        from = region.next_offset();
    }
    all
}

fn base_offsets(batches: &[Batch]) -> Vec<i64> {
    batches.iter().map(|batch| batch.base_offset().0).collect()
}

/// A formatted disk, on which a node can be started again and again.
struct Machine {
    disk: MemoryDisk,
    config: LogConfig,
}

impl Machine {
    fn new(config: LogConfig) -> Self {
        let disk = MemoryDisk::new();
        meta().write(&disk, Path::new(ROOT)).unwrap();
        disk.sync_dir(Path::new("/")).unwrap();
        Self { disk, config }
    }

    fn dir(&self) -> Result<Arc<LogDir>, StorageError> {
        LogDir::open(Arc::new(self.disk.clone()), ROOT)
    }

    fn open(&self, dir: &Arc<LogDir>) -> Result<Log, StorageError> {
        Log::open(dir, name(), TOPIC_ID, self.config, dir.recovery_hints(&name()))
    }

    fn try_start(&self) -> Result<(Arc<LogDir>, Log), StorageError> {
        let dir = self.dir()?;
        dir.mark_in_use()?;
        self.open(&dir).map(|log| (dir, log))
    }

    fn start(&self) -> (Arc<LogDir>, Log) {
        self.try_start().unwrap()
    }

    /// Starts, stores the batches and stops cleanly.
    fn run(&self, batches: impl IntoIterator<Item = ValidBatch>) {
        let (dir, mut log) = self.start();
        store(&mut log, batches);
        stop(dir, log).unwrap();
    }

    fn path(&self, file: &str) -> PathBuf {
        Path::new(ROOT).join(name().to_string()).join(file)
    }

    fn files(&self, extension: &str) -> Vec<String> {
        let entries = self.disk.list(&self.path("")).unwrap();
        entries.into_iter().map(|entry| entry.name).filter(|name| name.ends_with(extension)).collect()
    }

    fn segment_bases(&self) -> Vec<i64> {
        self.files(".log").iter().map(|name| LogFile::parse(name).unwrap().segment().unwrap().0).collect()
    }

    fn read(&self, file: &str) -> Vec<u8> {
        read_file(&self.disk, &self.path(file)).unwrap().unwrap()
    }

    fn put(&self, file: &str, bytes: &[u8]) {
        create_dirs(&self.disk, self.path(file).parent().unwrap()).unwrap();
        let opened = self.disk.open(&self.path(file), OpenMode::Truncate).unwrap();
        opened.write_all_at(&mut [IoSlice::new(bytes)], 0).unwrap();
    }

    fn edit(&self, file: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = self.read(file);
        change(&mut bytes);
        self.put(file, &bytes);
    }

    fn remove(&self, file: &str) {
        self.disk.remove_file(&self.path(file)).unwrap();
    }
}

/// Twelve batches, of which the first segment has five.
fn stopped() -> Machine {
    let machine = Machine::new(small_segments());
    machine.run(ticking(12));
    machine
}

fn at(offset: i64, extension: &str) -> String {
    format!("{offset:020}.{extension}")
}

fn checkpoint(dir: &LogDir, recovery_point: Offset) -> Result<(), StorageError> {
    dir.write_checkpoints(&[CheckpointEntry {
        name: name(),
        recovery_point,
        log_start: Offset::ZERO,
        high_watermark: recovery_point,
    }])
}

/// With the flush that it calls for, and the checkpoint after that.
fn bookmark(dir: &LogDir, log: &mut Log) {
    log.queue_bookmark();
    write(log);
    assert_eq!(log.flush_due(NOW_MS), FlushDue::Now { blocks_acks: false });
    flush(log);
    checkpoint(dir, log.synced_end_offset()).unwrap();
}

fn stop(dir: Arc<LogDir>, log: Log) -> Result<(), StorageError> {
    let end = log.end_offset();
    log.close()?;
    checkpoint(&dir, end)?;
    dir.mark_clean_shutdown(BrokerEpoch(7))
}
