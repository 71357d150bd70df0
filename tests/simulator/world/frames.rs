//! Cuts what passes over a connection into requests and responses, for whoever listens in.

use std::collections::VecDeque;

use bytes::{Buf, Bytes, BytesMut};
use klamm_protocol::messages::ResponseHeader;
use klamm_protocol::wire::{self, Decodable};

use super::HostId;

/// A frame as it leaves its sender. It may never arrive.
pub struct Frame {
    pub from: HostId,
    pub to: HostId,
    pub is_request: bool,
    pub key: i16,
    pub version: i16,
    /// With its header.
    pub body: Bytes,
    /// The request that a response answers.
    pub request: Option<Box<Frame>>,
}

#[derive(Default)]
pub(super) struct Cutter {
    /// Of requests, and of responses.
    partial: [BytesMut; 2],
    unanswered: VecDeque<Bytes>,
}

impl Frame {
    pub fn decode<M: Decodable>(&self) -> M {
        let mut body = self.body.clone();
        let header = if self.is_request {
            wire::decode_request_header(&mut body).map(drop)
        } else {
            wire::decode::<ResponseHeader>(&mut body, wire::response_header_version(self.key, self.version))
                .map(drop)
        };
        header.and_then(|()| wire::decode(&mut body, self.version)).expect("what is sent is well formed")
    }

    fn request(from: HostId, to: HostId, body: Bytes) -> Self {
        let (key, version) = ((&body[..]).get_i16(), (&body[2..]).get_i16());
        Self { from, to, is_request: true, key, version, body, request: None }
    }
}

impl Cutter {
    /// Gives the frames that these bytes complete.
    pub fn push(&mut self, from: HostId, to: HostId, is_request: bool, bytes: &[u8]) -> Vec<Frame> {
        let (partial, mut frames) = (&mut self.partial[usize::from(!is_request)], Vec::new());
        partial.extend_from_slice(bytes);
        while let Some(size) = partial.first_chunk().map(|size| u32::from_be_bytes(*size) as usize)
            && partial.len() >= 4 + size
        {
            let body = partial.split_to(4 + size).freeze().slice(4..);
            frames.push(if is_request {
                self.unanswered.push_back(body.clone());
                Frame::request(from, to, body)
            } else {
                let request =
                    Frame::request(to, from, self.unanswered.pop_front().expect("a response has a request"));
                let (key, version) = (request.key, request.version);
                Frame { from, to, is_request, key, version, body, request: Some(request.into()) }
            });
        }
        frames
    }
}
