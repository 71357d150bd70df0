//! Writes records to standard output.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use klamm_protocol::TopicPartition;
use klamm_protocol::batch::Record;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::Failure;
use crate::record_json::{field_json, headers_json};
use crate::table::{Object, row};
use crate::terminal::printable;

const KEYS: [&str; 7] = ["topic", "partition", "offset", "timestamp", "key", "value", "headers"];

pub(super) struct Printer {
    output: BufWriter<Stdout>,
    as_json: bool,
    /// A terminal gets text that cannot steer it, and a pipe the bytes as they are.
    is_terminal: bool,
    key_separator: Option<String>,
    left: u64,
}

impl Printer {
    pub fn new(as_json: bool, key_separator: Option<&str>, most: Option<u64>) -> Self {
        Self {
            output: BufWriter::new(io::stdout()),
            as_json,
            is_terminal: io::stdout().is_terminal(),
            key_separator: key_separator.map(str::to_owned),
            left: most.unwrap_or(u64::MAX),
        }
    }

    pub fn is_sated(&self) -> bool {
        self.left == 0
    }

    /// False if it has had enough, and did not print the record.
    pub fn print(&mut self, partition: &TopicPartition, record: Record) -> Result<bool, Failure> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(false) };
        self.left = left;
        self.write(partition, record).map(|()| true).map_err(Failure::of_output)
    }

    /// Fails if whoever read the output has left, which without a record to print would go unnoticed.
    pub fn check_heard(&self) -> Result<(), Failure> {
        let mut output = [PollFd::new(self.output.get_ref(), PollFlags::empty())];
        match poll(&mut output, Some(&Timespec::default())) {
            Ok(1) => Err(Failure::of_output(io::ErrorKind::BrokenPipe.into())),
            _ => Ok(()),
        }
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        self.output.flush().map_err(Failure::of_output)
    }

    fn write(&mut self, partition: &TopicPartition, record: Record) -> io::Result<()> {
        let (key, value) = (record.key.as_deref(), record.value.as_deref());
        if self.as_json {
            let cells = row![
                partition.topic.as_str(),
                partition.index,
                record.offset.0,
                record.timestamp_ms,
                field_json(key),
                field_json(value),
                headers_json(record.headers)
            ];
            serde_json::to_writer(&mut self.output, &Object(&KEYS, &cells))?;
        } else {
            if let Some(separator) = self.key_separator.clone() {
                self.write_field(key)?;
                self.output.write_all(separator.as_bytes())?;
            }
            self.write_field(value)?;
        }
        self.output.write_all(b"\n")
    }

    fn write_field(&mut self, field: Option<&[u8]>) -> io::Result<()> {
        match field.unwrap_or(b"null") {
            bytes if self.is_terminal => {
                self.output.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())
            }
            bytes => self.output.write_all(bytes),
        }
    }
}
