//! The bytes that members of a classic group exchange when its protocol type is `consumer`.

use bytes::Bytes;

use super::{take_prefix, unreadable};
use crate::wire::layout::Layout;
use crate::wire::schema::schema;
use crate::wire::{self, Decodable, DecodeError, Malformed, StrBytes};

pub const PROTOCOL_TYPE: &str = "consumer";

/// The topics in a member's metadata.
///
/// Later versions only add fields at the end, so this reads version 0 whatever the member wrote.
pub fn subscribed_topics(mut metadata: Bytes) -> Result<Vec<StrBytes>, DecodeError> {
    let name = ConsumerProtocolSubscription::LAYOUT.name;
    if take_prefix(&mut metadata, name)? < 0 {
        return Err(unreadable(name, Malformed::UnknownVersion));
    }
    Ok(wire::decode::<ConsumerProtocolSubscription>(&mut metadata, 0)?.topics)
}

/// The same subscription with each topic renamed. What cannot be read, or comes from a later version, is kept.
pub fn rename_subscription(metadata: &Bytes, rename: &mut dyn FnMut(&mut StrBytes)) -> Bytes {
    Renaming::of(metadata, rename, |it, version| {
        it.topics(false)?;
        (version >= 1).then(|| it.copy_counted(1).and_then(|()| it.topics(true)))?
    })
}

/// The same for an assignment.
pub fn rename_assignment(assignment: &Bytes, rename: &mut dyn FnMut(&mut StrBytes)) -> Bytes {
    Renaming::of(assignment, rename, |it, _| it.topics(true))
}

struct Renaming<'a> {
    rest: Bytes,
    written: Vec<u8>,
    rename: &'a mut dyn FnMut(&mut StrBytes),
}

impl<'a> Renaming<'a> {
    fn of(
        bytes: &Bytes,
        rename: &'a mut dyn FnMut(&mut StrBytes),
        walk: fn(&mut Self, i16) -> Option<()>,
    ) -> Bytes {
        let mut renaming = Self { rest: bytes.clone(), written: Vec::new(), rename };
        renaming.copy_number().and_then(|version| walk(&mut renaming, i16::from_be_bytes(version)));
        [&renaming.written[..], &renaming.rest].concat().into()
    }

    fn topics(&mut self, with_partitions: bool) -> Option<()> {
        for _ in 0..i32::from_be_bytes(self.copy_number()?) {
            let end = 2 + usize::try_from(i16::from_be_bytes(*self.rest.first_chunk()?)).ok()?;
            let mut name = StrBytes::from_utf8(self.rest.slice_ref(self.rest.get(2..end)?)).ok()?;
            (self.rename)(&mut name);
            self.written.extend(i16::try_from(name.len()).ok()?.to_be_bytes());
            self.written.extend(name.bytes());
            self.rest = self.rest.slice(end..);
            if with_partitions {
                self.copy_counted(size_of::<i32>())?;
            }
        }
        Some(())
    }

    fn copy_counted(&mut self, item_bytes: usize) -> Option<()> {
        let bytes = i32::from_be_bytes(self.copy_number()?).max(0) as usize * item_bytes;
        (bytes <= self.rest.len()).then(|| self.written.extend(self.rest.split_to(bytes)))
    }

    fn copy_number<const N: usize>(&mut self) -> Option<[u8; N]> {
        let number = *self.rest.first_chunk()?;
        self.written.extend(self.rest.split_to(N));
        Some(number)
    }
}

impl ConsumerProtocolSubscription {
    /// With the version that the member wrote, or else the latest that is known.
    pub fn from_bytes(metadata: Bytes) -> Result<(Self, i16), DecodeError> {
        decode_leniently(metadata)
    }
}

impl ConsumerProtocolAssignment {
    pub fn from_bytes(assignment: Bytes) -> Result<Self, DecodeError> {
        Ok(decode_leniently(assignment)?.0)
    }
}

fn decode_leniently<M: Decodable>(mut bytes: Bytes) -> Result<(M, i16), DecodeError> {
    let version = take_prefix(&mut bytes, M::LAYOUT.name)?.min(M::LAYOUT.versions.max);
    Ok((wire::decode(&mut bytes, version)?, version))
}

schema! {
    /// What a consumer says of itself when it joins.
    record ConsumerProtocolSubscription (versions 0..=3) {
        topics: Vec<StrBytes>;
        user_data: Option<Bytes>, null(0..);
        owned_partitions: Vec<OwnedPartitions>, in(1..);
        generation_id: i32, in(2..), default(-1);
        rack_id: Option<StrBytes>, in(3..), null(3..);
    }

    record ConsumerProtocolAssignment (versions 0..=3) {
        assigned_partitions: Vec<OwnedPartitions>;
        user_data: Option<Bytes>, null(0..);
    }

    struct OwnedPartitions {
        topic: StrBytes;
        partitions: Vec<i32>;
    }
}

pub(super) const LAYOUTS: &[&Layout] =
    &[ConsumerProtocolSubscription::LAYOUT, ConsumerProtocolAssignment::LAYOUT];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::encode_versioned;

    fn subscription(topic: &'static str, version: i16) -> Bytes {
        let owned_partitions = vec![OwnedPartitions { topic: topic.into(), partitions: vec![1, 2] }];
        let user_data = Some(Bytes::from_static(b"t"));
        let it = ConsumerProtocolSubscription {
            topics: vec![topic.into(); 2],
            user_data,
            owned_partitions,
            ..Default::default()
        };
        [&encode_versioned(&it, version).unwrap()[..], b"from a later version"].concat().into()
    }

    #[test]
    fn renaming_changes_topics_and_nothing_else_however_the_bytes_are_cut() {
        let lengthen = &mut |name: &mut StrBytes| *name = format!("a.{name}").into();
        let shorten = &mut |name: &mut StrBytes| *name = name[2..].to_owned().into();
        for version in 0..=3 {
            let short = subscription("t", version);
            assert_eq!(rename_subscription(&short, lengthen), subscription("a.t", version));
            for cut in (0..short.len()).map(|end| short.slice(..end)) {
                assert_eq!(rename_subscription(&rename_subscription(&cut, lengthen), shorten), cut);
            }
        }
    }
}
