//! A follower whose log the leader can no longer continue fetches a snapshot in its place, a piece at a time.

use klamm_config::limits::quorum::MAX_SNAPSHOT_BYTES;
use klamm_protocol::records::control::ControlRecord;

use super::messages::{FetchSnapshot, LogEnd};
use super::{Follow, Raft};

/// It outlasts an election that came to nothing, but not the epoch.
#[derive(Debug, Clone, Copy)]
pub(super) struct Download {
    snapshot: LogEnd,
    position: u64,
    size_bytes: Option<u64>,
}

impl Raft {
    /// Takes a snapshot that has been fetched whole and found sound, and says whether it still replaces the log.
    ///
    /// If so, the caller durably starts the log afresh behind it, before anything else.
    #[must_use]
    pub fn snapshot_fetched(&mut self, snapshot: LogEnd, control: &[ControlRecord]) -> bool {
        let is_wanted = self.download.take_if(|it| it.snapshot == snapshot && it.is_whole()).is_some();
        if is_wanted {
            (self.log_end, self.synced_end) = (snapshot, snapshot.offset);
            self.history.restore(control);
        }
        is_wanted
    }

    /// The leader will be asked afresh what to fetch.
    pub fn abandon_snapshot(&mut self) {
        self.download = None;
    }

    /// A snapshot that this log covers already would take away records that a commit may rest on.
    pub(super) fn begin_download(&mut self, snapshot: LogEnd) -> Option<Follow> {
        let is_ahead = snapshot.offset > self.log_end.offset || snapshot.epoch > self.log_end.epoch;
        (is_ahead && snapshot.epoch <= self.election.epoch).then(|| {
            self.download = Some(Download { snapshot, position: 0, size_bytes: None });
            Follow::Nothing
        })
    }

    pub(super) fn piece_request(&self, download: Download) -> Option<FetchSnapshot> {
        let Download { snapshot, position, .. } = download;
        let (replica, epoch) = (self.local.key, self.election.epoch);
        (!download.is_whole()).then_some(FetchSnapshot { replica, epoch, snapshot, position })
    }

    pub(super) fn take_piece(&mut self, piece_bytes: u64, size_bytes: u64) -> Option<Follow> {
        let Download { snapshot, position, size_bytes: announced } = self.download.take()?;
        let is_sound = size_bytes <= MAX_SNAPSHOT_BYTES
            && announced.is_none_or(|announced| announced == size_bytes)
            && (1..=size_bytes.saturating_sub(position)).contains(&piece_bytes);
        is_sound.then(|| {
            let download =
                Download { snapshot, position: position + piece_bytes, size_bytes: Some(size_bytes) };
            self.download = Some(download);
            Follow::KeepPiece { snapshot, position, is_last: download.is_whole() }
        })
    }
}

impl Download {
    fn is_whole(self) -> bool {
        self.size_bytes == Some(self.position)
    }
}
