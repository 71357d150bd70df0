//! `klamm quota`.

use std::collections::BTreeMap;

use clap::{Args, Subcommand};
use klamm_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use klamm_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};
use klamm_security::quota::{CLIENT_ID, IP, USER};
use serde_json::{Value, json};

use crate::client::{Client, text};
use crate::failure::{Failure, check_said, only};
use crate::table::{Table, row};
use crate::terminal::{Terminal, pairs};

pub const EXAMPLES: &str = "Examples:
  klamm quota set --user alice producer_byte_rate=1048576 consumer_byte_rate=2097152
  klamm quota set --user '<default>' --client batch request_percentage=50
  klamm quota list
  klamm quota unset --user alice producer_byte_rate";

/// Stands for everyone who has no quota of their own, as in Kafka's tools.
const DEFAULT: &str = "<default>";
const COLUMNS: &[&str] = &["user", "client", "ip", "quota", "value"];

#[derive(Subcommand)]
pub enum Command {
    /// One row for each quota.
    #[command(after_help = "Example:\n  klamm quota list --user alice")]
    List(Entity),
    /// Set producer_byte_rate, consumer_byte_rate, request_percentage, controller_mutation_rate or, for an address,
    /// connection_creation_rate.
    #[command(after_help = "Example:\n  klamm quota set --ip 10.0.0.7 connection_creation_rate=10")]
    Set {
        #[command(flatten)]
        entity: Entity,
        #[arg(required = true, value_name = "QUOTA=VALUE")]
        values: Vec<String>,
    },
    /// Remove quotas.
    #[command(after_help = "Example:\n  klamm quota unset --client batch request_percentage")]
    Unset {
        #[command(flatten)]
        entity: Entity,
        #[arg(required = true)]
        quotas: Vec<String>,
    },
}

/// Whose quota it is.
#[derive(Args, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    /// A user's name, or <default>.
    #[arg(short, long, value_name = "NAME")]
    pub user: Option<String>,
    /// A client id, or <default>.
    #[arg(short, long, value_name = "ID")]
    client: Option<String>,
    /// An address, or <default>.
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["user", "client"])]
    ip: Option<String>,
}

pub type Quotas = BTreeMap<Entity, BTreeMap<String, f64>>;

pub fn run(command: Command, client: &mut Client, _: &Terminal) -> Result<Table, Failure> {
    let (entity, changes): (_, Vec<_>) = match command {
        Command::List(wanted) => {
            let fits = |it: &Entity| {
                wanted
                    .parts()
                    .iter()
                    .zip(it.parts())
                    .all(|((_, wanted), (_, name))| wanted.is_none() || *wanted == name)
            };
            let quotas = all(client)?;
            let each = quotas
                .iter()
                .filter(|(it, _)| fits(it))
                .flat_map(|(it, values)| values.iter().map(|(key, value)| it.row(key, Some(*value))));
            return Ok(Table::of(COLUMNS, each));
        }
        Command::Set { entity, values } => {
            let number = |(key, text): (String, String)| match text.trim().parse() {
                Ok(value) => Ok((key, Some(value))),
                Err(_) => Err(Failure::usage(format!("{key} is {text:?}, which is not a number."))),
            };
            (entity, pairs(&values)?.into_iter().map(number).collect::<Result<_, _>>()?)
        }
        Command::Unset { entity, quotas } => (entity, quotas.into_iter().map(|key| (key, None)).collect()),
    };
    if entity == Entity::default() {
        return Err(Failure::usage("Name a --user, a --client or an --ip."));
    }
    entity.change(client, &changes)?;
    Ok(Table::of(COLUMNS, changes.iter().map(|(key, value)| entity.row(key, *value))))
}

pub fn all(client: &mut Client) -> Result<Quotas, Failure> {
    let entries = client.ask(&DescribeClientQuotasRequest::default(), |it| {
        check_said(it.error_code, &it.error_message).map(|()| it.entries)
    })?;
    let quotas = entries.into_iter().flatten().map(|entry| {
        let [user, client, ip] = [USER, CLIENT_ID, IP].map(|kind| {
            let part = entry.entity.iter().find(|it| *it.entity_type == *kind)?;
            Some(part.entity_name.as_deref().unwrap_or(DEFAULT).to_owned())
        });
        (Entity { user, client, ip }, entry.values.iter().map(|it| (it.key.to_string(), it.value)).collect())
    });
    Ok(quotas.collect())
}

impl Entity {
    /// Sets each quota, or without a value removes it.
    pub fn change(&self, client: &mut Client, changes: &[(String, Option<f64>)]) -> Result<(), Failure> {
        let entity = self.parts().into_iter().filter_map(|(kind, name)| {
            let name = Some(name?).filter(|name| *name != DEFAULT).map(text);
            Some(EntityData::default().with_entity_type(text(kind)).with_entity_name(name))
        });
        let ops = changes.iter().map(|(key, value)| {
            OpData::default()
                .with_key(text(key))
                .with_value(value.unwrap_or_default())
                .with_remove(value.is_none())
        });
        let entry = EntryData::default().with_entity(entity.collect()).with_ops(ops.collect());
        client.ask(&AlterClientQuotasRequest::default().with_entries(vec![entry]), |it| {
            only(it.entries).and_then(|it| check_said(it.error_code, &it.error_message))
        })
    }

    fn parts(&self) -> [(&'static str, Option<&str>); 3] {
        [(USER, self.user.as_deref()), (CLIENT_ID, self.client.as_deref()), (IP, self.ip.as_deref())]
    }

    fn row(&self, quota: &str, value: Option<f64>) -> Vec<Value> {
        let value = value.map(|it| if it == it as i64 as f64 { json!(it as i64) } else { json!(it) });
        row![self.user, self.client, self.ip, quota, value]
    }
}
