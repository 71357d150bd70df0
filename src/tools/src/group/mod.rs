//! `klamm group`.

mod members;
mod offsets;

use clap::{Subcommand, ValueEnum};
use klamm_config::quoted;
use klamm_protocol::KafkaError;
use klamm_protocol::messages::list_groups_response::ListedGroup;
use klamm_protocol::messages::{DeleteGroupsRequest, ListGroupsRequest, ListGroupsResponse};

pub use self::members::evict_all;
use crate::client::{Client, Key, text};
use crate::failure::{Failure, check, check_said, only, unless};
use crate::position;
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted};

pub const EXAMPLES: &str = "Examples:
  klamm group list
  klamm group lag billing
  klamm group members billing
  klamm group reset billing --to 2h --dry-run
  klamm group delete billing";

#[derive(Subcommand)]
pub enum Command {
    /// One row for each group.
    #[command(after_help = "Example:\n  klamm group list --type share")]
    List {
        #[arg(long = "type")]
        kind: Option<Kind>,
    },
    /// The offset and the lag in each partition, of these groups or of all.
    #[command(
        alias = "describe",
        after_help = "Example:\n  klamm group lag billing --json | jq 'map(.lag) | add'"
    )]
    Lag { groups: Vec<String> },
    /// The members of a group, and what each is assigned.
    #[command(after_help = "Example:\n  klamm group members billing")]
    Members { group: String },
    /// Move the offsets of a group that has no members.
    #[command(after_help = format!("{}\n\nExamples:\n  klamm group reset billing --to earliest --topic orders\n  klamm group reset billing --shift 1 --topic orders --partition 3", position::HELP))]
    Reset(offsets::Reset),
    /// Delete a group's offsets in topics that it no longer reads.
    #[command(after_help = "Example:\n  klamm group forget billing --topic refunds")]
    Forget {
        group: String,
        #[arg(short, long, required = true)]
        topic: Vec<String>,
    },
    /// Delete groups that have no members, with their offsets.
    #[command(after_help = "Example:\n  klamm group delete billing --yes")]
    Delete {
        #[arg(required = true)]
        groups: Vec<String>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Classic,
    Consumer,
    Share,
    Streams,
}

pub struct Group {
    pub name: String,
    kind: Kind,
    state: String,
    protocol: String,
}

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    match command {
        Command::List { kind } => {
            let wanted = all(client)?.into_iter().filter(|(_, it)| kind.is_none_or(|kind| kind == it.kind));
            let rows =
                wanted.map(|(broker, it)| row![it.name, it.kind.name(), it.state, it.protocol, broker]);
            Ok(Table::of(&["group", "type", "state", "protocol", "coordinator"], rows))
        }
        Command::Lag { groups } if groups.is_empty() => {
            let groups = all(client)?.into_iter().map(|(_, it)| it).collect();
            Ok(offsets::lags(client, groups))
        }
        Command::Lag { groups } => {
            let groups = groups.iter().map(|name| existing(client, name)).collect::<Result<_, _>>()?;
            Ok(offsets::lags(client, groups))
        }
        Command::Members { group } => {
            let group = existing(client, &group)?;
            let rows = members::of(client, &group)?
                .into_iter()
                .map(|it| row![it.id, it.instance_id, it.client_id, it.host, it.assignment]);
            Ok(Table::of(&["member", "instance_id", "client_id", "host", "assignment"], rows))
        }
        Command::Reset(reset) => offsets::reset(client, terminal, &reset),
        Command::Forget { group, topic } => {
            let group = existing(client, &group)?;
            offsets::forget(client, terminal, &group, &topic)
        }
        Command::Delete { groups } => {
            groups.iter().try_for_each(|name| existing(client, name).map(drop))?;
            let listed = Vec::from_iter(groups.iter().map(|it| quoted(it))).join(", ");
            terminal
                .confirm(&format!("delete {} with all offsets: {listed}", counted(groups.len(), "group")))?;
            let mut table = Table::new(&["group", "outcome"]);
            groups
                .iter()
                .for_each(|name| table.add(name, delete(client, name).map(|()| [row![name, "deleted"]])));
            Ok(table)
        }
    }
}

/// Each with its coordinator, in order of name. It fails rather than leave a broker's out.
pub fn all(client: &mut Client) -> Result<Vec<(i32, Group)>, Failure> {
    let mut groups = client.persist(|client| {
        let mut groups = Vec::new();
        for broker in client.brokers()? {
            let listed = listed(client.broker(broker.id)?.call(&ListGroupsRequest::default())?)?;
            groups.extend(listed.map(|it| (broker.id, it)));
        }
        Ok(groups)
    })?;
    groups.sort_by(|(_, a), (_, b)| a.name.cmp(&b.name));
    Ok(groups)
}

pub fn delete(client: &mut Client, name: &str) -> Result<(), Failure> {
    let request = DeleteGroupsRequest::default().with_groups_names(vec![text(name)]);
    client.ask_coordinator(Key::Group(name), &request, |response| {
        let result = only(response.results)?;
        let stated =
            result.error_message.or((result.error_code == KafkaError::NonEmptyGroup.code())
                .then(|| text("Stop its members first.")));
        unless(KafkaError::GroupIdNotFound, check_said(result.error_code, &stated))
    })
}

fn find(client: &mut Client, name: &str) -> Result<Option<Group>, Failure> {
    client.ask_coordinator(Key::Group(name), &ListGroupsRequest::default(), |it| {
        Ok(listed(it)?.find(|it| it.name == name))
    })
}

fn existing(client: &mut Client, name: &str) -> Result<Group, Failure> {
    find(client, name)?.ok_or_else(|| Failure::new(format!("There is no group {}.", quoted(name))))
}

fn listed(response: ListGroupsResponse) -> Result<impl Iterator<Item = Group>, Failure> {
    let group = |it: ListedGroup| Group {
        name: it.group_id.to_string(),
        kind: Kind::from_str(&it.group_type, true).unwrap_or(Kind::Classic),
        state: it.group_state.to_string(),
        protocol: it.protocol_type.to_string(),
    };
    check(response.error_code).map(|()| response.groups.into_iter().map(group))
}

impl Kind {
    fn name(self) -> &'static str {
        ["classic", "consumer", "share", "streams"][self as usize]
    }
}
