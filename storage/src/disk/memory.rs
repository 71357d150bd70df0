//! A file system in memory that fails, fills up and loses power on request.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, mem};

use parking_lot::{Mutex, MutexGuard};

use super::{DirEntry, Disk, DiskFile, OpenMode};

/// A disk for tests and simulation. Clones share their files.
#[derive(Clone)]
pub struct MemoryDisk(Arc<Mutex<State>>);

struct State {
    /// The root folder comes first. Nodes are never freed, so an open file outlives its name.
    nodes: Vec<Node>,
    locks: BTreeSet<PathBuf>,
    changes_left: Option<u64>,
    free_bytes: Option<u64>,
    syncs_fail: bool,
    counts: Counts,
}

#[derive(Default)]
struct Counts {
    changes: u64,
    syncs: u64,
    read_bytes: u64,
}

enum Node {
    File { now: Vec<u8>, synced: Vec<u8> },
    Dir { now: Names, synced: Names, unsynced: Vec<Relink> },
}

type Names = BTreeMap<String, usize>;

/// Changes to one folder's names that survive a loss of power together or not at all.
type Relink = Vec<(String, Option<usize>)>;

const TOTAL_BYTES: u64 = 1 << 40;

impl MemoryDisk {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State {
            nodes: vec![Node::dir()],
            locks: BTreeSet::new(),
            changes_left: None,
            free_bytes: None,
            syncs_fail: false,
            counts: Counts::default(),
        })))
    }

    /// Lets that many more calls change or sync something, and fails all later ones, as if the process had died.
    pub fn fail_after(&self, changes: Option<u64>) {
        self.0.lock().changes_left = changes;
    }

    /// Lets files grow by that much. A write that does not fit is cut short and fails.
    pub fn set_free_bytes(&self, free_bytes: Option<u64>) {
        self.0.lock().free_bytes = free_bytes;
    }

    pub fn fail_syncs(&self, fail: bool) {
        self.0.lock().syncs_fail = fail;
    }

    /// Keeps all that was synced and an arbitrary part of the rest. `choose(n)` gives a number below `n`.
    pub fn lose_power(&self, mut choose: impl FnMut(usize) -> usize) {
        for node in &mut self.0.lock().nodes {
            match node {
                Node::File { now, synced } if now != synced => {
                    let agreed = now.iter().zip(&*synced).take_while(|(new, old)| new == old).count();
                    let reached = agreed + choose(now.len() - agreed + 1);
                    match choose(4) {
                        0 => now.clone_from(synced),
                        1 => now.truncate(reached),
                        2 => now[reached..].fill(0),
                        _ => {}
                    }
                    synced.clone_from(now);
                }
                Node::File { .. } => {}
                Node::Dir { now, synced, unsynced } => {
                    // Like a journal, a folder keeps its changes in order.
                    let kept = choose(unsynced.len() + 1);
                    unsynced.drain(..).take(kept).for_each(|change| relink(synced, &change));
                    now.clone_from(synced);
                }
            }
        }
    }

    /// How many calls have changed or synced something.
    pub fn changes(&self) -> u64 {
        self.0.lock().counts.changes
    }

    pub fn syncs(&self) -> u64 {
        self.0.lock().counts.syncs
    }

    pub fn read_bytes(&self) -> u64 {
        self.0.lock().counts.read_bytes
    }

    fn change(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        if let Some(left) = &mut state.changes_left {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the disk has stopped"))?;
        }
        state.counts.changes += 1;
        Ok(state)
    }

    fn sync(&self, node: usize) -> io::Result<()> {
        let mut state = self.change()?;
        state.counts.syncs += 1;
        if state.syncs_fail {
            return Err(io::Error::other("the disk cannot sync"));
        }
        match &mut state.nodes[node] {
            Node::File { now, synced } => synced.clone_from(now),
            Node::Dir { now, synced, unsynced } => {
                synced.clone_from(now);
                unsynced.clear();
            }
        }
        Ok(())
    }
}

impl Default for MemoryDisk {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryDisk")
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn DiskFile>> {
        let found = self.0.lock().find(path);
        let node = match (found, mode) {
            (Ok(node), OpenMode::Truncate) => self.change()?.contents(node).map(Vec::clear).map(|()| node)?,
            (Err(_), OpenMode::Create | OpenMode::Truncate) => {
                self.change()?.add(path, Node::File { now: Vec::new(), synced: Vec::new() })?
            }
            (found, _) => found?,
        };
        Ok(Arc::new(MemoryFile { disk: self.clone(), node }))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let state = self.0.lock();
        let is_dir = |node: usize| matches!(state.nodes[node], Node::Dir { .. });
        let names = state.names(state.find(dir)?)?;
        Ok(names.iter().map(|(name, &node)| DirEntry { name: name.clone(), is_dir: is_dir(node) }).collect())
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        if state.find(path).is_ok() { Ok(()) } else { state.add(path, Node::dir()).map(drop) }
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        let node = state.find(from)?;
        let ((old_dir, old_name), (new_dir, new_name)) = (state.place(from)?, state.place(to)?);
        if old_dir != new_dir {
            state.relink(new_dir, vec![(new_name, Some(node))])?;
            return state.relink(old_dir, vec![(old_name, None)]);
        }
        state.relink(old_dir, vec![(old_name, None), (new_name, Some(node))])
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let mut state = self.change()?;
        state.find(path)?;
        let (dir, name) = state.place(path)?;
        state.relink(dir, vec![(name, None)])
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.remove_file(path)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        let node = self.0.lock().find(path)?;
        self.sync(node)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Any + Send + Sync>> {
        if !self.0.lock().locks.insert(path.into()) {
            return Err(ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(MemoryLock { disk: self.clone(), path: path.into() }))
    }

    fn space(&self, _: &Path) -> io::Result<(u64, u64)> {
        Ok((TOTAL_BYTES, self.0.lock().free_bytes.unwrap_or(TOTAL_BYTES)))
    }
}

#[derive(Debug)]
struct MemoryFile {
    disk: MemoryDisk,
    node: usize,
}

impl DiskFile for MemoryFile {
    fn size_bytes(&self) -> io::Result<u64> {
        Ok(self.disk.0.lock().contents(self.node)?.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], position: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.counts.read_bytes += buffer.len() as u64;
        let wanted = position as usize..position as usize + buffer.len();
        buffer.copy_from_slice(state.contents(self.node)?.get(wanted).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_all_at(&self, parts: &mut [IoSlice<'_>], position: u64) -> io::Result<()> {
        let bytes = parts.iter().map(|part| &**part).collect::<Vec<_>>().concat();
        let (start, end) = (position as usize, position as usize + bytes.len());
        let mut state = self.disk.change()?;
        let size = state.contents(self.node)?.len();
        let growth = (end.saturating_sub(size) as u64).min(state.free_bytes.unwrap_or(u64::MAX));
        state.free_bytes = state.free_bytes.map(|free| free - growth);
        let contents = state.contents(self.node)?;
        contents.extend_from_slice(&vec![0; growth as usize]);
        let reached = end.min(contents.len());
        if let Some(room) = contents.get_mut(start..reached) {
            room.copy_from_slice(&bytes[..room.len()]);
        }
        if contents.len() < end { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn truncate(&self, size_bytes: u64) -> io::Result<()> {
        let mut state = self.disk.change()?;
        let freed = (state.contents(self.node)?.len() as u64).saturating_sub(size_bytes);
        state.free_bytes = state.free_bytes.map(|free| free + freed);
        state.contents(self.node).map(|contents| contents.resize(size_bytes as usize, 0))
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.sync(self.node)
    }

    fn as_fd(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}

struct MemoryLock {
    disk: MemoryDisk,
    path: PathBuf,
}

impl Drop for MemoryLock {
    fn drop(&mut self) {
        self.disk.0.lock().locks.remove(&mem::take(&mut self.path));
    }
}

impl Node {
    fn dir() -> Self {
        Self::Dir { now: Names::new(), synced: Names::new(), unsynced: Vec::new() }
    }
}

impl State {
    fn find(&self, path: &Path) -> io::Result<usize> {
        path.components().try_fold(0, |dir, component| match component {
            Component::Normal(name) => {
                Ok(*self.names(dir)?.get(&*name.to_string_lossy()).ok_or(ErrorKind::NotFound)?)
            }
            _ => Ok(dir),
        })
    }

    /// The folder that holds `path`, and its name there.
    fn place(&self, path: &Path) -> io::Result<(usize, String)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.find(parent)?, name.to_string_lossy().into_owned()))
    }

    fn names(&self, node: usize) -> io::Result<&Names> {
        match &self.nodes[node] {
            Node::Dir { now, .. } => Ok(now),
            Node::File { .. } => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn contents(&mut self, node: usize) -> io::Result<&mut Vec<u8>> {
        match &mut self.nodes[node] {
            Node::File { now, .. } => Ok(now),
            Node::Dir { .. } => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn add(&mut self, path: &Path, node: Node) -> io::Result<usize> {
        let ((dir, name), id) = (self.place(path)?, self.nodes.len());
        self.nodes.push(node);
        self.relink(dir, vec![(name, Some(id))]).map(|()| id)
    }

    fn relink(&mut self, dir: usize, change: Relink) -> io::Result<()> {
        let Node::Dir { now, unsynced, .. } = &mut self.nodes[dir] else {
            return Err(ErrorKind::NotADirectory.into());
        };
        relink(now, &change);
        unsynced.push(change);
        Ok(())
    }
}

fn relink(names: &mut Names, change: &Relink) {
    for (name, node) in change {
        match node {
            Some(node) => names.insert(name.clone(), *node),
            None => names.remove(name),
        };
    }
}
