//! Which names a principal can have to do with at all, whatever its ACLs allow.

use std::sync::Arc;

use klamm_config::Tenants;
use klamm_protocol::is_reserved_topic;

use crate::acl::{Acl, Operation, Resource, ResourceType};

#[derive(Debug, Clone, Default)]
pub enum Reach {
    /// An operator's, and everyone's while no namespace is hidden.
    #[default]
    All,
    /// The hidden namespace with this prefix.
    Within(Arc<str>),
    /// Whatever is not hidden.
    Outside(Arc<Tenants>),
    /// Its tenant's settings are faulty.
    Nothing,
}

impl Reach {
    pub fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }

    /// What its clients leave out of every name.
    pub fn prefix(&self) -> Option<&str> {
        if let Self::Within(prefix) = self { Some(prefix) } else { None }
    }

    pub fn has(&self, full_name: &str) -> bool {
        self.spoken(full_name).is_some()
    }

    /// The name as its clients know it, if they may know of it.
    pub fn spoken<'a>(&self, full_name: &'a str) -> Option<&'a str> {
        match self {
            Self::All => Some(full_name),
            Self::Within(prefix) => full_name.strip_prefix(&**prefix).filter(|rest| !rest.is_empty()),
            Self::Outside(tenants) => Some(full_name).filter(|name| !tenants.hides(name)),
            Self::Nothing => None,
        }
    }

    /// For a topic, a group or a transactional id.
    pub fn allows(&self, operation: Operation, Resource { kind, name }: Resource) -> bool {
        match self {
            Self::Outside(tenants) if kind == ResourceType::Topic => match operation {
                Operation::Describe | Operation::DescribeConfigs => self.has(name),
                Operation::Create if tenants.reserves(name) => false,
                // Those hold the groups, transactions and remote segments of every tenant.
                _ => self.has(name) && !is_reserved_topic(name),
            },
            _ => self.has(name),
        }
    }

    /// Whether all that the ACL is about lies within reach.
    pub fn covers(&self, acl: &Acl) -> bool {
        let (name, is_named) = (
            &*acl.resource_name,
            ResourceType::from_code(acl.resource_type).is_some_and(ResourceType::has_owner),
        );
        match self {
            Self::All => true,
            Self::Within(prefix) => is_named && name.starts_with(&**prefix),
            Self::Outside(tenants) if acl.is_prefixed() => is_named && !tenants.hides_some_under(name),
            Self::Outside(tenants) => is_named && !acl.is_wildcard() && !tenants.hides(name),
            Self::Nothing => false,
        }
    }
}
