//! An entry of `.txnindex`: a transaction whose abort marker lies in the segment.

use bytes::{Buf, BufMut};
use klamm_protocol::{Offset, ProducerId};

use super::Entry;
use crate::folder::LogFile;

const VERSION: i16 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Aborted {
    pub producer: ProducerId,
    pub first: Offset,
    pub marker: Offset,
    /// No transaction that ends after this one began before this offset.
    pub stable_end: Offset,
}

impl Entry for Aborted {
    const BYTES: usize = 34;
    const IS_NEEDED: bool = true;

    fn file(base: Offset) -> LogFile {
        LogFile::TransactionIndex(base)
    }

    fn decode(mut bytes: &[u8]) -> Self {
        let (_version, producer) = (bytes.get_i16(), ProducerId(bytes.get_i64()));
        let [first, marker, stable_end] = [(); 3].map(|()| Offset(bytes.get_i64()));
        Self { producer, first, marker, stable_end }
    }

    fn encode(self, out: &mut Vec<u8>) {
        out.put_i16(VERSION);
        [self.producer.0, self.first.0, self.marker.0, self.stable_end.0]
            .into_iter()
            .for_each(|it| out.put_i64(it));
    }
}
