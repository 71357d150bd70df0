//! `klamm consume`.

mod fetching;
mod member;
mod printing;

use std::collections::BTreeSet;
use std::time::Instant;

use clap::Args;
use klamm_config::limits::tools::GROWTH_CHECK_INTERVAL;
use klamm_protocol::TopicPartition;
use klamm_protocol::codes::LATEST;

use self::fetching::Fetcher;
use self::member::Member;
use self::printing::Printer;
use crate::Failure;
use crate::client::Client;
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
    let partitions = arguments.partitions(client)?;
    let ends = match arguments.until_end {
        true => client.isolated_offsets(&partitions, LATEST, !arguments.uncommitted)?,
        false => Offsets::new(),
    };
    let mut reading = Reading {
        arguments,
        fetcher: Fetcher::new(ends, !arguments.uncommitted),
        printer: Printer::new(as_json, arguments.key_separator.as_deref(), arguments.max_records),
        stop: Stop::on_signals()?,
        original: partitions.iter().cloned().collect(),
        partitions,
        counted: Instant::now(),
    };
    match &arguments.group {
        None => reading.alone(client)?,
        Some(group) => {
            let mut member = Member::new(group, &arguments.topics);
            let outcome = reading.as_member(client, &mut member);
            member.leave(client);
            outcome?;
        }
    }
    match (arguments.until_end || arguments.max_records.is_some()) && !reading.is_complete() {
        true => Err(Failure::new("It was stopped before it had printed all that was asked for.")),
        false => Ok(()),
    }
}

struct Reading<'a> {
    arguments: &'a Arguments,
    fetcher: Fetcher,
    printer: Printer,
    stop: Stop,
    /// Those that there were at the start. Any other is read from its beginning.
    original: BTreeSet<TopicPartition>,
    partitions: Vec<TopicPartition>,
    counted: Instant,
}

impl Arguments {
    fn partitions(&self, client: &mut Client) -> Result<Vec<TopicPartition>, Failure> {
        let mut partitions = Vec::new();
        for topic in BTreeSet::from_iter(&self.topics) {
            partitions.extend(client.partitions(topic, &self.partition)?);
        }
        Ok(partitions)
    }
}

impl Reading<'_> {
    fn alone(&mut self, client: &mut Client) -> Result<(), Failure> {
        self.resume(client, self.partitions.clone(), Offsets::new())?;
        while !self.is_over() {
            self.print_some(client)?;
            if self.has_grown(client)? {
                self.resume(client, self.partitions.clone(), self.fetcher.positions().clone())?;
            }
        }
        Ok(())
    }

    fn as_member(&mut self, client: &mut Client, member: &mut Member) -> Result<(), Failure> {
        while let Some(assigned) = member.join(client, &self.stop)? {
            let mut committed = client.committed(member.group())?;
            committed.retain(|partition, _| assigned.contains(partition));
            self.resume(client, assigned, committed.clone())?;
            loop {
                if !self.is_over() {
                    self.print_some(client)?;
                }
                if *self.fetcher.positions() != committed {
                    committed.clone_from(self.fetcher.positions());
                    member.commit(client, &committed)?;
                }
                if self.is_over() {
                    return Ok(());
                } else if member.must_join_again()? || self.has_grown(client)? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Reads these partitions, from the `known` offsets where there are any.
    fn resume(
        &mut self,
        client: &mut Client,
        partitions: Vec<TopicPartition>,
        mut known: Offsets,
    ) -> Result<(), Failure> {
        let fresh = partitions.into_iter().filter(|it| !known.contains_key(it));
        let (original, added): (Vec<_>, Vec<_>) = fresh.partition(|it| self.original.contains(it));
        known.extend(self.arguments.from.find(client, &original)?);
        // Such a partition has no end to stop at.
        if !self.arguments.until_end {
            known.extend(Position::Earliest.find(client, &added)?);
        }
        self.fetcher.read_from(known);
        Ok(())
    }

    fn has_grown(&mut self, client: &mut Client) -> Result<bool, Failure> {
        if self.arguments.until_end || self.counted.elapsed() < GROWTH_CHECK_INTERVAL {
            return Ok(false);
        }
        let before = std::mem::replace(&mut self.partitions, self.arguments.partitions(client)?);
        self.counted = Instant::now();
        Ok(self.partitions.len() > before.len())
    }

    fn print_some(&mut self, client: &mut Client) -> Result<(), Failure> {
        self.printer.check_heard()?;
        self.fetcher.poll(client, &mut |partition, record| self.printer.print(partition, record))?;
        self.printer.flush()
    }

    fn is_complete(&self) -> bool {
        self.printer.is_sated() || self.arguments.until_end && self.fetcher.is_at_ends()
    }

    fn is_over(&self) -> bool {
        self.stop.is_asked() || self.is_complete()
    }
}
