//! Produce and Fetch.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::wire::{Reader, Writer};

/// Places in a batch.
const CHECKSUM: usize = 17;
const CHECKSUMMED: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;

pub struct Topic {
    folder: PathBuf,
    logs: RefCell<Vec<Log>>,
    appended: Notify,
}

struct Log {
    file: Rc<File>,
    /// The offset and the position at which each batch begins, and then those of the end.
    marks: Vec<(i64, u64)>,
}

impl Topic {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, logs: RefCell::default(), appended: Notify::new() }
    }

    pub fn partition_count(&self) -> i32 {
        self.logs.borrow().len() as i32
    }

    pub fn end_offset(&self, index: i32) -> i64 {
        self.logs.borrow()[index as usize].end().0
    }

    pub fn grow_to(&self, partitions: i32) -> io::Result<()> {
        for index in self.partition_count()..partitions {
            let file = File::create_new(self.folder.join(format!("{index}.log")))?.into();
            self.logs.borrow_mut().push(Log { file, marks: vec![(0, 0)] });
        }
        Ok(())
    }

    pub fn produce(&self, mut request: Reader, output: &mut Writer) -> io::Result<()> {
        let (_transaction, _acks, _timeout) = (request.text(), request.short(), request.int());
        let ((name, partitions), mut logs) = (request.only_topic(), self.logs.borrow_mut());
        output.int(1).text(name).int(partitions);
        for _ in 0..partitions {
            let (index, size) = (request.int(), request.int());
            let (log, batch) = (&mut logs[index as usize], request.take(size as usize));
            assert_eq!(Reader(&mut batch[CHECKSUM..]).int() as u32, crc32c::crc32c(&batch[CHECKSUMMED..]));
            let ((offset, position), last) = (log.end(), Reader(&mut batch[LAST_OFFSET_DELTA..]).int());
            batch[..8].copy_from_slice(&offset.to_be_bytes());
            (&*log.file).write_all(batch)?;
            log.marks.push((offset + i64::from(last) + 1, position + size as u64));
            output.int(index).short(0).long(offset).long(-1).long(0);
        }
        output.int(0).end_frame(0);
        self.appended.notify_waiters();
        Ok(())
    }

    /// It leaves in `output` what follows the last records.
    pub async fn fetch(
        &self,
        mut request: Reader<'_>,
        output: &mut Writer,
        socket: &TcpStream,
    ) -> io::Result<()> {
        let (_replica, wait_ms, _least, mut room) =
            (request.int(), request.int(), request.int(), request.int());
        let (_isolation_and_session, (name, partitions)) = (request.take(9), request.only_topic());
        let wanted = (0..partitions).map(|_| {
            let (index, _epoch, from, _start) =
                (request.int(), request.int(), request.long(), request.long());
            (index, from, request.int() as u64)
        });
        let (mut wanted, deadline) =
            (Vec::from_iter(wanted), Instant::now() + Duration::from_millis(wait_ms as u64));
        let has_news = |&(index, from, _): &(i32, i64, u64)| self.end_offset(index) > from;
        while !wanted.iter().any(has_news) && timeout_at(deadline, self.appended.notified()).await.is_ok() {}
        wanted.retain(has_news);

        output.int(0).short(0).int(0).int(1).text(name).int(wanted.len() as i32);
        let regions = wanted.into_iter().map(|(index, from, most_bytes)| {
            let log = &self.logs.borrow()[index as usize];
            let marks = &log.marks[log.marks.partition_point(|&(offset, _)| offset <= from) - 1..];
            let fitting = marks.partition_point(|&(_, position)| position - marks[0].1 <= most_bytes);
            let taken = if room > 0 { fitting.max(2) - 1 } else { 0 };
            let (bytes, end) = (marks[0].1..marks[taken].1, log.end().0);
            room -= (bytes.end - bytes.start) as i32;
            output
                .int(index)
                .short(0)
                .long(end)
                .long(end)
                .long(0)
                .int(0)
                .int((bytes.end - bytes.start) as i32);
            (output.bytes.len(), log.file.clone(), bytes)
        });
        let (regions, mut sent) = (Vec::from_iter(regions), 0);
        output.end_frame(regions.iter().map(|(.., bytes)| (bytes.end - bytes.start) as usize).sum());
        for (place, file, mut bytes) in regions {
            while sent < place {
                let send = || Ok(rustix::net::send(socket, &output.bytes[sent..place], SendFlags::MORE)?);
                sent += socket.async_io(Interest::WRITABLE, send).await?;
            }
            while let left @ 1.. = (bytes.end - bytes.start) as usize {
                let send = || Ok(rustix::fs::sendfile(socket, &file, Some(&mut bytes.start), left)?);
                socket.async_io(Interest::WRITABLE, send).await?;
            }
        }
        output.bytes.drain(..sent);
        Ok(())
    }
}

impl Log {
    fn end(&self) -> (i64, u64) {
        self.marks[self.marks.len() - 1]
    }
}
