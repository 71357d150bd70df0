//! Finds the prefix that a name bears, among prefixes of which none begins another.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

#[derive(Debug, PartialEq)]
pub(super) struct Prefixes<T>(BTreeMap<String, T>);

impl<T> Prefixes<T> {
    pub fn of(&self, name: &str) -> Option<&T> {
        let (prefix, value) = self.0.range::<str, _>((Unbounded, Included(name))).next_back()?;
        name.starts_with(prefix).then_some(value)
    }

    pub fn has_longer(&self, start: &str) -> bool {
        self.0
            .range::<str, _>((Included(start), Unbounded))
            .next()
            .is_some_and(|(it, _)| it.starts_with(start))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Of two that overlap, the shorter one covers both.
impl<T> FromIterator<(String, T)> for Prefixes<T> {
    fn from_iter<I: IntoIterator<Item = (String, T)>>(all: I) -> Self {
        let mut kept = Self::default();
        for (prefix, value) in BTreeMap::from_iter(all) {
            if kept.of(&prefix).is_none() {
                kept.0.insert(prefix, value);
            }
        }
        kept
    }
}

impl<T> Default for Prefixes<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}
