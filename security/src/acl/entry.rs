//! One ACL, with the codes that Kafka's requests and records give it.

use std::sync::Arc;

use klamm_protocol::records::metadata::AccessControlEntryRecord;
use klamm_protocol::wire::text;

use super::{Operation, ResourceType};

/// As a literal name, a user's name or a host, it stands for all.
pub const WILDCARD: &str = "*";

/// It sorts by resource first. The codes are kept as they came, so that a snapshot repeats them.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub resource_type: i8,
    pub resource_name: Arc<str>,
    pub pattern_type: i8,
    pub principal: Arc<str>,
    pub host: Arc<str>,
    pub operation: i8,
    pub permission: i8,
}

/// How an ACL's name is compared with a resource's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatternType {
    Literal = 3,
    Prefixed = 4,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Deny = 2,
    Allow = 3,
}

impl Acl {
    /// A copy, which does not keep alive the batch that `record` was decoded from.
    pub fn from_record(record: &AccessControlEntryRecord) -> Self {
        Self {
            resource_type: record.resource_type,
            resource_name: record.resource_name.as_str().into(),
            pattern_type: record.pattern_type,
            principal: record.principal.as_str().into(),
            host: record.host.as_str().into(),
            operation: record.operation,
            permission: record.permission_type,
        }
    }

    pub fn to_record(&self, id: super::AclId) -> AccessControlEntryRecord {
        AccessControlEntryRecord {
            id,
            resource_type: self.resource_type,
            resource_name: text(&self.resource_name),
            pattern_type: self.pattern_type,
            principal: text(&self.principal),
            host: text(&self.host),
            operation: self.operation,
            permission_type: self.permission,
        }
    }

    pub(crate) fn is_prefixed(&self) -> bool {
        self.pattern_type == PatternType::Prefixed as i8
    }

    pub(crate) fn is_wildcard(&self) -> bool {
        self.pattern_type == PatternType::Literal as i8 && &*self.resource_name == WILDCARD
    }

    /// The first code that names nothing, as what it should have named.
    pub fn unknown_code(&self) -> Option<(&'static str, i8)> {
        unknown_codes(self.resource_type, self.pattern_type, self.operation, self.permission).next()
    }
}

impl PatternType {
    pub fn from_code(code: i8) -> Option<Self> {
        [Self::Literal, Self::Prefixed].into_iter().find(|it| *it as i8 == code)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Literal => "LITERAL",
            Self::Prefixed => "PREFIXED",
        }
    }
}

impl Permission {
    pub fn from_code(code: i8) -> Option<Self> {
        [Self::Deny, Self::Allow].into_iter().find(|it| *it as i8 == code)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Deny => "DENY",
            Self::Allow => "ALLOW",
        }
    }
}

/// The codes that name nothing, each with what it should have named.
pub(super) fn unknown_codes(
    resource_type: i8,
    pattern_type: i8,
    operation: i8,
    permission: i8,
) -> impl Iterator<Item = (&'static str, i8)> {
    let known = [
        ("resource type", resource_type, ResourceType::from_code(resource_type).is_some()),
        ("pattern type", pattern_type, PatternType::from_code(pattern_type).is_some()),
        ("operation", operation, Operation::from_code(operation).is_some()),
        ("permission", permission, Permission::from_code(permission).is_some()),
    ];
    known.into_iter().filter(|(.., is_known)| !is_known).map(|(what, code, _)| (what, code))
}
