//! `klamm consume`.

mod fetching;
mod member;
mod printing;

use clap::Args;
use klamm_protocol::TopicPartition;

use self::fetching::Fetcher;
use self::member::Member;
pub use self::member::assigned_partitions;
use self::printing::Printer;
pub use self::printing::{field_json, headers_json};
use crate::Failure;
use crate::client::{Client, LATEST};
use crate::position::{self, Offsets, Position};
use crate::terminal::Stop;

pub const EXAMPLES: &str = "Examples:
  klamm consume orders --until-end
  klamm consume orders --from -10 --partition 0 --json
  klamm consume orders --from 15m --key-separator :
  klamm consume orders refunds --group audit";

#[derive(Args)]
pub struct Arguments {
    #[arg(required = true)]
    topics: Vec<String>,
    /// Where to begin in each partition, unless the group has an offset there.
    #[arg(long, value_name = "POSITION", default_value = "earliest", allow_negative_numbers = true)]
    #[arg(long_help = format!("Where to begin in each partition, unless the group has an offset there.\n{}", position::HELP))]
    from: Position,
    /// Only these partitions.
    #[arg(short, long, value_delimiter = ',', conflicts_with = "group")]
    partition: Vec<i32>,
    /// Share the partitions with the other members of this group, and commit what has been printed.
    #[arg(short, long)]
    group: Option<String>,
    /// Stop after so many records.
    #[arg(short = 'n', long, value_name = "COUNT")]
    max_records: Option<u64>,
    /// Stop where the partitions ended at the start.
    #[arg(short = 'e', long)]
    until_end: bool,
    /// Show the records of open and aborted transactions too.
    #[arg(long)]
    uncommitted: bool,
    /// Print each key, and this between it and its value.
    #[arg(short, long, value_name = "TEXT", conflicts_with = "json")]
    key_separator: Option<String>,
}

pub fn run(arguments: &Arguments, client: &mut Client, as_json: bool) -> Result<(), Failure> {
    let mut partitions = Vec::new();
    for topic in &arguments.topics {
        partitions.extend(client.partitions(topic, &arguments.partition)?);
    }
    let ends = match arguments.until_end {
        true => client.isolated_offsets(&partitions, LATEST, !arguments.uncommitted)?,
        false => Offsets::new(),
    };
    let mut reading = Reading {
        arguments,
        fetcher: Fetcher::new(ends, !arguments.uncommitted),
        printer: Printer::new(as_json, arguments.key_separator.as_deref(), arguments.max_records),
        stop: Stop::on_signals()?,
    };
    let Some(group) = &arguments.group else {
        reading.fetcher.read_from(arguments.from.find(client, &partitions)?);
        while !reading.is_over() {
            reading.print_some(client)?;
        }
        return Ok(());
    };
    let mut member = Member::new(group, &arguments.topics);
    let outcome = reading.as_member(client, &mut member);
    member.leave(client);
    outcome
}

struct Reading<'a> {
    arguments: &'a Arguments,
    fetcher: Fetcher,
    printer: Printer,
    stop: Stop,
}

impl Reading<'_> {
    fn as_member(&mut self, client: &mut Client, member: &mut Member) -> Result<(), Failure> {
        while let Some(assigned) = member.join(client, &self.stop)? {
            let mut committed = client.committed(member.group())?;
            committed.retain(|partition, _| assigned.contains(partition));
            let fresh: Vec<TopicPartition> =
                assigned.into_iter().filter(|it| !committed.contains_key(it)).collect();
            let starts = self.arguments.from.find(client, &fresh)?;
            self.fetcher.read_from(starts.into_iter().chain(committed.clone()).collect());
            loop {
                if !self.is_over() {
                    self.print_some(client)?;
                }
                let is_current = member.keep_up(client, self.fetcher.positions(), &mut committed)?;
                if self.is_over() {
                    return Ok(());
                } else if !is_current {
                    break;
                }
            }
        }
        Ok(())
    }

    fn print_some(&mut self, client: &mut Client) -> Result<(), Failure> {
        self.fetcher.poll(client, &mut |partition, record| self.printer.print(partition, record))?;
        self.printer.flush()
    }

    fn is_over(&self) -> bool {
        self.stop.is_asked()
            || self.printer.is_sated()
            || self.arguments.until_end && self.fetcher.is_at_ends()
    }
}
