//! Kafka's `.snapshot` file: a version, a checksum, and each producer with its last batch.

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, ProducerEpoch, ProducerId};

use super::{Producer, Producers, SeenBatch, Window};
use crate::folder::{Folder, LogFile};
use crate::{StorageError, framing, read_file};

const VERSION: u16 = 1;
const ENTRY_BYTES: usize = 46;

impl Producers {
    /// `None` if the file is missing or damaged. It blocks.
    pub fn read(folder: &Folder, offset: Offset) -> Result<Option<Self>, StorageError> {
        let bytes = read_file(folder.disk(), &folder.path_of(LogFile::Snapshot(offset)))?;
        Ok(bytes.and_then(|bytes| Self::decode(&bytes)))
    }

    pub fn encode(&self) -> Vec<u8> {
        framing::frame(VERSION, size_of::<u32>() + self.known.len() * ENTRY_BYTES, |out| {
            out.put_u32(self.known.len() as u32);
            for (id, producer) in self.by_id() {
                let last = producer.window.last();
                out.put_i64(id.0);
                out.put_i16(producer.epoch.0);
                out.put_i32(last.map_or(-1, |last| last.last_sequence));
                out.put_i64(last.map_or(-1, |last| last.last_offset.0));
                out.put_i32(last.map_or(0, |last| last.offset_delta));
                out.put_i64(producer.last_timestamp_ms);
                out.put_i32(producer.coordinator_epoch);
                out.put_i64(producer.transaction_start.unwrap_or(Offset::NONE).0);
            }
        })
    }

    /// `None` if the file is damaged.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut bytes = framing::contents(VERSION, bytes)?;
        let count = bytes.try_get_u32().ok()? as usize;
        (bytes.len() == count * ENTRY_BYTES).then(|| {
            let mut producers = Self {
                known: bytes.chunks_exact(ENTRY_BYTES).map(decode_entry).collect(),
                ..Self::default()
            };
            let starts = producers.known.values().filter_map(|producer| producer.transaction_start);
            starts.for_each(|start| producers.unsettled.begin(start));
            producers
        })
    }
}

fn decode_entry(mut bytes: &[u8]) -> (ProducerId, Box<Producer>) {
    let (id, epoch) = (ProducerId(bytes.get_i64()), ProducerEpoch(bytes.get_i16()));
    let last = SeenBatch {
        last_sequence: bytes.get_i32(),
        last_offset: Offset(bytes.get_i64()),
        offset_delta: bytes.get_i32(),
        timestamp_ms: bytes.get_i64(),
    };
    let producer = Producer {
        epoch,
        window: Window::of((last.last_offset >= Offset::ZERO).then_some(last).as_slice()),
        lacks_history: true,
        last_timestamp_ms: last.timestamp_ms,
        coordinator_epoch: bytes.get_i32(),
        transaction_start: Offset::known(bytes.get_i64()),
    };
    (id, producer.into())
}
