//! Random messages, made from a layout alone.

use fastrand::Rng;

use crate::wire::layout::{Field, Format, Kind, Layout};
use crate::wire::value::write_varint;

/// A well-formed message, which sometimes has tagged fields that nobody knows.
pub(crate) fn valid(layout: &Layout, version: i16, random: &mut Rng) -> Vec<u8> {
    let mut writer = Writer { bytes: Vec::new(), format: layout.format(version).unwrap(), random };
    writer.fields(layout.fields);
    writer.bytes
}

/// Spoils a message in one of the ways that make a careless decoder allocate or panic.
pub(crate) fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    const LENGTHS: [&[u8]; 6] = [
        &[0x7f, 0xff, 0xff, 0xff],
        &[0xff, 0xff, 0xff, 0xff, 0x07],
        &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff],
        &[0x00, 0x10, 0x00, 0x00],
        &[0x80, 0x80, 0x40],
        &[0x00],
    ];
    let at = random.usize(..=bytes.len());
    match random.u8(..4) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, random.u8(..)),
        2 => bytes.iter_mut().skip(at).zip(LENGTHS[random.usize(..6)]).for_each(|(byte, new)| *byte = *new),
        _ => random.fill(&mut bytes[at..]),
    }
}

struct Writer<'a> {
    bytes: Vec<u8>,
    format: Format,
    random: &'a mut Rng,
}

impl Writer<'_> {
    fn fields(&mut self, fields: &[Field]) {
        let format = self.format;
        let mut tagged = Vec::new();
        for field in fields.iter().filter(|field| field.exists_in(format)) {
            let start = self.bytes.len();
            self.value(field.kind, field.is_nullable_in(format));
            if let Some(tag) = field.tag {
                tagged.push((tag, self.bytes.split_off(start)));
            }
        }
        if format.flexible {
            tagged.push((10_000, vec![0xff; self.random.usize(..3)]));
            tagged.retain(|_| self.random.bool());
            tagged.sort();
            self.varint(tagged.len());
            for (tag, value) in tagged {
                self.varint(tag as usize);
                self.varint(value.len());
                self.bytes.extend(value);
            }
        }
    }

    fn value(&mut self, kind: Kind, nullable: bool) {
        let null = nullable && self.random.u8(..4) == 0;
        match kind {
            Kind::Bool => self.bytes.push(self.random.u8(..2)),
            // No byte is 0x7f or 0xff, so that no float is NaN, which equals nothing.
            Kind::Fixed(size) => self.bytes.extend((0..size).map(|_| self.random.u8(..) & 0xfe)),
            Kind::Struct(_) if null => self.bytes.push(0xff),
            Kind::Struct(fields) => {
                self.bytes.extend(nullable.then_some(1));
                self.fields(fields);
            }
            _ if null => self.length(kind, -1),
            Kind::Array(item) => {
                let length = self.random.i32(0..3);
                self.length(kind, length);
                (0..length).for_each(|_| self.value(*item, false));
            }
            Kind::String | Kind::ClassicString | Kind::Bytes => {
                let length = [0, 1, 5, 130][self.random.usize(..4)];
                self.length(kind, length);
                self.bytes.extend((0..length).map(|_| self.random.alphanumeric() as u8));
            }
        }
    }

    fn length(&mut self, kind: Kind, length: i32) {
        match (kind, self.format.flexible) {
            (Kind::ClassicString, _) | (Kind::String, false) => {
                self.bytes.extend((length as i16).to_be_bytes())
            }
            (_, false) => self.bytes.extend(length.to_be_bytes()),
            (_, true) => self.varint((length + 1) as usize),
        }
    }

    fn varint(&mut self, value: usize) {
        write_varint(value as u32, &mut |bytes| self.bytes.extend(bytes));
    }
}
