//! The supervision tree, a level at a time, so that no answer grows with the node.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use super::listing::{Listing, Window};
use crate::runtime::{ActorReport, Registry, escaped_name, unescaped_name};

#[derive(Serialize)]
pub(super) struct Branch {
    path: String,
    name: String,
    kind: &'static str,
    state: &'static str,
    restarts: u64,
    mailbox: usize,
    cause: Option<String>,
    below: Sums,
}

/// Over all descendants.
#[derive(Default, Serialize)]
struct Sums {
    children: usize,
    actors: usize,
    restarts: u64,
    mailbox: usize,
    troubled: usize,
}

/// The children of `parent`, or else, from anywhere in the tree, those that are in trouble or are searched for.
pub(super) fn list(actors: &Registry, parent: &str, in_trouble: bool, window: &Window) -> Listing<Branch> {
    if in_trouble || !window.search.is_empty() {
        let escaped = escaped_name(&window.search);
        let mut found = actors.report_where(|path| window.wants(path) || path.contains(&escaped));
        found.retain(|actor| !in_trouble || is_troubled(actor));
        found.sort_unstable_by(|a, b| rank(is_troubled(a), &a.path).cmp(&rank(is_troubled(b), &b.path)));
        return window.cut(found).map(|actor| Branch::of(&actor.path, Some(&actor), Sums::default()));
    }
    let prefix = format!("{}/", parent.trim_end_matches('/'));
    children(
        &prefix,
        &actors.report_where(|path| path.len() > prefix.len() && path.starts_with(&prefix)),
        window,
    )
}

fn children(prefix: &str, descendants: &[ActorReport], window: &Window) -> Listing<Branch> {
    let mut children = HashMap::<&str, (Option<&ActorReport>, Sums)>::new();
    let mut grandchildren = HashSet::new();
    for actor in descendants {
        let mut ends = actor.path[prefix.len()..].match_indices('/').map(|(at, _)| prefix.len() + at);
        let Some(end) = ends.next() else {
            children.entry(&actor.path).or_default().0 = Some(actor);
            continue;
        };
        let (_, sums) = children.entry(&actor.path[..end]).or_default();
        sums.children +=
            usize::from(grandchildren.insert(&actor.path[..ends.next().unwrap_or(actor.path.len())]));
        sums.actors += 1;
        sums.restarts += actor.restarts;
        sums.mailbox += actor.mailbox;
        sums.troubled += usize::from(is_troubled(actor));
    }
    let mut children: Vec<_> = children.into_iter().collect();
    children.sort_by_cached_key(|(path, (actor, sums))| {
        rank(sums.troubled > 0 || actor.is_some_and(is_troubled), path)
    });
    window.cut(children).map(|(path, (actor, sums))| Branch::of(path, actor, sums))
}

/// Trouble comes first, and `orders-9` before `orders-10`.
fn rank(is_troubled: bool, path: &str) -> (bool, &str, usize, &str) {
    (!is_troubled, path.trim_end_matches(|it: char| it.is_ascii_digit()), path.len(), path)
}

fn is_troubled(actor: &ActorReport) -> bool {
    matches!(actor.state, "quarantined" | "stuck" | "restarting")
}

impl Branch {
    /// A path without an actor is a pool: the children of one kind that an actor supervises.
    fn of(path: &str, actor: Option<&ActorReport>, below: Sums) -> Self {
        Self {
            name: unescaped_name(path.rsplit('/').next().unwrap_or_default()),
            path: path.to_owned(),
            kind: actor.map_or("pool", |it| it.kind),
            state: actor.map_or("running", |it| it.state),
            restarts: actor.map_or(0, |it| it.restarts),
            mailbox: actor.map_or(0, |it| it.mailbox),
            cause: actor.and_then(|it| it.cause.clone()),
            below,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_sums_what_is_below_and_shows_trouble_first() {
        let actor = |path: &str, state| ActorReport {
            path: path.into(),
            kind: "k",
            state,
            restarts: 2,
            mailbox: 1,
            cause: None,
        };
        let all = [
            actor("/a/t-10", "running"),
            actor("/a/t-9", "running"),
            actor("/a/%3Cb%3E/x", "running"),
            actor("/a/%3Cb%3E/x/y", "running"),
            actor("/a/z/x", "quarantined"),
        ];
        let listing = children("/a/", &all, &Window { search: String::new(), offset: 0, limit: 3 });
        let shown: Vec<_> = listing
            .items
            .iter()
            .map(|it| (&*it.name, it.kind, it.below.children, it.below.restarts))
            .collect();
        assert_eq!(
            (listing.total, &shown[..]),
            (4, &[("z", "pool", 1, 2), ("<b>", "pool", 1, 4), ("t-9", "k", 0, 0)][..])
        );
    }
}
