//! What a log does about its remote part: it notes what has been copied, and keeps both retentions.

use klamm_config::Extent;
use klamm_protocol::Offset;

use super::Log;
use super::retention::Expiry;
use crate::remote::{Catalog, Lineage};

impl Log {
    pub fn lineage(&self) -> Lineage {
        let (start, local_start) = (self.start, self.local_start_offset());
        Lineage { start, local_start, end: self.written_end, epochs: self.epochs.clone() }
    }

    /// Takes note of which local segments have a finished copy.
    pub fn note_copies(&mut self, catalog: &Catalog) {
        if self.config.tier.is_some() {
            self.recover_epochs(catalog);
            self.copied_end = self.lineage().copied_end(catalog);
        }
    }

    /// The count and the size of the closed segments that have no copy yet.
    pub fn copy_lag(&self) -> (u64, u64) {
        self.closed_after(self.copied_end.max(self.start))
            .fold((0, 0), |(count, bytes), nth| (count + 1, bytes + self.segments[nth].size_bytes))
    }

    /// Moves the start past what the total retention no longer keeps, remote or local. Only a leader does that.
    pub fn expire_whole(&mut self, catalog: &Catalog, high_watermark: Offset, now_ms: i64) {
        if self.config.tier.is_none() {
            return;
        }
        self.skip_deleted(catalog);
        let (lineage, local_start) = (self.lineage(), self.local_start_offset());
        let remote = lineage.remote_part(catalog);
        // Nothing is known of what lies in a gap, so retention stops before one.
        let is_joined = remote.last().map_or(self.start, |last| last.offsets.end) >= local_start;
        let remote = remote
            .iter()
            .map(|it| (it.offsets.end.min(local_start), it.segment.size_bytes, it.segment.newest_ms));
        let mut pieces: Vec<_> = remote.collect();
        let known = pieces.len() + if is_joined { self.segments.len() } else { 0 };
        pieces.extend(self.local_pieces(now_ms));
        let expired = expired_ends(&pieces, self.config.retention(), now_ms)
            .take(known)
            .take_while(|&end| end <= high_watermark);
        if let Some(start) = expired.last() {
            if start == self.end_offset() {
                self.close_segment();
            }
            self.hide_before(start);
        }
    }

    /// Gives up the oldest segments that local retention no longer keeps, as far as they have been copied.
    pub(super) fn expire_local_segments(&mut self, high_watermark: Offset, now_ms: i64) {
        let Some(tier) = self.config.tier.filter(|tier| tier.copies) else { return };
        let pieces = self.local_pieces(now_ms);
        // The epochs and the producers' snapshot must be durable before the batches go from which they came.
        let bound = self.copied_end.min(high_watermark).min(self.synced_end_offset());
        let mut expired = expired_ends(&pieces, tier.local_retention, now_ms).peekable();
        while let Some(end) = expired.next_if(|&end| end <= bound) {
            self.local_floor = self.local_floor.max(end);
        }
        // The last segment can be copied only once it is closed.
        if expired.last() == Some(self.end_offset()) && self.end_offset() <= high_watermark {
            self.close_segment();
        }
    }

    pub(super) fn forget_copies(&mut self) {
        (self.copied_end, self.local_floor) = (Offset::NONE, Offset::NONE);
    }

    /// The places of the closed segments that reach beyond `offset`.
    pub(super) fn closed_after(&self, offset: Offset) -> impl Iterator<Item = usize> {
        (0..self.segments.len() - 1).filter(move |&nth| self.segments[nth + 1].base() > offset)
    }

    /// For each segment: where the next begins, its size, and its age for retention.
    fn local_pieces(&mut self, now_ms: i64) -> Vec<(Offset, u64, i64)> {
        let ends: Vec<_> =
            self.segments[1..].iter().map(|next| next.base()).chain([self.end_offset()]).collect();
        let pieces = self
            .segments
            .iter_mut()
            .zip(ends)
            .map(|(segment, end)| (end, segment.size_bytes, segment.newest_ms_or(now_ms)));
        pieces.collect()
    }

    /// The checkpoint of the start may be older than a deletion, here or on an earlier leader.
    fn skip_deleted(&mut self, catalog: &Catalog) {
        let (lineage, was) = (self.lineage(), self.start);
        let floor = catalog.floor().unwrap_or(was).min(lineage.local_start);
        if was < floor && lineage.stretch_at(catalog, was).is_none() {
            let starts = catalog
                .own()
                .map(|segment| segment.offsets.start)
                .filter(|start| (was..floor).contains(start));
            let start =
                starts.into_iter().find(|&at| lineage.stretch_at(catalog, at).is_some()).unwrap_or(floor);
            tracing::info!(log = %self.name, was = was.0, start = start.0, "a log catches up with deletions in the remote tier");
            self.hide_before(start);
        }
    }

    /// If `leader-epoch-checkpoint` was lost, the latest leader's copies stand in for it.
    fn recover_epochs(&mut self, catalog: &Catalog) {
        loop {
            let first = self.epochs.entries().first().copied();
            let known = first.map_or(self.local_start_offset(), |(_, start)| start);
            if known <= self.start || known > self.local_start_offset() {
                return;
            }
            let candidates = catalog.copies_of(known - 1).map(|it| it.epochs.within(self.start..known));
            let fitting = candidates
                .filter(|it| it.latest().is_some_and(|last| first.is_none_or(|(next, _)| last <= next)));
            let Some(earlier) = fitting.max_by_key(|it| it.latest()) else { return };
            self.epochs = earlier.entries().iter().chain(self.epochs.entries()).copied().collect();
            self.epochs_unsaved = true;
        }
    }
}

/// The ends of the first `pieces`, for as long as each is too old or too much.
fn expired_ends(pieces: &[(Offset, u64, i64)], limit: Extent, now_ms: i64) -> impl Iterator<Item = Offset> {
    let mut expiry = Expiry::new(limit, pieces.iter().map(|piece| piece.1).sum(), now_ms);
    pieces
        .iter()
        .map_while(move |&(end, size_bytes, newest_ms)| expiry.takes(size_bytes, newest_ms).then_some(end))
}
