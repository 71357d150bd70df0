//! One partition's remote segments, as its records in `__remote_log_metadata` tell of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use klamm_protocol::Offset;
use klamm_protocol::records::remote::*;
use uuid::Uuid;

use super::segment::ONLY_IF_UNFINISHED;
use super::{RemoteSegment, State};

/// Segments may overlap, since each leader cuts its log at other offsets.
#[derive(Debug, Clone, Default)]
pub struct Catalog {
    by_start: BTreeMap<(Offset, Uuid), Arc<RemoteSegment>>,
    starts: BTreeMap<Uuid, Offset>,
    /// The most offsets that any has had, which bounds a search.
    longest: i64,
    floor: Option<Offset>,
}

impl Catalog {
    /// The order of the records decides between a leader and its deposed predecessor. One that comes too late
    /// changes nothing.
    pub fn apply(&mut self, record: &RemoteRecord) {
        match record {
            RemoteRecord::Segment(record) => {
                RemoteSegment::announced(record).into_iter().for_each(|it| self.add(it))
            }
            RemoteRecord::Update(update) => self.update(update),
            RemoteRecord::PartitionDelete(_) => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }

    pub fn get(&self, id: Uuid) -> Option<&Arc<RemoteSegment>> {
        self.by_start.get(&(*self.starts.get(&id)?, id))
    }

    /// Those that Klamm has stored, in any state, by their start.
    pub fn own(&self) -> impl Iterator<Item = &Arc<RemoteSegment>> {
        self.by_start.values().filter(|segment| segment.image_offset.is_some())
    }

    /// Whether a Kafka plug-in has stored any that is not being deleted.
    pub fn has_foreign(&self) -> bool {
        self.by_start.values().any(|it| it.image_offset.is_none() && it.state == State::Copied)
    }

    /// Klamm's finished copies that hold `offset`.
    pub(crate) fn copies_of(&self, offset: Offset) -> impl Iterator<Item = &Arc<RemoteSegment>> {
        let earliest = Offset(offset.0.saturating_sub(self.longest));
        let near =
            self.by_start.range((earliest, Uuid::nil())..=(offset, Uuid::max())).map(|(_, segment)| segment);
        near.filter(move |it| {
            it.state == State::Copied && it.image_offset.is_some() && it.offsets.end > offset
        })
    }

    /// What lies before this has been given up on purpose. That no segment is known there proves nothing.
    pub(crate) fn floor(&self) -> Option<Offset> {
        self.floor
    }

    fn add(&mut self, segment: RemoteSegment) {
        let (id, start) = (segment.id, segment.offsets.start);
        if !self.starts.contains_key(&id) {
            self.longest = self.longest.max(segment.offsets.end - start);
            self.floor = self.floor.max(Some(segment.log_start));
            self.starts.insert(id, start);
            self.by_start.insert((start, id), segment.into());
        }
    }

    fn update(&mut self, update: &RemoteLogSegmentMetadataUpdateRecord) {
        let id = update.remote_log_segment_id.id;
        let Some(&start) = self.starts.get(&id) else { return };
        let segment = self.by_start.get_mut(&(start, id)).expect("both maps have every segment");
        let is_unconditional = update.custom_metadata.as_deref() != Some(ONLY_IF_UNFINISHED);
        Arc::make_mut(segment).state = match (segment.state, update.remote_log_segment_state) {
            (State::Copying, COPY_FINISHED) => State::Copied,
            (State::Copying, DELETE_STARTED) => State::Abandoned { since_ms: update.event_timestamp_ms },
            (State::Copied, DELETE_STARTED) if is_unconditional => {
                self.floor = self.floor.max(Some(segment.offsets.end));
                State::Deleting
            }
            (State::Deleting | State::Abandoned { .. }, DELETE_FINISHED) => {
                self.starts.remove(&id);
                self.by_start.remove(&(start, id));
                return;
            }
            _ => return,
        };
    }
}
