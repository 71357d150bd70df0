//! `meta.properties`, which says whose a log directory is.

use std::io::ErrorKind;
use std::path::Path;
use std::str::FromStr;

use klamm_protocol::{ClusterId, DirectoryId, NodeId};

use crate::disk::{create_dirs, read_text, replace_file};
use crate::{Disk, OpenMode, StorageError};

const FILE_NAME: &str = "meta.properties";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MetaProperties {
    pub cluster_id: ClusterId,
    pub node_id: NodeId,
    /// `MIGRATING` in a file from before Kafka 3.7, until the directory is opened.
    pub directory_id: DirectoryId,
}

impl MetaProperties {
    /// Reads the file in the log directory `dir`. `None` means that the directory is not formatted.
    pub fn read(disk: &dyn Disk, dir: &Path) -> Result<Option<Self>, StorageError> {
        let path = dir.join(FILE_NAME);
        let Some(text) = read_text(disk, &path)? else { return Ok(None) };
        Self::parse(&text).map(Some).map_err(|what| StorageError::corrupt(&path, what))
    }

    /// Writes the file durably, and creates the log directory `dir` if need be.
    pub fn write(&self, disk: &dyn Disk, dir: &Path) -> Result<(), StorageError> {
        let Self { cluster_id, node_id, directory_id } = self;
        let cluster_id = escape(cluster_id.as_str());
        let text = format!(
            "#\ncluster.id={cluster_id}\ndirectory.id={directory_id}\nnode.id={node_id}\nversion=1\n"
        );
        create_dirs(disk, dir)?;
        replace_file(disk, &dir.join(FILE_NAME), text.as_bytes())
    }

    /// Whether the file is known to be missing. Any other failure says nothing of that.
    pub(super) fn is_gone(disk: &dyn Disk, dir: &Path) -> bool {
        let opened = disk.open(&dir.join(FILE_NAME), OpenMode::Read);
        opened.is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let id_key = match parsed::<u8>(text, "version")?.unwrap_or(0) {
            // A broker that was moved from ZooKeeper keeps this one.
            0 => "broker.id",
            1 => "node.id",
            version => return Err(format!("it has version {version}, and Klamm reads versions 0 and 1")),
        };
        let cluster_id: String = parsed(text, "cluster.id")?.ok_or("it has no cluster.id")?;
        Ok(Self {
            cluster_id: ClusterId::new(&cluster_id),
            node_id: NodeId(parsed(text, id_key)?.ok_or_else(|| format!("it has no {id_key}"))?),
            directory_id: parsed(text, "directory.id")?.unwrap_or(DirectoryId::MIGRATING),
        })
    }
}

fn parsed<T: FromStr>(text: &str, key: &str) -> Result<Option<T>, String> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
    let Some((_, value)) = pairs.rfind(|(name, _)| name.trim() == key) else { return Ok(None) };
    let value = unescape(value.trim());
    value.parse().map(Some).map_err(|_| format!("{key} cannot be {value:?}"))
}

/// A cluster id may be any text, so whatever is not plain goes in Java's `\uXXXX` form.
fn escape(text: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii_graphic() && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04X}"),
    };
    text.encode_utf16().map(escaped).collect()
}

fn unescape(text: &str) -> String {
    let (mut units, mut rest) = (Vec::new(), text.chars());
    while let Some(next) = rest.next() {
        let literal = match (next == '\\').then(|| rest.next()).flatten() {
            Some('u') => {
                units.extend(u16::from_str_radix(&rest.by_ref().take(4).collect::<String>(), 16));
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            escaped => escaped.unwrap_or(next),
        };
        units.extend_from_slice(literal.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}
