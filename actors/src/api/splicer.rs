//! Puts records into a response without copying them, unless they are few. The generated encoders want records in memory,
//! so the responses that carry some are written by hand, with these.

use std::sync::Arc;

use bytes::BufMut;
use klamm_config::limits::network::{
    MAX_COPIED_REGION_BYTES, MAX_COPIED_RESPONSE_BYTES, MIN_BACKLOG_REGION_BYTES,
};
use klamm_storage::Region;

use crate::connection::{Closed, Output};
use crate::replica::ReplicaHandle;

pub const NO_TAGS: u8 = 0;

pub struct Splicer {
    /// What may still be copied.
    copy_bytes: usize,
    cold: Vec<(Region, Arc<ReplicaHandle>)>,
}

impl Splicer {
    pub fn new() -> Self {
        Self { copy_bytes: MAX_COPIED_RESPONSE_BYTES, cold: Vec::new() }
    }

    pub fn put(&mut self, output: &mut Output, region: &Region, replica: &Arc<ReplicaHandle>) {
        if region.len() <= MAX_COPIED_REGION_BYTES.min(self.copy_bytes) {
            let start = output.bytes.len();
            output.bytes.resize(start + region.len(), 0);
            if region.read_cached(&mut output.bytes[start..]).unwrap_or(false) && region.is_intact() {
                self.copy_bytes -= region.len();
                return;
            }
            output.bytes.truncate(start);
        }
        let is_cached = region.is_cached();
        let is_backlog = region.len() >= MIN_BACKLOG_REGION_BYTES && !(is_cached && region.is_recent());
        if is_backlog && output.splice_backlog(region, replica) {
            return;
        }
        if !is_cached {
            self.cold.push((region.clone(), replica.clone()));
        }
        output.splice(region.clone());
    }

    /// When it returns, the records that a worker will send are in the page cache, so that they cannot block it.
    pub async fn warm(self) -> Result<(), Closed> {
        let warming = self.cold.iter().map(|(region, replica)| {
            let region = region.clone();
            replica.on_disk(move || region.warm())
        });
        for warmed in warming.collect::<Vec<_>>() {
            warmed.await.map_err(Closed::Unreadable)?;
        }
        Ok(())
    }
}

pub fn put_text(out: &mut impl BufMut, text: Option<&str>) {
    put_varint(out, text.map_or(0, |text| text.len() + 1));
    out.put_slice(text.unwrap_or_default().as_bytes());
}

pub fn put_varint(out: &mut impl BufMut, mut rest: usize) {
    while rest >= 0x80 {
        out.put_u8(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.put_u8(rest as u8);
}
