//! A value for each of some offsets, kept as runs. Compaction can leave runs of millions.

use std::collections::BTreeMap;
use std::ops::Range;

/// By first offset, each with its end. Neighbours that are equal are one.
pub struct Spans<T>(BTreeMap<i64, (i64, T)>);

impl<T> Default for Spans<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Clone + PartialEq> Spans<T> {
    pub fn iter(&self) -> impl Iterator<Item = (Range<i64>, &T)> {
        self.0.iter().map(|(&first, (end, value))| (first..*end, value))
    }

    /// All of `range` in pieces, each with its value if it has one.
    pub fn pieces(&self, range: Range<i64>) -> impl Iterator<Item = (Range<i64>, Option<&T>)> {
        let mut at = range.start;
        std::iter::from_fn(move || {
            let (end, value) = match self.0.range(..=at).next_back().filter(|(_, (end, _))| *end > at) {
                _ if at >= range.end => return None,
                Some((_, (end, value))) => (*end, Some(value)),
                None => (self.0.range(at..).next().map_or(range.end, |(&first, _)| first), None),
            };
            Some((std::mem::replace(&mut at, end.min(range.end))..at, value))
        })
    }

    pub fn set(&mut self, range: Range<i64>, value: T) {
        if range.is_empty() {
            return;
        }
        self.clear(range.clone());
        let mut end = range.end;
        if self.0.get(&end).is_some_and(|(_, next)| *next == value) {
            end = self.0.remove(&end).map_or(end, |(end, _)| end);
        }
        match self.0.range_mut(..range.start).next_back() {
            Some((_, (last_end, last))) if *last_end == range.start && *last == value => *last_end = end,
            _ => drop(self.0.insert(range.start, (end, value))),
        }
    }

    pub fn clear(&mut self, range: Range<i64>) {
        self.split_at(range.start);
        self.split_at(range.end);
        self.0.extract_if(range, |_, _| true).for_each(drop);
    }

    fn split_at(&mut self, at: i64) {
        if let Some((_, (end, value))) = self.0.range_mut(..at).next_back().filter(|(_, (end, _))| *end > at)
        {
            let rest = (std::mem::replace(end, at), value.clone());
            self.0.insert(at, rest);
        }
    }
}
