//! The commands that call a cluster through Kafka's protocol, or read its files.
//!
//! Nothing here knows of actors or of a running node, so whatever does not name Klamm works on any Kafka.

mod acl;
mod admin;
mod client;
mod cluster;
mod config;
mod consume;
mod dump;
mod failure;
mod group;
mod position;
mod produce;
mod quota;
mod record_json;
mod table;
mod tenant;
mod terminal;
mod topic;
mod user;
mod web;

use clap::{Args, Subcommand};

use self::client::{Client, Target};
pub use self::failure::Failure;
use self::table::Table;
use self::terminal::Terminal;

#[derive(Subcommand)]
pub enum Tool {
    /// List, create, grow, trim and delete topics.
    #[command(after_help = topic::EXAMPLES)]
    Topic(Family<topic::Command>),
    /// Write each line of standard input to a topic.
    ///
    /// It is idempotent, waits for all in-sync replicas, and puts keys where the Java client would.
    #[command(after_help = produce::EXAMPLES)]
    Produce(Single<produce::Arguments>),
    /// Print the committed records of topics.
    #[command(after_help = consume::EXAMPLES)]
    Consume(Single<consume::Arguments>),
    /// See the lag and the members of groups of every type, and reset their offsets.
    #[command(after_help = group::EXAMPLES)]
    Group(Family<group::Command>),
    /// Show and change the live settings of topics, brokers, groups and loggers.
    #[command(after_help = config::EXAMPLES)]
    Config(Family<config::Command>),
    /// List, add and remove ACLs.
    #[command(after_help = acl::EXAMPLES)]
    Acl(Family<acl::Command>),
    /// List, set and delete SCRAM credentials.
    #[command(after_help = user::EXAMPLES)]
    User(Family<user::Command>),
    /// List and change the quotas of users, clients and addresses.
    #[command(after_help = quota::EXAMPLES)]
    Quota(Family<quota::Command>),
    /// List, declare and delete Klamm's tenants.
    #[command(after_help = tenant::EXAMPLES)]
    Tenant(Family<tenant::Command>),
    /// See brokers, the quorum and features, and move replicas.
    #[command(after_help = cluster::EXAMPLES)]
    Cluster(Family<cluster::Command>),
    /// Read a node's files.
    #[command(subcommand, after_help = dump::EXAMPLES)]
    Log(dump::Command),
    /// Show a Klamm node's tree of actors, or restart one.
    #[command(after_help = admin::actors::EXAMPLES)]
    Actors(admin::actors::Arguments),
    /// Exit with 0 if a Klamm node is ready, and otherwise say why it is not.
    #[command(after_help = admin::health::EXAMPLES)]
    Health(admin::health::Arguments),
}

/// Commands about one kind of thing, which call a cluster.
#[derive(Args)]
pub struct Family<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    terminal: Terminal,
    #[command(flatten)]
    target: Target,
}

#[derive(Args)]
pub struct Single<A: Args> {
    #[command(flatten)]
    arguments: A,
    /// Print JSON, an object to a line.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Tool {
    pub fn run(self) -> Result<(), Failure> {
        match self {
            Self::Topic(family) => family.run(topic::run),
            Self::Produce(it) => produce::run(&it.arguments, &mut Client::open(&it.target)?, it.json),
            Self::Consume(it) => consume::run(&it.arguments, &mut Client::open(&it.target)?, it.json),
            Self::Group(family) => family.run(group::run),
            Self::Config(family) => family.run(config::run),
            Self::Acl(family) => family.run(acl::run),
            Self::User(family) => family.run(user::run),
            Self::Quota(family) => family.run(quota::run),
            Self::Tenant(family) => family.run(tenant::run),
            Self::Cluster(family) => family.run(cluster::run),
            Self::Log(command) => dump::run(&command),
            Self::Actors(arguments) => admin::actors::run(&arguments),
            Self::Health(arguments) => admin::health::run(&arguments),
        }
    }
}

impl<C: Subcommand> Family<C> {
    fn run(self, command: fn(C, &mut Client, &Terminal) -> Result<Table, Failure>) -> Result<(), Failure> {
        command(self.command, &mut Client::open(&self.target)?, &self.terminal)?.print(self.terminal.json)
    }
}
