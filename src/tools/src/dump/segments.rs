//! The batches and records of a segment, or of a snapshot of the metadata.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use klamm_config::limits::tools::{MAX_DECOMPRESSED_BYTES, MAX_RESPONSE_BYTES};
use klamm_protocol::batch::{Batch, BatchHeader, CorruptBatch, HEADER_BYTES, Marker};
use serde_json::json;

use super::Sheet;
use super::internal::Decoder;
use crate::Failure;
use crate::record_json::headers_json;
use crate::table::row;

const BATCH_COLUMNS: &[&str] = &[
    "position",
    "first",
    "last",
    "records",
    "bytes",
    "codec",
    "leader_epoch",
    "producer",
    "producer_epoch",
    "sequence",
    "max_timestamp",
    "kind",
    "valid",
];
const RECORD_COLUMNS: &[&str] = &["offset", "timestamp", "producer", "headers", "key", "value"];

/// It goes on past a batch that is damaged inside, and stops where no next one can be found.
pub(super) fn dump(path: &Path, by_record: bool, sheet: &mut Sheet) -> Result<(), Failure> {
    let (mut input, decoder) =
        (BufReader::new(File::open(path).map_err(Failure::new)?), Decoder::for_file(path));
    let (mut position, mut first_fault) = (0, Ok(()));
    let at =
        |position: usize, cause: &dyn std::fmt::Display| Failure::new(format!("at byte {position}, {cause}"));
    loop {
        let batch = match next_batch(&mut input) {
            Ok(Some(batch)) => batch,
            Ok(None) => return first_fault,
            Err(cause) => return first_fault.and(Err(at(position, &cause))),
        };
        let records = batch.records(MAX_DECOMPRESSED_BYTES);
        first_fault = first_fault.and(records.as_ref().map(drop).map_err(|cause| at(position, cause)));
        let producer = batch.producer_id().map(|it| it.0);
        match records {
            _ if !by_record => sheet.add(
                BATCH_COLUMNS,
                row![
                    position,
                    batch.base_offset().0,
                    batch.last_offset().0,
                    batch.record_count(),
                    batch.size_bytes(),
                    batch.codec().ok().map(|it| it.to_string()),
                    batch.leader_epoch().0,
                    producer,
                    producer.map(|_| batch.producer_epoch().0),
                    Some(batch.base_sequence()).filter(|&it| it >= 0),
                    batch.max_timestamp_ms(),
                    kind(&batch),
                    records.is_ok(),
                ],
            )?,
            Ok(records) => {
                for record in records {
                    let [key, value] = match (batch.is_control(), producer) {
                        (true, Some(_)) => [json!(null), json!(kind(&batch))],
                        (true, None) => Decoder::Control.show(&record),
                        (false, _) => decoder.show(&record),
                    };
                    let headers = headers_json(record.headers);
                    sheet.add(
                        RECORD_COLUMNS,
                        row![record.offset.0, record.timestamp_ms, producer, headers, key, value],
                    )?;
                }
            }
            Err(_) => {}
        }
        position += batch.size_bytes();
    }
}

fn next_batch(input: &mut BufReader<File>) -> Result<Option<Batch>, Box<dyn std::error::Error>> {
    let mut bytes = Vec::new();
    input.by_ref().take(HEADER_BYTES as u64).read_to_end(&mut bytes)?;
    // A segment that was preallocated ends in zeros.
    if bytes.iter().all(|&byte| byte == 0)
        && input.bytes().try_fold(true, |blank, byte| byte.map(|it| blank && it == 0))?
    {
        return Ok(None);
    }
    let size_bytes = BatchHeader::parse(&bytes)?.size_bytes();
    if size_bytes > MAX_RESPONSE_BYTES {
        return Err(CorruptBatch::Length(size_bytes as i32).into());
    }
    input.take((size_bytes - HEADER_BYTES) as u64).read_to_end(&mut bytes)?;
    Ok(Some(Batch::parse(bytes.into())?))
}

fn kind(batch: &Batch) -> &'static str {
    match Marker::of(batch) {
        Ok(Some(marker)) if marker.commits => "commit",
        Ok(Some(_)) => "abort",
        _ if batch.is_control() => "control",
        _ if batch.is_transactional() => "transactional",
        _ => "data",
    }
}
