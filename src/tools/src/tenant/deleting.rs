//! Removes all that a tenant owns. Each step finds its work in the cluster, so nothing is lost when a run is cut off.

use std::collections::{BTreeMap, BTreeSet};

use klamm_config::limits::tenants::MAX_TENANT_NAME_BYTES;
use klamm_config::{DEFAULT_TENANT, ResourceKind, tenant};
use klamm_protocol::KafkaError;
use klamm_protocol::messages::{InitProducerIdRequest, ListConfigResourcesRequest, ListTransactionsRequest};
use klamm_security::acl::{Acl, Operation, Permission, ResourceType};

use super::{Change, Declaration, Declarations, apply, existing, full_key};
use crate::client::{Client, GROUP_SOURCE, Key, Resource, text};
use crate::failure::{Failure, check};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted, remark};
use crate::{acl, group, quota, topic, user};

/// Any will do for a producer that only fences.
const FENCING_TIMEOUT_MS: i32 = 1_000;

/// In the order in which they go: a transaction may hold a group's offsets back.
enum Owned {
    Transaction(String),
    Group(group::Group),
    GroupSettings(String),
    Topic(String),
    Acl(Acl),
    Quotas(quota::Entity, Vec<String>),
    Credential(user::Credential),
}

pub(super) fn run(
    client: &mut Client,
    terminal: &Terminal,
    tenants: &Declarations,
    name: &str,
    dry_run: bool,
) -> Result<Table, Failure> {
    if name == DEFAULT_TENANT {
        return Err(Failure::usage("The default tenant cannot be deleted: it owns whatever no other does."));
    }
    // Its principals wait in a tenant without connections. Moving there closes the ones that they have.
    let (limbo_name, nothing) = (limbo_of(name), Declaration::default());
    let limbo = tenants.get(&limbo_name).unwrap_or(&nothing);
    if !limbo.values.is_empty() && limbo.values.get(tenant::MAX_CONNECTIONS.name()).is_none_or(|it| it != "0")
    {
        return Err(Failure::new(format!(
            "The tenant {limbo_name} is in use, and a deletion needs that name."
        )));
    }
    let declaration = existing(tenants, name).or_else(|it| {
        if limbo.values.is_empty() { Err(it) } else { Ok(tenants.get(name).unwrap_or(&nothing)) }
    })?;
    let (namespace, principals) =
        (declaration.namespace(), [declaration.principals(), limbo.principals()].concat());
    if client.user_name().is_some_and(|own| principals.contains(&format!("User:{own}").as_str())) {
        return Err(Failure::usage(format!(
            "This login is of the tenant {name}, and would be shut out halfway. Use another."
        )));
    }
    let (mut owned, mut table) = (survey(client, namespace, &principals)?, Table::new(&["kind", "name"]));
    // A user's credentials for two mechanisms make one row.
    let mut shown = BTreeSet::new();
    let mut show = |it: &Owned| {
        if shown.insert((it.kind(), it.name())) {
            table.push(row![it.kind(), it.name()]);
        }
    };
    if dry_run {
        owned.iter().for_each(&mut show);
        table.push(row!["tenant", name]);
        return Ok(table);
    }
    terminal.confirm(&format!("delete the tenant {name} and {}", summary(&owned)))?;
    let mut leaving: Vec<Change> = Vec::new();
    if !principals.is_empty() {
        let parked = [
            (tenant::PRINCIPALS.name(), principals.join(";")),
            (tenant::MAX_CONNECTIONS.name(), "0".to_owned()),
        ];
        leaving.extend(parked.iter().map(|(key, _)| (full_key(&limbo_name, key), None)));
        let moves = parked.map(|(key, value)| (full_key(&limbo_name, key), Some(value)));
        apply(client, &[&moves[..], &[declaration.removal(name, tenant::PRINCIPALS.name())]].concat())?;
    }
    // Requests that were under way may have made more, and a broker may still list what is gone.
    client.persist(|client| {
        owned = survey(client, namespace, &principals)?;
        for it in &owned {
            it.remove(client).map_err(|failure| failure.about(format!("{} {}", it.kind(), it.name())))?;
            show(it);
        }
        match survey(client, namespace, &principals)?.as_slice() {
            [] => Ok(()),
            left => Err(Failure::passing(format!("Still there: {}. Run the command again.", summary(left)))),
        }
    })?;
    leaving.extend(declaration.written.iter().map(|key| declaration.removal(name, key)));
    apply(client, &leaving)?;
    table.push(row!["tenant", name]);
    if !declaration.in_files.is_empty() {
        remark(&format!(
            "Empty live values now hide the keys {}* in the nodes' files. Take those out.",
            full_key(name, "")
        ));
    }
    if !principals.is_empty() {
        remark(
            "A principal that can still log in, by certificate, token, ticket or PLAIN, is now in the default tenant.",
        );
    }
    Ok(table)
}

fn limbo_of(name: &str) -> String {
    const MARK: &str = "-being-deleted";
    format!("{}{MARK}", &name[..name.floor_char_boundary(MAX_TENANT_NAME_BYTES - MARK.len())])
}

fn survey(client: &mut Client, namespace: Option<&str>, principals: &[&str]) -> Result<Vec<Owned>, Failure> {
    let (mut owned, has) =
        (Vec::new(), |name: &str| namespace.is_some_and(|prefix| name.starts_with(prefix)));
    let is_user = |name: &str| principals.iter().any(|it| it.strip_prefix("User:") == Some(name));
    if namespace.is_some() {
        let open = ListTransactionsRequest::default().with_state_filters(vec![text("Ongoing")]);
        for broker in client.brokers()? {
            let listed = client
                .ask_broker(broker.id, &open, |it| check(it.error_code).map(|()| it.transaction_states))?;
            owned.extend(
                listed
                    .iter()
                    .map(|it| it.transactional_id.to_string())
                    .filter(|it| has(it))
                    .map(Owned::Transaction),
            );
        }
        owned.extend(
            group::all(client)?.into_iter().map(|(_, it)| it).filter(|it| has(&it.name)).map(Owned::Group),
        );
        let configured =
            ListConfigResourcesRequest::default().with_resource_types(vec![ResourceKind::Group.code()]);
        let listed = client.ask(&configured, |it| check(it.error_code).map(|()| it.config_resources))?;
        owned.extend(
            listed
                .iter()
                .map(|it| it.resource_name.to_string())
                .filter(|it| has(it))
                .map(Owned::GroupSettings),
        );
        owned.extend(
            client
                .all_topics()?
                .iter()
                .filter(|it| has(&it.name))
                .map(|it| Owned::Topic(it.name.to_string())),
        );
    }
    let acls = acl::all(client)
        .or_else(|it| if it.is(KafkaError::SecurityDisabled) { Ok(Vec::new()) } else { Err(it) })?;
    // What denies a principal something elsewhere stays, since it may outlive its tenant. `User:*` is everyone.
    let is_theirs = |it: &Acl| {
        ResourceType::from_code(it.resource_type).is_some_and(ResourceType::has_owner)
            && has(&it.resource_name)
            || it.permission == Permission::Allow as i8
                && principals.contains(&&*it.principal)
                && !it.principal.ends_with(":*")
    };
    owned.extend(acls.into_iter().filter(is_theirs).map(Owned::Acl));
    let quotas = quota::all(client)?.into_iter().filter(|(it, _)| it.user.as_deref().is_some_and(is_user));
    owned.extend(quotas.map(|(entity, values)| Owned::Quotas(entity, values.into_keys().collect())));
    owned.extend(user::all(client)?.into_iter().filter(|it| is_user(&it.user)).map(Owned::Credential));
    Ok(owned)
}

fn summary(owned: &[Owned]) -> String {
    let mut counts = BTreeMap::new();
    owned.iter().for_each(|it| *counts.entry(it.kind()).or_default() += 1);
    let parts = Vec::from_iter(counts.into_iter().map(|(kind, count)| counted(count, kind)));
    if parts.is_empty() { "nothing else".to_owned() } else { parts.join(", ") }
}

impl Owned {
    fn kind(&self) -> &'static str {
        match self {
            Self::Transaction(_) => "transaction",
            Self::Group(_) => "group",
            Self::GroupSettings(_) => "group-config",
            Self::Topic(_) => "topic",
            Self::Acl(_) => "acl",
            Self::Quotas(..) => "quota",
            Self::Credential(_) => "credential",
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Transaction(name) | Self::GroupSettings(name) | Self::Topic(name) => name.clone(),
            Self::Group(group) => group.name.clone(),
            Self::Acl(it) => {
                let operation = Operation::from_code(it.operation).map_or("", Operation::name);
                let kind = ResourceType::from_code(it.resource_type).map_or("", ResourceType::name);
                format!("{} {operation} {kind} {}", it.principal, it.resource_name)
            }
            Self::Quotas(entity, _) => entity.user.clone().unwrap_or_default(),
            Self::Credential(credential) => credential.user.clone(),
        }
    }

    fn remove(&self, client: &mut Client) -> Result<(), Failure> {
        match self {
            Self::Transaction(id) => {
                let request = InitProducerIdRequest::default()
                    .with_transactional_id(Some(text(id)))
                    .with_transaction_timeout_ms(FENCING_TIMEOUT_MS);
                client.ask_coordinator(Key::Transaction(id), &request, |it| check(it.error_code))
            }
            Self::Group(it) => group::evict_all(client, it).and_then(|()| group::delete(client, &it.name)),
            Self::GroupSettings(name) => {
                let resource = Resource(ResourceKind::Group, name.clone());
                let own =
                    resource.settings(client)?.into_iter().filter(|it| it.config_source == GROUP_SOURCE);
                resource.change(client, &Vec::from_iter(own.map(|it| (it.name.to_string(), None))))
            }
            Self::Topic(name) => topic::delete(client, name),
            Self::Acl(it) => acl::remove(client, std::slice::from_ref(it)),
            Self::Quotas(entity, keys) => {
                entity.change(client, &Vec::from_iter(keys.iter().map(|key| (key.clone(), None))))
            }
            Self::Credential(it) => it.delete(client),
        }
    }
}
