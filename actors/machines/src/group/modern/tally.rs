//! Counts that are kept up to date as members come, change and go.

use std::borrow::Borrow;

use imbl::OrdMap;

/// How many members have each of some things.
#[derive(Clone)]
pub struct Tally<T>(OrdMap<T, usize>);

impl<T> Default for Tally<T> {
    fn default() -> Self {
        Self(OrdMap::new())
    }
}

impl<T: Ord + Clone> Tally<T> {
    pub fn replace(&mut self, before: impl IntoIterator<Item = T>, after: impl IntoIterator<Item = T>) {
        after.into_iter().for_each(|item| *self.0.entry(item).or_default() += 1);
        for item in before {
            match self.0.get_mut(&item) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.0.remove(&item)),
            }
        }
    }

    pub fn count<Q: Ord + ?Sized>(&self, item: &Q) -> usize
    where
        T: Borrow<Q>,
    {
        self.0.get(item).copied().unwrap_or(0)
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.0.keys()
    }
}
