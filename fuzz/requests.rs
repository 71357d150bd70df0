//! Any frame is refused or read, and what was read can be written and read again.

#![no_main]

use bytes::Bytes;
use klamm_protocol::messages::*;
use klamm_protocol::wire::{self, Request};

libfuzzer_sys::fuzz_target!(|frame: &[u8]| {
    let mut frame = Bytes::copy_from_slice(frame);
    if let Ok(header) = wire::decode_request_header(&mut frame) {
        read_body(header.request_api_key, header.request_api_version, frame);
    }
});

macro_rules! read_body {
    ($($api:ident)*) => {pastey::paste! {
        fn read_body(key: i16, version: i16, body: Bytes) {
            match key {
                $(<[<$api Request>]>::KEY => read::<[<$api Request>]>(version, body),)*
                _ => {}
            }
        }
    }};
}

klamm_protocol::with_every_api!(read_body);

fn read<R: Request>(version: i16, mut body: Bytes) {
    let Ok(request) = wire::decode::<R>(&mut body, version) else { return };
    let Ok(written) = wire::encode(&request, version) else { return };
    let again = wire::decode::<R>(&mut written.clone(), version).expect("what was written is readable");
    assert_eq!(wire::encode(&again, version).ok(), Some(written));
}
