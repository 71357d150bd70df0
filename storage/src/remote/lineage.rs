//! Which remote segments hold a log's own records, and not those of a leader whose log has since been overruled.

use std::ops::Range;
use std::sync::Arc;

use klamm_protocol::Offset;

use super::{Catalog, RemoteSegment};
use crate::epochs::Epochs;

/// A log's offsets and epochs at one moment.
#[derive(Debug, Clone)]
pub struct Lineage {
    pub start: Offset,
    pub local_start: Offset,
    pub end: Offset,
    pub(crate) epochs: Epochs,
}

/// Offsets at which a segment has the log's records.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub segment: Arc<RemoteSegment>,
    pub offsets: Range<Offset>,
}

impl Lineage {
    /// The longest that begins at `offset`.
    pub fn stretch_at(&self, catalog: &Catalog, offset: Offset) -> Option<Stretch> {
        self.stretches_at(catalog, offset).max_by_key(|stretch| stretch.offsets.end)
    }

    /// The stretches that follow each other from the start, up to the local part or to the first gap.
    pub(crate) fn remote_part(&self, catalog: &Catalog) -> Vec<Stretch> {
        let next = |at: Offset| (at < self.local_start).then(|| self.stretch_at(catalog, at)).flatten();
        std::iter::successors(next(self.start), |last| next(last.offsets.end)).collect()
    }

    /// How far whole segments cover the local part without a gap. A follower can begin only after such a one.
    pub fn copied_end(&self, catalog: &Catalog) -> Offset {
        let next = |&at: &Offset| {
            self.stretches_at(catalog, at).filter(Stretch::is_whole).map(|it| it.offsets.end).max()
        };
        std::iter::successors(Some(self.local_start), next).last().unwrap_or(self.local_start)
    }

    fn stretches_at(&self, catalog: &Catalog, offset: Offset) -> impl Iterator<Item = Stretch> {
        let all = catalog.copies_of(offset).map(move |segment| {
            let end = self.epochs.agreement(&segment.epochs, offset..segment.offsets.end.min(self.end));
            Stretch { segment: segment.clone(), offsets: offset..end }
        });
        all.filter(|stretch| !stretch.offsets.is_empty())
    }
}

impl Stretch {
    /// Whether it reaches its segment's end, so that the producers' state there is the log's too.
    pub fn is_whole(&self) -> bool {
        self.offsets.end == self.segment.offsets.end
    }
}
