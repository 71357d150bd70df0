//! All of a cluster's ACLs. A clone shares them, and a change costs in proportion to itself.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::index::{Change, Index};
use super::{
    ANY, Acl, AclId, Filter, Finding, Hosts, MATCH, Operation, Permission, Question, Resource, ResourceType,
};

#[derive(Clone, Default)]
pub struct Acls {
    by_id: OrdMap<AclId, Arc<Acl>>,
    /// Each ACL twice: under `None` among all, and under its principal among that one's.
    sorted: OrdSet<Place>,
    index: Index,
}

type Place = (Option<Arc<str>>, Arc<Acl>, AclId);

impl Acls {
    pub fn insert(&mut self, id: AclId, acl: Acl) {
        self.remove(id);
        let acl = Arc::new(acl);
        self.index.change(&acl, Change::Add);
        self.sorted.extend(places(id, &acl));
        self.by_id.insert(id, acl);
    }

    pub fn remove(&mut self, id: AclId) {
        let Some(acl) = self.by_id.remove(&id) else { return };
        self.index.change(&acl, Change::Remove);
        for place in places(id, &acl) {
            self.sorted.remove(&place);
        }
    }

    pub fn count(&self) -> usize {
        self.by_id.len()
    }

    pub fn has_id(&self, id: AclId) -> bool {
        self.by_id.contains_key(&id)
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.from(None, acl.clone()).next().is_some_and(|(_, first)| first == acl)
    }

    /// In order of id.
    pub fn iter(&self) -> impl Iterator<Item = (AclId, &Acl)> {
        self.by_id.iter().map(|(id, acl)| (*id, &**acl))
    }

    /// It allocates nothing.
    pub(super) fn find<'a>(&self, question: &Question<'a>) -> Finding<'a> {
        self.index.find(question)
    }

    /// Whether the question would be granted by an ACL for some resource of its type, whatever its name.
    ///
    /// As in Kafka, an operation that is only implied does not count.
    pub(super) fn allow_any(&self, question: &Question) -> bool {
        let kind = question.resource.kind;
        let grants = |acl: &Acl| {
            acl.permission == Permission::Allow as i8
                && Operation::from_code(acl.operation).is_some_and(|it| it.includes(question.operation))
                && Hosts::parse(&acl.host).is_some_and(|hosts| hosts.cover(question.host))
        };
        question.principals().into_iter().any(|(of, name)| {
            let own = self.section(Some(format!("{of}:{name}").into()), kind, None);
            own.filter(|(_, acl)| grants(acl)).any(|(_, acl)| {
                let name = if acl.is_wildcard() { "" } else { &acl.resource_name };
                let question = Question { resource: Resource { kind, name }, ..*question };
                !self.index.denies(&question, acl.is_prefixed() || acl.is_wildcard())
            })
        })
    }

    /// Those that `filter` may match, in order of resource. Its name and its principal narrow them down.
    pub fn candidates<'a>(&'a self, filter: &Filter<'a>) -> impl Iterator<Item = (AclId, &'a Acl)> + use<'a> {
        let (filter, principal) = (*filter, filter.principal.map(Arc::<str>::from));
        let kinds =
            ResourceType::ALL.into_iter().filter(move |it| [ANY, *it as i8].contains(&filter.resource_type));
        kinds.flat_map(move |kind| {
            let names: BTreeSet<Option<&str>> = match filter.resource_name {
                Some(name) if filter.pattern_type == MATCH => {
                    self.index.names_covering(kind, name).map(Some).collect()
                }
                name => [name].into(),
            };
            let principal = principal.clone();
            names.into_iter().flat_map(move |name| self.section(principal.clone(), kind, name))
        })
    }

    fn section<'a>(
        &'a self,
        principal: Option<Arc<str>>,
        kind: ResourceType,
        name: Option<&'a str>,
    ) -> impl Iterator<Item = (AclId, &'a Acl)> {
        let (resource_type, resource_name) = (kind as i8, name.unwrap_or_default().into());
        let first = Acl { resource_type, resource_name, pattern_type: i8::MIN, ..Acl::default() };
        self.from(principal, first).take_while(move |(_, acl)| {
            acl.resource_type == resource_type && name.is_none_or(|name| name == &*acl.resource_name)
        })
    }

    fn from(&self, principal: Option<Arc<str>>, first: Acl) -> impl Iterator<Item = (AclId, &Acl)> {
        let later = self.sorted.range((principal.clone(), Arc::new(first), AclId::nil())..);
        later.take_while(move |(under, ..)| *under == principal).map(|(_, acl, id)| (*id, &**acl))
    }

    #[cfg(test)]
    pub(super) fn holds_nothing(&self) -> bool {
        self.by_id.is_empty() && self.sorted.is_empty() && self.index.is_empty()
    }
}

fn places(id: AclId, acl: &Arc<Acl>) -> [Place; 2] {
    [None, Some(acl.principal.clone())].map(|under| (under, acl.clone(), id))
}

impl PartialEq for Acls {
    fn eq(&self, other: &Self) -> bool {
        self.by_id == other.by_id
    }
}

impl fmt::Debug for Acls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.by_id.fmt(f)
    }
}
