//! Finds the ACLs that bear on one question, in a number of steps that does not grow with theirs.
//!
//! Every step is a look-up in a persistent hash map. A prefix is found by trying each length that
//! some prefix has, and a network likewise.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::Arc;

use equivalent::Equivalent;
use foldhash::fast::FixedState;
use imbl::GenericHashMap;
use imbl::shared_ptr::DefaultSharedPtr;
use ipnet::IpNet;

use super::{Acl, Hosts, Operation, PatternType, Permission, Question, ResourceType, WILDCARD};

/// Only those who may alter the cluster choose the keys, so the hash needs no secret.
type Map<K, V> = GenericHashMap<K, V, FixedState, DefaultSharedPtr>;

#[derive(Clone, Default)]
pub(super) struct Index {
    /// How many ACLs each pattern has, for whomever.
    patterns: Map<Key<false>, usize>,
    rules: Map<Key<true>, Rules>,
    /// By resource type.
    prefix_lengths: Tally<(i8, usize)>,
}

/// What the ACLs say to a question.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Finding<'a> {
    Rule(Rule<'a>),
    /// The resource has ACLs, and none of them is about this.
    NoRule,
    NoAcls,
}

/// The ACL that decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule<'a> {
    pub permission: Permission,
    operation: Operation,
    hosts: Hosts,
    subject: Subject<'a>,
}

/// A pattern, and a principal's type and name unless it is about everybody's ACLs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Subject<'a> {
    resource_type: i8,
    pattern_type: i8,
    name: &'a str,
    principal: Option<(&'a str, &'a str)>,
}

/// A subject that borrows from one of its ACLs.
#[derive(Clone)]
struct Key<const WITH_PRINCIPAL: bool>(Arc<Acl>);

/// Those of one principal on one pattern.
#[derive(Clone, Default)]
struct Rules {
    anywhere: Grants,
    networks: Map<IpNet, Grants>,
    network_lengths: Tally<u8>,
}

type Grants = Tally<(Permission, Operation)>;

/// A few values, each with the number of ACLs that have it.
#[derive(Clone)]
struct Tally<T>(Option<Arc<[(T, usize)]>>);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    Add,
    Remove,
}

impl Index {
    pub fn change(&mut self, acl: &Arc<Acl>, change: Change) {
        let count = self.patterns.entry(Key(acl.clone())).or_default();
        *count = change.of(*count);
        if *count == 0 {
            self.patterns.remove(&Key(acl.clone()));
        }
        if acl.is_prefixed() {
            self.prefix_lengths.change((acl.resource_type, acl.resource_name.len()), change);
        }

        let grant = Permission::from_code(acl.permission).zip(Operation::from_code(acl.operation));
        let Some((grant, hosts)) = grant.zip(Hosts::parse(&acl.host)) else { return };
        let rules = self.rules.entry(Key(acl.clone())).or_default();
        rules.change(hosts, grant, change);
        if rules.anywhere.is_empty() && rules.networks.is_empty() {
            self.rules.remove(&Key(acl.clone()));
        }
    }

    /// A denial outweighs any grant.
    pub fn find<'a>(&self, question: &Question<'a>) -> Finding<'a> {
        let mut finding = Finding::NoAcls;
        for pattern in self.covering(question.resource.kind, question.resource.name) {
            if finding == Finding::NoAcls {
                finding = Finding::NoRule;
            }
            for principal in question.principals() {
                let subject = Subject { principal: Some(principal), ..pattern };
                let Some(rules) = self.rules.get(&subject) else { continue };
                for (hosts, (permission, operation)) in rules.covering(question.host) {
                    let rule = Finding::Rule(Rule { permission, operation, hosts, subject });
                    match permission {
                        Permission::Deny if operation.includes(question.operation) => return rule,
                        Permission::Allow if operation.implies(question.operation) => finding = rule,
                        _ => {}
                    }
                }
            }
        }
        finding
    }

    /// Whether the question is denied for every name that begins with its resource's, or with
    /// `is_prefix` false for that name.
    pub fn denies(&self, question: &Question, is_prefix: bool) -> bool {
        let patterns = self.covering(question.resource.kind, question.resource.name);
        let is_wide = |it: &Subject| it.pattern_type == PatternType::Prefixed as i8 || it.name == WILDCARD;
        patterns
            .filter(|pattern| !is_prefix || is_wide(pattern))
            .flat_map(|pattern| question.principals().map(|it| Subject { principal: Some(it), ..pattern }))
            .filter_map(|subject| self.rules.get(&subject))
            .flat_map(|rules| rules.covering(question.host))
            .any(|(_, (permission, operation))| {
                permission == Permission::Deny && operation.includes(question.operation)
            })
    }

    /// The names of the patterns that cover `name`. One may come twice.
    pub fn names_covering<'a>(&self, kind: ResourceType, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.covering(kind, name).map(|pattern| pattern.name)
    }

    fn covering<'a>(&self, kind: ResourceType, name: &'a str) -> impl Iterator<Item = Subject<'a>> {
        let resource_type = kind as i8;
        let lengths = self.prefix_lengths.values().filter(move |(of, _)| *of == resource_type);
        let prefixes =
            lengths.filter_map(move |(_, length)| Some((PatternType::Prefixed, name.get(..length)?)));
        [(PatternType::Literal, name), (PatternType::Literal, WILDCARD)]
            .into_iter()
            .chain(prefixes)
            .map(move |(pattern, name)| Subject {
                resource_type,
                pattern_type: pattern as i8,
                name,
                principal: None,
            })
            .filter(|pattern| self.patterns.contains_key(pattern))
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.rules.is_empty() && self.prefix_lengths.is_empty()
    }
}

impl Rules {
    fn change(&mut self, hosts: Hosts, grant: (Permission, Operation), change: Change) {
        let Hosts::Network(network) = hosts else { return self.anywhere.change(grant, change) };
        self.network_lengths.change(network.prefix_len(), change);
        let grants = self.networks.entry(network).or_default();
        grants.change(grant, change);
        if grants.is_empty() {
            self.networks.remove(&network);
        }
    }

    fn covering(&self, client: IpAddr) -> impl Iterator<Item = (Hosts, (Permission, Operation))> {
        let networks = self.network_lengths.values().filter_map(move |length| {
            let network = IpNet::new(client, length).ok()?.trunc();
            Some((Hosts::Network(network), self.networks.get(&network)?))
        });
        let all = std::iter::once((Hosts::All, &self.anywhere)).chain(networks);
        all.flat_map(|(hosts, grants)| grants.values().map(move |grant| (hosts, grant)))
    }
}

impl<T: Copy + PartialEq> Tally<T> {
    fn change(&mut self, value: T, change: Change) {
        let mut counts = self.0.as_deref().unwrap_or_default().to_vec();
        match counts.iter_mut().find(|(known, _)| *known == value) {
            Some((_, count)) => *count = change.of(*count),
            None => counts.push((value, change.of(0))),
        }
        counts.retain(|(_, count)| *count > 0);
        self.0 = (!counts.is_empty()).then(|| counts.into());
    }

    fn values(&self) -> impl Iterator<Item = T> {
        self.0.as_deref().unwrap_or_default().iter().map(|(value, _)| *value)
    }

    fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl Change {
    fn of(self, count: usize) -> usize {
        match self {
            Self::Add => count + 1,
            Self::Remove => count.checked_sub(1).expect("only what was added is removed"),
        }
    }
}

impl<const WITH_PRINCIPAL: bool> Key<WITH_PRINCIPAL> {
    fn subject(&self) -> Subject<'_> {
        let Acl { resource_type, pattern_type, resource_name, principal, .. } = &*self.0;
        let principal = if WITH_PRINCIPAL { principal.split_once(':') } else { None };
        Subject { resource_type: *resource_type, pattern_type: *pattern_type, name: resource_name, principal }
    }
}

impl<const WITH_PRINCIPAL: bool> Hash for Key<WITH_PRINCIPAL> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.subject().hash(state);
    }
}

impl<const WITH_PRINCIPAL: bool> PartialEq for Key<WITH_PRINCIPAL> {
    fn eq(&self, other: &Self) -> bool {
        self.subject() == other.subject()
    }
}

impl<const WITH_PRINCIPAL: bool> Eq for Key<WITH_PRINCIPAL> {}

impl<const WITH_PRINCIPAL: bool> Equivalent<Key<WITH_PRINCIPAL>> for Subject<'_> {
    fn equivalent(&self, key: &Key<WITH_PRINCIPAL>) -> bool {
        *self == key.subject()
    }
}

impl fmt::Display for Rule<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { permission, operation, hosts, subject } = self;
        let (kind, name) = subject.principal.unwrap_or_default();
        let reach = if subject.pattern_type == PatternType::Prefixed as i8 { "the prefix " } else { "" };
        let (permission, operation) = (permission.name(), operation.name());
        write!(
            f,
            "the ACL {permission} {operation} on {reach}{} for {kind}:{name} from {hosts}",
            subject.name
        )
    }
}
