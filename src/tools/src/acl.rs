//! `klamm acl`.

use clap::{Args, Subcommand};
use klamm_protocol::messages::create_acls_request::AclCreation;
use klamm_protocol::messages::delete_acls_request::DeleteAclsFilter;
use klamm_protocol::messages::{CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest};
use klamm_security::acl::{
    ANY, Acl, Filter, MATCH, Operation, PatternType, Permission, Resource, ResourceType, WILDCARD,
};

use crate::client::{Client, text};
use crate::failure::{Failure, check_said};
use crate::table::{Table, row};
use crate::terminal::{Terminal, counted};

pub const EXAMPLES: &str = "Examples:
  klamm acl add --principal alice --operation read --topic orders --group billing
  klamm acl add --principal alice --operation write,create --topic shop. --prefixed
  klamm acl list --topic orders
  klamm acl remove --principal alice";

#[derive(Subcommand)]
pub enum Command {
    /// The ACLs that fit. For a resource, those are all that cover it: by its name, a prefix or *.
    #[command(after_help = "Example:\n  klamm acl list --principal alice")]
    List(Selection),
    /// Add an ACL for each principal, operation and resource.
    #[command(
        after_help = "Example:\n  klamm acl add --principal bob --operation all --topic '*' --host 10.0.0.7 --deny"
    )]
    Add(Selection),
    /// Remove the ACLs that fit. For a resource, those are the ones with exactly its pattern.
    #[command(after_help = "Example:\n  klamm acl remove --principal alice --topic shop. --prefixed")]
    Remove(Selection),
}

#[derive(Args)]
pub struct Selection {
    /// As User:NAME, or just NAME, which may hold commas. Repeat the flag for more, as for the resources.
    #[arg(short, long)]
    principal: Vec<String>,
    /// Such as read, write, create, delete, alter, describe, describe-configs, alter-configs, cluster-action or all.
    #[arg(short, long, value_delimiter = ',', value_parser = operation)]
    operation: Vec<Operation>,
    /// A topic, or * for all.
    #[arg(short, long, value_name = "NAME")]
    topic: Vec<String>,
    /// A group.
    #[arg(short, long, value_name = "NAME")]
    group: Vec<String>,
    /// A transactional id.
    #[arg(long, value_name = "NAME")]
    transactional_id: Vec<String>,
    /// A delegation token.
    #[arg(long, value_name = "ID")]
    token: Vec<String>,
    /// A user, for whom tokens may be created or described.
    #[arg(long, value_name = "PRINCIPAL")]
    token_owner: Vec<String>,
    /// The cluster itself.
    #[arg(long)]
    cluster: bool,
    /// The names are prefixes.
    #[arg(long)]
    prefixed: bool,
    /// The client's address [default: any].
    #[arg(long)]
    host: Option<String>,
    /// ACLs that deny.
    #[arg(long)]
    deny: bool,
    /// ACLs that allow, as `add` makes them by default.
    #[arg(long, conflicts_with = "deny")]
    allow: bool,
}

pub fn run(command: Command, client: &mut Client, terminal: &Terminal) -> Result<Table, Failure> {
    let acls = match command {
        Command::List(selection) => selection.among(all(client)?, MATCH),
        Command::Add(selection) => add(client, selection.combinations()?)?,
        Command::Remove(selection)
            if selection.principal.is_empty() && selection.resources(ANY).is_empty() =>
        {
            return Err(Failure::usage(
                "Name a --principal or a resource. `klamm acl list` shows what there is.",
            ));
        }
        Command::Remove(selection) => {
            let doomed = selection.among(all(client)?, PatternType::Literal as i8);
            if doomed.is_empty() {
                return Err(Failure::new("No ACL fits, so none was removed."));
            }
            terminal.confirm(&format!("remove {}", counted(doomed.len(), "ACL")))?;
            remove(client, &doomed).map(|()| doomed)?
        }
    };
    let rows = acls.iter().map(|it| {
        row![
            &*it.principal,
            Permission::from_code(it.permission).map(Permission::name),
            Operation::from_code(it.operation).map(Operation::name),
            ResourceType::from_code(it.resource_type).map(ResourceType::name),
            &*it.resource_name,
            PatternType::from_code(it.pattern_type).map(PatternType::name),
            &*it.host,
        ]
    });
    Ok(Table::of(&["principal", "permission", "operation", "resource", "name", "pattern", "host"], rows))
}

/// In order of resource.
pub fn all(client: &mut Client) -> Result<Vec<Acl>, Failure> {
    let request = DescribeAclsRequest::default()
        .with_resource_type_filter(ANY)
        .with_resource_name_filter(None)
        .with_pattern_type_filter(ANY)
        .with_principal_filter(None)
        .with_host_filter(None)
        .with_operation(ANY)
        .with_permission_type(ANY);
    let resources =
        client.ask(&request, |it| check_said(it.error_code, &it.error_message).map(|()| it.resources))?;
    let acls = resources.iter().flat_map(|resource| {
        resource.acls.iter().map(|it| Acl {
            resource_type: resource.resource_type,
            resource_name: resource.resource_name.as_str().into(),
            pattern_type: resource.pattern_type,
            principal: it.principal.as_str().into(),
            host: it.host.as_str().into(),
            operation: it.operation,
            permission: it.permission_type,
        })
    });
    let mut acls: Vec<_> = acls.collect();
    acls.sort();
    Ok(acls)
}

/// Exactly these, so that nothing goes that was not counted when the question was asked.
pub fn remove(client: &mut Client, acls: &[Acl]) -> Result<(), Failure> {
    let filters = acls.iter().map(|it| {
        DeleteAclsFilter::default()
            .with_resource_type_filter(it.resource_type)
            .with_resource_name_filter(Some(text(&it.resource_name)))
            .with_pattern_type_filter(it.pattern_type)
            .with_principal_filter(Some(text(&it.principal)))
            .with_host_filter(Some(text(&it.host)))
            .with_operation(it.operation)
            .with_permission_type(it.permission)
    });
    client.ask(&DeleteAclsRequest::default().with_filters(filters.collect()), |response| {
        response.filter_results.iter().try_for_each(|result| {
            check_said(result.error_code, &result.error_message)?;
            result.matching_acls.iter().try_for_each(|it| check_said(it.error_code, &it.error_message))
        })
    })
}

fn add(client: &mut Client, acls: Vec<Acl>) -> Result<Vec<Acl>, Failure> {
    let creations = acls.iter().map(|it| {
        AclCreation::default()
            .with_resource_type(it.resource_type)
            .with_resource_name(text(&it.resource_name))
            .with_resource_pattern_type(it.pattern_type)
            .with_principal(text(&it.principal))
            .with_host(text(&it.host))
            .with_operation(it.operation)
            .with_permission_type(it.permission)
    });
    client.ask(&CreateAclsRequest::default().with_creations(creations.collect()), |response| {
        response.results.iter().try_for_each(|it| check_said(it.error_code, &it.error_message))
    })?;
    Ok(acls)
}

impl Selection {
    /// Each with its pattern type, where `plain` stands for that of a name that is no prefix.
    fn resources(&self, plain: i8) -> Vec<(i8, &str, i8)> {
        let named = [
            (ResourceType::Topic, &self.topic),
            (ResourceType::Group, &self.group),
            (ResourceType::TransactionalId, &self.transactional_id),
            (ResourceType::DelegationToken, &self.token),
            (ResourceType::User, &self.token_owner),
        ];
        let pattern = if self.prefixed { PatternType::Prefixed as i8 } else { plain };
        let named = named
            .into_iter()
            .flat_map(|(kind, names)| names.iter().map(move |it| (kind as i8, it.as_str(), pattern)));
        named
            .chain(self.cluster.then_some((ResourceType::Cluster as i8, Resource::CLUSTER.name, plain)))
            .collect()
    }

    fn principals(&self) -> Vec<String> {
        self.principal
            .iter()
            .map(|it| if it.contains(':') { it.clone() } else { format!("User:{it}") })
            .collect()
    }

    fn among(&self, mut acls: Vec<Acl>, plain: i8) -> Vec<Acl> {
        let (resources, principals) = (self.resources(plain), self.principals());
        let rest = Filter {
            resource_type: ANY,
            resource_name: None,
            pattern_type: if self.prefixed && resources.is_empty() {
                PatternType::Prefixed as i8
            } else {
                ANY
            },
            principal: None,
            host: self.host.as_deref(),
            operation: ANY,
            permission: if self.deny {
                Permission::Deny as i8
            } else if self.allow {
                Permission::Allow as i8
            } else {
                ANY
            },
        };
        acls.retain(|acl| {
            let is_on = |&(resource_type, name, pattern_type)| {
                Filter { resource_type, resource_name: Some(name), pattern_type, ..rest }.matches(acl)
            };
            rest.matches(acl)
                && (resources.is_empty() || resources.iter().any(is_on))
                && (principals.is_empty() || principals.iter().any(|it| **it == *acl.principal))
                && (self.operation.is_empty() || self.operation.iter().any(|it| *it as i8 == acl.operation))
        });
        acls
    }

    fn combinations(&self) -> Result<Vec<Acl>, Failure> {
        let (principals, mut acls) = (self.principals(), Vec::new());
        for (resource_type, name, pattern_type) in self.resources(PatternType::Literal as i8) {
            for principal in &principals {
                acls.extend(self.operation.iter().map(|&operation| Acl {
                    resource_type,
                    resource_name: name.into(),
                    pattern_type,
                    principal: principal.as_str().into(),
                    host: self.host.as_deref().unwrap_or(WILDCARD).into(),
                    operation: operation as i8,
                    permission: if self.deny { Permission::Deny } else { Permission::Allow } as i8,
                }));
            }
        }
        Some(acls).filter(|it| !it.is_empty()).ok_or_else(|| {
            Failure::usage(
                "An ACL needs a --principal, an --operation, and a resource such as --topic or --cluster.",
            )
        })
    }
}

/// In any case, with or without signs between its words.
fn operation(text: &str) -> Result<Operation, String> {
    let known: Vec<_> = (0..i8::MAX).filter_map(Operation::from_code).collect();
    let letters = |name: &str| name.replace(['-', '_', ' '], "").to_lowercase();
    known.iter().copied().find(|it| letters(it.name()) == letters(text)).ok_or_else(|| {
        format!(
            "it is one of {}",
            Vec::from_iter(known.iter().map(|it| it.name().to_lowercase().replace('_', "-"))).join(", ")
        )
    })
}
