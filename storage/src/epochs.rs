//! The offset at which each leader epoch begins: `leader-epoch-checkpoint`.

use std::ops::Range;

use klamm_protocol::{LeaderEpoch, Offset};

use crate::folder::{Folder, LogFile};
use crate::{StorageError, checkpoint};

/// Both the epochs and their start offsets rise strictly.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Epochs(Vec<(LeaderEpoch, Offset)>);

impl Epochs {
    pub fn read(folder: &Folder) -> Result<Self, StorageError> {
        let entries =
            checkpoint::read(folder.disk(), &folder.path_of(LogFile::Epochs), |words| match words {
                [epoch, start] => {
                    LeaderEpoch::known(epoch.parse().ok()?).zip(Offset::known(start.parse().ok()?))
                }
                _ => None,
            })?;
        Ok(entries.into_iter().collect())
    }

    pub fn encode(&self) -> Vec<u8> {
        checkpoint::encode(self.0.iter().map(|(epoch, start)| format!("{epoch} {start}")))
    }

    /// Notes that `epoch` holds from `start` on, and says whether that is news. An epoch without records is replaced.
    pub fn assign(&mut self, epoch: LeaderEpoch, start: Offset) -> bool {
        if epoch < LeaderEpoch::ZERO || self.latest() == Some(epoch) {
            return false;
        }
        self.0.retain(|entry| entry.0 < epoch && entry.1 < start);
        self.0.push((epoch, start));
        true
    }

    /// Forgets the epochs that begin at `end` or later.
    pub fn cut(&mut self, end: Offset) {
        self.0.retain(|entry| entry.1 < end);
    }

    /// Forgets what lies before `start`, and says whether that changes anything.
    pub fn trim(&mut self, start: Offset) -> bool {
        let Some(passed) = self.0.partition_point(|entry| entry.1 <= start).checked_sub(1) else {
            return false;
        };
        self.0.drain(..passed);
        std::mem::replace(&mut self.0[0].1, start) != start || passed > 0
    }

    /// The entries that concern `offsets`, of which the first begins no earlier than they do.
    pub fn within(&self, offsets: Range<Offset>) -> Self {
        let mut part = self.clone();
        part.cut(offsets.end);
        part.trim(offsets.start);
        part
    }

    /// The first of `offsets` to which `other` gives another epoch, or else their end.
    ///
    /// A record's epoch and offset together name it, in every replica.
    pub fn agreement(&self, other: &Self, offsets: Range<Offset>) -> Offset {
        let changes = self.starts_in(&offsets).chain(other.starts_in(&offsets)).chain([offsets.start]);
        changes
            .filter(|&at| self.at(at).is_none() || self.at(at) != other.at(at))
            .min()
            .unwrap_or(offsets.end)
    }

    pub fn entries(&self) -> &[(LeaderEpoch, Offset)] {
        &self.0
    }

    fn starts_in(&self, offsets: &Range<Offset>) -> impl Iterator<Item = Offset> {
        let [first, end] =
            [offsets.start, offsets.end].map(|at| self.0.partition_point(|entry| entry.1 < at));
        self.0[first..end.max(first)].iter().map(|entry| entry.1)
    }

    pub fn latest(&self) -> Option<LeaderEpoch> {
        self.0.last().map(|entry| entry.0)
    }

    /// The latest epoch up to `wanted`, and where the next one begins.
    pub fn end_of(&self, wanted: LeaderEpoch, log_end: Offset) -> Option<(LeaderEpoch, Offset)> {
        if wanted == LeaderEpoch::NONE {
            return None;
        }
        if self.latest() == Some(wanted) {
            return Some((wanted, log_end));
        }
        let (up_to, later) = self.0.split_at(self.0.partition_point(|entry| entry.0 <= wanted));
        Some((up_to.last().map_or(wanted, |entry| entry.0), later.first()?.1))
    }

    pub fn at(&self, offset: Offset) -> Option<LeaderEpoch> {
        self.0[..self.0.partition_point(|entry| entry.1 <= offset)].last().map(|entry| entry.0)
    }
}

impl FromIterator<(LeaderEpoch, Offset)> for Epochs {
    fn from_iter<I: IntoIterator<Item = (LeaderEpoch, Offset)>>(entries: I) -> Self {
        let mut epochs = Self::default();
        entries.into_iter().for_each(|(epoch, start)| _ = epochs.assign(epoch, start));
        epochs
    }
}
