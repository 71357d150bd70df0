//! Claims about every version of every message, tried on seeded random frames.

use std::fmt::Debug;

use bytes::Bytes;
use fastrand::Rng;

use super::{MAX_GROWTH, allocations, frames};
use crate::messages::{self, *};
use crate::wire::layout::Layout;
use crate::wire::{self, Decodable, DecodeError, Encodable, HeaderVersion, Request};

const SEED: u64 = 0x6b6c_616d_6d21;

/// An error's sentence and, where `RUST_BACKTRACE` is set, its backtrace.
const ERROR_BYTES: usize = 16 << 10;

#[test]
fn the_properties_are_tried_on_every_message() {
    let sorted = |mut names: Vec<&'static str>| {
        names.sort_unstable();
        names
    };
    assert_eq!(
        sorted(subjects().iter().map(|subject| subject.layout.name).collect()),
        sorted(messages::layouts().iter().map(|layout| layout.name).collect())
    );
}

/// Were the two to disagree on where a field lies, a false length could slip past the guard.
#[test]
fn the_decoder_reads_exactly_the_bytes_that_the_guard_walks() {
    for_each_frame(30, |subject, version, mut frame, _| {
        frame.extend(b"rest");
        let mut bytes = Bytes::from(frame);
        (subject.decode)(&mut bytes, version).unwrap();
        assert_eq!(bytes, "rest", "{} v{version}", subject.layout.name);
    });
}

#[test]
fn a_message_survives_being_written_and_read() {
    for_each_frame(15, |subject, version, frame, _| (subject.round_trip)(frame.into(), version));
}

#[test]
fn a_message_that_is_cut_short_is_refused() {
    for_each_frame(15, |subject, version, mut frame, random| {
        if !frame.is_empty() {
            frame.truncate(random.usize(..frame.len()));
            assert!(
                (subject.decode)(&mut frame.into(), version).is_err(),
                "{} v{version}",
                subject.layout.name
            );
        }
    });
}

#[test]
fn spoiled_frames_neither_panic_nor_allocate_more_than_a_multiple_of_their_size() {
    for_each_frame(150, |subject, version, mut frame, random| {
        for _ in 0..random.u8(..4) {
            frames::mutate(&mut frame, random);
        }
        let mut bytes = Bytes::from(frame.clone());
        let (result, allocated) = allocations::measure(|| (subject.decode)(&mut bytes, version));
        let allowed = frame.len() * MAX_GROWTH + if result.is_err() { ERROR_BYTES } else { 0 };
        assert!(allocated <= allowed, "{} v{version} took {allocated} bytes: {frame:?}", subject.layout.name);
    });
}

fn for_each_frame(count: usize, check: impl Fn(&Subject, i16, Vec<u8>, &mut Rng)) {
    let mut random = Rng::with_seed(SEED);
    for subject in subjects() {
        for version in subject.layout.versions.min..=subject.layout.versions.max {
            for _ in 0..count {
                check(&subject, version, frames::valid(subject.layout, version, &mut random), &mut random);
            }
        }
    }
}

struct Subject {
    layout: &'static Layout,
    decode: fn(&mut Bytes, i16) -> Result<(), DecodeError>,
    round_trip: fn(Bytes, i16),
}

fn subject<M: Decodable + Encodable + PartialEq + Debug>() -> Subject {
    Subject {
        layout: M::LAYOUT,
        decode: |bytes, version| wire::decode::<M>(bytes, version).map(drop),
        round_trip: |mut bytes, version| {
            let message = wire::decode::<M>(&mut bytes, version).unwrap();
            let mut written = wire::encode(&message, version).unwrap();
            assert_eq!(written.len(), message.compute_size(version).unwrap());
            assert_eq!(wire::decode::<M>(&mut written, version).unwrap(), message);
        },
    }
}

fn assert_headers_agree<R: Request>() {
    assert_eq!(wire::api_name(R::KEY), R::LAYOUT.name.strip_suffix("Request"));
    for version in R::VERSIONS.min..=R::VERSIONS.max {
        let flexible = R::LAYOUT.format(version).unwrap().flexible;
        assert_eq!(wire::request_header_version(R::KEY, version), 1 + i16::from(flexible));
        assert_eq!(wire::response_header_version(R::KEY, version), R::Response::header_version(version));
    }
}

macro_rules! apis {
    ($($api:ident)*) => {pastey::paste! {
        fn subjects() -> Vec<Subject> {
            let parts = [subject::<RequestHeader>(), subject::<ResponseHeader>(), subject::<DefaultPrincipalData>()];
            parts.into_iter().chain([$(subject::<[<$api Request>]>(), subject::<[<$api Response>]>()),*]).collect()
        }

        #[test]
        fn the_table_of_apis_agrees_with_each_message() {
            $(assert_headers_agree::<[<$api Request>]>();)*
        }
    }};
}

crate::with_every_api!(apis);
