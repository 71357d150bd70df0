//! Reads batches of the metadata log from the disk, for recovery and for subscribers that are behind. It blocks.

use klamm_protocol::Offset;
use klamm_protocol::batch::{Batch, batches};
use klamm_storage::quorum::{MetadataBatch, QuorumFiles};
use klamm_storage::{Read, StorageError};

/// The batches that a read of the log from `from` leads to. There is at least one, and none is missing.
pub(super) fn read(read: Read, from: Offset, files: &QuorumFiles) -> Result<Vec<Batch>, StorageError> {
    let region = match read {
        Read::Empty => None,
        Read::Ready(region) => Some(region),
        Read::Job(job) => job.run()?,
    };
    let bytes = region.map(|region| region.read_all()).transpose()?.unwrap_or_default();
    let corrupt = |what: String| StorageError::corrupt(files.folder(), what);
    let found: Vec<Batch> =
        batches(bytes).collect::<Result<_, _>>().map_err(|error| corrupt(error.to_string()))?;

    let expected = [from].into_iter().chain(found.iter().map(|batch| batch.next_offset()));
    let starts = found.iter().map(|batch| batch.base_offset());
    match expected.zip(starts).find(|(expected, start)| expected != start) {
        None if !found.is_empty() => Ok(found),
        gap => {
            Err(corrupt(format!("no batch begins at offset {}", gap.map_or(from, |(expected, _)| expected))))
        }
    }
}

pub(super) fn decode(batch: &Batch, files: &QuorumFiles) -> Result<MetadataBatch, StorageError> {
    MetadataBatch::decode(batch).map_err(|what| StorageError::corrupt(files.folder(), what))
}
