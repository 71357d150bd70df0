//! What DescribeAcls and DeleteAcls select by.

use klamm_protocol::{ApiError, KafkaError};

use super::Acl;
use super::entry::unknown_codes;

/// In place of any of the four codes, it selects all.
pub const ANY: i8 = 1;
/// In place of a pattern type, it selects the patterns that cover the name.
pub const MATCH: i8 = 2;

/// A text that is absent selects all. One that is present is compared as it is, `*` included.
#[derive(Debug, Clone, Copy)]
pub struct Filter<'a> {
    pub resource_type: i8,
    pub resource_name: Option<&'a str>,
    pub pattern_type: i8,
    pub principal: Option<&'a str>,
    pub host: Option<&'a str>,
    pub operation: i8,
    pub permission: i8,
}

impl Filter<'_> {
    pub fn matches(&self, acl: &Acl) -> bool {
        let code = |wanted: i8, code: i8| wanted == ANY || wanted == code;
        let text = |wanted: Option<&str>, text: &str| wanted.is_none_or(|wanted| wanted == text);
        let has_pattern = match self.resource_name {
            Some(name) if self.pattern_type == MATCH && acl.is_prefixed() => {
                name.starts_with(&*acl.resource_name)
            }
            name if self.pattern_type == MATCH => acl.is_wildcard() || text(name, &acl.resource_name),
            name => code(self.pattern_type, acl.pattern_type) && text(name, &acl.resource_name),
        };
        has_pattern
            && code(self.resource_type, acl.resource_type)
            && code(self.operation, acl.operation)
            && code(self.permission, acl.permission)
            && text(self.principal, &acl.principal)
            && text(self.host, &acl.host)
    }

    /// Refuses a code that names nothing.
    pub fn check(&self) -> Result<(), ApiError> {
        let pattern_type = if self.pattern_type == MATCH { ANY } else { self.pattern_type };
        let mut unknown = unknown_codes(self.resource_type, pattern_type, self.operation, self.permission);
        match unknown.find(|&(_, code)| code != ANY) {
            Some((what, code)) => {
                Err(ApiError::new(KafkaError::InvalidRequest, format!("No {what} has the code {code}.")))
            }
            None => Ok(()),
        }
    }
}
