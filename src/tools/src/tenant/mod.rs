//! `klamm tenant`. A tenant is a few settings of all brokers, so these are calls for settings.

mod deleting;

use std::collections::{BTreeMap, BTreeSet};

use clap::Subcommand;
use klamm_config::{TENANT_KEY_PREFIX, quoted, tenant};

use crate::Failure;
use crate::client::{Client, FILE_SOURCE, Resource, is_klamm};
use crate::table::{Table, row};
use crate::terminal::{Terminal, pairs};

pub const EXAMPLES: &str = "Examples:
  klamm tenant set acme principals='User:alice;User:shop' namespace=acme. max.partitions=500
  klamm tenant list
  klamm tenant unset acme max.partitions
  klamm tenant delete acme --dry-run";

#[derive(Subcommand)]
pub enum Command {
    /// One row for each tenant, with what its namespace holds.
    #[command(after_help = "Example:\n  klamm tenant list --json")]
    List,
    /// Declare a tenant, or change its principals, its namespace or its budgets.
    #[command(alias = "create", after_help = format!("The keys: {}.\n\nExample:\n  klamm tenant set acme produce.byte.rate=10485760", tenant::keys().join(", ")))]
    Set {
        tenant: String,
        #[arg(required = true, value_name = "KEY=VALUE")]
        values: Vec<String>,
    },
    /// Take settings from a tenant, even those that the nodes' files give it.
    #[command(after_help = "Example:\n  klamm tenant unset acme produce.byte.rate")]
    Unset {
        tenant: String,
        #[arg(required = true)]
        keys: Vec<String>,
    },
    /// Shut a tenant's principals out, and remove all that it owns.
    ///
    /// That is the topics, groups and ACLs of its namespace, its open transactions, and its principals' grants, quotas
    /// and SCRAM credentials. The tenant itself goes last, so a run that is cut off can be repeated.
    #[command(after_help = "Example:\n  klamm tenant delete acme --yes")]
    Delete {
        tenant: String,
        /// Only show what would be removed.
        #[arg(long)]
        dry_run: bool,
    },
}

/// What the brokers say of one tenant. Keys are without `klamm.tenant.NAME.`.
#[derive(Default)]
struct Declaration {
    values: BTreeMap<String, String>,
    /// With the keys whose live values are empty.
    written: BTreeSet<String>,
    in_files: BTreeSet<String>,
}

type Declarations = BTreeMap<String, Declaration>;
type Change = (String, Option<String>);

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    let tenants = read(client)?;
    let (name, changes): (_, Vec<_>) = match command {
        Command::List => return list(client, &tenants, None),
        Command::Delete { tenant, dry_run } => {
            return deleting::run(client, terminal, &tenants, &tenant, dry_run);
        }
        Command::Set { tenant, values } => {
            let changes = pairs(&values)?
                .into_iter()
                .map(|(key, value)| (full_key(&tenant, &key), Some(value)))
                .collect();
            (tenant, changes)
        }
        Command::Unset { tenant, keys } => {
            let declaration = existing(&tenants, &tenant)?;
            if let Some(key) = keys.iter().find(|key| !declaration.written.contains(*key)) {
                return Err(Failure::new(format!("The tenant {tenant} has no setting {}.", quoted(key))));
            }
            let changes = keys.iter().map(|key| declaration.removal(&tenant, key)).collect();
            (tenant, changes)
        }
    };
    let tenants = apply(client, &changes)?;
    list(client, &tenants, Some(&name))
}

fn list(client: &mut Client, tenants: &Declarations, only: Option<&str>) -> Result<Table, Failure> {
    let topics = client.all_topics()?;
    let rows = tenants
        .iter()
        .filter(|(name, it)| !it.values.is_empty() && only.is_none_or(|only| only == *name))
        .map(|(name, it)| {
            let owned = it
                .namespace()
                .map(|prefix| Vec::from_iter(topics.iter().filter(|it| it.name.starts_with(prefix))));
            let is_visible = it
                .values
                .get(tenant::NAMESPACE_VISIBLE.name())
                .is_some_and(|it| it.eq_ignore_ascii_case("true"));
            let budgets = it.values.iter().filter_map(|(key, value)| Some((key, value.parse::<i64>().ok()?)));
            row![
                name,
                it.principals(),
                it.namespace(),
                it.namespace().map(|_| is_visible),
                owned.as_ref().map(Vec::len),
                owned.map(|all| all.iter().map(|it| it.partitions.len()).sum::<usize>()),
                BTreeMap::from_iter(budgets.filter(|(key, _)| *key != tenant::NAMESPACE.name())),
            ]
        });
    Ok(Table::of(&["tenant", "principals", "namespace", "visible", "topics", "partitions", "budgets"], rows))
}

/// From every broker, since each has a file of its own.
fn read(client: &mut Client) -> Result<Declarations, Failure> {
    let mut views = views(client)?.into_iter();
    let mut tenants = views.next().unwrap_or_default();
    for (name, other) in views.flatten() {
        let known = tenants.entry(name).or_default();
        other.values.into_iter().for_each(|(key, value)| _ = known.values.entry(key).or_insert(value));
        known.written.extend(other.written);
        known.in_files.extend(other.in_files);
    }
    Ok(tenants)
}

fn views(client: &mut Client) -> Result<Vec<Declarations>, Failure> {
    let mut views = Vec::new();
    for broker in client.brokers()? {
        if !is_klamm(client, broker.id)? {
            return Err(Failure::new(format!(
                "Broker {} is not Klamm, and knows nothing of tenants.",
                broker.id
            )));
        }
        let mut tenants = Declarations::new();
        for setting in Resource::broker(broker.id).settings(client)? {
            let Some((name, key)) = split_key(&setting.name) else { continue };
            let declaration = tenants.entry(name.to_owned()).or_default();
            declaration
                .values
                .extend(setting.value.filter(|it| !it.is_empty()).map(|it| (key.to_owned(), it.to_string())));
            declaration.written.insert(key.to_owned());
            declaration
                .in_files
                .extend(setting.synonyms.iter().any(|it| it.source == FILE_SOURCE).then(|| key.to_owned()));
        }
        views.push(tenants);
    }
    Ok(views)
}

/// Makes the changes, all or none, and waits until every broker goes by them.
fn apply(client: &mut Client, changes: &[Change]) -> Result<Declarations, Failure> {
    Resource::all_brokers().change(client, changes)?;
    client.persist(|client| {
        let shows = |view: &Declarations, (key, value): &Change| {
            let shown = split_key(key).and_then(|(name, key)| view.get(name)?.values.get(key));
            shown.map_or("", String::as_str) == value.as_deref().unwrap_or_default().trim()
        };
        match views(client)?.iter().all(|view| changes.iter().all(|change| shows(view, change))) {
            true => read(client),
            false => Err(Failure::passing("The change is made, but some broker does not show it yet.")),
        }
    })
}

fn existing<'a>(tenants: &'a Declarations, name: &str) -> Result<&'a Declaration, Failure> {
    let missing = || {
        Failure::new(format!(
            "There is no tenant {}. Where namespaces are hidden, only operators see tenants.",
            quoted(name)
        ))
    };
    tenants.get(name).filter(|it| !it.values.is_empty()).ok_or_else(missing)
}

impl Declaration {
    fn namespace(&self) -> Option<&str> {
        self.values.get(tenant::NAMESPACE.name()).map(String::as_str)
    }

    fn principals(&self) -> Vec<&str> {
        let listed = self.values.get(tenant::PRINCIPALS.name()).into_iter().flat_map(|it| it.split(';'));
        listed.map(str::trim).filter(|it| !it.is_empty()).collect()
    }

    /// An empty live value takes back the one in a file.
    fn removal(&self, tenant: &str, key: &str) -> Change {
        (full_key(tenant, key), self.in_files.contains(key).then(String::new))
    }
}

fn full_key(tenant: &str, key: &str) -> String {
    format!("{TENANT_KEY_PREFIX}{tenant}.{key}")
}

fn split_key(key: &str) -> Option<(&str, &str)> {
    key.strip_prefix(TENANT_KEY_PREFIX)?.split_once('.')
}
