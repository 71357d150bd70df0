//! `klamm log dump`. It only reads, so it can run beside the node.

mod indexes;
mod internal;
mod segments;

use std::io::{self, BufWriter, Stdout, Write};
use std::path::{Path, PathBuf};

use clap::Subcommand;
use serde_json::Value;

use crate::Failure;
use crate::table::{Object, cell_text, heading, padded};
use crate::terminal::printable;

pub const EXAMPLES: &str = "Examples:
  klamm log dump /data/orders-0
  klamm log dump /data/orders-0/00000000000000000000.log --records --json
  klamm log dump /data/__cluster_metadata-0 --records
  klamm log dump /data/orders-0/*.timeindex";

#[derive(Subcommand)]
pub enum Command {
    /// Show what segments, snapshots and indexes hold, and verify the checksums of batches.
    ///
    /// The records of the metadata log and of Kafka's own topics are decoded, as their folder's name suggests, without
    /// their secrets. It exits with 1 if a file is damaged.
    #[command(after_help = EXAMPLES)]
    Dump {
        /// Files of Klamm or Kafka, or a partition's folder for all its segments.
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// A row for each record, and not for each batch.
        #[arg(short, long)]
        records: bool,
        /// Print JSON, an object to a line.
        #[arg(long)]
        json: bool,
    },
}

/// Rows as they come, since a segment may hold millions.
struct Sheet {
    output: BufWriter<Stdout>,
    as_json: bool,
    file: PathBuf,
    columns: &'static [&'static str],
    /// Each grows with its widest cell so far.
    widths: Vec<usize>,
}

const NARROWEST_COLUMN: usize = 8;
const WIDEST_COLUMN: usize = 24;

pub fn run(Command::Dump { paths, records, json }: &Command) -> Result<(), Failure> {
    let mut sheet = Sheet {
        output: BufWriter::new(io::stdout()),
        as_json: *json,
        file: PathBuf::new(),
        columns: &[],
        widths: Vec::new(),
    };
    let mut faults = Vec::new();
    for path in paths {
        for file in files_at(path).map_err(|failure| failure.about(path.display()))? {
            (sheet.file, sheet.columns) = (file.clone(), &[]);
            let outcome = match file.extension().and_then(|it| it.to_str()).unwrap_or_default() {
                "log" | "checkpoint" => segments::dump(&file, *records, &mut sheet),
                other => indexes::dump(&file, other, &mut sheet),
            };
            match outcome {
                Err(failure) if failure.is_unheard() => return Err(failure),
                outcome => faults.extend(outcome.err().map(|it| it.about(file.display()).to_string())),
            }
        }
    }
    let flushed = sheet.output.flush().map_err(Failure::of_output);
    if faults.is_empty() { flushed } else { Err(Failure::new(faults.join("\n"))) }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    if !path.metadata().map_err(Failure::new)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries =
        path.read_dir().and_then(|all| all.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>());
    let mut segments = entries.map_err(Failure::new)?;
    segments.retain(|it| it.extension().is_some_and(|it| it == "log"));
    segments.sort();
    Some(segments)
        .filter(|it| !it.is_empty())
        .ok_or_else(|| Failure::new("it holds no segments. Name a partition's folder"))
}

impl Sheet {
    fn add(&mut self, columns: &'static [&'static str], cells: Vec<Value>) -> Result<(), Failure> {
        self.write(columns, cells).map_err(Failure::of_output)
    }

    fn write(&mut self, columns: &'static [&'static str], mut cells: Vec<Value>) -> io::Result<()> {
        if self.as_json {
            cells.insert(0, self.file.to_string_lossy().into());
            serde_json::to_writer(&mut self.output, &Object(&[&["file"], columns].concat(), &cells))?;
            return writeln!(self.output);
        }
        let texts: Vec<_> = cells.iter().map(cell_text).collect();
        let is_first = std::mem::replace(&mut self.columns, columns).is_empty();
        if is_first {
            self.widths = columns.iter().map(|name| name.len().max(NARROWEST_COLUMN)).collect();
        }
        self.widths
            .iter_mut()
            .zip(&texts)
            .for_each(|(width, text)| *width = text.len().min(WIDEST_COLUMN).max(*width));
        if is_first {
            writeln!(self.output, "{}", printable(&self.file.to_string_lossy()))?;
            self.write_line(&Vec::from_iter(columns.iter().map(|name| heading(name))))?;
        }
        self.write_line(&texts)
    }

    fn write_line(&mut self, texts: &[String]) -> io::Result<()> {
        writeln!(self.output, "{}", padded(texts, &self.widths))
    }
}
