//! The files beside a segment, which are all rows of whole numbers.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use bytes::Buf;

use super::Sheet;
use crate::Failure;

struct Format {
    extension: &'static str,
    header_bytes: usize,
    columns: &'static [&'static str],
    widths: &'static [usize],
    /// The column whose offsets count from the one in the file's name. Such a file may end in zeros.
    relative: Option<usize>,
}

const FORMATS: [Format; 4] = [
    Format {
        extension: "index",
        header_bytes: 0,
        columns: &["offset", "position"],
        widths: &[4, 4],
        relative: Some(0),
    },
    Format {
        extension: "timeindex",
        header_bytes: 0,
        columns: &["timestamp", "offset"],
        widths: &[8, 4],
        relative: Some(1),
    },
    Format {
        extension: "txnindex",
        header_bytes: 0,
        columns: &["version", "producer", "first", "last", "last_stable"],
        widths: &[2, 8, 8, 8, 8],
        relative: None,
    },
    Format {
        extension: "snapshot",
        header_bytes: 10,
        columns: &[
            "producer",
            "producer_epoch",
            "last_sequence",
            "last",
            "offset_delta",
            "timestamp",
            "coordinator_epoch",
            "transaction_first",
        ],
        widths: &[8, 2, 4, 8, 4, 8, 4, 8],
        relative: None,
    },
];

pub(super) fn dump(path: &Path, extension: &str, sheet: &mut Sheet) -> Result<(), Failure> {
    let format = FORMATS.iter().find(|it| it.extension == extension).ok_or_else(|| {
        Failure::new("it is no .log, .checkpoint, .index, .timeindex, .txnindex or .snapshot")
    })?;
    let base: i64 = path
        .file_stem()
        .and_then(|it| it.to_str()?.parse().ok())
        .ok_or_else(|| Failure::new("its name is no offset"))?;
    let (mut input, row_bytes) =
        (BufReader::new(File::open(path).map_err(Failure::new)?), format.widths.iter().sum());
    input.seek_relative(format.header_bytes as i64).map_err(Failure::new)?;
    loop {
        let mut bytes = Vec::new();
        match input.by_ref().take(row_bytes as u64).read_to_end(&mut bytes).map_err(Failure::new)? {
            _ if bytes.is_empty() || format.relative.is_some() && bytes.iter().all(|&it| it == 0) => {
                return Ok(());
            }
            read if read < row_bytes => return Err(Failure::new("it ends in the middle of an entry")),
            _ => {}
        }
        let mut rest = &bytes[..];
        let cells = format.widths.iter().enumerate().map(|(column, &width)| {
            rest.get_int(width).saturating_add(if format.relative == Some(column) { base } else { 0 }).into()
        });
        sheet.add(format.columns, cells.collect())?;
    }
}
