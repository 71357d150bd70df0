//! What stands around the ACLs: super users, and resources that have none.

use std::fmt;

use foldhash::HashSet;
use klamm_config::{Settings, broker};

use super::{Acls, Finding, Permission, Question, Resource, Rule};
use crate::{Principal, SetupError};

#[derive(Debug, Default)]
pub struct Policy {
    super_users: HashSet<Principal>,
    allows_without_acls: bool,
}

/// A decision, with its reason.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ground<'a> {
    SuperUser,
    Acl(Rule<'a>),
    /// Of something other than one ACL. The text continues "based on".
    Other {
        allows: bool,
        reason: &'static str,
    },
}

impl Policy {
    pub fn new(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            super_users: Principal::all_in(settings, &broker::SUPER_USERS)?.into_iter().collect(),
            allows_without_acls: settings.get(&broker::ALLOW_EVERYONE_IF_NO_ACL_FOUND),
        })
    }

    pub fn is_super_user(&self, principal: &Principal) -> bool {
        self.super_users.contains(principal)
    }

    pub fn decide<'a>(&self, acls: &Acls, question: &Question<'a>) -> Ground<'a> {
        match acls.find(question) {
            Finding::Rule(rule) => Ground::Acl(rule),
            Finding::NoAcls if self.allows_without_acls => Ground::allowed("allow.everyone.if.no.acl.found"),
            Finding::NoAcls | Finding::NoRule => Ground::denied("the lack of an ACL that allows it"),
        }
    }

    /// Whether some resource of the question's type would be allowed, whatever its name.
    pub fn decide_for_any(&self, acls: &Acls, question: &Question) -> Ground<'static> {
        // No topic can have this name, so only a wildcard or the default decides it.
        let unnamed = Question { resource: Resource { name: "", ..question.resource }, ..*question };
        match self.decide(acls, &unnamed).allows() || acls.allow_any(question) {
            true => Ground::allowed("the ACLs of all resources of that type"),
            false => Ground::denied("the lack of an ACL that allows it on any resource of that type"),
        }
    }
}

impl Ground<'_> {
    pub const fn allowed(reason: &'static str) -> Self {
        Self::Other { allows: true, reason }
    }

    pub const fn denied(reason: &'static str) -> Self {
        Self::Other { allows: false, reason }
    }

    pub fn allows(&self) -> bool {
        match self {
            Self::SuperUser => true,
            Self::Acl(rule) => rule.permission == Permission::Allow,
            Self::Other { allows, .. } => *allows,
        }
    }
}

impl fmt::Display for Ground<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SuperUser => f.write_str("super.users"),
            Self::Acl(rule) => rule.fmt(f),
            Self::Other { reason, .. } => f.write_str(reason),
        }
    }
}
