//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, value_parser};
use clap_complete::Shell;
use klamm_tools::Tool;

use crate::command::local::MAX_NODES;

/// An Apache Kafka 4.4 broker and controller.
#[derive(Parser)]
#[command(name = "klamm", version, propagate_version = true)]
pub enum Command {
    /// Run a node until SIGTERM or SIGINT.
    ///
    /// Without FILE, it is one broker and controller on 127.0.0.1:9092, with its data in ./klamm-data.
    /// Variables such as KAFKA_NUM_PARTITIONS win over the file. With FILE, blank directories are
    /// formatted only if CLUSTER_ID is set.
    #[command(
        after_help = "Examples:\n  klamm start\n  klamm start --nodes 3\n  klamm start server.properties --override klamm.log.level=debug"
    )]
    Start(Start),
    /// Say whether Klamm can take a node over from Apache Kafka, or Kafka can take it back.
    ///
    /// It changes nothing, and can run beside the live node. Give it the variables and overrides that the node has.
    /// It exits with 0 if the swap can be made, with 1 if there is an obstacle, and with 2 if it cannot read FILE.
    #[command(
        after_help = "Examples:\n  klamm check server.properties\n  klamm check server.properties --back --json"
    )]
    Check(Check),
    /// Prepare a node's directories, as `kafka-storage.sh format` does.
    #[command(
        after_help = "Example:\n  klamm format --config server.properties --cluster-id my-cluster --standalone"
    )]
    Format(Format),
    /// Show what can be saved of corrupt logs, and save it when asked.
    ///
    /// It is for a partition's last copy: a node replaces a corrupt log by itself if another replica is in sync.
    /// Without --apply it changes nothing and can run beside the node, and it exits with 1 if it finds damage.
    #[command(after_help = "Examples:\n  klamm repair /data\n  klamm repair /data/orders-0 --apply")]
    Repair(Repair),
    #[command(flatten)]
    Tool(Tool),
    /// Print a script with which a shell completes these commands.
    #[command(
        after_help = "Examples:\n  source <(klamm completions bash)\n  klamm completions fish > ~/.config/fish/completions/klamm.fish"
    )]
    Completions { shell: Shell },
}

#[derive(Args)]
pub struct Check {
    /// The node's server.properties.
    pub file: PathBuf,
    /// Say what is in use that would not survive the return to Apache Kafka.
    #[arg(long)]
    pub back: bool,
    /// Print one JSON object.
    #[arg(long)]
    pub json: bool,
    /// A setting that wins over the file and the variables. May be repeated.
    #[arg(long = "override", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
}

#[derive(Args)]
pub struct Repair {
    /// Log directories, or partitions' folders in them.
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    /// Rewrite these partitions without their damaged batches. The node must be stopped.
    #[arg(long)]
    pub apply: bool,
}

#[derive(Args)]
pub struct Start {
    /// A Kafka server.properties.
    pub file: Option<PathBuf>,
    /// Run a cluster of this many nodes on 127.0.0.1, from port 9092 up, with its data in ./klamm-data.
    #[arg(long, value_name = "COUNT", default_value_t = 1, conflicts_with = "file")]
    #[arg(value_parser = value_parser!(u16).range(1..=i64::from(MAX_NODES)))]
    pub nodes: u16,
    /// A setting that wins over the file and the variables. May be repeated.
    #[arg(long = "override", value_name = "KEY=VALUE")]
    pub overrides: Vec<String>,
}

#[derive(Args)]
pub struct Format {
    /// The node's server.properties.
    #[arg(short, long, value_name = "FILE")]
    pub config: PathBuf,
    /// The id that every node of the cluster shares.
    #[arg(short = 't', long, value_name = "ID", allow_hyphen_values = true, value_parser = cluster_id)]
    pub cluster_id: String,
    /// Skip directories that are already formatted, instead of failing.
    #[arg(short = 'g', long)]
    pub ignore_formatted: bool,
    /// The release whose feature levels the cluster begins with, such as 4.4-IV2.
    #[arg(short, long, value_name = "VERSION")]
    pub release_version: Option<String>,
    /// The level of one feature. May be repeated.
    #[arg(short, long = "feature", value_name = "NAME=LEVEL", value_parser = feature)]
    pub features: Vec<(String, i16)>,
    /// Make this controller the only voter of a dynamic quorum.
    #[arg(short, long, group = "voters")]
    pub standalone: bool,
    /// Join a dynamic quorum that already exists.
    #[arg(short = 'N', long, group = "voters")]
    pub no_initial_controllers: bool,
    /// The first voters of a dynamic quorum, separated by commas.
    #[arg(short = 'I', long, group = "voters", value_name = "ID@HOST:PORT:DIRECTORY")]
    pub initial_controllers: Option<String>,
    /// A first user, as `SCRAM-SHA-256=[name=NAME,password=PASSWORD]`. It may be repeated.
    #[arg(short = 'S', long, value_name = "CREDENTIAL")]
    pub add_scram: Vec<String>,
}

/// Kafka takes any text, which `meta.properties` then holds on one line.
pub fn cluster_id(text: &str) -> Result<String, &'static str> {
    let id = text.trim();
    if id.is_empty() || id.starts_with("--") || id.contains(char::is_control) {
        return Err("a cluster id is one line of text, such as 5L6g3nShT-eMCtK--X86sw");
    }
    Ok(id.to_owned())
}

fn feature(text: &str) -> Result<(String, i16), &'static str> {
    let read = |(name, level): (&str, &str)| Some((name.trim().to_owned(), level.trim().parse().ok()?));
    text.split_once('=').and_then(read).ok_or("write a name and a whole number, such as kraft.version=1")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Command, clap::Error> {
        Command::try_parse_from(line.split(' '))
    }

    #[test]
    fn every_command_is_sound_and_has_an_example_that_parses() {
        fn visit(command: &clap::Command) {
            for inner in command.get_subcommands() {
                let help = inner.get_after_help().map(ToString::to_string).unwrap_or_default();
                let examples = help.lines().flat_map(|line| line.split(['|', ';', '<', '>', ')']).take(2));
                let examples: Vec<_> = examples.filter_map(|it| Some(&it[it.find("klamm ")?..])).collect();
                assert!(!examples.is_empty(), "{} has no example", inner.get_name());
                for example in examples.into_iter().filter(|it| !it.contains("'")) {
                    parse(example.trim()).map(drop).unwrap_or_else(|error| panic!("{example}: {error}"));
                }
                visit(inner);
            }
        }
        let command = <Command as clap::CommandFactory>::command();
        command.clone().debug_assert();
        visit(&command);
    }

    #[test]
    fn format_takes_the_short_flags_of_kafka_storage() {
        let Ok(Command::Format(format)) = parse("klamm format -c a -t -x -g -s -r 4.4 -f a=1 -f b=0") else {
            panic!("the flags were refused");
        };
        assert_eq!(format.cluster_id, "-x");
        assert_eq!(format.features, [("a".to_owned(), 1), ("b".to_owned(), 0)]);
        assert!(format.ignore_formatted && format.standalone);
    }

    #[test]
    fn the_ways_to_name_the_first_voters_exclude_each_other() {
        assert!(parse("klamm format -c a -t x --standalone --no-initial-controllers").is_err());
    }

    #[test]
    fn an_unset_shell_variable_does_not_make_the_next_flag_the_cluster_id() {
        assert!(parse("klamm format -c a -t --standalone").is_err());
    }

    #[test]
    fn a_local_cluster_has_one_to_nine_nodes_and_no_file() {
        assert!(matches!(parse("klamm start --nodes 3"), Ok(Command::Start(Start { nodes: 3, .. }))));
        for line in ["klamm start --nodes 0", "klamm start --nodes 10", "klamm start --nodes 3 f"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }

    #[test]
    fn overrides_need_no_file_and_may_come_before_it() {
        for line in
            ["klamm start --override a=1 --override b=2", "klamm start --override a=1 f --override=b=2"]
        {
            assert!(matches!(parse(line), Ok(Command::Start(start)) if start.overrides == ["a=1", "b=2"]));
        }
    }
}
