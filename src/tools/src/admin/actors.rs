//! `klamm actors`.

use std::collections::{BTreeMap, BTreeSet};

use clap::Args;
use klamm_config::limits::tools::{MAX_SHOWN_CHILDREN, PROGRESS_INTERVAL};
use serde::Deserialize;

use super::Listener;
use crate::Failure;
use crate::table::{Table, row};
use crate::terminal::say;

pub const EXAMPLES: &str = "Examples:
  klamm actors
  klamm actors /broker/partitions --all
  klamm actors --trouble --watch
  KAFKA_KLAMM_ADMIN_TOKEN=... klamm actors /quorum/raft --restart";

const TOKEN_VARIABLE: &str = "KAFKA_KLAMM_ADMIN_TOKEN";
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Args)]
pub struct Arguments {
    /// Only this actor and those under it.
    #[arg(default_value = "/")]
    path: String,
    /// Only actors of this kind, such as replica, group or connection, as a list.
    #[arg(short, long)]
    kind: Option<String>,
    /// Only actors that are quarantined, stuck or restarting, as a list.
    #[arg(short, long)]
    trouble: bool,
    /// Show every child, however many an actor has.
    #[arg(long)]
    all: bool,
    /// Draw it again and again.
    #[arg(short, long, conflicts_with = "json")]
    watch: bool,
    /// Kill the actor as a crash would. It needs the node's token in KAFKA_KLAMM_ADMIN_TOKEN.
    #[arg(long, requires = "path", conflicts_with_all = ["kind", "trouble", "all", "watch"])]
    restart: bool,
    /// Print a JSON array, with an object for each actor.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listener: Listener,
}

#[derive(Deserialize)]
struct Actor {
    path: String,
    kind: String,
    state: String,
    restarts: u64,
    mailbox: u64,
    cause: Option<String>,
}

/// Without an actor it is a pool: the children of one kind that its parent supervises.
#[derive(Default)]
struct Branch<'a> {
    actor: Option<&'a Actor>,
    children: BTreeMap<&'a str, Branch<'a>>,
    has_trouble: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.restart {
        let token = std::env::var(TOKEN_VARIABLE)
            .map_err(|_| Failure::usage(format!("Put the node's klamm.admin.token in {TOKEN_VARIABLE}.")))?;
        let path: String = form_urlencoded::byte_serialize(arguments.path.as_bytes()).collect();
        let outcome =
            arguments.listener.expect(&format!("/actors/restart?path={path}"), Some(token.trim()))?;
        return Table::of(&["path", "outcome"], [row![arguments.path, outcome]]).print(arguments.json);
    }
    loop {
        let table = look(arguments)?;
        if !arguments.watch {
            return table.print(arguments.json);
        }
        say(CLEAR_SCREEN).and_then(|()| table.print(false))?;
        std::thread::sleep(2 * PROGRESS_INTERVAL);
    }
}

fn look(arguments: &Arguments) -> Result<Table, Failure> {
    let listed = arguments.listener.expect("/actors", None)?;
    let mut actors: Vec<Actor> =
        serde_json::from_str(&listed).map_err(|_| Failure::new("That is not Klamm's admin listener."))?;
    let top = arguments.path.trim_end_matches('/');
    actors
        .retain(|it| it.path.strip_prefix(top).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')));
    if actors.is_empty() {
        return Err(Failure::new(format!("No actor has the path {top}.")));
    }
    if arguments.json || arguments.trouble || arguments.kind.is_some() {
        actors.retain(|it| {
            arguments.kind.as_ref().is_none_or(|kind| *kind == it.kind)
                && (!arguments.trouble || it.is_troubled())
        });
        let rows =
            actors.iter().map(|it| row![it.path, it.kind, it.state, it.restarts, it.mailbox, it.cause]);
        return Ok(Table::of(&["path", "kind", "state", "restarts", "mailbox", "cause"], rows));
    }
    let (mut root, mut table) =
        (Branch::default(), Table::new(&["actor", "kind", "state", "restarts", "mailbox", "cause"]));
    for actor in &actors {
        let names = actor.path[top.len()..].split('/').filter(|it| !it.is_empty());
        let branch = names.fold(&mut root, |parent, name| {
            let child = parent.children.entry(name).or_default();
            child.has_trouble |= actor.is_troubled();
            child
        });
        branch.actor = Some(actor);
    }
    root.draw(&mut table, &arguments.path, "", if arguments.all { usize::MAX } else { MAX_SHOWN_CHILDREN });
    Ok(table)
}

impl Actor {
    fn is_troubled(&self) -> bool {
        matches!(self.state.as_str(), "quarantined" | "stuck" | "restarting")
    }
}

impl Branch<'_> {
    /// Only pools and the like are cut short, whose children are all of one kind, and never of those in trouble.
    fn draw(&self, table: &mut Table, label: &str, indent: &str, most: usize) {
        let it = self.actor;
        let cause = it.filter(|it| it.is_troubled()).and_then(|it| it.cause.as_ref());
        table.push(row![
            label,
            it.map(|it| &it.kind),
            it.map(|it| &it.state),
            it.map(|it| it.restarts),
            it.map(|it| it.mailbox),
            cause
        ]);
        let kinds = BTreeSet::from_iter(self.children.values().map(|it| it.actor.map(|it| &it.kind)));
        let is_shown =
            |(nth, (_, child)): &(usize, (_, &Self))| kinds.len() > 1 || *nth < most || child.has_trouble;
        let shown: Vec<_> =
            self.children.iter().enumerate().filter(is_shown).map(|(_, child)| child).collect();
        let hidden = self.children.len() - shown.len();
        for (nth, (name, child)) in shown.iter().enumerate() {
            let (twig, below) =
                if nth + 1 == shown.len() && hidden == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            child.draw(table, &format!("{indent}{twig}{name}"), &format!("{indent}{below}"), most);
        }
        if hidden > 0 {
            Self::default().draw(table, &format!("{indent}└─ and {hidden} more"), "", most);
        }
    }
}
