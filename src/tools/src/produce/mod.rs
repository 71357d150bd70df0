//! `klamm produce`.

mod lines;
mod producer;

use std::io::{self, BufRead, BufReader, Read};

use clap::Args;
use klamm_config::limits::tools::{BATCH_BYTES, MAX_LINE_BYTES};
use serde_json::json;

use self::lines::Record;
use self::producer::Producer;
use crate::Failure;
use crate::client::Client;
use crate::terminal::{counted, pairs, remark, say};

pub const EXAMPLES: &str = "Examples:
  echo hello | klamm produce greetings
  klamm produce users --key-separator : --header source=import < users.txt
  klamm consume orders --until-end --json | klamm produce orders-copy --from-json";

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Args)]
pub struct Arguments {
    topic: String,
    /// What stands before this in a line is the key.
    #[arg(short, long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key_separator: Option<String>,
    /// Each line is an object with key, value and headers, as `consume --json` prints them. A null value is a tombstone.
    #[arg(long, conflicts_with = "key_separator")]
    from_json: bool,
    /// Write every record to this partition.
    #[arg(short, long)]
    partition: Option<i32>,
    /// A header for every record. May be repeated.
    #[arg(short = 'H', long, value_name = "KEY=VALUE")]
    header: Vec<String>,
}

pub fn run(arguments: &Arguments, client: &mut Client, as_json: bool) -> Result<(), Failure> {
    let partitions = client.partitions(&arguments.topic, arguments.partition.as_slice())?;
    let mut producer = Producer::open(client, partitions)?;
    let outcome = copy_lines(arguments, &mut producer);
    let outcome = outcome.map_err(|failure| match producer.first_unwritten_line() {
        Some(line) => Failure::new(format!(
            "{failure}\nEvery line before line {line} is written, and some later ones may be."
        )),
        None => failure,
    });
    if !as_json {
        remark(&format!("Wrote {} to {}.", counted(producer.acknowledged, "record"), arguments.topic));
        return outcome;
    }
    let said = say(&json!({ "topic": arguments.topic, "records": producer.acknowledged }).to_string());
    outcome.and(said)
}

/// The lines before a bad one are written, and none after it.
fn copy_lines(arguments: &Arguments, producer: &mut Producer) -> Result<(), Failure> {
    let headers = Vec::from_iter(
        pairs(&arguments.header)?.into_iter().map(|(key, value)| (key, Some(value.into_bytes()))),
    );
    let (mut input, mut line) = (BufReader::with_capacity(4 * BATCH_BYTES, io::stdin()), Vec::new());
    for number in 1.. {
        // Nothing is held back while the next line is awaited.
        if !input.buffer().contains(&b'\n') {
            producer.flush()?;
        }
        line.clear();
        if input.by_ref().take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).map_err(Failure::new)? == 0
        {
            break;
        }
        let content = line.strip_prefix(BYTE_ORDER_MARK).filter(|_| number == 1).unwrap_or(&line);
        let content = content.strip_suffix(b"\n").map_or(content, |it| it.strip_suffix(b"\r").unwrap_or(it));
        let record = match content {
            _ if line.len() == MAX_LINE_BYTES => Err(format!("it is longer than {MAX_LINE_BYTES} bytes")),
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] if number == 1 => {
                Err("the input is UTF-16. Save it as UTF-8".to_owned())
            }
            _ if arguments.from_json && content.trim_ascii().is_empty() => continue,
            [] if arguments.key_separator.is_some() => continue,
            _ if arguments.from_json => Record::from_json(content),
            _ => Record::from_text(content, arguments.key_separator.as_deref()),
        };
        match record {
            Ok(mut record) => {
                record.headers.extend(headers.iter().cloned());
                producer.add(&record, number)?;
            }
            Err(fault) => return producer.flush().and(Err(Failure::new(format!("line {number}: {fault}")))),
        }
    }
    producer.flush()
}
