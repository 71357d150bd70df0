//! `klamm cluster`.

mod elections;
mod features;
mod moving;
mod nodes;
mod plan;
mod progress;
mod requested;
mod throttles;

use std::path::PathBuf;

use clap::Subcommand;

use self::moving::Manner;
use crate::Failure;
use crate::client::Client;
use crate::table::Table;
use crate::terminal::Terminal;

pub const EXAMPLES: &str = "Examples:
  klamm cluster brokers
  klamm cluster quorum
  klamm cluster drain 3 --throttle 50000000
  klamm cluster balance --dry-run
  klamm cluster reassign orders-0=1,2,4";

#[derive(Subcommand)]
pub enum Command {
    /// The brokers, with their replicas and leaders.
    #[command(after_help = "Example:\n  klamm cluster brokers --json")]
    Brokers,
    /// The voters and observers of the metadata log, with their lag.
    #[command(after_help = "Example:\n  klamm cluster quorum")]
    Quorum,
    /// The level of each feature, and the levels that a broker supports.
    #[command(after_help = "Example:\n  klamm cluster features")]
    Features,
    /// Change the levels of features. A new metadata.version may not be taken back.
    #[command(after_help = "Example:\n  klamm cluster upgrade metadata.version=4.4-IV2 share.version=2")]
    Upgrade {
        #[arg(required = true, value_name = "FEATURE=LEVEL")]
        levels: Vec<String>,
        /// Allow lower levels, where no metadata is lost by them.
        #[arg(long)]
        downgrade: bool,
        /// Only check whether it would be taken.
        #[arg(long)]
        dry_run: bool,
    },
    /// Give partitions other replicas. The first of each is its preferred leader.
    #[command(
        after_help = "Examples:\n  klamm cluster reassign orders-0=1,2,4 orders-1=2,4,1\n  klamm cluster reassign --file moves.json"
    )]
    Reassign {
        #[arg(value_name = "PARTITION=BROKER,...", required_unless_present = "file")]
        partitions: Vec<String>,
        /// A file in the form that kafka-reassign-partitions.sh takes.
        #[arg(long, conflicts_with = "partitions")]
        file: Option<PathBuf>,
        #[command(flatten)]
        manner: Manner,
    },
    /// Move every replica off a broker, and cordon it so that it gets no new ones.
    #[command(
        after_help = "Example:\n  klamm cluster drain 3\n\nTo use the broker again:\n  klamm config unset --broker 3 cordoned.log.dirs"
    )]
    Drain {
        broker: i32,
        #[command(flatten)]
        manner: Manner,
    },
    /// Even out the brokers' numbers of replicas and leaders, with no partition in fewer racks than before.
    #[command(after_help = "Example:\n  klamm cluster balance --topic orders")]
    Balance {
        /// Count and move only this topic. May be repeated.
        #[arg(short, long)]
        topic: Vec<String>,
        #[command(flatten)]
        manner: Manner,
    },
    /// The reassignments that are under way.
    #[command(after_help = "Example:\n  klamm cluster moves --wait --unthrottle")]
    Moves {
        /// Follow them until they are done.
        #[arg(long)]
        wait: bool,
        /// Take them back, so that each partition keeps the replicas that it had.
        #[arg(long, conflicts_with = "wait")]
        cancel: bool,
        /// Then remove every throttle of replication from all topics and brokers.
        #[arg(long)]
        unthrottle: bool,
    },
    /// Have each partition's preferred replica lead it.
    #[command(after_help = "Example:\n  klamm cluster elect")]
    Elect {
        /// Only this topic. May be repeated.
        #[arg(short, long)]
        topic: Vec<String>,
        /// Instead, give each partition without a leader any replica that is left, which may lose records.
        #[arg(long)]
        unclean: bool,
    },
    /// Forget a broker that has been drained and stopped for good.
    #[command(after_help = "Example:\n  klamm cluster unregister 3")]
    Unregister { broker: i32 },
}

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    match command {
        Command::Brokers => nodes::brokers(client),
        Command::Quorum => nodes::quorum(client),
        Command::Features => features::list(client),
        Command::Upgrade { levels, downgrade, dry_run } => {
            features::upgrade(client, terminal, &levels, downgrade, dry_run)
        }
        Command::Reassign { partitions, file, manner } => {
            moving::reassign(client, terminal, &partitions, file.as_deref(), &manner)
        }
        Command::Drain { broker, manner } => moving::drain(client, terminal, broker, &manner),
        Command::Balance { topic, manner } => moving::balance(client, terminal, &topic, &manner),
        Command::Moves { wait, cancel, unthrottle } => {
            moving::moves(client, terminal, wait, cancel, unthrottle)
        }
        Command::Elect { topic, unclean } => elections::elect(client, terminal, &topic, unclean),
        Command::Unregister { broker } => nodes::unregister(client, terminal, broker),
    }
}
