//! ACLs, and what they decide.

mod entry;
mod filter;
mod hosts;
mod index;
mod policy;
mod store;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use klamm_protocol::KafkaError;

use self::index::Finding;
use crate::principal::{Principal, USER};

pub use entry::{Acl, PatternType, Permission, WILDCARD};
pub use filter::{ANY, Filter, MATCH};
pub use hosts::{Hosts, JavaAddress};
pub use index::Rule;
pub use policy::{Ground, Policy};
pub use store::Acls;

pub type AclId = uuid::Uuid;

/// Whether someone may do something.
#[derive(Debug, Clone, Copy)]
pub struct Question<'a> {
    pub principal: &'a Principal,
    pub host: IpAddr,
    pub operation: Operation,
    pub resource: Resource<'a>,
}

/// With the numbers that requests and records give them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
    CreateTokens = 13,
    DescribeTokens = 14,
    TwoPhaseCommit = 15,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceType {
    Topic = 2,
    Group = 3,
    Cluster = 4,
    TransactionalId = 5,
    DelegationToken = 6,
    User = 7,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resource<'a> {
    pub kind: ResourceType,
    pub name: &'a str,
}

impl<'a> Resource<'a> {
    pub const CLUSTER: Resource<'static> = Resource { kind: ResourceType::Cluster, name: "kafka-cluster" };

    pub fn topic(name: &'a str) -> Self {
        Self { kind: ResourceType::Topic, name }
    }

    pub fn group(name: &'a str) -> Self {
        Self { kind: ResourceType::Group, name }
    }

    pub fn transactional_id(name: &'a str) -> Self {
        Self { kind: ResourceType::TransactionalId, name }
    }

    pub fn token(name: &'a str) -> Self {
        Self { kind: ResourceType::DelegationToken, name }
    }

    pub fn user(name: &'a str) -> Self {
        Self { kind: ResourceType::User, name }
    }
}

impl<'a> Question<'a> {
    /// The types and names under which an ACL can be about the asker.
    fn principals(&self) -> [(&'a str, &'a str); 2] {
        [(self.principal.kind(), self.principal.name()), (USER, WILDCARD)]
    }
}

impl Operation {
    /// Each with its name in requests to OPA, and in Kafka's tools.
    const NAMED: [(Self, &'static str); 14] = [
        (Self::All, "ALL"),
        (Self::Read, "READ"),
        (Self::Write, "WRITE"),
        (Self::Create, "CREATE"),
        (Self::Delete, "DELETE"),
        (Self::Alter, "ALTER"),
        (Self::Describe, "DESCRIBE"),
        (Self::ClusterAction, "CLUSTER_ACTION"),
        (Self::DescribeConfigs, "DESCRIBE_CONFIGS"),
        (Self::AlterConfigs, "ALTER_CONFIGS"),
        (Self::IdempotentWrite, "IDEMPOTENT_WRITE"),
        (Self::CreateTokens, "CREATE_TOKENS"),
        (Self::DescribeTokens, "DESCRIBE_TOKENS"),
        (Self::TwoPhaseCommit, "TWO_PHASE_COMMIT"),
    ];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::NAMED.into_iter().map(|(operation, _)| operation).find(|it| *it as i8 == code)
    }

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize - Self::All as usize].1
    }

    fn includes(self, other: Self) -> bool {
        self == other || self == Self::All
    }

    /// Whoever may change or read a thing may know of it. Only a grant reaches that far, and a denial does not.
    fn implies(self, other: Self) -> bool {
        use Operation::*;
        self.includes(other)
            || matches!(
                (self, other),
                (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
            )
    }
}

impl ResourceType {
    pub const ALL: [Self; 6] =
        [Self::Topic, Self::Group, Self::Cluster, Self::TransactionalId, Self::DelegationToken, Self::User];

    pub fn from_code(code: i8) -> Option<Self> {
        Self::ALL.into_iter().find(|it| *it as i8 == code)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Topic => "TOPIC",
            Self::Group => "GROUP",
            Self::Cluster => "CLUSTER",
            Self::TransactionalId => "TRANSACTIONAL_ID",
            Self::DelegationToken => "DELEGATION_TOKEN",
            Self::User => "USER",
        }
    }

    /// Whether its names belong to tenants.
    pub fn has_owner(self) -> bool {
        matches!(self, Self::Topic | Self::Group | Self::TransactionalId)
    }

    /// As Kafka's log spells it.
    pub fn title(self) -> &'static str {
        ["Topic", "Group", "Cluster", "TransactionalId", "DelegationToken", "User"]
            [self as usize - Self::Topic as usize]
    }

    /// Those that an authorized-operations field can list.
    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Self::Topic => &[Read, Write, Create, Describe, Delete, Alter, DescribeConfigs, AlterConfigs],
            Self::Group => &[Read, Describe, Delete, DescribeConfigs, AlterConfigs],
            Self::Cluster => {
                &[Create, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite, Alter, Describe]
            }
            Self::TransactionalId => &[Describe, Write, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        }
    }

    /// What a client hears when it is denied something of this type.
    pub fn denial(self) -> KafkaError {
        match self {
            Self::Topic => KafkaError::TopicAuthorizationFailed,
            Self::Group => KafkaError::GroupAuthorizationFailed,
            Self::Cluster => KafkaError::ClusterAuthorizationFailed,
            Self::TransactionalId => KafkaError::TransactionalIdAuthorizationFailed,
            Self::DelegationToken | Self::User => KafkaError::DelegationTokenAuthorizationFailed,
        }
    }
}
