//! The audit trail's file, and the older ones that it is rotated into. Every call blocks.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

pub(super) struct Files {
    pub path: PathBuf,
    pub max_bytes: u64,
    pub max_old: i32,
}

impl Files {
    /// It is opened for each write, so another program may move it away.
    pub fn open(&self) -> io::Result<File> {
        OpenOptions::new().create(true).append(true).mode(0o600).open(&self.path)
    }

    /// Takes whole lines off `lines` as they reach the disk.
    pub fn append(&self, lines: &mut &[u8]) -> io::Result<()> {
        while !lines.is_empty() {
            let mut file = self.open()?;
            let found = file.metadata()?;
            let room = self.max_bytes.saturating_sub(found.len()).min(lines.len() as u64) as usize;
            let is_end = |byte: &u8| *byte == b'\n';
            let end = match lines[..room].iter().rposition(is_end) {
                Some(last) => last + 1,
                None if found.len() == 0 => {
                    lines.iter().position(is_end).map_or(lines.len(), |first| first + 1)
                }
                None => {
                    self.rotate()?;
                    continue;
                }
            };
            // A pipe or a terminal has nothing to sync. Half a line would spoil the next one.
            let written = file
                .write_all(&lines[..end])
                .and_then(|()| if found.is_file() { file.sync_data() } else { Ok(()) });
            written.inspect_err(|_| drop(file.set_len(found.len())))?;
            *lines = &lines[end..];
        }
        Ok(())
    }

    fn rotate(&self) -> io::Result<()> {
        let numbered = |number| {
            if number == 0 { self.path.clone() } else { self.path.with_added_extension(format!("{number}")) }
        };
        (0..self.max_old).rev().try_for_each(|number| {
            match fs::rename(numbered(number), numbered(number + 1)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
                renamed => renamed,
            }
        })
    }
}
