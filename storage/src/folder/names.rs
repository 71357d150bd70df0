//! What the files in a log's folder are called.

use klamm_protocol::Offset;

use crate::DirEntry;

/// Retention renames a segment so while it waits for its removal. Opening the log removes it too.
pub const DELETED_SUFFIX: &str = ".deleted";

/// The cleaner writes a segment under this suffix, and renames it to `SWAP_SUFFIX` once it is whole.
pub const CLEANED_SUFFIX: &str = ".cleaned";
pub const SWAP_SUFFIX: &str = ".swap";

/// While a folder has this empty file, its log opens only if every batch is sound. Kafka passes over it.
pub const SUSPECT_FILE: &str = "klamm-suspect";

/// An empty file beside the metadata log. Kafka removes whatever ends in `DELETED_SUFFIX` when it opens a log, and
/// Klamm spares this one, so it is there only if Klamm was the last to open it.
pub const OURS_FILE: &str = "klamm-was-last.deleted";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogFile {
    Records(Offset),
    OffsetIndex(Offset),
    TimeIndex(Offset),
    TransactionIndex(Offset),
    Snapshot(Offset),
    /// Empty. A tiered log has given up all that lies before this, so the remote tier need not have it.
    Start(Offset),
    Bookmarks,
    Epochs,
    PartitionMetadata,
}

impl LogFile {
    /// Recognises the files that are named after an offset.
    pub fn parse(name: &str) -> Option<Self> {
        let (digits, extension) = name.split_once('.')?;
        let offset = Offset::known(digits.parse().ok()?)?;
        let file = match extension {
            "log" => Self::Records(offset),
            "index" => Self::OffsetIndex(offset),
            "timeindex" => Self::TimeIndex(offset),
            "txnindex" => Self::TransactionIndex(offset),
            "snapshot" => Self::Snapshot(offset),
            "klamm-start" => Self::Start(offset),
            _ => return None,
        };
        (file.name() == name).then_some(file)
    }

    /// The base offsets of the segments in a folder that has these entries, in order.
    pub fn bases_among(entries: &[DirEntry]) -> Vec<Offset> {
        let files = entries.iter().filter_map(|entry| Self::parse(&entry.name));
        let mut bases: Vec<_> =
            files.filter(|file| matches!(file, Self::Records(_))).filter_map(Self::segment).collect();
        bases.sort_unstable();
        bases
    }

    /// The files that make up a segment, with its batches last.
    pub fn parts_of(base: Offset) -> [Self; 4] {
        [Self::OffsetIndex(base), Self::TimeIndex(base), Self::TransactionIndex(base), Self::Records(base)]
    }

    /// The base offset of the segment that the file is a part of.
    pub fn segment(self) -> Option<Offset> {
        match self {
            Self::Records(base)
            | Self::OffsetIndex(base)
            | Self::TimeIndex(base)
            | Self::TransactionIndex(base) => Some(base),
            Self::Snapshot(_) | Self::Start(_) | Self::Bookmarks | Self::Epochs | Self::PartitionMetadata => {
                None
            }
        }
    }

    pub fn name(self) -> String {
        match self {
            Self::Records(base) => format!("{:020}.log", base.0),
            Self::OffsetIndex(base) => format!("{:020}.index", base.0),
            Self::TimeIndex(base) => format!("{:020}.timeindex", base.0),
            Self::TransactionIndex(base) => format!("{:020}.txnindex", base.0),
            Self::Snapshot(offset) => format!("{:020}.snapshot", offset.0),
            Self::Start(offset) => format!("{:020}.klamm-start", offset.0),
            Self::Bookmarks => "klamm-bookmarks".to_owned(),
            Self::Epochs => "leader-epoch-checkpoint".to_owned(),
            Self::PartitionMetadata => "partition.metadata".to_owned(),
        }
    }
}
